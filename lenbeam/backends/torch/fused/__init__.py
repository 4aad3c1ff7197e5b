"""Chooses the fused kernels for a device, and proves them on it."""
