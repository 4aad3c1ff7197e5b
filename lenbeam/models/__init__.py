"""Reads a model's files into a ModelSpec and weights. loading.py is the way in."""
