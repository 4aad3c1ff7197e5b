"""Shares a sentence's translation out among the cues that its source ran over."""

import bisect
from collections.abc import Sequence

from lenbeam.formats.subtitles.breaks import cut_costs, follows_punctuation
from lenbeam.formats.subtitles.cues import Fragment
from lenbeam.formats.subtitles.styled import Styled
from lenbeam.pieces import Inline
from lenbeam.text.alignment import Link

# What is added to the cost of a cut, in the unit of breaks.py.
AT_PUNCTUATION = -6
WITHIN_PAIR = 4
OFF_PROPORTION = 0.5  # For each character.
OVER_ROOM = 3  # For each character.


def share_out(
    translation: Styled,
    alignment: Sequence[Link],
    fragments: Sequence[Fragment],
    fragment_starts: Sequence[int],
) -> list[Styled]:
    """Cuts the translation into a part for each fragment. Their starts are those in the source."""
    if len(fragments) == 1:
        return [translation.stripped()]
    origins = _origins(alignment, fragment_starts)
    cuts = _best_cuts(translation, origins, fragments)
    parts = _with_pairs_closed(translation.split(cuts), translation)
    while len(parts) < len(fragments):  # The last word stays on, so that no cue is empty.
        parts.append(parts[-1])
    return parts


def _origins(alignment: Sequence[Link], fragment_starts: Sequence[int]) -> dict[int, int]:
    """Maps each aligned character of the translation to the index of the fragment it comes from."""
    origins = {}
    for (source_start, _), target in alignment:
        origin = bisect.bisect_right(fragment_starts, source_start) - 1
        for position in range(*target):
            origins[position] = origin
    return origins


def _best_cuts(
    translation: Styled, origins: dict[int, int], fragments: Sequence[Fragment]
) -> list[int]:
    """Chooses where each fragment but the last ends, from the first one on."""
    text = translation.text
    costs = _costs_in_sentence(translation)
    positions = list(costs)
    cuts = []
    start = 0
    for index, fragment in enumerate(fragments[:-1]):
        if not positions:
            break
        later = fragments[index + 1 :]
        later_cuts = len(later) - 1
        later_room = sum(other.room for other in later) + later_cuts  # With a space at each cut.
        size = _size(fragment)
        in_proportion = start + (len(text) - start) * size / (size + sum(map(_size, later)))
        misplaced = _misplaced_characters(origins, index, len(text))

        totals = {}
        candidates = max(len(positions) - later_cuts, 1)  # Each later cut needs a position too.
        for cut in positions[:candidates]:
            excess = max(len(text[start:cut].rstrip()) - fragment.room, 0)
            later_excess = max(len(text) - cut - later_room, 0)
            totals[cut] = (
                costs[cut]
                + misplaced[cut]
                + OFF_PROPORTION * abs(cut - in_proportion)
                + OVER_ROOM * excess
                + OVER_ROOM * later_excess
            )
        start = min(totals, key=lambda cut: totals[cut])
        cuts.append(start)
        positions = [position for position in positions if position > start]
    return cuts


def _size(fragment: Fragment) -> int:
    return len(fragment.words.text) + 1


def _costs_in_sentence(translation: Styled) -> dict[int, int]:
    costs = cut_costs(translation)
    pairs = translation.pairs()
    for cut in costs:
        if follows_punctuation(translation.text, cut):
            costs[cut] += AT_PUNCTUATION
        if any(opener.position < cut < closer.position for opener, closer in pairs):
            costs[cut] += WITHIN_PAIR
    return costs


def _misplaced_characters(origins: dict[int, int], index: int, length: int) -> list[int]:
    """For each cut after the fragment with that index: the characters on the wrong side of it.

    The counts are relative to that of a cut at the very start.
    """
    counts = [0]
    for position in range(length):
        if position not in origins:
            counts.append(counts[-1])
        elif origins[position] > index:
            counts.append(counts[-1] + 1)
        else:
            counts.append(counts[-1] - 1)
    return counts


def _with_pairs_closed(parts: list[Styled], whole: Styled) -> list[Styled]:
    """A pair of tags that a cut divides is closed before it, and opened again after it."""
    closers = {opener.tag: closer.tag for opener, closer in whole.pairs()}
    balanced = []
    opened: list[Inline] = []
    for part in parts:
        reopening = opened.copy()
        for _, tag in part.tags:
            if tag in closers:
                opened.append(tag)
            elif opened and tag is closers[opened[-1]]:
                opened.pop()
        closing = [closers[opener] for opener in reversed(opened)]
        balanced.append(Styled.join([*reopening, part, *closing]))
    return balanced
