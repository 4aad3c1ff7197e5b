"""Draws BLEU against speed, for docs/performance.md."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Point(NamedTuple):
    decoder: str  # The points of one decoder are joined.
    beam: int
    tokens_a_second: float
    bleu: float


def draw_speeds(points: list[Point], title: str, picture: Path) -> None:
    by_decoder = defaultdict(list)
    for point in sorted(points):
        by_decoder[point.decoder].append(point)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for decoder, own in by_decoder.items():
        places = [(point.tokens_a_second, point.bleu) for point in own]
        style = "o-" if decoder.startswith("lenbeam") else "s--"
        axes.plot(*zip(*places, strict=True), style, label=decoder)
        for point, place in zip(own, places, strict=True):
            axes.annotate(point.beam, place, xytext=(0, 6), textcoords="offset points", ha="center")
    axes.set(xlabel="Target tokens a second. Each point shows its beam.", ylabel="BLEU")
    axes.set_xlim(left=0)
    axes.margins(y=0.15)
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(picture, dpi=100)
