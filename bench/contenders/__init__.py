"""One adapter for each decoder, and a process to keep each in.

An adapter's `load(model, **settings)` gives a function from lines to their translations, with the
standard workload's search: length normalisation, no unknown token, and beam 4 unless it is set.
"""

import importlib
import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.support.tables import table
from bench.support.timing import Race, race, timed, with_range

Translate = Callable[[list[str]], list[str]]

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "
BEAM = 4
MAX_LENGTH = 512

_translate: Translate


class Contender:
    """A decoder in a process of its own, with its model loaded and warm."""

    def __init__(self, adapter: str, model: str, *, warm_up: int = 16, **settings: Any) -> None:
        self.settings = settings
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process.submit(_load, adapter, model, settings).result()
        self.translate(["The first call starts the threads and touches the weights."] * warm_up)

    def translate(self, lines: list[str], per_call: int = 0, callers: int = 1) -> list[str]:
        """All in one call, or so many lines to a call from so many threads."""
        return self._process.submit(_run, lines, per_call, callers).result()

    def call(self, function: Callable[[], Any]) -> Any:
        """In its process."""
        return self._process.submit(function).result()

    def peak_megabytes(self) -> float:
        return self.call(peak_bytes) / 1e6

    def close(self) -> None:
        self._process.shutdown()

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def fastest(adapter, model, lines, fixed, choices, *, per_call=0, quick=False):
    """Varies one group of settings at a time, and keeps what is fastest on the workload itself.

    With `quick`, it takes the first of each group.
    """

    def seconds(settings):
        with Contender(adapter, model, **settings) as contender:
            _, taken = timed(contender.translate, lines, per_call)
        print(f"{adapter} {settings}: {taken:.2f} s", flush=True)
        return taken

    best = fixed | {key: value for group in choices for key, value in group[0].items()}
    if not quick:
        least = seconds(best)
        for group in choices:
            for choice in group[1:]:
                taken = seconds(best | choice)
                if taken < least:
                    best, least = best | choice, taken
    return Contender(adapter, model, **best)


def race_contenders(contenders: dict[str, Contender], lines, rounds, *, per_call=0) -> Race:
    """Races them, prints each against the first, and closes them."""
    calls = {name: partial(each.translate, lines, per_call) for name, each in contenders.items()}
    times = race(calls, rounds)
    first = next(iter(contenders))
    rows = []
    for name, contender in contenders.items():
        speed = with_range(times.speed_of(name, against=first))
        rows.append(
            [name, f"{times.median(name):.2f}", speed, f"{contender.peak_megabytes():,.0f}"]
        )
        contender.close()
    print()
    table([f"{len(lines)} lines", "Seconds", "Speed", "Peak MB"], rows)
    return times


def _load(adapter: str, model: str, settings: dict[str, Any]) -> None:
    global _translate
    _translate = importlib.import_module(f"bench.contenders.with_{adapter}").load(model, **settings)


def _run(lines: list[str], per_call: int, callers: int) -> list[str]:
    if not per_call:
        return _translate(lines)
    calls = [lines[first : first + per_call] for first in range(0, len(lines), per_call)]
    with ThreadPoolExecutor(callers) as pool:
        return [text for texts in pool.map(_translate, calls) for text in texts]


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
