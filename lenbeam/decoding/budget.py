"""Finds a whole translation that fits a number of characters, and never one that only seems to."""

import difflib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from lenbeam._native import MAX_BEAM
from lenbeam.backends import Request
from lenbeam.backends.rules import Budget
from lenbeam.decoding.guard import numbers, repeats, words
from lenbeam.decoding.rounds import Decoding
from lenbeam.decoding.sentence import Decoded, Draft
from lenbeam.length.policies import NoPenalty
from lenbeam.text.segments import Segmented

ISOMETRIC_TOLERANCE = 0.1
ISOMETRIC_EXEMPT = 10  # A source of up to so many characters may have any translation.
# Each further search: the cost of a character, and the beam as a multiple of the caller's.
SEARCHES = ((0.08, 4), (0.3, 4))
LEAST_SHARE = 0.55  # Of the free translation's characters. Less cannot say the same.
LEAST_LIKENESS = 0.3
# How far a draft's log-probability may fall below the free one's. Past this, it is mostly nonsense.
MOST_DOUBT = 10
DOUBT_WEIGHT = 0.04  # Against its likeness, in choosing among those that fit.
MOST_TOTALS = 256

Count = Callable[[str], int]
Totals = dict[tuple[int, ...], tuple[float, list[Draft]]]  # The best merit for each count.


def without_spaces(text: str) -> int:
    return len("".join(text.split()))


class Window(NamedTuple):
    count: Count
    least: int
    most: int

    def holds(self, text: str) -> bool:
        return self.least <= self.count(text) <= self.most


def windows(source: str, max_chars: int | None, isometric: bool) -> list[Window]:
    found = [] if max_chars is None else [Window(len, 0, max_chars)]
    if isometric and (size := without_spaces(source)) > ISOMETRIC_EXEMPT:
        slack = math.floor(size * ISOMETRIC_TOLERANCE)
        found.insert(0, Window(without_spaces, size - slack, size + slack))
    return found


