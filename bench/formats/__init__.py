"""The time of each file format, against the same sentences as plain lines."""
