"""Sampling for the drop-in replacements, whose users repeat a source for several samples."""

from collections import Counter
from dataclasses import replace

from lenbeam.backends.requests import Draws, SearchRequest
from lenbeam.backends.sources import tokens_of
from lenbeam.options import Sampling


class Sampler:
    """For one call. A source's samples depend only on the seed, and on how many it has had."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._drawn: Counter[int] = Counter()

    def requests(self, request: SearchRequest, count: int) -> list[SearchRequest]:
        key, cap = hash(tuple(tokens_of(request.source))), request.cap
        self._drawn[key] += count
        return [
            replace(request, n_best=1, draws=Draws.of(self._sampling, request.source, number, cap))
            for number in range(self._drawn[key] - count, self._drawn[key])
        ]
