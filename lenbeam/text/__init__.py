"""Text in and text out. Nothing here knows a model."""
