"""Training a translation model from scratch. It needs the [torch] extra."""
