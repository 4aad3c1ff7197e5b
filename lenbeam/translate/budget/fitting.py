"""Gathers faithful drafts for each segment of a string, and chooses those that fit together."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam.backends import Answer
from lenbeam.backends.requests import Budget, SearchRequest
from lenbeam.driver.decoding import Decoding, ask, together
from lenbeam.text.segments import Segmented
from lenbeam.translate.budget.faithfulness import LEAST_SHARE, faithful_drafts, is_whole, likeness
from lenbeam.translate.budget.stages import STAGES, TOLD_STAGE, Stage, budget_request
from lenbeam.translate.budget.windows import Window
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.search.decoding import Decoded
from lenbeam.translate.sentence import Sentence

DOUBT_WEIGHT = 0.04  # Of a draft's loss in log-probability, against its likeness to the full one.
MOST_TOTALS = 256


class _Pool:
    """The faithful drafts that have been found for one segment."""

    def __init__(self, decoded: Decoded) -> None:
        self.sentence = decoded.sentence
        self.full, *self.runners_up = decoded.drafts  # The full one was found with no budget.
        self.latest = self.full  # The best draft of the last search, faithful or not.
        self.merits = {self.full: 1.0}

    def only_whole(self, answer: Answer) -> Answer:
        """Drops the hypotheses that their form alone rules out, which spares their scores."""
        source = self.sentence.segment.text
        whole = [
            each
            for each in answer.hypotheses
            if is_whole(self.sentence.written(each) or "", self.full.written, source)
        ]
        return answer._replace(hypotheses=whole)

    def add(self, drafts: Iterable[Draft]) -> Decoding[None]:
        faithful = yield from faithful_drafts(self.sentence, self.full, drafts)
        for draft in faithful:
            doubt = max(self.full.log_probability - draft.log_probability, 0)
            self.merits[draft] = likeness(draft.written, self.full.written) - DOUBT_WEIGHT * doubt


class _Choice(NamedTuple):
    """A draft for each of a string's first segments, as a linked list from the last one."""

    merit: float = 0
    draft: Draft | None = None
    earlier: "_Choice | None" = None

    def drafts(self) -> list[Draft]:
        drafts = []
        choice = self
        while choice.draft and choice.earlier:
            drafts.append(choice.draft)
            choice = choice.earlier
        return drafts[::-1]


