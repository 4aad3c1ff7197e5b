"""A decoding is a generator that yields requests, is sent their results, and returns its answer.

So each reads as the story of one sentence, while a round's requests all share the engine's batches.
It may ask for nothing, to let the others take a turn.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Generic, TypeVar

from lenbeam import backends
from lenbeam.backends.requests import Request

Answer = TypeVar("Answer")
Decoding = Generator[Sequence[Request], list[backends.Answer], Answer]


class Group(Generic[Answer]):
    def __init__(
        self, decodings: Iterable[Decoding[Answer]], meanwhile: Callable[[], None] | None = None
    ) -> None:
        self._decodings, self._meanwhile = list(decodings), meanwhile
        self._answers: dict[int, Answer] = {}
        self.asking: dict[int, Sequence[Request]] = {}
        for index in range(len(self._decodings)):
            self._send(index, None)

    def requests(self) -> list[Request]:
        return [request for requests in self.asking.values() for request in requests]

    def owner(self, request: int) -> int:
        """Which decoding asked for that one of `requests`."""
        return [index for index, requests in self.asking.items() for _ in requests][request]

    def answer(self, results: list[backends.Answer]) -> None:
        asked, self.asking, remaining = self.asking, {}, iter(results)
        for index, requests in asked.items():
            self._send(index, [next(remaining) for _ in requests])

    def close(self) -> None:
        for decoding in self._decodings:
            decoding.close()

    def answers(self) -> list[Answer]:
        return [self._answers[index] for index in range(len(self._decodings))]

    def _send(self, index: int, results: list[backends.Answer] | None) -> None:
        if self._meanwhile:
            self._meanwhile()
        decoding = self._decodings[index]
        try:
            self.asking[index] = next(decoding) if results is None else decoding.send(results)
        except StopIteration as stop:
            self._answers[index] = stop.value
        except BaseException:
            self.close()
            raise


def together(decodings: Iterable[Decoding[Answer]]) -> Decoding[list[Answer]]:
    if len(listed := list(decodings)) == 1:
        return [(yield from listed[0])]
    with closing(Group(listed)) as group:
        while group.asking:
            group.answer((yield group.requests()))
    return group.answers()
