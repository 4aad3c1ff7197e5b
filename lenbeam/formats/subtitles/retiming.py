"""Lengthens subtitle cues into the silence beside them. Times are in milliseconds."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from lenbeam.formats.subtitles.cues import Cue

LEAST_GAP = 80  # Two frames, so that the eye sees one cue go and the next one come.
MOST_EARLIER, MOST_LATER = 500, 2000


@dataclass
class _Stretch:
    """Cues with no silence between them."""

    start: int
    end: int
    cues: list[Cue]


def lengthened(
    cues: Iterable[Cue], wanted: Mapping[Cue, float], tick: int
) -> Iterator[tuple[Cue, int, int]]:
    """Each cue's start and end. It gets the time that it wants as far as it can, at its end first.

    Args:
        tick: The least step that the file can write.
    """

    def ticks(lacking: float, silence: float, most: int) -> int:
        there = max(min(silence - LEAST_GAP, most), 0) // tick
        return int(min(math.ceil(min(max(lacking, 0), most) / tick - 1e-9), there)) * tick

    stretches, busy_until = _stretches(cues), -LEAST_GAP
    for stretch, following in itertools.zip_longest(stretches, stretches[1:]):
        before = stretch.start - busy_until
        after = following.start - stretch.end if following else math.inf
        for cue in stretch.cues:
            start, end = cue.start, cue.end
            if end == stretch.end:
                end += ticks(wanted[cue] - (end - start), after, MOST_LATER)
            # Karaoke is timed from the start of its cue.
            if start == stretch.start and not any(line.beats for line in cue.lines):
                start -= ticks(wanted[cue] - (end - start), before, MOST_EARLIER)
            busy_until = max(busy_until, end)
            yield cue, start, end


def _stretches(cues: Iterable[Cue]) -> list[_Stretch]:
    """A sign is timed to the picture, and takes no room from speech."""
    found: list[_Stretch] = []
    for cue in sorted(cues, key=lambda cue: cue.start):
        if cue.is_sign or cue.end <= cue.start:
            continue
        if not found or cue.start > found[-1].end:
            found.append(_Stretch(cue.start, cue.end, []))
        found[-1].end = max(found[-1].end, cue.end)
        found[-1].cues.append(cue)
    return found
