"""Training a translation model from scratch. All but averaging needs the [torch] extra."""
