"""How often each source length met each target length, in some parallel text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MADE_UP_PAIRS = 10
_Positive = Annotated[int, Meta(ge=1, le=1 << 62)]


@dataclass(frozen=True)
class LengthCounts:
    # A source length, a target length and a count. Both count EOS, and neither a task's prefix.
    cells: Annotated[tuple[tuple[_Positive, _Positive, _Positive], ...], Meta(min_length=1)]

    @classmethod
    def of(cls, sizes: NDArray[Any], lengths: NDArray[Any]) -> Self:
        pairs, counts = np.unique(np.stack([sizes, lengths], axis=1), axis=0, return_counts=True)
        return cls(tuple(map(tuple, np.column_stack([pairs, counts]).tolist())))

    @cached_property
    def _columns(self) -> NDArray[np.int64]:
        return np.array(self.cells).T

    @cached_property
    def _log_ratio(self) -> tuple[float, float]:
        """Its mean and its spread."""
        sizes, lengths, counts = self._columns
        logs = np.log(lengths / sizes)
        mean = np.average(logs, weights=counts)
        return mean, max(np.average((logs - mean) ** 2, weights=counts) ** 0.5, 0.05)

    def log_probabilities(self, size: int, cap: int) -> NDArray[np.float64]:
        """Of the target lengths from 1 to `cap`, for a source of `size` tokens.

        The counts are smoothed with a few made-up pairs from a log-normal around the usual ratio,
        which are all that a source length with no data has.
        """
        _, lengths, counts = self._columns[:, self._columns[0] == size]
        (mean, spread), logs = self._log_ratio, np.log(np.arange(1, cap + 1))
        z = (logs - np.log(size) - mean) / spread
        found: NDArray[np.float64] = (
            -z * z / 2 - logs + np.log(MADE_UP_PAIRS / spread / np.sqrt(2 * np.pi))
        )
        seen = lengths[lengths <= cap] - 1
        found[seen] = np.logaddexp(found[seen], np.log(counts[lengths <= cap]))
        found -= np.log(counts.sum() + MADE_UP_PAIRS)
        return found
