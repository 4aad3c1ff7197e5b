"""One call: the inputs that wait, the decodings of those under way, and their jobs.

Inputs start a part at a time. So memory is bounded, and one part is prepared while those before it
are decoded.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from lenbeam._util import machine
from lenbeam.backends import Backend
from lenbeam.backends.native.backend import LOOKAHEAD
from lenbeam.driver.decoding import Decoding, Output
from lenbeam.driver.rounds import Round
from lenbeam.driver.tasks import Tasks, items_of
from lenbeam.errors import SentenceError

SENTENCE_SIZE = 256  # A smaller input counts as so large: its search takes about as much memory.
URGENT_SIZE = 16 * SENTENCE_SIZE  # A call of up to this size goes ahead of the others.
PARTS = 8  # Of the smallest size, in a back end's lookahead.

_numbers = itertools.count(1)  # For calls and for tickets.


class Sized(Protocol):
    @property
    def size(self) -> int:
        """Its characters. What is not text gives those of a text that costs as much to decode."""


AnyInput = TypeVar("AnyInput", bound=Sized)
Decode = Callable[[int, AnyInput], Decoding[Output]]  # Is given the input's index too.


def size_of(given: Sized) -> int:
    return max(given.size, SENTENCE_SIZE)


class DrivenCall(Generic[Output]):
    """A call on a list. Only the thread of its driver uses it, until it is done."""

    def __init__(
        self, decode: Decode[Any, Output], inputs: Iterable[Sized], backends: Sequence[Backend]
    ) -> None:
        self.number = next(_numbers)
        self._decode = decode
        self._waiting = deque(inputs)
        self._started = 0
        self._sizes: dict[int, int] = {}  # Of the inputs that are under way, by their indices.
        self._outputs: dict[int, Output] = {}
        self._tasks: Tasks[Output] = Tasks(backends)
        self.lookahead = _lookahead(backends) * SENTENCE_SIZE
        self.part_size = self.lookahead // PARTS
        self.size_waiting = sum(map(size_of, self._waiting))
        self.size_under_way = 0
        self.is_urgent = self.size_waiting <= URGENT_SIZE
        self.rounds: dict[int, Round] = {}  # By their tickets.

    def has_input(self) -> bool:
        """Whether a part could start now."""
        return bool(self._waiting) and self._tasks.error is None

    def is_near_end(self) -> bool:
        """Whether at most one part has yet to start."""
        return self.size_waiting <= self.part_size

    def is_done(self) -> bool:
        if self._tasks.running:
            return False
        return self._tasks.error is not None or not self._expects_input()

    def error(self) -> BaseException | None:
        return self._tasks.error

    def outputs(self) -> list[Output]:
        """Returns the outputs of a call that is done, or raises its error."""
        error = self.error()
        if error is not None:
            raise error
        return [self._outputs[index] for index in range(self._started)]

    def start_part(self) -> list[Round]:
        """Starts the decodings of the next inputs, and returns the rounds that they ask for."""
        size = 0
        while self.has_input() and size < self.part_size:
            size += self._start_next()
        self._note_part(size)
        return self._advance()

    def take_answers(self, ticket: int) -> list[Round]:
        """Gives a job's new answers to their decodings, and returns the rounds to wait for next."""
        reported = self.rounds[ticket]
        try:
            for task, answers in reported.newly_answered():
                self._tasks.wake(task, answers)
        except SentenceError as error:
            failed = reported.task_of(error.index)
            self._tasks.fail_request(reported.backend, reported.unanswered(), failed, error.cause)
        else:
            if not reported.is_answered():
                return [reported, *self._advance()]
        del self.rounds[ticket]
        return self._advance()

    def abort(self, error: BaseException) -> None:
        """Ends the call at once, with an error that is no single input's."""
        self._tasks.fail_input(0, error)
        self.close()

    def close(self) -> None:
        """Takes what is left of the call out of the batches."""
        for each in self.rounds.values():
            each.job.cancel()
        self._tasks.close()

    def _start_next(self) -> int:
        """Starts the decoding of the first input that waits, and returns that input's size."""
        given = self._waiting.popleft()
        index = self._started
        self._started += 1
        size = size_of(given)
        # A whole book in one string must leave room for the other calls.
        self._sizes[index] = min(size, self.lookahead)
        self.size_under_way += self._sizes[index]
        try:
            self._tasks.start(index, self._decode(index, given))
        except Exception as error:
            self._tasks.fail_input(index, error)
        return size

    def _advance(self) -> list[Round]:
        rounds = []
        for backend, group in self._tasks.advance():
            job = backend.submit(items_of(group), urgent=self.is_urgent)
            ticket = next(_numbers)
            self.rounds[ticket] = Round(ticket, job, backend, group)
            rounds.append(self.rounds[ticket])
        self._collect_outputs()
        return rounds

    def _expects_input(self) -> bool:
        return bool(self._waiting)

    def _note_part(self, size: int) -> None:
        self.size_waiting -= size
        # Only the first part is small, to set the back end to work. That takes a part's longest
        # sentences first, so after a large part only short ones and their repairs end the call.
        # It also lets the smaller part of a new call pass.
        self.part_size = self.lookahead // 2

    def _collect_outputs(self) -> None:
        for index in list(self._tasks.outputs):
            self._outputs[index] = self._release(index)

    def _release(self, index: int) -> Output:
        """Takes an input's output, and frees its room."""
        self.size_under_way -= self._sizes.pop(index)
        return self._tasks.outputs.pop(index)


def _lookahead(backends: Sequence[Backend]) -> int:
    """A stream that detects its languages knows no back end yet, and expects the native one."""
    if not backends:
        return LOOKAHEAD * machine.usable_cores()
    return min(backend.lookahead for backend in backends)
