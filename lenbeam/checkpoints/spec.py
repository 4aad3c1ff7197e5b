"""All that tells one model family from another. No back end asks for a family's name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
# Reads one weight, by its name in `ModelSpec.weight_shapes`, into an array that the caller owns.
WeightReader = Callable[[str], Array]
Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """An encoder-decoder transformer. lenbeam/nn/transformer.py defines what each field does."""

    vocabulary: int
    width: int
    heads: int
    head_width: int
    hidden_width: int
    encoder_layers: int
    decoder_layers: int
    # In tokens, with EOS. With absolute positions, these are the sizes of the position tables.
    max_source: int
    max_target: int

    norm: Literal["rms", "layer"]
    norm_epsilon: float
    pre_norm: bool
    final_norm: bool
    embedding_norm: bool = False

    # "absolute" adds a table's row to each embedding; an importer writes sinusoids out as a table.
    # "relative" biases self-attention by distance, which counts up to `max_distance` either way.
    positions: Literal["absolute", "relative"]
    max_distance: int = 0

    activation: Activation
    gated: bool = False
    biases: bool  # In the layers' linear maps.
    output_bias: bool = False
    tied_output: bool = True

    embedding_scale: float = 1.0
    attention_scale: float = 1.0
    output_scale: float = 1.0

    start: int
    eos: int
    pad: int
    unknown: int | None

    # Endings of the names of matrices that int8 would ruin.
    keep_float32: tuple[str, ...] = ()

    def stacks(self) -> list[tuple[str, int, int]]:
        """The name, the layer count and the longest sequence of the encoder and the decoder."""
        return [
            ("encoder", self.encoder_layers, self.max_source),
            ("decoder", self.decoder_layers, self.max_target),
        ]

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight of such a model. A matrix is [outputs, inputs]."""
        width, inner = self.width, self.heads * self.head_width
        shapes: dict[str, tuple[int, ...]] = {"embedding.weight": (self.vocabulary, width)}

        def add(name: str, shape: tuple[int, ...], biased: bool) -> None:
            shapes[f"{name}.weight"] = shape
            if biased:
                shapes[f"{name}.bias"] = shape[:1]

        attention = dict.fromkeys(["query", "key", "value"], (inner, width))
        attention["out"] = (width, inner)
        feed_forward = {"hidden": (self.hidden_width, width), "out": (width, self.hidden_width)}
        if self.gated:
            feed_forward["linear"] = feed_forward["hidden"]

        for stack, layers, max_length in self.stacks():
            if self.positions == "absolute":
                shapes[f"{stack}.positions"] = (max_length, width)
            else:
                shapes[f"{stack}.position_bias"] = (self.heads, 2 * self.max_distance + 1)
            for norm, present in ("embedding", self.embedding_norm), ("final", self.final_norm):
                if present:
                    add(f"{stack}.{norm}_norm", (width,), self.norm == "layer")
            blocks = {"self_attention": attention, "feed_forward": feed_forward}
            if stack == "decoder":
                blocks["cross_attention"] = attention
            for layer in range(layers):
                for block, matrices in blocks.items():
                    prefix = f"{stack}.layers.{layer}.{block}"
                    add(f"{prefix}.norm", (width,), self.norm == "layer")
                    for matrix, shape in matrices.items():
                        add(f"{prefix}.{matrix}", shape, self.biases)

        if not self.tied_output:
            shapes["output_weight"] = (self.vocabulary, width)
        if self.output_bias:
            shapes["output_bias"] = (self.vocabulary,)
        return shapes
