"""Cuts a string into the segments that go to the model, and puts their translations back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# A line without the white space around it. `.` stops at LF alone.
_LINE = re.compile(r"(\S(?:.*\S)?)")


@dataclass(frozen=True, slots=True)
class Segmented:
    segments: list[str]
    gaps: list[str]  # What is kept as it is: before, between and after the segments.

    def join(self, translations: Iterable[str]) -> str:
        pairs = zip(translations, self.gaps[1:], strict=True)
        return self.gaps[0] + "".join(translation + gap for translation, gap in pairs)


def segment(text: str, *, split: bool) -> Segmented:
    """With `split`, a segment for each line. Without, one for all. White space alone has none."""
    if not split and text.strip():
        return Segmented([text], ["", ""])
    parts = _LINE.split(text)
    return Segmented(parts[1::2], parts[::2])
