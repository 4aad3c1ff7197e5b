"""The numbers of characters that a string's translation may have."""

import math
from collections.abc import Callable
from typing import NamedTuple

from lenbeam.text.inline import pieces as inline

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


def _visible(text: str) -> int:
    return len(inline.visible(text))


def _visible_without_spaces(text: str) -> int:
    return without_spaces(inline.visible(text))


def windows_for(
    source: str, max_chars: int | None, isometric: bool, format: str = "text"
) -> list[Window]:
    """Returns the windows that the translation of this source must be within."""
    is_packed = format == inline.SPANS
    windows = []
    if isometric:
        count: Count = _visible_without_spaces if is_packed else without_spaces
        size = count(source)
        slack = math.floor(size * ISOMETRIC_TOLERANCE)
        if size > ISOMETRIC_EXEMPT:
            windows.append(Window(count, size - slack, size + slack))
    if max_chars is not None:
        windows.append(Window(_visible if is_packed else len, 0, max_chars))
    return windows
