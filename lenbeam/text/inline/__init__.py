"""Tags, placeholders and other parts of a sentence that must come through unchanged."""
