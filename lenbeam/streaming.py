"""Translates lines as they arrive, in order and in bounded memory."""

import threading
from collections.abc import Iterable, Iterator
from queue import Queue

from lenbeam.errors import SentenceError
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Pending, Pipeline
from lenbeam.results import Translation


def translate_stream(
    pipeline: Pipeline, lines: Iterable[str], options: SearchOptions
) -> Iterator[Translation]:
    """Yields each translation as soon as it and those before it are ready.

    A second thread reads and submits, so that an answer never waits for more input. Its errors are
    raised here, after the lines before them.
    """
    ahead: Queue[Pending | BaseException | None] = Queue(pipeline.lookahead)
    stopped = threading.Event()

    def feed() -> None:
        try:
            for index, line in enumerate(lines):
                if stopped.is_set():
                    return
                ahead.put(pipeline.submit([pipeline.prepare(index, line, options)], options))
            ahead.put(None)
        except BaseException as error:
            ahead.put(error)

    # A daemon, because nothing can wake a thread that waits for the terminal.
    threading.Thread(target=feed, name="lenbeam-reader", daemon=True).start()
    try:
        for index, pending in enumerate(iter(ahead.get, None)):
            if isinstance(pending, BaseException):
                raise pending
            try:
                yield from pending.wait()
            except SentenceError as error:
                raise SentenceError(index, error.cause) from None
    finally:
        stopped.set()
        while not ahead.empty():
            if isinstance(unwanted := ahead.get(), Pending):
                unwanted.job.cancel()
