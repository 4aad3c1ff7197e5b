"""Turns pytest-benchmark's JSON into tables: python -m bench.gpu.report FILE"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.support.tables import table

Run = dict[str, Any]  # A benchmark's extra_info, and its median time as "seconds".


def grouped(runs: Iterable[Run], key: str) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[key]].append(run)
    return groups


def against_slowest(title: str, runs: list[Run]) -> None:
    slowest = max(run["seconds"] for run in runs)
    rows = [
        [run["contender"], f"{run['seconds'] * 1e3:.4g}", f"{slowest / run['seconds']:.2f}"]
        + ([f"{run['bytes'] / run['seconds'] / 1e9:,.0f}"] if "bytes" in run else [])
        for run in runs
    ]
    table([title, "ms", "Speed", "GB/s"][: len(rows[0])], rows)


def at_best_batch(title: str, runs: list[Run]) -> None:
    best = {
        name: max((run["tokens"] / run["seconds"], run["batch"], run["megabytes"]) for run in each)
        for name, each in grouped(runs, "contender").items()
    }
    rows = [
        [name, f"{speed:,.0f}", batch, f"{best['lenbeam'][0] / speed:.1f}", f"{megabytes:,.0f}"]
        for name, (speed, batch, megabytes) in best.items()
    ]
    table(
        [title, "Target tokens/s", "Sentences a call", "lenbeam is faster by", "PyTorch's MB"], rows
    )


def main(results: Path) -> None:
    runs = [
        {"group": each["group"], "seconds": each["stats"]["median"]} | each["extra_info"]
        for each in json.loads(results.read_bytes())["benchmarks"]
    ]
    for group, members in grouped(runs, "group").items():
        if "batch" in members[0]:
            at_best_batch(group, members)
        else:
            against_slowest(group, members)
        if "goal" in members[0]:
            print(f"The goal is {members[0]['goal']}.\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
