"""How near predicted lengths are to the true ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Lengths = NDArray[Any]
TOLERANCE = 0.2


def relative_errors(predicted: Lengths, true: Lengths) -> Lengths:
    errors: Lengths = np.abs(predicted - true) / true
    return errors


def accuracy(predicted: Lengths, true: Lengths, tolerance: float = TOLERANCE) -> float:
    """In per cent."""
    return 100 * float(np.mean(relative_errors(predicted, true) <= tolerance))


def average_ratio(sizes: Lengths, lengths: Lengths) -> float:
    """Of target tokens to source tokens."""
    return float(lengths.sum() / sizes.sum())


def by_ratio(sizes: Lengths, ratio: float) -> Lengths:
    """The baseline's lengths."""
    lengths: Lengths = np.maximum(np.round(sizes * ratio), 1)
    return lengths
