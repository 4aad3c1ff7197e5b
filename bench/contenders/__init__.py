"""An adapter for each decoder, as lenbeam/benchmark/contender.py describes them."""

import resource
import sys
from functools import partial
from pathlib import Path
from typing import Any

from bench.support.tables import table
from lenbeam.benchmark import contender
from lenbeam.benchmark.timing import Race, race, timed, with_range

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "


class Contender(contender.Contender):
    """It runs one of the adapters in this folder."""

    def __init__(self, adapter: str, model: str, **settings: Any) -> None:
        super().__init__(f"{__name__}.with_{adapter}", model, **settings)

    def peak_megabytes(self) -> float:
        return self.call(peak_bytes) / 1e6


def fastest(adapter, model, lines, fixed, choices, *, per_call=0, quick=False):
    """Starts it with the choices that are fastest on the workload, or with `quick` the first."""

    def seconds_with(settings):
        with Contender(adapter, model, **(fixed | settings)) as tried:
            _, seconds = timed(tried.translate, lines, per_call)
        print(f"{adapter} {settings}: {seconds:.2f} s", flush=True)
        return seconds

    if quick:
        choices = [group[:1] for group in choices]
    return Contender(adapter, model, **(fixed | contender.fastest_settings(choices, seconds_with)))


def race_contenders(contenders: dict[str, Contender], lines, rounds, *, per_call=0) -> Race:
    """Races them, prints each against the first, and closes them."""
    calls = {name: partial(each.translate, lines, per_call) for name, each in contenders.items()}
    times = race(calls, rounds)
    first = next(iter(contenders))
    rows = []
    for name, each in contenders.items():
        speed = with_range(times.speed_of(name, against=first))
        rows.append([name, f"{times.median(name):.2f}", speed, f"{each.peak_megabytes():,.0f}"])
        each.close()
    print()
    table([f"{len(lines)} lines", "Seconds", "Speed", "Peak MB"], rows)
    return times


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
