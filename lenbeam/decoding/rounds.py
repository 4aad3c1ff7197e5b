"""A decoding is a generator that yields requests, is sent their results, and returns its answer.

So each reads as the story of one sentence, while a round's requests all share the engine's batches.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Generic, TypeVar

from lenbeam.backends import Backend, Job, Request, Result
from lenbeam.errors import SentenceError

GROWTH = 8  # Decoding a sentence takes far more than so many times as long as tokenising it.
Answer = TypeVar("Answer")
Decoding = Generator[list[Request], list[Result], Answer]


class _Group(Generic[Answer]):
    def __init__(self, decodings: Iterable[Decoding[Answer]]) -> None:
        self._decodings = list(decodings)
        self._answers: dict[int, Answer] = {}
        self.asking: dict[int, list[Request]] = {}
        for index in range(len(self._decodings)):
            self._send(index, None)

    def requests(self) -> list[Request]:
        return [request for requests in self.asking.values() for request in requests]

    def answer(self, results: list[Result]) -> None:
        asked, self.asking, remaining = self.asking, {}, iter(results)
        for index, requests in asked.items():
            self._send(index, [next(remaining) for _ in requests])

    def answers(self) -> list[Answer]:
        return [self._answers[index] for index in range(len(self._decodings))]

    def _send(self, index: int, results: list[Result] | None) -> None:
        decoding = self._decodings[index]
        try:
            self.asking[index] = next(decoding) if results is None else decoding.send(results)
        except StopIteration as stop:
            self._answers[index] = stop.value


def together(decodings: Iterable[Decoding[Answer]]) -> Decoding[list[Answer]]:
    group = _Group(decodings)
    while group.asking:
        group.answer((yield group.requests()))
    return group.answers()


class _Part(_Group[Answer]):
    def __init__(self, backend: Backend, decodings: list[Decoding[Answer]], first: int) -> None:
        super().__init__(decodings)
        self._backend, self._first = backend, first
        self.job: Job = backend.submit(self.requests())

    def advance(self) -> None:
        try:
            results = self.job.wait()
        except SentenceError as error:
            owners = [index for index, requests in self.asking.items() for _ in requests]
            raise SentenceError(self._first + owners[error.index], error.cause) from None
        self.answer(results)
        self.job = self._backend.submit(self.requests())


class Run(Generic[Answer]):
    """Decodings on a back end. A SentenceError has the index of the one that failed.

    They start in parts of growing size, so that one is tokenised while those before it are decoded.
    """

    def __init__(self, backend: Backend, decodings: Iterable[Decoding[Answer]]) -> None:
        self._parts: list[_Part[Answer]] = []
        rest, first, size = iter(decodings), 0, max(backend.lookahead // GROWTH, 1)
        with self._cancelling_on_error():
            while taken := list(islice(rest, size)):
                self._parts.append(_Part(backend, taken, first))
                first, size = first + size, size * GROWTH

    @property
    def asking(self) -> bool:
        return any(part.asking for part in self._parts)

    def advance(self) -> None:
        """Waits for one round, and starts the next."""
        with self._cancelling_on_error():
            for part in self._parts:
                if part.asking:
                    part.advance()

    def cancel(self) -> None:
        for part in self._parts:
            part.job.cancel()

    def finish(self) -> list[Answer]:
        while self.asking:
            self.advance()
        return [answer for part in self._parts for answer in part.answers()]

    @contextmanager
    def _cancelling_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # After Ctrl-C too, this frees the cores.
            self.cancel()
            raise
