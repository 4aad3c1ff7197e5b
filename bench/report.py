"""Turns pytest-benchmark's JSON into the tables and the chart of docs/performance.md."""

import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Run = dict[str, Any]  # A benchmark's extra_info, and its median time as "seconds".
BASELINE = "ctranslate2 int8"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def grouped(runs: Iterable[Run], key: str) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[key]].append(run)
    return groups


def workload(runs: list[Run], cpu: str, picture: Path) -> None:
    rounds = grouped(runs, "contender")
    times = {name: [run["seconds"] for run in each] for name, each in rounds.items()}
    speeds = {name: rounds[name][0]["tokens"] / statistics.median(times[name]) for name in rounds}
    baseline = BASELINE if BASELINE in rounds else next(iter(rounds))
    rows = []
    for name, (*_, last) in rounds.items():
        ratios = [theirs / ours for theirs, ours in zip(times[baseline], times[name], strict=True)]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        settings = ", ".join(f"{k}={v}" for k, v in last["settings"].items() if k != "precision")
        memory = f"{last['peak_megabytes']:,.0f}"
        rows.append([name, f"{speeds[name]:,.0f}", ratio, f"{last['bleu']:.2f}", memory, settings])
    table(["", "Target tokens/s", f"Against {baseline}", "BLEU", "Peak MB", "Settings"], rows)

    names = sorted(speeds, key=speeds.__getitem__)
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ["#1b6ca8" if name.startswith("lenbeam") else "#a6a6a6" for name in names]
    bars = axes.barh(names, [speeds[name] for name in names], color=colours)
    labels = [f"{speeds[name]:,.0f}  (BLEU {rounds[name][0]['bleu']:.1f})" for name in names]
    axes.bar_label(bars, labels, padding=4)
    axes.set(xlabel="Target tokens a second", xlim=(0, 1.3 * max(speeds.values())))
    axes.set_title(f"t5-small, English to German, beam 4, {cpu}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=100)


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
        name: max((run["tokens"] / run["seconds"], run["batch"]) for run in each)
        for name, each in grouped(runs, "contender").items()
    }
    rows = [
        [name, f"{speed:,.0f}", batch, f"{best['lenbeam'][0] / speed:.1f}"]
        for name, (speed, batch) in best.items()
    ]
    table([title, "Target tokens/s", "Sentences a call", "lenbeam is faster by"], rows)


def matrices(runs: list[Run]) -> None:
    rows = []
    for kernel, each in grouped(runs, "kernel").items():
        rates = {run["shape"]: run["multiply_adds"] / run["seconds"] / 1e9 for run in each}
        peak = rates.pop("peak")
        cells = [f"{rate:.0f} ({rate / peak:.0%})" for rate in rates.values()]
        rows.append([kernel, f"{peak:.0f}", *cells])
    table(["GMAC/s on one core", "Peak", *rates], rows)


def head_cost(runs: list[Run]) -> None:
    rows = [
        [
            run["head"],
            f"{run['added_seconds'] / run['seconds']:.1%}",
            f"{run['parameters']:,} ({run['parameters'] / run['model_parameters']:.1%})",
        ]
        for run in runs
    ]
    table(["Head", "Share of the decoding time", "Parameters"], rows)


def main(results: Path, picture: Path) -> None:
    report = json.loads(results.read_bytes())
    cpu = report["machine_info"]["cpu"]
    runs = [
        {"group": each["group"], "seconds": each["stats"]["median"]} | each["extra_info"]
        for each in report["benchmarks"]
    ]
    for group, members in grouped(runs, "group").items():
        if group == "standard workload":
            workload(members, f"{cpu['count']} cores of {cpu.get('brand_raw', 'a CPU')}", picture)
        elif group == "matrices":
            matrices(members)
        elif "batch" in members[0]:
            at_best_batch(group, members)
        elif group == "head cost":
            head_cost(members)
        else:
            against_slowest(group, members)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
