"""Replaces some ranges of a file's text, and keeps all the rest as it is."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """The text that takes the place of a range. An empty range makes it an insertion."""

    start: int
    end: int
    new: str


class Splicer:
    """A text with its edits, from which any range can be copied.

    The source is a string, or UTF-8 if the ranges count bytes. The edits may come in any order,
    and insertions at one place keep theirs.

    Edits may nest, as that of a picture's description does in that of its paragraph. The outer one
    then wins. So make its text from a splicer that has only the inner ones.
    """

    def __init__(self, source: str | bytes, edits: Iterable[Edit] = ()) -> None:
        self._source = source
        self._edits = sorted(edits, key=_order)
        self._starts = [edit.start for edit in self._edits]

    def copy(self, start: int = 0, end: int | None = None) -> str:
        """Returns that range of the source, with the edits that begin in it."""
        first = bisect.bisect_left(self._starts, start)
        last = None if end is None else bisect.bisect_left(self._starts, end)
        parts = []
        position = start
        for edit in self._edits[first:last]:
            if edit.start < position:  # It lies within the edit before.
                continue
            parts.append(self._unedited(position, edit.start))
            parts.append(edit.new)
            position = edit.end
        parts.append(self._unedited(position, end))
        return "".join(parts)

    def _unedited(self, start: int, end: int | None) -> str:
        text = self._source[start:end]
        return text if isinstance(text, str) else text.decode()


def spliced(source: str | bytes, edits: Iterable[Edit]) -> str:
    """Returns the whole source with those edits."""
    return Splicer(source, edits).copy()


def _order(edit: Edit) -> tuple[int, bool, int]:
    """At one place, insertions come first, and then an outer edit before an inner one."""
    replaces = edit.end > edit.start
    return edit.start, replaces, -edit.end
