"""Whisper: from samples to windows, the requests on a window, and when each token was said."""
