"""Several back ends as one, for a call whose decodings take more than one model."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from lenbeam.backends import Answer as Reply
from lenbeam.backends import Backend, Job
from lenbeam.errors import SentenceError
from lenbeam.translate.rounds import Answer, Decoding


class _Addressed(NamedTuple):
    backend: Backend
    request: Any


def on_backend(backend: Backend, decoding: Decoding[Answer]) -> Decoding[Answer]:
    """The same decoding, whose requests name the back end that `SeveralBackends` gives them to."""
    with closing(decoding):
        try:
            requests = next(decoding)
            while True:
                addressed: list[Any] = [_Addressed(backend, request) for request in requests]
                requests = decoding.send((yield addressed))
        except StopIteration as stop:
            answer: Answer = stop.value
            return answer


class SeveralBackends:
    def __init__(self, lookahead: int) -> None:
        self.lookahead = lookahead
        self._feeders: dict[int, Callable[[], None]] = {}

    def keep_busy(self) -> None:
        for feed in list(self._feeders.values()):
            feed()

    def submit(self, requests: Sequence[Any], *, urgent: bool = False) -> Job:
        places: dict[int, list[int]] = {}
        for place, each in enumerate(requests):
            places.setdefault(id(each.backend), []).append(place)
        shares = []
        for own in places.values():
            backend, inner = requests[own[0]].backend, [requests[place].request for place in own]
            if feed := getattr(backend, "keep_busy", None):
                self._feeders[id(backend)] = feed
            shares.append((backend.submit(inner, urgent=urgent), own))
        return _Jobs(shares)


class _Jobs(NamedTuple):
    shares: list[tuple[Job, list[int]]]  # Each job, and the places of its requests among all.

    def over(self) -> bool:
        return all(job.over() for job, _ in self.shares)

    def wait(self) -> list[Reply]:
        results: dict[int, Reply] = {}
        for job, places in self.shares:
            try:
                results.update(zip(places, job.wait(), strict=True))
            except SentenceError as error:
                self.cancel()
                raise SentenceError(places[error.index], error.cause) from None
        return [results[place] for place in range(len(results))]

    def watch(self, wake: Callable[[], None]) -> None:
        if running := next((job for job, _ in self.shares if not job.over()), None):
            running.watch(wake)
        else:
            wake()

    def cancel(self) -> None:
        for job, _ in self.shares:
            job.cancel()
