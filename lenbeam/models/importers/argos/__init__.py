"""The packages of Argos Translate."""
