"""The shape of a recurrent encoder-decoder. lenbeam/nn/recurrent.py defines what it computes."""

from dataclasses import dataclass
from typing import Literal

from lenbeam.models.spec import Architecture, Shapes

Cell = Literal["tanh", "gru", "lstm"]
AttentionKind = Literal["none", "dot", "bilinear", "mlp"]
GATES = {"tanh": 1, "gru": 3, "lstm": 4}


@dataclass(frozen=True, kw_only=True)
class RecurrentSpec(Architecture):
    cell: Cell
    bidirectional: bool  # Each direction then has half of the width.
    attention: AttentionKind
    input_feeding: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bidirectional and self.width % 2:
            raise ValueError("a bidirectional encoder needs an even width")

    def attends(self) -> bool:
        return self.attention != "none" and self.translates()

    def feeds(self) -> bool:
        return self.input_feeding and self.attends()

    def weight_shapes(self) -> Shapes:
        width, shapes = self.width, super().weight_shapes()

        def add_cell(name: str, ending: str, inputs: int, size: int) -> None:
            for part, columns in ("ih", inputs), ("hh", size):
                shapes[f"{name}.weight_{part}{ending}"] = (GATES[self.cell] * size, columns)
                shapes[f"{name}.bias_{part}{ending}"] = (GATES[self.cell] * size,)

        def add_linear(name: str, inputs: int) -> None:
            shapes.update({f"{name}.weight": (width, inputs), f"{name}.bias": (width,)})

        directions = ["_l0", "_l0_reverse"][: 1 + self.bidirectional]
        for layer in range(self.encoder_layers):
            for ending in directions:
                add_cell(f"encoder.layers.{layer}", ending, width, width // len(directions))
        for layer in range(self.decoder_layers):
            inputs = 2 * width if layer == 0 and self.feeds() else width
            add_cell(f"decoder.layers.{layer}.cell", "", inputs, width)
            if self.bidirectional:
                add_linear(f"decoder.layers.{layer}.bridge", width)
        if self.translates():
            add_linear("decoder.out", 2 * width if self.attends() else width)
            shapes["decoder.output_bias"] = (self.vocabulary,)
        if self.attends() and self.attention != "dot":
            shapes["decoder.attention.key.weight"] = (width, width)
        if self.attends() and self.attention == "mlp":
            shapes["decoder.attention.query.weight"] = (width, width)
            shapes["decoder.attention.score.weight"] = (1, width)
        return shapes
