"""A cell is one interface on one workload: its time, and how many times its limit's that is."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench.contenders.command import COMMAND
from bench.support.figures import Figures
from lenbeam import Translator
from lenbeam.benchmark.timing import Race, race

COLUMNS = [(name, size) for name in ("tiny", "t5-small") for size in ("small", "large")]


def only(*parts):
    """Returns the columns with that model and size, for a row that has no others."""
    return [column for column in COLUMNS if set(parts) <= set(column)]


class Workload(NamedTuple):
    column: tuple[str, str]
    model: str
    translator: Translator
    lines: list[str]

    @property
    def is_large(self) -> bool:
        return self.column[1] == "large"

    def calls(self) -> list[list[str]]:
        """Returns the lines of each call on a loaded model."""
        return [self.lines] if self.is_large else [[line] for line in self.lines]

    def bare_search(self, lines: list[str]) -> list:
        """It has no text handling, and so is little more than the engine and the tokenizer."""
        return self.translator.translate(lines, split=False)


def lenbeam(*arguments: object) -> subprocess.CompletedProcess:
    """Runs the command from start to exit."""
    command = [COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def start_python(module: str) -> None:
    """No program that needs the module can start and exit sooner."""
    subprocess.run([sys.executable, "-c", f"import {module}"], check=True)


def tree_time() -> float:
    """The CPU time of this process and its children, which other work disturbs less than a clock.

    A child that still runs is counted in hundredths of a second.
    """
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() + ended.ru_utime + ended.ru_stime
    for child in Path("/proc/thread-self/children").read_text().split():
        fields = Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2].split()
        seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds


@dataclass
class Cells:
    grid: dict[tuple[str, str], dict[tuple[str, str], str]]  # By row and limit, then by column.
    figures: Figures
    rounds: int
    clock: Callable[[], float] = time.perf_counter

    def race(self, column, calls, *, most, goal=None, per=1, rounds=None) -> Race:
        """The first call is the limit, and each other a row. `per` divides the time that is shown.

        A row may take `most` times as long as the limit.
        """
        times = race(calls, rounds or self.rounds, self.clock)
        limit, *rows = calls
        for row in rows:
            ratios = times.time_of(row, against=limit)
            cell = f"{_spelled(times.median(row) / per)}, {statistics.median(ratios):.2f}"
            self.grid.setdefault((row, limit), {})[column] = cell
            self.figures.at_most(row, ratios, most, goal=goal)
        return times


def _spelled(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
