"""Tells a decoder how much of its output remains, beside the position that it has reached.

Takase and Okazaki (2019) encode the remaining tokens, and Lakew et al. (2019) the remaining
characters. Here the decoder is told the least and the most that remain. So one model can meet an
exact length, stay within a budget, or take a predicted length as no more than a hint.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn


class Remaining(NamedTuple):
    """A Countdown of lenbeam/backends/requests.py, for rows that are being decoded."""

    bounds: Tensor  # [rows, 2]: the least and the most for the whole output.
    widths: Tensor  # [vocabulary]: how much each token counts.
    scale: float  # The model's units for one of those counts.
    written: Tensor  # [rows]: the sum of the widths so far.

    @classmethod
    def start(cls, bounds: Tensor, widths: Tensor, scale: float = 1.0) -> Self:
        return cls(bounds, widths, scale, bounds.new_zeros(len(bounds)))

    def advance(self, tokens: Tensor, first: int) -> tuple[Tensor, Self]:
        """Counts `tokens` [rows, length], whose first is at that position of the output.

        Returns the bounds that remain after each token, as [rows, length, 2], and the new count.
        """
        widths = self.widths[tokens].float()
        if first == 0:
            widths[:, 0] = 0  # The start token is no part of the output.
        written = self.written[:, None] + widths.cumsum(dim=1)
        remaining = self.bounds[:, None] - self.scale * written[..., None]
        return remaining, self._replace(written=written[:, -1])

    def select(self, rows: Tensor) -> Self:
        return self._replace(bounds=self.bounds[rows], written=self.written[rows])


class LengthEncoder(nn.Module):
    """Two tables, each with a row for every remaining length. The last also stands for more."""

    def __init__(self, lengths: int, width: int) -> None:
        super().__init__()
        self.least = nn.Parameter(torch.zeros(lengths, width))
        self.most = nn.Parameter(torch.zeros(lengths, width))

    def forward(self, remaining: Tensor | None) -> Tensor:
        """Returns what to add to the embeddings, for bounds [..., 2]. None allows any length."""
        if remaining is None:
            return self.least[0] + self.most[-1]
        rows = remaining.clamp(0, len(self.most) - 1).long()
        return self.least[rows[..., 0]] + self.most[rows[..., 1]]
