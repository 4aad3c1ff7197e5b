"""What a model with a length encoding is told, for each source of a length."""

import numpy as np
from numpy.typing import NDArray

from lenbeam.backends.requests import Budget, Countdown
from lenbeam.length.spec import LengthEncoding

# Shares of a predicted length. A head is often wrong, and narrower bounds make the model pad.
PREDICTED_BOUNDS = 0.7, 1.35
# Shares of the characters that a number of tokens has on average.
CONVERTED_BOUNDS = 0.9, 1.1


class Countdowns:
    """Makes the countdowns of one model."""

    def __init__(self, encoding: LengthEncoding, widths: NDArray[np.uint8]) -> None:
        """`widths` says how much each token counts in the encoding's own unit."""
        self._encoding = encoding
        self._widths = widths
        self.counts_tokens = encoding.unit == "tokens"

    def for_prediction(self) -> Countdown:
        least, most = (share * self._encoding.per_token for share in PREDICTED_BOUNDS)
        return Countdown(self._widths, least, most, relative=True)

    def for_tokens(self, length: float) -> Countdown:
        """Returns the countdown for a length that the caller gave, with EOS."""
        if self.counts_tokens:
            before_eos = round(length) - 1
            return Countdown(self._widths, before_eos, before_eos)
        least, most = (share * self._encoding.per_token * length for share in CONVERTED_BOUNDS)
        return Countdown(self._widths, least, most)

    def for_budget(self, budget: Budget, *, counts_spaces: bool) -> Countdown:
        """For a model that counts characters.

        The countdown follows the budget's own count, so both reach zero at the same token.
        """
        scale = 1.0 if counts_spaces else self._encoding.per_letter
        # The model's tables round down.
        least, most = (bound * scale + 0.5 for bound in (budget.least, budget.most))
        return Countdown(budget.widths, least, most, scale)


def token_counts(vocabulary: int, eos: int) -> NDArray[np.uint8]:
    """Returns the widths with which each token but EOS counts as one."""
    widths = np.ones(vocabulary, np.uint8)
    widths[eos] = 0
    return widths
