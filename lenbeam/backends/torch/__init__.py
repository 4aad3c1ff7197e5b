"""Batched beam search in PyTorch, with fused kernels. It is for a GPU, and runs on a CPU too."""
