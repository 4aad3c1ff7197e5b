"""Measures of translations and of predicted lengths. They need the [torch] extra."""
