"""Lets the decodings of a call share their work on a sentence that it has more than once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from lenbeam.driver.decoding import Decoding, Event, Item, Output

REMEMBERED = 8192  # The most recently used outputs, so that a stream's memory stays bounded.


def _whole(output: Any) -> Any:
    return output


class Repeats:
    def __init__(self) -> None:
        self._outputs: OrderedDict[Hashable, Any] = OrderedDict()
        self._running: set[Hashable] = set()
        self._endings: dict[Hashable, Event] = {}  # Of those that a repeat waits for.

    def once(
        self, key: Hashable, decoding: Decoding[Item], keep: Callable[[Item], Output] = _whole
    ) -> Decoding[Output]:
        """Gives what `keep` makes of the output. `decoding` is not started if another gives it."""
        while key in self._running:  # If that one fails or is closed, another takes its place.
            yield self._endings.setdefault(key, Event())
        if key in self._outputs:
            self._outputs.move_to_end(key)
            known: Output = self._outputs[key]
            return known
        self._running.add(key)
        try:
            output = keep((yield from decoding))
        finally:
            self._running.remove(key)
            if self._endings and key in self._endings:
                self._endings.pop(key).set()
        self._outputs[key] = output
        if len(self._outputs) > REMEMBERED:
            self._outputs.popitem(last=False)
        return output
