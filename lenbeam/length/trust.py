"""How much weight a head's prediction deserves, by the errors that it made on held-out text."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from lenbeam.length.spec import HeadSpec

# A head that is less sure than this knows no more than the search finds out by itself. With
# t5-small, any weight there cost BLEU on software catalogues, and gained none on news.
WIDEST_SPREAD = 0.15
DECAYS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Trust:
    """For a source of n tokens, the root mean square of ln(true / predicted) is spread / n^decay.

    The errors of a long sentence's words largely cancel, and those of a label's do not.
    """

    spread: Annotated[float, Meta(gt=0, le=10_000)]
    decay: Annotated[float, Meta(ge=0, le=1)]
    # The weight of a prediction that is never wrong.
    alpha: Annotated[float, Meta(ge=0, le=1000)] = 0.0

    @classmethod
    def of(cls, sizes: NDArray[Any], predicted: NDArray[Any], true: NDArray[Any]) -> Self:
        """The likeliest spread and decay, if the errors are normal."""
        # The second term is the variance of rounding to whole tokens.
        squares = np.log(true / predicted) ** 2 + 1 / (12 * true**2)
        spreads = np.sqrt((squares * sizes ** (2 * DECAYS[:, None])).mean(axis=1))
        best = np.argmin(np.log(spreads) - DECAYS * np.log(sizes).mean())
        return cls(float(spreads[best]), float(DECAYS[best]))

    def spread_at(self, size: int) -> float:
        return float(self.spread / size**self.decay)

    def weight(self, size: int) -> float:
        return self.alpha * max(1 - (self.spread_at(size) / WIDEST_SPREAD) ** 2, 0)


@dataclass(frozen=True)
class FittedHead(HeadSpec):
    """A predictor's."""

    trust: Trust | None = None
