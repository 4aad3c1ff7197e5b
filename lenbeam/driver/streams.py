"""A call whose inputs arrive over time, and whose outputs leave in order as soon as they can."""

from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any

from lenbeam.backends import Backend
from lenbeam.driver.call import URGENT_SIZE, Decode, DrivenCall, Sized, size_of
from lenbeam.driver.decoding import Output


class StreamCall(DrivenCall[Output]):
    """An output never waits for more input, so another thread runs `read`."""

    def __init__(self, decode: Decode[Any, Output], backends: Sequence[Backend]) -> None:
        super().__init__(decode, [], backends)
        # Not an Event, whose lock Ctrl-C may leave held.
        self._reader_wakes: SimpleQueue[None] = SimpleQueue()
        self._has_read_all = False
        self._reading_error: BaseException | None = None
        self._is_closed = False
        self._delivered = 0

    def read(self, inputs: Iterator[Sized], announce: Callable[[], None]) -> None:
        """Hands the inputs over, a part ahead at most. It announces each new part, and the end."""
        first_part_size = self.part_size
        try:
            for given in inputs:
                most_waiting = max(first_part_size // size_of(given), 1)
                self._waiting.append(given)
                if len(self._waiting) == 1:
                    announce()
                while len(self._waiting) >= most_waiting and not self._is_closed:
                    self._reader_wakes.get()
                if self._is_closed:
                    return
        except BaseException as error:
            self._reading_error = error
        self._has_read_all = True
        announce()

    def is_near_end(self) -> bool:
        return self._has_read_all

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

    def close(self) -> None:
        super().close()
        self._is_closed = True
        self._wake_reader()

    def _expects_input(self) -> bool:
        return not self._has_read_all or bool(self._waiting)

    def _note_part(self, size: int) -> None:
        # As when somebody types a line, and waits for its translation.
        is_alone = self.size_under_way == size
        self.is_urgent = is_alone and size <= URGENT_SIZE and size < self.part_size
        self._wake_reader()

    def _wake_reader(self) -> None:
        if self._reader_wakes.empty():
            self._reader_wakes.put(None)

    def _collect_outputs(self) -> None:
        """An output that waits for an earlier one keeps its room, or they could pile up."""
        while self._delivered in self._tasks.outputs:
            self._outputs[self._delivered] = self._release(self._delivered)
            self._delivered += 1
