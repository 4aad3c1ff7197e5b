"""The quality of translations, and their agreement with other engines."""
