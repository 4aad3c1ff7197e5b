"""Lengthens subtitle cues into the silence beside them. Times are in milliseconds."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from lenbeam.formats.subtitles.cues import Cue, Timing

LEAST_GAP = 80  # Two frames, so that the eye sees one cue go and the next one come.
MOST_EARLIER = 500
MOST_LATER = 2000


@dataclass
class _BusySpell:
    """Cues with no silence between them."""

    start: int
    end: int
    cues: list[Cue]


def lengthened(durations: Mapping[Cue, float], tick: int) -> dict[Cue, Timing]:
    """Gives each cue the duration that it wants as far as there is silence, at its end first.

    The tick is the least step that the file can write.
    """
    timings = {cue: cue.timing for cue in durations}
    spells = _busy_spells(durations)
    busy_until = -LEAST_GAP
    for spell, following in itertools.zip_longest(spells, spells[1:]):
        room_before = min(spell.start - busy_until - LEAST_GAP, MOST_EARLIER)
        room_after = MOST_LATER
        if following:
            room_after = min(following.start - spell.end - LEAST_GAP, MOST_LATER)
        for cue in spell.cues:
            start, end = cue.timing
            if end == spell.end:
                end += _extension(durations[cue] - (end - start), room_after, tick)
            is_karaoke = any(line.beats for line in cue.lines)  # It is timed from the cue's start.
            if start == spell.start and not is_karaoke:
                start -= _extension(durations[cue] - (end - start), room_before, tick)
            timings[cue] = Timing(start, end)
            busy_until = max(busy_until, end)
    return timings


def _extension(lacking: float, room: int, tick: int) -> int:
    """Returns the time that is lacking, in whole ticks, or as much of it as there is room for."""
    if lacking <= 0 or room <= 0:
        return 0
    wanted_ticks = math.ceil(min(lacking, room) / tick - 1e-9)  # A rounding error adds no tick.
    return min(wanted_ticks, room // tick) * tick


def _busy_spells(cues: Iterable[Cue]) -> list[_BusySpell]:
    spells: list[_BusySpell] = []
    for cue in sorted(cues, key=lambda cue: cue.start.time):
        start, end = cue.timing
        if cue.is_sign or end <= start:  # A sign is timed to the picture, and takes no room.
            continue
        if not spells or start > spells[-1].end:
            spells.append(_BusySpell(start, end, []))
        spell = spells[-1]
        spell.end = max(spell.end, end)
        spell.cues.append(cue)
    return spells
