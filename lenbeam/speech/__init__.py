"""Whisper: reads a recording, cuts it into windows, transcribes those and writes the result."""
