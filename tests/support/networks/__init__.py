"""Tiny models of each kind, and inputs for them."""
