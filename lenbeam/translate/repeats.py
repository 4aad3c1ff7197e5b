"""Lets the decodings of a call share their work on a sentence that it has more than once."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from lenbeam.translate.rounds import Answer, Decoding

REMEMBERED = 8192  # The most recently used answers, so that a stream's memory stays bounded.


class Repeats:
    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._running: set[Hashable] = set()

    def once(self, key: Hashable, decoding: Decoding[Answer]) -> Decoding[Answer]:
        """`decoding` is not started if another with that key gives the answer."""
        while key in self._running:
            yield []
        if key in self._answers:
            self._answers.move_to_end(key)
            known: Answer = self._answers[key]
            return known
        self._running.add(key)
        try:
            answer = self._answers[key] = yield from decoding
        finally:
            self._running.discard(key)
        if len(self._answers) > REMEMBERED:
            self._answers.popitem(last=False)
        return answer
