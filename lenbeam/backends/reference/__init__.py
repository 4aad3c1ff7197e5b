"""The search in plain PyTorch, which defines what is right."""