@dataclass(frozen=True)
class Fitting:
    """One string's segments, which share its windows with the text that is kept between them."""

    decoded: Sequence[Decoded]
    segmented: Segmented
    windows: Sequence[Window]
    widths: Callable[[Count], NDArray[np.uint8]]

    def fit(self) -> Decoding[list[Draft] | None]:
        free = [each.drafts[0] for each in self.decoded]
        if self._holds(free):
            return free
        # For each segment: its honest drafts, and the merit of each.
        pools = [{draft: 1.0} for draft in free]
        for index, each in enumerate(self.decoded):
            self._add(pools, index, each.drafts[1:])
        for cost, factor in SEARCHES:
            if (chosen := self._choose(pools)) or not (
                requests := self._requests(free, cost, factor)
            ):
                return chosen
            results = yield list(requests.values())
            for (index, request), result in zip(requests.items(), results, strict=True):
                self._add(pools, index, list(self.decoded[index].sentence.drafts(request, result)))
        return self._choose(pools)

    def _holds(self, drafts: Sequence[Draft]) -> bool:
        text = self.segmented.join(draft.text for draft in drafts)
        return all(window.holds(text) for window in self.windows)

    def _add(self, pools: list[dict[Draft, float]], index: int, drafts: Sequence[Draft]) -> None:
        source, free = self.decoded[index].sentence.shown, self.decoded[index].drafts[0]
        for draft in drafts:
            doubt = free.log_probability - draft.log_probability
            if (
                doubt <= MOST_DOUBT
                and not draft.flags
                and is_honest(draft.written, free.written, source)
            ):
                pools[index][draft] = likeness(draft.written, free.written) - DOUBT_WEIGHT * max(
                    doubt, 0
                )

    def _requests(self, free: list[Draft], cost: float, factor: int) -> dict[int, Request]:
        """Each segment must change by the same share, for the window that the free text misses."""
        text = self.segmented.join(draft.text for draft in free)
        count, least, most = next(w for w in self.windows if not w.holds(text))
        written = sum(count(draft.written) for draft in free)
        fixed = count(text) - written
        if most - fixed < LEAST_SHARE * written or not written:
            return {}
        cost = cost if count(text) > most else -cost
        requests = {}
        for index, (each, draft) in enumerate(zip(self.decoded, free, strict=True)):
            if not each.sentence.source:
                continue
            options, share = each.sentence.options, count(draft.written) / written
            wider = replace(options, policy=NoPenalty(), beam=min(options.beam * factor, MAX_BEAM))
            # The first token's width has a space, which the text drops.
            low, high = (round((edge - fixed) * share) + count(" ") for edge in (least, most))
            budget = Budget(
                self.widths(count), max(low, round(LEAST_SHARE * count(draft.written))), high, cost
            )
            requests[index] = each.sentence.request(wider, budget=budget)
        return requests

    def _choose(self, pools: list[dict[Draft, float]]) -> list[Draft] | None:
        """The drafts, one from each pool, that fit and have the most merit."""
        counts = [window.count for window in self.windows]
        totals: Totals = {(0,) * len(counts): (0, [])}
        for pool in pools:
            weight = len(next(iter(pool)).text)
            longer: Totals = {}
            for total, (merit, chosen) in totals.items():
                for draft, like in pool.items():
                    key = tuple(
                        n + count(draft.text) for n, count in zip(total, counts, strict=True)
                    )
                    if key not in longer or merit + weight * like > longer[key][0]:
                        longer[key] = merit + weight * like, [*chosen, draft]
            # An even spread of the totals, from the least to the most.
            keys = sorted(longer)
            totals = {
                key: longer[key] for key in [*keys[:: len(keys) // MOST_TOTALS + 1], keys[-1]]
            }
        fitting = (each for each in totals.values() if self._holds(each[1]))
        return max(fitting, key=lambda each: each[0], default=(0, None))[1]


def likeness(text: str, free: str) -> float:
    """The F-score of their runs of four characters and of two words."""

    def runs(whole: str) -> Counter[object]:
        split = words(whole)
        found: Counter[object] = Counter(whole[i : i + 4] for i in range(len(whole)))
        found.update(itertools.pairwise(split))
        return found

    ours, theirs = runs(text), runs(free)
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def is_honest(text: str, free: str, source: str) -> bool:
    """Whether it is still a whole translation: not cut, not copied, and lacking no fact."""
    ours, theirs, given = words(text), words(free), set(words(source))
    copied, copied_anyway = (sum(word in given for word in each) for each in (ours, theirs))
    mostly_copied = 2 * copied > len(ours) and not 2 * copied_anyway > len(theirs)
    return (
        not (mostly_copied or _is_cut(ours, theirs) or copied > copied_anyway + 1)
        and _facts(free) <= _facts(text)
        and len(text) >= LEAST_SHARE * len(free)
        and likeness(text, free) >= LEAST_LIKENESS
        and repeats(text) <= repeats(free)
    )


def _is_cut(ours: list[str], free: list[str]) -> bool:
    """Whether a phrase is gone with nothing in its place: three words, or two at either end."""
    if len(ours) < len(free) and ours == free[: len(ours)]:
        return True
    changes = difflib.SequenceMatcher(None, free, ours, autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in changes:
        gone = [word for word in free[start:end] if word not in ours]  # And has not moved.
        new = [word for word in ours[new_start:new_end] if word not in free]
        fewer = len(gone) - len(new) >= (2 if start == 0 or end == len(free) else 3)
        if fewer and 2 * len("".join(new)) < len("".join(gone)):  # A compound may do for several.
            return True
    return False


def _facts(text: str) -> Counter[str]:
    """Its numbers, the ends of its sentences, and whether it has one last."""
    ends = ["end" for _ in regex.finditer(r"\p{Sentence_Terminal}+\W*(?:\s|$)", text)]
    return Counter(
        [
            *numbers(text),
            *ends,
            *(["last"] if regex.search(r"\p{Sentence_Terminal}\W*$", text) else []),
        ]
    )
