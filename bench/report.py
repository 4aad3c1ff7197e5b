"""Turns pytest-benchmark's JSON into the tables and the chart of docs/performance.md."""

import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.support.tables import table

Run = dict[str, Any]  # A benchmark's extra_info, and its median time as "seconds".
BASELINE = "ctranslate2-int8"


def grouped(runs: Iterable[Run], key: str) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run[key]].append(run)
    return groups


def times_as_fast(runs: list[Run], rival: list[Run]) -> str:
    """The median of the rounds that both ran in, and their range."""
    ratios = [
        theirs["seconds"] / ours["seconds"] for theirs, ours in zip(rival, runs, strict=False)
    ]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def seconds(runs: list[Run]) -> float:
    return statistics.median(run["seconds"] for run in runs)


def settings(run: Run) -> str:
    named = ("precision", "beam", "preset")
    return ", ".join(f"{k}={v}" for k, v in run.get("settings", {}).items() if k not in named)


def workload(runs: list[Run], cpu: str, picture: Path) -> None:
    rounds, rows, points = grouped(runs, "contender"), [], defaultdict(list)
    for name, each in rounds.items():
        last = each[-1]
        speed, rival = last["tokens"] / seconds(each), rounds.get(f"{BASELINE}-{last['beam']}")
        ratio = times_as_fast(each, rival) if rival else ""
        memory = f"{last['peak_megabytes']:,.0f}"
        rows.append([name, f"{speed:,.0f}", ratio, f"{last['bleu']:.2f}", memory, settings(last)])
        points[name.rpartition("-")[0]].append((speed, last["bleu"], last["beam"]))
    header = ["Target tokens/s", f"Against {BASELINE} at that beam", "BLEU", "Peak MB", "Settings"]
    table(["", *header], rows)
    draw_speeds(points, f"t5-small, English to German, {cpu}", picture)


def draw_speeds(
    points: dict[str, list[tuple[float, float, int]]], title: str, picture: Path
) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, each in points.items():
        speeds, bleus, _ = zip(*each, strict=True)
        style = "o-" if name.startswith("lenbeam") else "s--"
        axes.plot(speeds, bleus, style, label=name.replace("-", " "))
        for speed, bleu, beam in each:
            axes.annotate(
                beam, (speed, bleu), xytext=(0, 6), textcoords="offset points", ha="center"
            )
    axes.set(xlabel="Target tokens a second. Each point shows its beam.", ylabel="BLEU")
    axes.set_xlim(left=0)
    axes.margins(y=0.15)
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(picture, dpi=100)


def against_first(title: str, runs: list[Run]) -> None:
    rounds = grouped(runs, "contender")
    first = next(iter(rounds.values()))
    rows = [
        [name, f"{seconds(each):.2f}", times_as_fast(each, first), settings(each[0])]
        for name, each in rounds.items()
    ]
    table([title, "Seconds", "Speed", "Settings"], rows)


def stages(runs: list[Run]) -> None:
    for run in runs:
        total = sum(taken for taken, _ in run["stages"].values())
        every = [sum(column) for column in zip(*run["stages"].values(), strict=True)]
        rows = [
            [name, f"{taken / total:.0%}", f"{taken:.2f}", f"{limit:.2f}", f"{limit / taken:.0%}"]
            for name, (taken, limit) in (run["stages"] | {"all": every}).items()
        ]
        table([run["contender"], "Share", "Seconds", "Limit", "Reached"], rows)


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
        elif group == "stages":
            stages(members)
        elif "turn" in members[0]:
            against_first(group, members)
        elif "batch" in members[0]:
            at_best_batch(group, members)
        elif group == "head cost":
            head_cost(members)
        else:
            against_slowest(group, members)
        if "goal" in members[0]:
            print(f"The goal is {members[0]['goal']}.\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
