"""A decoding is a generator that yields requests, is sent their results, and returns its answer.

So each reads as the story of one sentence, while a round's requests all share the engine's batches.
"""

from collections.abc import Generator, Iterable
from typing import Generic, TypeVar

from lenbeam.backends import Backend, Job, Request, Result
from lenbeam.errors import SentenceError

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


class Run(_Group[Answer]):
    """Decodings on a back end. A SentenceError has the index of the one that failed."""

    def __init__(self, backend: Backend, decodings: Iterable[Decoding[Answer]]) -> None:
        super().__init__(decodings)
        self._backend = backend
        self._job: Job = backend.submit(self.requests())

    def advance(self) -> None:
        """Waits for one round, and starts the next."""
        try:
            results = self._job.wait()
        except SentenceError as error:
            owners = [index for index, requests in self.asking.items() for _ in requests]
            raise SentenceError(owners[error.index], error.cause) from None
        finally:
            self.cancel()  # After Ctrl-C, this frees the cores.
        self.answer(results)
        self._job = self._backend.submit(self.requests())

    def cancel(self) -> None:
        self._job.cancel()

    def finish(self) -> list[Answer]:
        while self.asking:
            self.advance()
        return self.answers()
