"""One call's decodings on a back end, a part at a time.

Only so many characters are under way at once, and the rest wait as the strings that they are.
So memory is bounded, and one part is tokenised while those before it are decoded.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from queue import Empty, Queue
from typing import Generic

from lenbeam._util import daemons
from lenbeam.backends import Backend, Job
from lenbeam.errors import SentenceError
from lenbeam.options import Input
from lenbeam.translate.rounds import Answer, Decoding, Group

# Sizes are in characters.
SENTENCE_SIZE = 256  # A shorter string counts as so long: its search takes about as much memory.
URGENT_SIZE = 16 * SENTENCE_SIZE  # A call of up to this size goes ahead of the others.
PARTS = 8  # In the back end's lookahead, at the start of a list and throughout a stream.

Decode = Callable[[int, Input], Decoding[Answer]]


def size_of(given: Input) -> int:
    return max(len(given.text), SENTENCE_SIZE)


class _Part(Generic[Answer]):
    job: Job
    group: Group[Answer]
    is_idle: bool  # Whether it asks for nothing, and waits for a sentence that another part has.

    def __init__(self, run: "Run[Answer]", inputs: list[Input], urgent: bool) -> None:
        self._backend, self._decode, self._first = run.backend, run.decode, run.started
        self._inputs, self._urgent, self.size = inputs, urgent, sum(map(size_of, inputs))
        self.error: SentenceError | None = None
        self._begin()

    def advance(self) -> None:
        """Waits for one round, and starts the next."""
        try:
            try:
                results = self.job.wait()
            except SentenceError as error:
                index = self._first + self.group.owner(error.index)
                self.group.close()
                raise SentenceError(index, error.cause) from None
            self.group.answer(results)
        except SentenceError as error:
            self._begin(error)
        else:
            self._submit()

    def _submit(self) -> None:
        requests = self.group.requests()
        self.job, self.is_idle = self._backend.submit(requests, urgent=self._urgent), not requests

    def _begin(self, error: SentenceError | None = None) -> None:
        """After an error, with only the strings before it."""
        if error:
            self.error = error
            del self._inputs[error.index - self._first :]
        try:
            decodings = (self._decode(*each) for each in enumerate(self._inputs, self._first))
            # A back end with no threads is given its next work between two strings.
            self.group = Group(decodings, getattr(self._backend, "keep_busy", None))
            if not self.group.requests():
                self.group.answer([])
        except SentenceError as earlier:
            self._begin(earlier)
        else:
            self._submit()


class Run(Generic[Answer]):
    """Of a list. Its parts grow, since the back end does best with many sentences to sort."""

    def __init__(self, backend: Backend, decode: Decode[Answer], inputs: list[Input]) -> None:
        self.backend, self.decode, self.started = backend, decode, 0
        self.answers: list[Answer] = []
        self._waiting, self._ended = deque(inputs), True
        self._lookahead = backend.lookahead * SENTENCE_SIZE
        self._part_size, self._window = self._lookahead // PARTS, 2 * self._lookahead
        self.size = min(total := sum(map(size_of, inputs)), self._window)  # At any one time.
        self.is_urgent = total <= URGENT_SIZE
        self._parts: deque[_Part[Answer]] = deque()  # In the order of their strings.
        self._asking: deque[_Part[Answer]] = deque()  # In the order of their jobs.
        self._idle: list[_Part[Answer]] = []  # Until another has had a round.

    @property
    def done(self) -> bool:
        return self._ended and not (self._waiting or self._parts)

    def step(self, wake: Callable[[], None] | None = None) -> bool:
        """Does the next thing. If that is to wait and there is a `wake`, it gives False instead."""
        if self._parts and not self._parts[0].group.asking:
            part = self._parts.popleft()
            self.answers += part.group.answers()
            if part.error:
                raise part.error
            return True
        room = self._window - sum(part.size for part in self._parts)
        if (room >= self._part_size or not self._parts) and (inputs := self._take()):
            self._parts.append(part := _Part(self, inputs, self.is_urgent))
            self.started += len(inputs)
        elif self._asking:
            ready = next((part for part in self._asking if part.job.over()), None)
            if wake and not ready:
                for part in self._asking:
                    part.job.watch(wake)
                return False
            self._asking.remove(part := ready or self._asking[0])
            if not part.is_idle:
                self._wake_idle()
            part.advance()
        else:
            self._wake_idle()
            return True
        if part.group.asking:
            (self._idle if part.is_idle else self._asking).append(part)
        return True

    def _wake_idle(self) -> None:
        self._asking += self._idle
        self._idle.clear()

    def close(self) -> None:
        """Frees the cores, after an error or Ctrl-C."""
        for part in self._parts:
            part.job.cancel()

    def finish(self) -> list[Answer]:
        with closing(self):
            while not self.done:
                self.step()
        return self.answers

    def _take(self) -> list[Input]:
        inputs, size = [], 0
        while self._waiting and size < self._part_size:
            inputs.append(self._waiting.popleft())
            size += size_of(inputs[-1])
        self._part_size = self._lookahead
        return inputs


class Stream(Run[Answer]):
    """Of strings as they arrive. An answer never waits for more input.

    So it reads in a thread: a daemon, because nothing can wake one that waits for the terminal.
    """

    def __init__(self, backend: Backend, decode: Decode[Answer], inputs: Iterator[Input]) -> None:
        super().__init__(backend, decode, [])
        self._window, self._ended = self._lookahead - 2 * self._part_size, False
        self._arrivals: Queue[Input | None] = Queue(max(backend.lookahead // PARTS, 1))
        self._inputs = inputs
        self._error: BaseException | None = None

    def results(self) -> Iterator[Answer]:
        """An error comes after the answers before it."""
        daemons.start("reader", self._read)
        try:
            while not self.done:
                try:
                    self.step()
                except SentenceError as error:
                    self._error = error
                    break
                yield from self.answers
                self.answers = []
            yield from self.answers
            if self._error:
                raise self._error
        finally:
            self.close()
            self._ended = True
            with suppress(Empty):
                self._arrivals.get_nowait()  # The reader may be waiting for room.

    def _take(self) -> list[Input]:
        inputs, size = list[Input](), 0
        with suppress(Empty):
            while not self._ended and size < self._part_size:
                if (given := self._arrivals.get(not (inputs or self._parts))) is None:
                    self._ended = True
                else:
                    inputs.append(given)
                    size += size_of(given)
        self.is_urgent = not self._parts and size <= min(URGENT_SIZE, self._part_size - 1)
        return inputs

    def _read(self) -> None:
        try:
            for given in self._inputs:
                self._arrivals.put(given)
                if self._ended:
                    return
        except BaseException as error:
            self._error = self._error or error
        self._arrivals.put(None)
