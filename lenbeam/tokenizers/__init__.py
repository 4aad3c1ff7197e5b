"""Text to token ids and back, with each model's special tokens."""
