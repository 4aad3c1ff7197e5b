"""Marian's own files, which are also Firefox's."""
