"""Lets the decodings of a call share their work on a sentence that it has more than once."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from lenbeam.driver.decoding import Decoding, Event, Output

REMEMBERED = 8192  # The most recently used outputs, so that a stream's memory stays bounded.


class Repeats:
    def __init__(self) -> None:
        self._outputs: OrderedDict[Hashable, Any] = OrderedDict()
        self._running: dict[Hashable, Event] = {}

    def once(self, key: Hashable, decoding: Decoding[Output]) -> Decoding[Output]:
        """`decoding` is not started if another with that key gives the output."""
        while key in self._running:  # If that one fails or is closed, another takes its place.
            yield self._running[key]
        if key in self._outputs:
            self._outputs.move_to_end(key)
            known: Output = self._outputs[key]
            return known
        self._running[key] = Event()
        try:
            output = yield from decoding
        finally:
            self._running.pop(key).set()
        self._outputs[key] = output
        if len(self._outputs) > REMEMBERED:
            self._outputs.popitem(last=False)
        return output
