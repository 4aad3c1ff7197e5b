"""Finds the places in a translation for tags and other hidden spans."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lenbeam.text.alignment import Alignment, Range, best_run
from lenbeam.text.inline.spans import VOID, partners, role

MOST_DEPTH = 100
THRESHOLD = 0.5  # Of the best word's share. A word with less counts against a run that has it.
NEIGHBOUR, CLUNG_TO = 2, 10  # The weight of the word that a lone span belongs to. Others have 1.


class Hidden(NamedTuple):
    """A span that the model did not see."""

    tag: str  # Empty if it is none.
    place: int  # In what the model saw.
    leads: bool  # Whether it belongs to the word after it, and not to the one before.
    clings: bool  # Whether it has a space on one side alone, as in <5.


def arrange(spans: Sequence[Hidden], alignment: Alignment, length: int) -> list[tuple[int, int]]:
    """For each span, its place in a translation of that length, and its turn among all."""
    closes = partners([span.tag for span in spans])
    if _interleave(spans, closes):
        closes = {}  # Nothing says how they nest, so they all keep their order.
    whole = _Part(range(len(spans)), (0, 1 << 30), range(len(alignment.target)), (0, length))
    order = _Arranger(spans, closes, alignment).within(whole, 0)
    places = {index: (place, turn) for turn, (index, place) in enumerate(order)}
    return [places[index] for index in range(len(spans))]


def _interleave(spans: Sequence[Hidden], closes: dict[int, int]) -> bool:
    """Whether a pair holds a tag that has no partner there, and needs one."""
    depth, ends = 0, set(closes.values())
    for index, span in enumerate(spans):
        name, side = role(span.tag)
        if index in closes or index in ends:
            depth += 1 if index in closes else -1
        elif depth and side and not VOID.fullmatch(name):
            return True
    return False


class _Part(NamedTuple):
    """What a pair of tags holds, or the whole sentence."""

    spans: range
    source: Range
    words: range  # Of the target.
    target: Range


class _Arranger(NamedTuple):
    spans: Sequence[Hidden]
    closes: dict[int, int]
    alignment: Alignment

    def within(self, part: _Part, depth: int) -> Iterator[tuple[int, int]]:
        """Each span's index and place, in their new order."""
        children, index = [], part.spans.start
        while index < part.spans.stop:
            last = self.closes.get(index, index) if depth < MOST_DEPTH else index
            children.append((index, last))
            index = last + 1
        runs = self._runs(part, [child for child in children if child[0] != child[1]])
        parts, words, edge, place = {}, self.alignment.target, part.words.start, 0
        for first, last in children:
            if run := runs.get(first):
                target = words[run.start][0], words[run.stop - 1][1]
            else:
                edge = self._edge(part, self.spans[first], edge, list(runs.values()))
                place = max(place, self._place(part, self.spans[first], edge))
                run, target = range(edge, edge), (place, place)
            source = self.spans[first].place, self.spans[last].place
            parts[first, last] = _Part(range(first + 1, last), source, run, target)
        for (first, last), inner in sorted(parts.items(), key=lambda item: item[1].target):
            yield first, inner.target[0]
            if last != first:
                yield from self.within(inner, depth + 1)
                yield last, inner.target[1]

    def _runs(self, part: _Part, pairs: list[tuple[int, int]]) -> dict[int, range]:
        """The target words of each pair that holds any. The surest pair chooses first."""
        alignment, runs = self.alignment, {}
        sources = {
            first: (self.spans[first].place, self.spans[last].place) for first, last in pairs
        }
        shares = {first: alignment.shares(*each)[part.words] for first, each in sources.items()}
        free = np.ones(len(part.words), bool)
        for first in sorted(shares, key=lambda first: -shares[first].max(initial=0)):
            held = alignment.words_within(*sources[first])
            if held.start == held.stop or not free.any():
                continue
            if held == alignment.words_within(*part.source) and free.all():
                start, end = 0, len(free)
            else:
                gains = shares[first] + 1e-9 - THRESHOLD * shares[first][free].max()
                _, start, end = best_run(np.where(free, gains, -np.inf).tolist())
            free[start:end] = False
            runs[first] = part.words[start:end]
        return runs

    def _edge(self, part: _Part, span: Hidden, least: int, runs: list[range]) -> int:
        """The target word that a lone span goes before: the edge that fewest words cross."""
        alignment, words = self.alignment, part.words
        held = alignment.words_within(*part.source)
        after = alignment.words_within(0, span.place).stop
        if after <= held.start or after >= held.stop:
            return least if after <= held.start else words.stop
        weights = alignment.weights[words]
        earlier, later = weights[:, held.start : after], weights[:, after : held.stop]
        merits = np.concatenate([[0], (earlier.sum(axis=1) - later.sum(axis=1)).cumsum()])
        pull = CLUNG_TO if span.clings else NEIGHBOUR
        merits[1:] += weights[:, after - 1] * (1 if span.leads else pull)
        merits[:-1] += weights[:, after] * (pull if span.leads else 1)
        merits[: least - words.start] = -np.inf
        for run in runs:
            merits[run.start + 1 - words.start : run.stop - words.start] = -np.inf
        return words.start + int(merits.argmax())

    def _place(self, part: _Part, span: Hidden, edge: int) -> int:
        if edge in (part.words.start, part.words.stop):
            return part.target[edge > part.words.start]
        return self.alignment.target[edge][0] if span.leads else self.alignment.target[edge - 1][1]
