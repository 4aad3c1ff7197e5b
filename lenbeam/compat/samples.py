"""Sampling for the look-alikes, whose users repeat a source to get several samples of it."""

from collections import Counter
from dataclasses import replace

from lenbeam.backends import Request
from lenbeam.options import Sampling


class Sampler:
    """For one call. A source's samples depend only on the seed, and on how many it has had."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._drawn: Counter[int] = Counter()

    def requests(self, request: Request, count: int) -> list[Request]:
        key, cap = hash(tuple(request.source)), len(request.tables.scale)
        self._drawn[key] += count
        return [
            replace(request, n_best=1, draws=self._sampling.draws(request.source, number, cap))
            for number in range(self._drawn[key] - count, self._drawn[key])
        ]
