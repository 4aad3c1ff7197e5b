"""The searches for one sentence: its best drafts, its alternatives, and an asked length."""
