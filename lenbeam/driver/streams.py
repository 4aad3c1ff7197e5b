"""A call whose inputs arrive over time, and whose outputs leave in order as soon as they can."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, Queue
from typing import Any

from lenbeam.backends import Backend
from lenbeam.driver.call import SENTENCE_SIZE, URGENT_SIZE, Call, Decode, Sized, size_of
from lenbeam.driver.decoding import Output


class StreamCall(Call[Output]):
    """An output never waits for more input, so another thread runs `read`."""

    def __init__(self, decode: Decode[Any, Output], backends: Sequence[Backend]) -> None:
        super().__init__(decode, [], backends)
        self._arrivals: Queue[Sized] = Queue(max(self.part_size // SENTENCE_SIZE, 1))
        self._has_read_all = False
        self._reading_error: BaseException | None = None
        self._is_closed = False
        self._delivered = 0

    def read(self, inputs: Iterator[Sized], announce: Callable[[], None]) -> None:
        """Hands the inputs over, a part ahead at most. It announces each new part, and the end."""
        try:
            for given in inputs:
                self._arrivals.put(given)
                if self._is_closed:
                    return
                if self._arrivals.qsize() == 1:
                    announce()
        except BaseException as error:
            self._reading_error = error
        self._has_read_all = True
        announce()

    def take_outputs(self) -> list[Output]:
        """Returns those that are next in order."""
        outputs = list(self._outputs.values())
        self._outputs.clear()
        return outputs

    def raise_error(self) -> None:
        """That of a decoding comes first, since its input was read before the reading failed."""
        error = self.error() or self._reading_error
        if error is not None:
            raise error

    def has_input(self) -> bool:
        return not self._arrivals.empty() and self.error() is None

    def close(self) -> None:
        super().close()
        self._is_closed = True
        with suppress(Empty):
            self._arrivals.get_nowait()  # The reader may be waiting for room.

    def _expects_input(self) -> bool:
        return not self._has_read_all or not self._arrivals.empty()

    def _take_part(self) -> list[Sized]:
        part = []
        size = 0
        with suppress(Empty):
            while size < self.part_size:
                part.append(self._arrivals.get_nowait())
                size += size_of(part[-1])
        # As when somebody types a line, and waits for its output.
        is_small = size <= URGENT_SIZE and size < self.part_size
        self.is_urgent = is_small and self.size_under_way == 0
        return part

    def _collect_outputs(self) -> None:
        """An output that waits for an earlier one keeps its room, or they could pile up."""
        while self._delivered in self._tasks.outputs:
            self._outputs[self._delivered] = self._release(self._delivered)
            self._delivered += 1
