"""Subtitles as blocks: each cue has its number, its timing and its text as three parts."""

import dataclasses
from typing import Self

from lenbeam.formats.outline import Merged, Outline, Part, Stretch, collapsed

NUMBER = 0  # The index of that part.


class CueOutline(Outline):
    block_break = "\n\n"

    def merged(self, fresh: Self, merged: Merged) -> str | bytes:
        """If the cues' numbers counted up, they still do."""
        numbers = [
            int(block.parts[NUMBER].raw) for block in self.blocks if _is_numbered(block.parts)
        ]
        if not numbers or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            return super().merged(fresh, merged)
        number = numbers[0]
        blocks = []
        for block in merged.blocks:
            if _is_numbered(block.parts):
                raw = f"{number}{self._newline()}"
                first = dataclasses.replace(block.parts[NUMBER], raw=raw)
                block = block._replace(parts=[first, *block.parts[1:]])
                number += 1
            blocks.append(block)
        return super().merged(fresh, merged._replace(blocks=blocks))


def cue_stretch(text: str, start: int, timing_start: int, body_start: int, end: int) -> Stretch:
    """A number does not count as a change, since one new cue changes all those after it."""
    name = text[start:timing_start]
    timing = text[timing_start:body_start]
    body = text[body_start:end]
    parts = [
        Part(start, timing_start, name, "" if _is_number(name) else collapsed(name)),
        Part(timing_start, body_start, timing, collapsed(timing)),
        Part(body_start, end, body, collapsed(body), is_text=True),
    ]
    return Stretch(start, end, parts)


def _is_numbered(parts: list[Part]) -> bool:
    return len(parts) > 1 and _is_number(parts[NUMBER].raw)


def _is_number(name: str) -> bool:
    digits = name.strip()
    return digits.isdecimal() and len(digits) < 10
