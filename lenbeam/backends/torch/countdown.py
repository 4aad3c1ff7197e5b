"""Each slot's Countdown, with fixed shapes. Its reference is lenbeam/nn/length_encoding.py."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lenbeam.backends.requests import Countdown
from lenbeam.backends.torch.state import Rows, Shape
from lenbeam.backends.torch.transfers import upload


class SlotCountdowns:
    def __init__(self, shape: Shape, vocabulary: int) -> None:
        self._bounds = torch.zeros(shape.slots, 2, dtype=torch.float32)
        self._scales = torch.zeros(shape.slots, dtype=torch.float32)
        self._widths = torch.zeros(shape.slots, vocabulary, dtype=torch.uint8)
        self._written = torch.zeros(shape.slots, shape.beam, dtype=torch.float32)

    def start(
        self, slots: Tensor, countdowns: Sequence[Countdown | None], predicted: Tensor | None
    ) -> None:
        any_length = Countdown(np.zeros(self._widths.shape[1], np.uint8), 0, math.inf)
        filled = [countdown or any_length for countdown in countdowns]
        numbers = [(each.least, each.most, each.scale, each.relative) for each in filled]
        uploaded = upload(np.array(numbers, np.float32), slots.device)
        bounds, scales, is_relative = uploaded[:, :2], uploaded[:, 2], uploaded[:, 3] > 0
        if predicted is not None:
            bounds = bounds * torch.where(is_relative, predicted.clamp(min=1), 1)[:, None]
        self._bounds[slots] = bounds
        self._scales[slots] = scales
        self._widths[slots] = upload(np.stack([each.widths for each in filled]), slots.device)

    def advance(self, rows: Rows) -> Tensor:
        """Counts each row's token. Returns the bounds that remain, as [sentences, beam, 2]."""
        slots = rows.slots[:, None]
        written = self._written[slots, rows.parents()] + self._widths[slots, rows.tokens]
        written = written.masked_fill((rows.positions == 0)[:, None], 0)
        self._written[rows.slots] = written
        return self._bounds[slots] - (self._scales[slots] * written)[..., None]
