"""Tells which language a text is in, and refuses one that a translator cannot read."""
