"""The numbers of characters that a string's translation may have."""

import math
from collections.abc import Callable
from typing import NamedTuple

ISOMETRIC_TOLERANCE = 0.1
ISOMETRIC_EXEMPT = 10  # A source of up to so many characters may have any translation.

Count = Callable[[str], int]


class Window(NamedTuple):
    count: Count
    least: int
    most: int

    def holds(self, text: str) -> bool:
        return self.least <= self.count(text) <= self.most


def without_spaces(text: str) -> int:
    return len("".join(text.split()))


def windows_for(source: str, max_chars: int | None, isometric: bool) -> list[Window]:
    """Returns the windows that the translation of this source must be within."""
    windows = []
    if isometric:
        size = without_spaces(source)
        slack = math.floor(size * ISOMETRIC_TOLERANCE)
        if size > ISOMETRIC_EXEMPT:
            windows.append(Window(without_spaces, size - slack, size + slack))
    if max_chars is not None:
        windows.append(Window(len, 0, max_chars))
    return windows
