"""Translates texts as they arrive, in order and in bounded memory."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue

from lenbeam.errors import SentenceError
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Order, Pipeline
from lenbeam.results import Translation

CHUNKS = 8  # In the back end's lookahead. One is being read, and the rest are being translated.


def translate_stream(
    pipeline: Pipeline, orders: Iterable[str | Order], options: SearchOptions
) -> Iterator[Translation]:
    """An answer never waits for more input. An error is raised after the texts before it."""
    size = max(pipeline.backend.lookahead // CHUNKS, 1)
    arrivals, taken, given = _Arrivals(orders, size), 0, 0
    chunks: deque[_Chunk] = deque()
    # A chunk that searches again goes to the back.
    running: deque[_Chunk] = deque()
    try:
        while chunks or not arrivals.ended:
            while taken - given <= (CHUNKS - 2) * size and (new := arrivals.take(wait=not chunks)):
                chunks.append(_Chunk(pipeline, new, options, taken))
                running.append(chunks[-1])
                taken += len(new)
            if running and (chunk := running.popleft()).advance():
                running.append(chunk)
            while chunks and not chunks[0].run.asking:
                chunk = chunks.popleft()
                yield from chunk.run.finish()
                given += len(chunk.orders)
                if chunk.error:
                    raise chunk.error
        if arrivals.error:
            raise arrivals.error
    finally:
        arrivals.stop()
        for chunk in chunks:
            chunk.run.cancel()


class _Chunk:
    def __init__(
        self, pipeline: Pipeline, orders: list[str | Order], options: SearchOptions, first: int
    ) -> None:
        self._pipeline, self.orders, self._options, self._first = pipeline, orders, options, first
        self.error: SentenceError | None = None
        self._start()

    def advance(self) -> bool:
        """Whether there is more to do."""
        try:
            self.run.advance()
        except SentenceError as error:
            self._start(error)
        return self.run.asking

    def _start(self, error: SentenceError | None = None) -> None:
        """After an error, with only the orders before it."""
        if error:
            self.error = SentenceError(self._first + error.index, error.cause)
            del self.orders[error.index :]
        try:
            self.run = self._pipeline.start(self.orders, self._options)
        except SentenceError as earlier:
            self._start(earlier)


class _Arrivals:
    """Reads in a thread: a daemon, because nothing can wake one that waits for the terminal."""

    def __init__(self, orders: Iterable[str | Order], size: int) -> None:
        self.ended = False
        self.error: BaseException | None = None
        self._queue: Queue[str | Order | None] = Queue(size)
        threading.Thread(
            target=self._read, args=[orders], name="lenbeam-reader", daemon=True
        ).start()

    def take(self, *, wait: bool) -> list[str | Order]:
        taken: list[str | Order] = []
        with suppress(Empty):
            while not self.ended and len(taken) < self._queue.maxsize:
                if (order := self._queue.get(wait and not taken)) is None:
                    self.ended = True
                else:
                    taken.append(order)
        return taken

    def stop(self) -> None:
        self.take(wait=False)  # It may be waiting for room.
        self.ended = True

    def _read(self, orders: Iterable[str | Order]) -> None:
        try:
            for order in orders:
                if self.ended:
                    return
                self._queue.put(order)
        except BaseException as error:
            self.error = error
        self._queue.put(None)
