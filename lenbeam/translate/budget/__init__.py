"""Finds a whole translation that fits a number of characters, and never one that only seems to."""
