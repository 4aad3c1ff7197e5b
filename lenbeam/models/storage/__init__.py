"""Where a model's files are, and the tensors in them. No file is ever run."""
