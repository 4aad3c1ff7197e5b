"""Two pictures of a length head against the ratio baseline."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lenbeam._util.outputs import write_file
from lenbeam.evaluation.compare import LengthTest
from lenbeam.evaluation.lengths import TOLERANCE, Lengths, accuracy, relative_errors

BINS = 30
FEWEST_IN_BIN = 3  # The mean error of fewer sentences is noise.


def draw_report(test: LengthTest, folder: Path) -> None:
    for name, draw in (("error-by-length", _error_by_length), ("accuracy", _accuracy)):
        figure, picture = Figure(figsize=(7, 4), layout="constrained"), io.BytesIO()
        draw(figure.subplots(), test)
        figure.savefig(picture, format="png", dpi=100)
        write_file(folder / f"{name}.png", picture.getvalue())


def _curves(test: LengthTest) -> list[tuple[str, str, Lengths]]:
    return [
        ("Length head", "#1b6ca8", test.predicted),
        ("Ratio baseline", "#d9730d", test.baseline),
    ]


def _error_by_length(axes: Axes, test: LengthTest) -> None:
    step = -(-int(test.true.max()) // BINS)
    bins = test.true // step
    counts = np.bincount(bins)
    centres = np.arange(len(counts)) * step + (step - 1) / 2
    axes.bar(centres, counts, width=0.9 * step, color="#dddddd")
    axes.set(xlabel="True length, in tokens", ylabel="Sentences (bars)", title="Error by length")
    errors = axes.twinx()
    shown = counts >= min(FEWEST_IN_BIN, counts.max())
    for label, colour, lengths in _curves(test):
        sums = np.bincount(bins, 100 * relative_errors(lengths, test.true))
        errors.plot(centres[shown], sums[shown] / counts[shown], ".-", color=colour, label=label)
    errors.set(ylabel="Mean relative error, % (lines)", ylim=(0, None))
    errors.legend(loc="upper right")


def _accuracy(axes: Axes, test: LengthTest) -> None:
    percents = np.arange(51)
    for label, colour, lengths in _curves(test):
        shares = [accuracy(lengths, test.true, percent / 100) for percent in percents]
        label = f"{label}: {accuracy(lengths, test.true):.1f}% at {TOLERANCE:.0%}"
        axes.plot(percents, shares, color=colour, label=label)
    axes.axvline(100 * TOLERANCE, color="#999999", linestyle=":")
    axes.set(xlabel="Tolerance, % of the true length", ylabel="Sentences within it, %")
    axes.set(xlim=(0, 50), ylim=(0, 100), title="Length accuracy")
    axes.legend(loc="lower right")
