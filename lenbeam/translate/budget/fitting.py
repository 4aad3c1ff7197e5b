"""Finds a whole translation that fits a number of characters, and never one that only seems to."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import MAX_BEAM, Stop
from lenbeam.backends.requests import Budget, Prefix, Pruning, SearchRequest, Stopping
from lenbeam.driver.decoding import Decoding, ask, together
from lenbeam.length.policies import NoPenalty
from lenbeam.text.inline import pieces as inline
from lenbeam.text.segments import Segmented
from lenbeam.translate.budget.faithfulness import LEAST_SHARE, faithful_drafts, likeness
from lenbeam.translate.quality.checks import words
from lenbeam.translate.search import Decoded
from lenbeam.translate.sentence import Draft

ISOMETRIC_TOLERANCE = 0.1
ISOMETRIC_EXEMPT = 10  # A source of up to so many characters may have any translation.
DOUBT_WEIGHT = 0.04  # Of a draft's loss in log-probability, against its likeness to the full one.
MOST_TOTALS = 256

Count = Callable[[str], int]
Chain = tuple["Chain", Draft] | None  # A draft, after those that were chosen before it.
Totals = dict[tuple[int, ...], tuple[float, Chain]]  # The best merit for each count.


def without_spaces(text: str) -> int:
    return len("".join(text.split()))


class Attempt(NamedTuple):
    cost: float  # Of a character.
    widening: int  # Of the caller's beam.
    margin: float  # See Budget.
    finishers: int  # See Stopping.
    kept: float  # The share of the last search's best draft that it starts with, in one row.
    reach: float  # The share by which a segment is asked to change, before the next one is too.
    longest: float = math.inf  # In tokens. Only a short translation is worth a very wide beam.


ATTEMPTS = (
    Attempt(cost=0.15, widening=2, margin=5, finishers=3, kept=0, reach=0.3),
    Attempt(cost=0.25, widening=4, margin=6, finishers=4, kept=0.4, reach=0.15),
    Attempt(cost=0.3, widening=4, margin=6, finishers=4, kept=0, reach=0.3, longest=24),
    Attempt(cost=0.25, widening=12, margin=8, finishers=8, kept=0.15, reach=0.3, longest=16),
)


class Window(NamedTuple):
    count: Count
    least: int
    most: int

    def holds(self, text: str) -> bool:
        return self.least <= self.count(text) <= self.most


def _visible(text: str) -> int:
    return len(inline.visible(text))


def _visible_without_spaces(text: str) -> int:
    return without_spaces(inline.visible(text))


def windows(
    source: str, max_chars: int | None, isometric: bool, format: str = "text"
) -> list[Window]:
    is_packed = format == inline.SPANS
    found = [] if max_chars is None else [Window(_visible if is_packed else len, 0, max_chars)]
    count: Count = _visible_without_spaces if is_packed else without_spaces
    if isometric and (size := count(source)) > ISOMETRIC_EXEMPT:
        slack = math.floor(size * ISOMETRIC_TOLERANCE)
        found.insert(0, Window(count, size - slack, size + slack))
    return found


@dataclass(frozen=True)
class Fitting:
    """One string's segments, which share its windows with the text that is kept between them."""

    decoded: Sequence[Decoded]
    segmented: Segmented
    windows: Sequence[Window]
    widths: Callable[[Count], NDArray[np.uint8]]

    def fit(self) -> Decoding[list[Draft] | None]:
        """Drafts that fit, if there are any, for a string whose best ones do not."""
        full = [each.drafts[0] for each in self.decoded]
        # For each segment: its faithful drafts, and the merit of each.
        pools = [{draft: 1.0} for draft in full]
        yield from together(
            self._add(pools[index], index, each.drafts[1:])
            for index, each in enumerate(self.decoded)
        )
        latest = list(full)
        for attempt in ATTEMPTS:
            if chosen := self._choose(pools):
                return chosen
            requests = self._requests(full, latest, attempt)
            backend = self.decoded[0].sentence.settings.pipeline.backend
            results = yield from ask(backend, list(requests.values()))
            additions = []
            for (index, request), result in zip(requests.items(), results, strict=True):
                sentence = self.decoded[index].sentence
                if drafts := list(sentence.drafts(request, result, judged=True)):
                    additions.append(self._add(pools[index], index, drafts))
                    latest[index] = drafts[0]
            yield from together(additions)
        return self._choose(pools)

    def _holds(self, drafts: Sequence[Draft]) -> bool:
        text = self.segmented.join(draft.text for draft in drafts)
        return all(window.holds(text) for window in self.windows)

    def _add(self, pool: dict[Draft, float], index: int, drafts: Sequence[Draft]) -> Decoding[None]:
        sentence, full = self.decoded[index].sentence, self.decoded[index].drafts[0]
        if len(self.decoded) == 1:  # Then one that does not fit is of no use.
            drafts = [draft for draft in drafts if self._holds([draft])]
        for draft in (yield from faithful_drafts(sentence, full, drafts)):
            doubt = max(full.log_probability - draft.log_probability, 0)
            pool[draft] = likeness(draft.written, full.written) - DOUBT_WEIGHT * doubt

    def _requests(
        self, full: list[Draft], latest: list[Draft], attempt: Attempt
    ) -> dict[int, SearchRequest]:
        """For the window that the full text misses. The longest segments share the change."""
        text = self.segmented.join(draft.text for draft in full)
        count, least, most = next(w for w in self.windows if not w.holds(text))
        size, sizes = count(text), [count(draft.written) for draft in full]
        change, changing, total = max(size - most, least - size), [], 0
        for index in sorted(range(len(full)), key=lambda index: -sizes[index]):
            if sizes[index] and total * attempt.reach < change:
                changing.append(index)
                total += sizes[index]
        if size - most > (1 - LEAST_SHARE) * total:
            return {}
        cost, requests = attempt.cost if size > most else -attempt.cost, {}
        for index in changing:
            if full[index].length > attempt.longest:
                continue
            own = sizes[index]
            # The first token's width has a space, which the text drops.
            low, high = (
                own + round((edge - size) * own / total) + count(" ") for edge in (least, most)
            )
            low = max(low, round(LEAST_SHARE * own))
            budget = Budget(self.widths(count), low, high, cost, attempt.margin)
            requests[index] = _request(self.decoded[index], latest[index], attempt, budget)
        return requests

    def _choose(self, pools: list[dict[Draft, float]]) -> list[Draft] | None:
        """The drafts, one from each pool, that fit and have the most merit."""
        counts = [window.count for window in self.windows]
        totals: Totals = {(0,) * len(counts): (0, None)}
        for pool in pools:
            weight = len(next(iter(pool)).text)
            longer: Totals = {}
            for total, (merit, chosen) in totals.items():
                for draft, like in pool.items():
                    key = tuple(
                        n + count(draft.text) for n, count in zip(total, counts, strict=True)
                    )
                    if key not in longer or merit + weight * like > longer[key][0]:
                        longer[key] = merit + weight * like, (chosen, draft)
            # An even spread of the totals, from the least to the most.
            keys = sorted(longer)
            totals = {
                key: longer[key] for key in [*keys[:: len(keys) // MOST_TOTALS + 1], keys[-1]]
            }
        by_merit = sorted(totals.values(), key=lambda each: -each[0])
        return next(filter(self._holds, (_unchained(chain) for _, chain in by_merit)), None)


def _request(decoded: Decoded, latest: Draft, attempt: Attempt, budget: Budget) -> SearchRequest:
    sentence, codec = decoded.sentence, decoded.sentence.codec
    full, source, start = (
        (codec.target(text) or [])[len(codec.frame.forced) : -1]
        for text in (decoded.drafts[0].written, sentence.shown, latest.written)
    )
    widths, reserved = budget.widths.copy(), 0
    if sentence.spellings:
        widths[codec.tokenizer.unknown] = 1
    # The closing mark is paid for first, or the beam fills with wordings that have no room for it.
    if full and not words(codec.tokenizer.decode(full[-1:])):
        reserved = int(widths[full[-1]]) * full.count(full[-1])
        widths[full[-1]] = 0
    budget = budget._replace(
        widths=widths, least=budget.least - reserved, most=budget.most - reserved
    )
    settings = sentence.settings
    beam = min(settings.options.beam * attempt.widening, MAX_BEAM)
    request = sentence.request(settings.lengths._replace(policy=NoPenalty()))
    # A copy of the source is likely and has the right length, so it too would fill the beam.
    copies = set(itertools.pairwise(source[:-1])) - set(itertools.pairwise(full))
    kept = Prefix(tuple(start[: int(attempt.kept * min(len(full), len(start)))]), scored=True)
    return replace(
        request,
        beam=beam,
        n_best=beam,
        # A model's own forced tokens have no score, so no others can be scored along with them.
        prefix=request.prefix if request.prefix.tokens else kept,
        bans=request.bans._replace(sequences=tuple(sorted(copies))),
        stopping=Stopping(Stop.count, attempt.finishers),
        pruning=Pruning(),
        budget=budget,
    )


def _unchained(chain: Chain) -> list[Draft]:
    drafts = []
    while chain:
        chain, draft = chain
        drafts.append(draft)
    return drafts[::-1]
