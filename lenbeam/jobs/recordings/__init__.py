"""Transcribes a file or a folder, and perhaps translates what was said."""
