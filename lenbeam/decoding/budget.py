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

from lenbeam._native import MAX_BEAM, Stop
from lenbeam.backends import Request
from lenbeam.backends.rules import Budget
from lenbeam.decoding.guard import numbers, repeats, words
from lenbeam.decoding.rounds import Decoding
from lenbeam.decoding.sentence import Decoded, Draft
from lenbeam.length.policies import NoPenalty
from lenbeam.text.segments import Segmented

ISOMETRIC_TOLERANCE = 0.1
ISOMETRIC_EXEMPT = 10  # A source of up to so many characters may have any translation.
LEAST_SHARE = 0.6  # Of the free translation's characters. Less cannot say the same.
LEAST_LIKENESS, SMALL_DOUBT = 0.3, 4  # A draft less like the free one must be nearly as likely.
# How far a draft's log-probability may fall below the free one's. Past this, it is mostly nonsense.
MOST_DOUBT = 12
DOUBT_WEIGHT = 0.04  # Against its likeness, in choosing among those that fit.
_END = r"\p{Sentence_Terminal}"
MOST_TOTALS = 256

Count = Callable[[str], int]
Totals = dict[tuple[int, ...], tuple[float, list[Draft]]]  # The best merit for each count.


def without_spaces(text: str) -> int:
    return len("".join(text.split()))


class Search(NamedTuple):
    cost: float  # Of a character.
    widening: int  # Of the caller's beam.
    reach: float  # The share by which a segment is asked to change, before the next one is too.


SEARCHES = (Search(0.1, 2, 0.3), Search(0.2, 4, 0.15))
MARGIN, FINISHERS = 6, 6  # See Budget and Rules.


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
        for search in SEARCHES:
            if chosen := self._choose(pools):
                return chosen
            requests = self._requests(free, search)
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
            doubt = max(free.log_probability - draft.log_probability, 0)
            if doubt > MOST_DOUBT or draft.flags:
                continue
            like = likeness(draft.written, free.written)
            plausible = like >= LEAST_LIKENESS or doubt <= SMALL_DOUBT
            if plausible and is_honest(draft.written, free.written, source):
                pools[index][draft] = like - DOUBT_WEIGHT * doubt

    def _requests(self, free: list[Draft], search: Search) -> dict[int, Request]:
        """For the window that the free text misses. The longest segments share the change."""
        text = self.segmented.join(draft.text for draft in free)
        count, least, most = next(w for w in self.windows if not w.holds(text))
        size, sizes = count(text), [count(draft.written) for draft in free]
        change, changing, total = max(size - most, least - size), [], 0
        for index in sorted(range(len(free)), key=lambda index: -sizes[index]):
            if sizes[index] and total * search.reach < change:
                changing.append(index)
                total += sizes[index]
        if size - most > (1 - LEAST_SHARE) * total:
            return {}
        cost, requests = search.cost if size > most else -search.cost, {}
        for index in changing:
            sentence, own = self.decoded[index].sentence, sizes[index]
            beam = min(sentence.options.beam * search.widening, MAX_BEAM)
            # The first token's width has a space, which the text drops.
            low, high = (
                own + round((edge - size) * own / total) + count(" ") for edge in (least, most)
            )
            budget = Budget(
                self.widths(count), max(low, round(LEAST_SHARE * own)), high, cost, MARGIN
            )
            request = sentence.request(
                replace(sentence.options, policy=NoPenalty(), beam=beam), budget=budget
            )
            rules = replace(request.rules, stop=Stop.count, finishers=FINISHERS)
            requests[index] = replace(request, rules=rules)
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
        and _facts(free, source) <= _facts(text, source)
        and len(text) >= LEAST_SHARE * len(free)
        and repeats(text) <= repeats(free)
    )


def _is_cut(ours: list[str], free: list[str]) -> bool:
    """Whether a phrase is gone with nothing in its place: three words, or two at either end."""
    is_stub = ours and len(ours[-1]) == 1 and ours[-1].isascii() and ours[-1] not in free
    if is_stub or (len(ours) < len(free) and ours == free[: len(ours)]):
        return True
    changes = difflib.SequenceMatcher(None, free, ours, autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in changes:
        gone = [word for word in free[start:end] if word not in ours]  # And has not moved.
        new = [word for word in ours[new_start:new_end] if word not in free]
        # Small words at the end, such as a verb's particle, often go in a mere rewording.
        at_edge = start == 0 or (end == len(free) and len("".join(gone)) >= 12)
        if len(gone) - len(new) >= (2 if at_edge else 3) + bool(new):
            return True
    return False


def _facts(text: str, source: str) -> Counter[str]:
    """Its numbers and, unless the source has none, the end of each sentence and of the last."""
    facts = numbers(text)
    if regex.search(_END, source):
        facts += ["end"] * len(regex.findall(rf"{_END}+\W*(?:\s|$)", text))
        facts += ["last"] * bool(regex.search(rf"{_END}\W*$", text))
    return Counter(facts)
