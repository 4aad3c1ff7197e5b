"""All that tells one model family from another. No back end asks for a family's name."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from lenbeam.length.spec import CLASSES, HeadSpec, LengthEncoding

Array = NDArray[np.float32]
# Reads one weight, by its name in `ModelSpec.weight_shapes`, into an array that the caller owns.
WeightReader = Callable[[str], Array]
# The same for a matrix that may be too large to hold in float32: it gives runs of its rows.
RowReader = Callable[[str], Iterator[Array]]
Shapes = dict[str, tuple[int, ...]]
Activation = Literal["relu", "gelu", "gelu_tanh", "swish"]
# Ranges are checked where a file is read.
Size = Annotated[int, Meta(ge=1, le=1 << 20)]

# Cross-concat reads the length head's scores times this. At their own size, they would make each
# update of its weights far larger than those of any other layer.
CONNECTION_SCALE = 1 / 64
# The convolutions that read audio have so many taps, and the second has this stride.
AUDIO_TAPS = 3
FRAMES_PER_POSITION = 2


@dataclass(frozen=True, kw_only=True)
class Interface:
    """All that a search knows of a model."""

    vocabulary: Size
    source_vocabulary: Size | None = None  # Only if the encoder has embeddings of its own.
    # In tokens, with EOS. With absolute positions, these are the sizes of the position tables.
    max_source: Size
    max_target: Size
    start: int
    eos: int
    pad: int
    unknown: int | None
    # Tokens that end a target as EOS does. At each step the likeliest end swaps its logit with EOS,
    # so a search that bans these others stops wherever any of them would.
    other_ends: tuple[int, ...] = ()
    narrowing_beam: bool = False  # Whether it is searched as Marian does: see Stopping.narrows.
    length_encoding: LengthEncoding | None = None  # With one, it heeds a request's Countdown.

    def __post_init__(self) -> None:
        special = self.start, self.eos, self.pad, *self.other_ends
        if not all(0 <= token < self.vocabulary for token in special):
            raise ValueError("a special token lies outside the vocabulary")

    def source_tokens(self) -> int:
        return self.source_vocabulary or self.vocabulary

    def translates(self) -> bool:
        return True

    def is_decoder_only(self) -> bool:
        """If so, it continues its source, whose last token takes the start token's place."""
        return False

    def attends(self) -> bool:
        return True

    def cross_heads(self) -> int:
        """How many heads' attention to the source it can report, numbered layer by layer."""
        return int(self.attends())

    def shown_heads(self) -> list[int]:
        """Those whose mean is its attention."""
        return [0]


