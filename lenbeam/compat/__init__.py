"""Drop-in replacements for other decoders."""
