"""Catalogues in JSON."""