class Fitting:
    """One string's segments, which share its windows with the text that is kept between them."""

    def __init__(
        self, decoded: Sequence[Decoded], segmented: Segmented, windows: Sequence[Window]
    ) -> None:
        self._pools = list(map(_Pool, decoded))
        self._segmented = segmented
        self._windows = windows
        countdowns = decoded[0].sentence.settings.pipeline.countdowns if decoded else None
        self._countdowns = countdowns if countdowns and not countdowns.counts_tokens else None

    def fit(self) -> Decoding[list[Draft] | None]:
        """Returns drafts that fit, if there are any, for a string whose best ones do not."""
        yield from together(self._add(pool, pool.runners_up) for pool in self._pools)
        for stage in [TOLD_STAGE] if self._countdowns else STAGES:
            chosen = self._choose()
            if chosen:
                return chosen
            requests = self._requests(stage)
            yield from together(self._search(pool, request) for pool, request in requests)
        return self._choose()

    def _search(self, pool: _Pool, request: SearchRequest) -> Decoding[None]:
        (answer,) = yield from ask(pool.sentence.settings.pipeline.backend, [request])
        if self._countdowns:
            answer = yield from _scored_untold(pool.sentence, pool.only_whole(answer))
        drafts = list(pool.sentence.drafts(answer, with_coverage=True))
        for draft in drafts:
            draft.score = draft.log_probability  # The search's own score has the characters' cost.
        if drafts:
            pool.latest = drafts[0]
            yield from self._add(pool, drafts)

    def _add(self, pool: _Pool, drafts: Sequence[Draft]) -> Decoding[None]:
        if len(self._pools) == 1:  # Then one that does not fit is of no use.
            drafts = [draft for draft in drafts if self._fits([draft])]
        return pool.add(drafts)

    def _fits(self, drafts: Sequence[Draft]) -> bool:
        text = self._segmented.join(draft.text for draft in drafts)
        return all(window.holds(text) for window in self._windows)

    def _requests(self, stage: Stage) -> list[tuple[_Pool, SearchRequest]]:
        """Returns searches that aim at the first window that the full text misses."""
        text = self._segmented.join(pool.full.text for pool in self._pools)
        window = next(window for window in self._windows if not window.holds(text))
        size = window.count(text)
        excess = size - window.most
        sizes = self._segments_to_change(window, max(excess, window.least - size), stage)
        total = sum(sizes.values())
        if excess > (1 - LEAST_SHARE) * total:
            return []  # No faithful wording is that short.
        cost = stage.cost if excess > 0 else -stage.cost
        space = window.count(" ")  # The first token's width has a space, which the text drops.
        requests = []
        for pool, own_size in sizes.items():
            if pool.full.length > stage.longest:
                continue
            least = own_size + round((window.least - size) * own_size / total) + space
            least = max(least, round(LEAST_SHARE * own_size))
            most = own_size + round((window.most - size) * own_size / total) + space
            widths = pool.sentence.settings.pipeline.widths(window.count)
            budget = Budget(widths, least, most, cost, stage.margin)
            request = budget_request(pool.sentence, pool.full, pool.latest, stage, budget)
            if self._countdowns:
                countdown = self._countdowns.for_budget(budget, counts_spaces=space > 0)
                request = replace(request, countdown=countdown)
            requests.append((pool, request))
        return requests

    def _segments_to_change(self, window: Window, change: int, stage: Stage) -> dict[_Pool, int]:
        """Returns the longest segments with their sizes, as many as must share the change."""
        sizes = {pool: window.count(pool.full.written) for pool in self._pools}
        changing = {}
        total = 0
        for pool in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if sizes[pool] and total * stage.reach < change:
                changing[pool] = sizes[pool]
                total += sizes[pool]
        return changing

    def _choose(self) -> list[Draft] | None:
        """Returns the drafts, one from each pool, that fit and have the most merit."""
        # This is a knapsack. A key has the characters so far, as each window counts them.
        choices = {(0,) * len(self._windows): _Choice()}
        for pool in self._pools:
            choices = _thinned(self._extended(choices, pool))
        for choice in sorted(choices.values(), key=lambda choice: -choice.merit):
            drafts = choice.drafts()
            if self._fits(drafts):
                return drafts
        return None

    def _extended(
        self, choices: dict[tuple[int, ...], _Choice], pool: _Pool
    ) -> dict[tuple[int, ...], _Choice]:
        """Returns the best choice for each total, with one more segment. Long ones weigh more."""
        weight = len(pool.full.text)
        extended: dict[tuple[int, ...], _Choice] = {}
        for totals, earlier in choices.items():
            for draft, own_merit in pool.merits.items():
                counts = [window.count(draft.text) for window in self._windows]
                key = tuple(total + count for total, count in zip(totals, counts, strict=True))
                merit = earlier.merit + weight * own_merit
                if key not in extended or merit > extended[key].merit:
                    extended[key] = _Choice(merit, draft, earlier)
        return extended


def _scored_untold(sentence: Sentence, answer: Answer) -> Decoding[Answer]:
    """Returns the answer with the log-probabilities that it has when any length will do.

    A model that was told to write more finds its own padding likely.
    """
    sources = [sentence.source]
    scores = yield from together(sentence.score(each, sources) for each in answer.hypotheses)
    hypotheses = [
        hypothesis._replace(log_probability=math.fsum(log_probabilities))
        for hypothesis, (log_probabilities,) in zip(answer.hypotheses, scores, strict=True)
    ]
    return answer._replace(hypotheses=hypotheses)


def _thinned(choices: dict[tuple[int, ...], _Choice]) -> dict[tuple[int, ...], _Choice]:
    """Keeps an even spread of the totals, from the least to the most."""
    totals = sorted(choices)
    step = len(totals) // MOST_TOTALS + 1
    return {key: choices[key] for key in [*totals[::step], totals[-1]]}
