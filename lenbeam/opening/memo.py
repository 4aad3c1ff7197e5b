"""Remembers what was worked out for a language pair."""

from typing import TypeVar

MOST_PAIRS = 1024
Key = TypeVar("Key")
Value = TypeVar("Value")


def remember(memo: dict[Key, Value], key: Key, value: Value) -> Value:
    """Stores the value and returns it, or returns the one that another thread stored first.

    A language has endless spellings, so a memo that is full is emptied.
    """
    if len(memo) >= MOST_PAIRS:
        memo.clear()
    return memo.setdefault(key, value)