@dataclass(frozen=True, kw_only=True)
class Architecture(Interface):
    """What lenbeam's transformer and its recurrent model share."""

    width: Size
    encoder_layers: Annotated[int, Meta(ge=1, le=1024)]
    decoder_layers: Annotated[int, Meta(ge=0, le=1024)]  # With none, it only predicts lengths.
    embedding_scale: float = 1.0
    length_head: HeadSpec | None = None
    cross_concat: bool = False  # Whether every decoder layer also reads the head's scores.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cross_concat and self.length_head is None:
            raise ValueError("cross_concat needs a length_head")

    def translates(self) -> bool:
        return self.decoder_layers > 0

    def weight_shapes(self) -> Shapes:
        """Every weight of such a model. A matrix is [outputs, inputs]."""
        width = self.width
        shapes: Shapes = {"embedding.weight": (self.vocabulary, width)}
        if self.source_vocabulary:
            shapes["source_embedding.weight"] = (self.source_vocabulary, width)
        if self.length_head:
            head = self.length_head.weight_shapes(width)
            shapes |= {f"length_head.{name}": shape for name, shape in head.items()}
        for layer in range(self.decoder_layers if self.cross_concat else 0):
            shapes[f"decoder.layers.{layer}.connection.weight"] = (width, width + CLASSES)
            shapes[f"decoder.layers.{layer}.connection.bias"] = (width,)
        return shapes


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Architecture):
    """A transformer. lenbeam/nn/transformer.py defines what each field does."""

    encoder_layers: Annotated[int, Meta(ge=0, le=1024)]  # With none, see nn/decoder_only.py.
    heads: Size
    head_width: Size
    hidden_width: Size

    norm: Literal["rms", "layer"]
    norm_epsilon: float
    pre_norm: bool
    final_norm: bool
    embedding_norm: bool = False

    # "absolute" adds a table's row to each embedding; an importer writes sinusoids out as a table.
    # "relative" biases self-attention by distance, which counts up to `max_distance` either way.
    # "shaw" adds a vector for each such distance to self-attention's keys, and one to its values.
    # "rotary" turns pairs of a query's and a key's values, by angles that grow with the position.
    positions: Literal["absolute", "relative", "shaw", "rotary"]
    max_distance: Annotated[int, Meta(ge=0, le=1 << 20)] = 0
    unplaced_pad: bool = False  # Whether the pad token gets no row of the position table.
    zero_start: bool = False  # Whether the decoder's first embedding is zero, whatever the token.
    ssru: bool = False  # Whether the decoder has that recurrent unit in place of self-attention.

    # Only a model with no encoder has these.
    group: Size = 1  # So many heads of queries share one of keys and values.
    # Whether each head's query and key pass through a norm, before or after they are turned.
    head_norm: Literal["before", "after"] | None = None
    branch_norm: bool = False  # Whether a block's result does too, before it is added.
    # In these layers a token sees only so many, with itself. They have frequencies of their own.
    window_layers: tuple[int, ...] = ()
    window: Annotated[int, Meta(ge=0, le=1 << 20)] = 0

    # If not 0, the encoder reads frames of audio with so many bins, through two convolutions.
    mel_bins: Annotated[int, Meta(ge=0, le=1 << 12)] = 0

    activation: Activation
    gated: bool = False
    biases: bool  # In the layers' linear maps.
    output_bias: bool = False
    tied_output: bool = True

    attention_scale: float = 1.0
    output_scale: float = 1.0
    # The attention that it reports: that decoder layer's, as the mean of its first so many heads.
    attention_layer: int = -1
    attention_heads: int = 0  # 0 stands for all.

    # Endings of the names of matrices that int8 would ruin.
    keep_float32: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_decoder_only() != (self.positions == "rotary"):
            raise ValueError("a model has either an encoder or rotary positions")
        if self.is_decoder_only() and not self.pre_norm:
            raise ValueError("a model with no encoder has its norms before its blocks")
        has_features = self.group > 1 or self.head_norm or self.branch_norm or self.window_layers
        if has_features and not self.is_decoder_only():
            raise ValueError("grouped heads, further norms and windows go with no encoder")

    def is_decoder_only(self) -> bool:
        return self.encoder_layers == 0

    def cross_heads(self) -> int:
        return self.decoder_layers * self.heads

    def shown_heads(self) -> list[int]:
        first = self.attention_layer % max(self.decoder_layers, 1) * self.heads
        return list(range(first, first + self.heads))[: self.attention_heads or None]

    def parameters(self) -> int:
        return sum(map(math.prod, self.weight_shapes().values()))

    def stacks(self) -> list[tuple[str, int, int]]:
        """The name, the layer count and the longest sequence of the encoder and the decoder."""
        if self.is_decoder_only():
            return [("decoder", self.decoder_layers, self.max_source + self.max_target)]
        return [
            ("encoder", self.encoder_layers, self.max_source),
            ("decoder", self.decoder_layers, self.max_target),
        ]

    def weight_shapes(self) -> Shapes:
        width = self.width
        shapes = super().weight_shapes()
        for stack, layers, max_length in self.stacks():
            shapes |= self._position_shapes(stack, max_length)
            if self.embedding_norm:
                shapes |= self._norm_shapes(f"{stack}.embedding_norm")
            if self.final_norm:
                shapes |= self._norm_shapes(f"{stack}.final_norm")
            of_layer = self._layer_shapes(stack)
            for layer in range(layers):
                prefix = f"{stack}.layers.{layer}"
                shapes |= {f"{prefix}.{name}": shape for name, shape in of_layer.items()}

        if self.length_encoding:
            shapes["decoder.length_encoder.least"] = (self.max_target, width)
            shapes["decoder.length_encoder.most"] = (self.max_target, width)
        if self.mel_bins:
            shapes |= _weights("convolutions.first", width, self.mel_bins, AUDIO_TAPS, bias=True)
            shapes |= _weights("convolutions.second", width, width, AUDIO_TAPS, bias=True)
        if not self.tied_output:
            shapes["output_weight"] = (self.vocabulary, width)
        if self.output_bias:
            shapes["output_bias"] = (self.vocabulary,)
        return shapes

    def _position_shapes(self, stack: str, max_length: int) -> Shapes:
        if self.positions == "absolute":
            return {f"{stack}.positions": (max_length, self.width)}
        if self.positions == "relative":
            return {f"{stack}.position_bias": (self.heads, 2 * self.max_distance + 1)}
        if self.positions == "rotary":  # Of the other layers, and of those with a window.
            return {f"{stack}.frequencies": (2, self.head_width // 2)}
        return {}

    def _layer_shapes(self, stack: str) -> Shapes:
        width = self.width
        queries = self.heads * self.head_width
        keys = queries // self.group
        attention: Shapes = {
            "query": (queries, width),
            "key": (keys, width),
            "value": (keys, width),
            "out": (width, queries),
        }
        feed_forward: Shapes = {
            "hidden": (self.hidden_width, width),
            "out": (width, self.hidden_width),
        }
        if self.gated:
            feed_forward["linear"] = feed_forward["hidden"]

        recurs = self.ssru and stack == "decoder"
        if recurs:
            shapes = self._block_shapes("recurrence", {})
        else:
            shapes = self._block_shapes("self_attention", attention)
        shapes |= self._block_shapes("feed_forward", feed_forward)
        if stack == "decoder" and not self.is_decoder_only():
            shapes |= self._block_shapes("cross_attention", attention)
        if self.head_norm:
            shapes["self_attention.query_norm.weight"] = (self.head_width,)
            shapes["self_attention.key_norm.weight"] = (self.head_width,)
        if recurs:
            shapes |= _weights("recurrence.candidate", width, width, bias=False)
            shapes |= _weights("recurrence.forget", width, width, bias=True)
        elif self.positions == "shaw":
            by_distance = (2 * self.max_distance + 1, self.head_width)
            shapes["self_attention.relative_keys"] = by_distance
            shapes["self_attention.relative_values"] = by_distance
        return shapes

    def _block_shapes(self, block: str, matrices: Shapes) -> Shapes:
        shapes = self._norm_shapes(f"{block}.norm")
        if self.branch_norm:
            shapes |= self._norm_shapes(f"{block}.branch_norm")
        for matrix, shape in matrices.items():
            shapes |= _weights(f"{block}.{matrix}", *shape, bias=self.biases)
        return shapes

    def _norm_shapes(self, name: str) -> Shapes:
        return _weights(name, self.width, bias=self.norm == "layer")


def _weights(name: str, *shape: int, bias: bool) -> Shapes:
    shapes = {f"{name}.weight": shape}
    if bias:
        shapes[f"{name}.bias"] = shape[:1]
    return shapes
