"""Single kernels on one core, against PyTorch or against the limit of the CPU."""
