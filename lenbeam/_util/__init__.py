"""Plumbing that knows nothing of translation: checks, files, the cache and the system."""
