"""Benchmarks for a GPU, run by `make gpu-bench`. They need no network."""
