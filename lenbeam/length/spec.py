"""The shape of a length head. lenbeam/length/heads.py defines what it computes."""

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


@dataclass(frozen=True)
class HeadSpec:
    kind: HeadKind
    # Target tokens for each source token, in the data that the head was fitted to. A task's prefix
    # does not count.
    ratio: Annotated[float, Meta(gt=0, le=10_000)]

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
