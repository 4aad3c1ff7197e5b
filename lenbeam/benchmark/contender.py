"""A decoder in a process of its own, so that no other's threads or libraries slow it down.

An adapter is a module. Its `load(model, **settings)` returns a function from lines to their
translations.
"""

import importlib
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, Self, TypeVar

Result = TypeVar("Result")
Translate = Callable[[list[str]], list[str]]
Settings = dict[str, Any]

BEAM = 4  # Each rival searches with it, with length normalisation, and with no unknown token.
WARM_UP_LINE = "The first call starts the threads and touches the weights."

_translate: Translate  # Only in a contender's own process.


class Contender:
    """Its model is loaded and warm when the constructor returns."""

    def __init__(self, adapter: str, model: Any, *, warm_up: int = 16, **settings: Any) -> None:
        self.settings = settings
        self._process = ProcessPoolExecutor(
            max_workers=1,
            mp_context=multiprocessing.get_context("spawn"),
            initializer=_leave_interrupts_to_parent,
        )
        self._process.submit(_load, adapter, model, settings).result()
        self.translate([WARM_UP_LINE] * warm_up)

    def translate(self, lines: list[str], per_call: int = 0, callers: int = 1) -> list[str]:
        """Translates all in one call, or so many lines to a call from so many threads."""
        return self._process.submit(_run, lines, per_call, callers).result()

    def call(self, function: Callable[[], Result]) -> Result:
        """Calls the function in the contender's process."""
        return self._process.submit(function).result()

    def close(self) -> None:
        self._process.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def fastest_settings(
    choices: Sequence[Sequence[Settings]], seconds_with: Callable[[Settings], float]
) -> Settings:
    """Takes the first of each group of choices, and then varies one group at a time."""
    best = {name: value for group in choices for name, value in group[0].items()}
    if all(len(group) == 1 for group in choices):
        return best
    least = seconds_with(best)
    for group in choices:
        for choice in group[1:]:
            seconds = seconds_with(best | choice)
            if seconds < least:
                best, least = best | choice, seconds
    return best


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _load(adapter: str, model: Any, settings: Settings) -> None:
    global _translate
    _translate = importlib.import_module(adapter).load(model, **settings)


def _run(lines: list[str], per_call: int, callers: int) -> list[str]:
    if not per_call:
        return _translate(lines)
    calls = [lines[first : first + per_call] for first in range(0, len(lines), per_call)]
    with ThreadPoolExecutor(callers) as pool:
        return [text for texts in pool.map(_translate, calls) for text in texts]
