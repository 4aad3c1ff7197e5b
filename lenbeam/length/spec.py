"""The shapes of a length head and of a length encoding.

lenbeam/length/heads.py and lenbeam/nn/length_encoding.py define what they compute.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

# csrc/engine/model.h has the same numbers.
POSITIONS = 200  # That the convolutional head reads.
CLASSES = POSITIONS + 1  # Target lengths from 0.
TAPS, CHANNELS, WINDOW = 3, 64, 8

ADDITIVE_WIDTH = 128
LONGEST_LENGTH = 1e6

HeadKind = Literal["additive", "conv"]
LengthUnit = Literal["tokens", "characters"]
Ratio = Annotated[float, Meta(gt=0, le=10_000)]


@dataclass(frozen=True)
class LengthEncoding:
    """The unit in which a decoder is told how much remains, and its means in the training data."""

    unit: LengthUnit
    per_token: Ratio = 1.0
    per_letter: Ratio = 1.0  # Characters for each one that is no space.


@dataclass(frozen=True)
class HeadSpec:
    kind: HeadKind
    # Target tokens for each source token, in the data that the head was fitted to. A task's prefix
    # does not count.
    ratio: Ratio

    def weight_shapes(self, width: int) -> dict[str, tuple[int, ...]]:
        """Every weight of such a head, on a model of that width."""
        layers: dict[str, tuple[int, ...]]
        shapes: dict[str, tuple[int, ...]]
        if self.kind == "additive":
            layers = {"join": (ADDITIVE_WIDTH, 2 * width), "amount": (1, ADDITIVE_WIDTH)}
            shapes = {"log_spread": (1,)}
        else:
            layers = {
                "join": (width, 2 * width),
                "conv": (CHANNELS, width, TAPS),
                "pooled": (CLASSES, POSITIONS // WINDOW * CHANNELS),
                "out": (CLASSES, 2 * CLASSES),
            }
            shapes = {"by_source_length": (CLASSES, CLASSES)}
        for name, shape in layers.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return shapes
