"""Finds the places in a translation for tags, and for other spans that the model did not see.

A pair gets the run of target words that come most from the words that it held. What it holds is
then placed within that run, so pairs nest as they did. A lone span goes where fewest links cross.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lenbeam.pieces import Inline, Role, partners
from lenbeam.text.alignment import Alignment, Range, best_run

MOST_DEPTH = 100  # Of pairs within pairs.
THRESHOLD = 0.5  # Of the best word's share. A word with less counts against a run that has it.
# How hard a lone span is pulled to the word that it belongs to. Its other neighbour pulls with 1.
NEIGHBOUR_PULL = 2
CLINGING_PULL = 10
_END_OF_SOURCE = 1 << 30


class Hidden(NamedTuple):
    """A span that the model did not see."""

    span: Inline
    offset: int  # In what the model saw.
    leads: bool  # Whether it belongs to the word after it, and not to the one before.
    clings: bool  # Whether it has a space on one side alone, as in <5.


def arrange(hidden: Sequence[Hidden], alignment: Alignment, length: int) -> list[tuple[int, int]]:
    """Returns each span's offset in a translation of that length, and its turn among them all."""
    closers = partners(each.span for each in hidden)
    if _overlap(hidden, closers):
        closers = {}  # Nothing says how they nest, so they all keep their order.
    sentence = _Region(
        spans=range(len(hidden)),
        source=(0, _END_OF_SOURCE),
        words=range(len(alignment.target)),
        target=(0, length),
    )
    order = _Arranger(hidden, closers, alignment).arrange(sentence, depth=0)
    places = {index: (offset, turn) for turn, (index, offset) in enumerate(order)}
    return [places[index] for index in range(len(hidden))]


def _overlap(hidden: Sequence[Hidden], closers: dict[int, int]) -> bool:
    """Tells whether a pair holds a tag whose partner is outside it, as in <b><i></b></i>."""
    closing = set(closers.values())
    depth = 0
    for index, each in enumerate(hidden):
        if index in closers:
            depth += 1
        elif index in closing:
            depth -= 1
        elif depth and each.span.role in (Role.OPEN, Role.CLOSE):
            return True
    return False


class _Region(NamedTuple):
    """What a pair holds, or the whole sentence."""

    spans: range  # The indices of the hidden spans in it.
    source: Range  # Its characters in what the model saw.
    words: range  # The indices of its target words.
    target: Range  # Its characters in the translation.


class _Child(NamedTuple):
    """The indices of a pair's two spans. For a lone span they are the same."""

    first: int
    last: int


class _Arranger(NamedTuple):
    hidden: Sequence[Hidden]
    closers: dict[int, int]
    alignment: Alignment

    def arrange(self, region: _Region, depth: int) -> Iterator[tuple[int, int]]:
        """Yields the index and the offset of each span in the region, in their new order."""
        regions = self._regions_within(region, self._children(region, depth))
        for child in sorted(regions, key=lambda child: regions[child].target):
            start, end = regions[child].target
            yield child.first, start
            if child.last != child.first:
                yield from self.arrange(regions[child], depth + 1)
                yield child.last, end

    def _children(self, region: _Region, depth: int) -> list[_Child]:
        """Returns the outermost pairs and lone spans. Past the limit, each tag counts as lone."""
        children = []
        first = region.spans.start
        while first < region.spans.stop:
            last = self.closers.get(first, first) if depth < MOST_DEPTH else first
            children.append(_Child(first, last))
            first = last + 1
        return children

    def _regions_within(self, region: _Region, children: list[_Child]) -> dict[_Child, _Region]:
        """Lone spans, and pairs that get no word, keep their order and have empty regions."""
        runs = self._runs(region, [child for child in children if child.first != child.last])
        target_words = self.alignment.target
        regions = {}
        boundary = region.words.start
        offset = 0
        for child in children:
            words = runs.get(child)
            if words:
                target = target_words[words[0]][0], target_words[words[-1]][1]
            else:
                lone = self.hidden[child.first]
                boundary = self._boundary(region, lone, boundary, list(runs.values()))
                offset = max(offset, self._offset(region, lone, boundary))
                words = range(boundary, boundary)
                target = offset, offset
            inner_spans = range(child.first + 1, child.last)
            regions[child] = _Region(inner_spans, self._source_range(child), words, target)
        return regions

    def _source_range(self, child: _Child) -> Range:
        return self.hidden[child.first].offset, self.hidden[child.last].offset

    def _runs(self, region: _Region, pairs: list[_Child]) -> dict[_Child, range]:
        """Returns the target words of each pair that holds any. The surest pair chooses first."""
        alignment = self.alignment
        shares = {pair: alignment.shares(*self._source_range(pair))[region.words] for pair in pairs}
        is_free = np.ones(len(region.words), bool)
        runs = {}
        for pair in sorted(pairs, key=lambda pair: -shares[pair].max(initial=0)):
            held = alignment.words_within(*self._source_range(pair))
            if held.start == held.stop or not is_free.any():
                continue
            holds_all = held == alignment.words_within(*region.source)
            if holds_all and is_free.all():
                start, end = 0, len(is_free)
            else:
                least_share = THRESHOLD * shares[pair][is_free].max()
                gains = shares[pair] + 1e-9 - least_share  # Even with no share, a word gains.
                _, start, end = best_run(np.where(is_free, gains, -np.inf).tolist())
            is_free[start:end] = False
            runs[pair] = region.words[start:end]
        return runs

    def _boundary(self, region: _Region, lone: Hidden, least: int, runs: list[range]) -> int:
        """Returns the target word that a lone span goes before. It is not within any run."""
        words = region.words
        held = self.alignment.words_within(*region.source)
        next_word = self.alignment.words_within(0, lone.offset).stop  # Of the source.
        if next_word <= held.start:
            return least
        if next_word >= held.stop:
            return words.stop

        # There is a merit for each boundary: how far the words before it come from before the span.
        weights = self.alignment.weights[words]
        from_before = weights[:, held.start : next_word].sum(axis=1)
        from_after = weights[:, next_word : held.stop].sum(axis=1)
        merits = np.concatenate([[0], (from_before - from_after).cumsum()])
        pull = CLINGING_PULL if lone.clings else NEIGHBOUR_PULL
        merits[1:] += weights[:, next_word - 1] * (1 if lone.leads else pull)
        merits[:-1] += weights[:, next_word] * (pull if lone.leads else 1)
        merits[: least - words.start] = -np.inf
        for run in runs:
            merits[run.start + 1 - words.start : run.stop - words.start] = -np.inf
        return words.start + int(merits.argmax())

    def _offset(self, region: _Region, lone: Hidden, boundary: int) -> int:
        """Returns the side of that boundary at which the span touches its own word."""
        if boundary == region.words.start:
            return region.target[0]
        if boundary == region.words.stop:
            return region.target[1]
        if lone.leads:
            return self.alignment.target[boundary][0]
        return self.alignment.target[boundary - 1][1]
