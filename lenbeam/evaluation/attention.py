"""A picture of attention, source against target."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from lenbeam._util.progress import printable
from lenbeam.results import Attention

CELL, MARGIN = 0.24, 1.6  # In inches.
LARGEST_SIDE = 40  # Of a panel. A larger one is drawn smaller.


def draw_attention(sentences: Sequence[Attention], kind: str) -> bytes:
    """One panel for each sentence. `kind` is "png" or "svg"."""
    cell = min(
        CELL, LARGEST_SIDE / max(len(side) for a in sentences for side in (a.source, a.target))
    )
    heights = [cell * len(each.target) + MARGIN for each in sentences]
    width = cell * max(len(each.source) for each in sentences) + MARGIN + 0.8
    picture = io.BytesIO()
    # Tokens stay text: they are never read as formulas, and an SVG keeps them as words.
    settings = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 40 * cell}
    with matplotlib.rc_context(settings):  # type: ignore[arg-type]
        figure = Figure(figsize=(width, sum(heights)), layout="constrained")
        panels = figure.subplots(len(sentences), squeeze=False, height_ratios=heights)[:, 0]
        for axes, each in zip(panels, sentences, strict=True):
            image = axes.imshow(each.weights, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            axes.set_xticks(range(len(each.source)), map(printable, each.source), rotation=90)
            axes.set_yticks(range(len(each.target)), map(printable, each.target))
            axes.set(xlabel="Source", ylabel="Target", anchor="W")
        figure.colorbar(image, ax=panels[0], shrink=0.8, label="Weight")
        figure.savefig(picture, format=kind, dpi=100, bbox_inches="tight")
    return picture.getvalue()
