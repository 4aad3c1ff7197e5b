"""Rewrites a model's weights into the form that the native engine runs, one matrix at a time.

Rounding aside, none changes the model's probabilities. Scales are folded in, projections of the
same input are stacked, heads are padded to whole vectors, and position biases are written out.
"""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam import _native
from lenbeam.length.spec import HeadSpec
from lenbeam.models.predictor import Sketch
from lenbeam.models.shortlist import Shortlist
from lenbeam.models.spec import CONNECTION_SCALE, Array, ModelSpec, WeightReader
from lenbeam.models.storage.tensors import bfloat16


class Packed(NamedTuple):
    name: str
    rows: int
    columns: int
    precision: str | None  # None for a table.
    by_rows: bool
    data: NDArray[np.uint8]


class Weight(NamedTuple):
    """A matrix, or with no precision a table of rows that are used as they are."""

    name: str
    values: Array
    precision: str | None = None
    bias: Array | None = None
    by_rows: bool = False

    def balance(self) -> Array | None:
        """The size of each input's weights, which int8 moves from the weights to the input.

        Large activations tend to meet small weights, so this evens out both, with no sample text.
        """
        if self.precision != "int8":
            return None
        sizes: Array = np.sqrt(np.einsum("oi,oi->i", self.values, self.values) / len(self.values))
        return np.maximum(sizes, np.float32(1e-12))

    def pack(self, kernels: _native.Kernels) -> Packed:
        if self.precision is None:
            data = _native.pack_table(self.values)
        else:
            precision = _native.Precision[self.precision]
            data = _native.pack_matrix(
                kernels, self.values, self.bias, self.balance(), precision, self.by_rows
            )
        rows, columns = self.values.shape
        return Packed(self.name, rows, columns, self.precision, self.by_rows, data)


def engine_spec(spec: ModelSpec) -> SimpleNamespace:
    """The Spec of csrc/engine/model.h."""
    return SimpleNamespace(
        width=spec.width,
        head_count=spec.heads,
        head_width=spec.head_width + -spec.head_width % _native.HEAD_MULTIPLE,
        encoder_layers=spec.encoder_layers,
        decoder_layers=spec.decoder_layers,
        max_source=spec.max_source,
        max_target=spec.max_target,
        centred_norm=spec.norm == "layer",
        pre_norm=spec.pre_norm,
        norm_epsilon=spec.norm_epsilon,
        activation=_native.Epilogue[spec.activation],
        eos=spec.eos,
        unplaced=spec.pad if spec.unplaced_pad else -1,
        zero_start=spec.zero_start,
        ssru=spec.ssru,
        shown_heads=spec.shown_heads(),
        mel_bins=spec.mel_bins,
    )


def head_weights(prefix: str, head: HeadSpec, width: int, read: WeightReader) -> Iterator[Weight]:
    """In float32: it is small, and its inputs differ too much in size for int8."""
    yield Weight(f"{prefix}.ratio", np.full((1, 1), head.ratio, np.float32))
    for name in head.weight_shapes(width):
        layer, _, kind = name.partition(".")
        if kind == "weight":
            # A convolution's [channel, input, tap] becomes [channel, tap and input].
            weights = np.moveaxis(read(name), 1, -1)
            matrix = weights.reshape(len(weights), -1)
            yield Weight(f"{prefix}.{layer}", matrix, "float32", read(f"{layer}.bias"))
        elif not kind:
            yield Weight(f"{prefix}.{name}", np.atleast_2d(read(name)))


def _halved(rows: Array) -> Array:
    """Two values of bfloat16, which is finer than int8, in the place of each float."""
    halves = np.zeros((len(rows), rows.shape[1] + rows.shape[1] % 2), bfloat16())
    halves[:, : rows.shape[1]] = rows
    return halves.view(np.float32)


class Rewriter:
    """Each weight must be used before the next is asked for, which may take over its memory."""

    def __init__(
        self,
        spec: ModelSpec,
        read: WeightReader,
        precision: str,
        shortlist: Callable[[], Shortlist] | None = None,
    ) -> None:
        self._shortlist = shortlist
        self._precision = precision
        self._spec = spec
        self._read = read
        self._names = spec.weight_shapes().keys()
        self._head_padding = -spec.head_width % _native.HEAD_MULTIPLE

    def __iter__(self) -> Iterator[Weight]:
        yield from self._vocabulary()
        if self._spec.mel_bins:
            yield self._convolution("convolutions.first", 1)
            yield self._convolution("convolutions.second", _native.ROW_PADDING)
        for stack, layers, max_length in self._spec.stacks():
            yield from self._positions(stack, max_length)
            yield from self._norm(f"{stack}.embedding_norm")
            yield from self._norm(f"{stack}.final_norm")
            for layer in range(layers):
                prefix = f"{stack}.layers.{layer}"
                if stack == "decoder" and self._spec.ssru:
                    yield from self._recurrence(f"{prefix}.recurrence")
                else:
                    yield from self._attention(f"{prefix}.self_attention", ["query_key_value"])
                if stack == "decoder":
                    yield from self._attention(f"{prefix}.cross_attention", ["query", "key_value"])
                yield from self._feed_forward(f"{prefix}.feed_forward")
                yield from self._connection(f"{prefix}.connection")
        if own := self._spec.length_head:
            yield from head_weights(
                "length_head", own, self._spec.width, lambda name: self._read(f"length_head.{name}")
            )

    def _vocabulary(self) -> Iterator[Weight]:
        spec = self._spec

        def embedding(stack: str, rows: Array) -> Weight:
            scale = spec.embedding_scale
            rows = rows if scale == 1 else rows * scale
            if self._precision == "int8":
                return Weight(f"{stack}.halved_embedding", _halved(rows))
            return Weight(f"{stack}.embedding", rows)

        if spec.source_vocabulary:
            yield embedding("encoder", self._read("source_embedding.weight"))
        weights = self._read("embedding.weight")
        stack = "decoder" if spec.source_vocabulary else "encoder"
        is_in_rows = self._shortlist and spec.tied_output and self._precision == "int8"
        if not is_in_rows:
            yield embedding(stack, weights)
        weights, mean = self._output(weights if spec.tied_output else None)
        if is_in_rows:
            undoing = np.vstack([np.ones_like(mean), mean]) * (
                spec.embedding_scale / spec.output_scale
            )
            yield Weight(f"{stack}.tied_embedding", undoing)
        yield Weight("output_mean", mean)
        yield (output := self._matrix("output", weights, self._optional("output_bias")))
        if self._shortlist:
            first, starts, tokens, copies = self._shortlist()
            yield output._replace(name="shortlist.rows", by_rows=True)
            numbers = np.concatenate([[first, copies], starts, tokens]).astype(np.int32)
            yield Weight("shortlist", numbers.view(np.float32)[None])

    def sketch(self, sketch: Sketch) -> Iterator[Weight]:
        (weights, _), bias = self._output(), self._optional("output_bias")
        yield Weight("sketch.down", sketch.down, "float32", -sketch.down @ sketch.mean)
        tokens = sketch.tokens(len(weights))
        yield Weight("sketch.tokens", tokens.astype(np.int32).view(np.float32)[None])
        at_mean = weights @ sketch.mean + (0 if bias is None else bias)
        # In parts, since BLAS keeps a buffer of the size of its largest operand for good.
        up = np.concatenate([weights[part] @ sketch.up for part in np.array_split(tokens, 32)])
        yield self._matrix("sketch.up", up, at_mean[tokens])
        yield self._matrix("sketch.rows", weights, bias)._replace(by_rows=True)

    def _output(self, weights: Array | None = None) -> tuple[Array, Array]:
        """The vocabulary's projection, less its mean, and that mean. It overwrites `weights`."""
        if weights is None:
            weights = self._read("embedding.weight" if self._spec.tied_output else "output_weight")
        weights *= self._spec.output_scale
        # What all tokens' weights share shifts every logit alike, and the softmax drops it. Taking
        # it out leaves int8's levels to what tells tokens apart.
        mean = weights.mean(axis=0, keepdims=True)
        weights -= mean
        return weights, mean

    def _convolution(self, name: str, multiple: int) -> Weight:
        """Returns it as a matrix on its taps' inputs, each padded to a multiple of that size."""
        taps = np.moveaxis(self._read(f"{name}.weight"), 1, -1)
        padded = np.pad(taps, ((0, 0), (0, 0), (0, -taps.shape[2] % multiple)))
        return self._matrix(name, padded.reshape(len(taps), -1), self._read(f"{name}.bias"))

    def _positions(self, stack: str, max_length: int) -> Iterator[Weight]:
        for name in "positions", "length_encoder.least", "length_encoder.most":
            if (table := self._optional(f"{stack}.{name}")) is not None:
                yield Weight(f"{stack}.{name}", table)
        if (table := self._optional(f"{stack}.position_bias")) is not None:
            reach = self._spec.max_distance
            columns = np.arange(1 - max_length, max_length).clip(-reach, reach) + reach
            yield Weight(f"{stack}.position_bias", table[:, columns])

    def _norm(self, name: str) -> Iterator[Weight]:
        gain, bias = self._optional(f"{name}.weight"), self._optional(f"{name}.bias")
        if gain is not None:
            yield Weight(name, np.stack([gain, np.zeros_like(gain) if bias is None else bias]))

    def _attention(self, block: str, groups: list[str]) -> Iterator[Weight]:
        def stacked(group: str, kind: str) -> Array:
            scales = {"query": self._spec.attention_scale, "key": 1.0, "value": 1.0}
            parts = [
                self._read(f"{block}.{part}.{kind}") * scales[part] for part in group.split("_")
            ]
            return self._pad_heads(np.concatenate(parts))

        yield from self._norm(f"{block}.norm")
        for group in groups:
            bias = stacked(group, "bias") if self._spec.biases else None
            yield self._matrix(f"{block}.{group}", stacked(group, "weight"), bias)
        out = self._pad_heads(self._read(f"{block}.out.weight").T).T
        yield self._matrix(f"{block}.out", out, self._optional(f"{block}.out.bias"))
        for name in f"{block}.relative_keys", f"{block}.relative_values":
            if (table := self._optional(name)) is not None:
                yield Weight(name, self._pad_heads(table.T).T)

    def _recurrence(self, block: str) -> Iterator[Weight]:
        """The candidate's outputs and then the gate's, each padded to whole vectors."""
        width = self._spec.width
        padded = width + -width % _native.HEAD_MULTIPLE
        weights, bias = np.zeros((2, padded, width), np.float32), np.zeros((2, padded), np.float32)
        weights[:, :width] = [self._read(f"{block}.{p}.weight") for p in ("candidate", "forget")]
        bias[1, :width] = self._read(f"{block}.forget.bias")
        yield from self._norm(f"{block}.norm")
        yield self._matrix(f"{block}.candidate_forget", weights.reshape(-1, width), bias.ravel())

    def _feed_forward(self, block: str) -> Iterator[Weight]:
        yield from self._norm(f"{block}.norm")
        for name in (f"{block}.{part}" for part in ("hidden", "linear", "out")):
            if (weights := self._optional(f"{name}.weight")) is not None:
                yield self._matrix(name, weights, self._optional(f"{name}.bias"))

    def _connection(self, name: str) -> Iterator[Weight]:
        if (weights := self._optional(f"{name}.weight")) is not None:
            state, scores = np.hsplit(weights, [self._spec.width])
            yield self._matrix(f"{name}.state", state, None)
            bias = self._read(f"{name}.bias")
            yield Weight(f"{name}.scores", scores * CONNECTION_SCALE, "float32", bias)

    def _matrix(self, name: str, weights: Array, bias: Array | None) -> Weight:
        exact = name.endswith(self._spec.keep_float32)
        return Weight(name, weights, "float32" if exact else self._precision, bias)

    def _optional(self, name: str) -> Array | None:
        return self._read(name) if name in self._names else None

    def _pad_heads(self, array: Array) -> Array:
        """Along the first axis, with zeros."""
        if not self._head_padding:
            return array
        heads = array.reshape(-1, self._spec.head_width, array[0].size)
        padded = np.pad(heads, ((0, 0), (0, self._head_padding), (0, 0)))
        return padded.reshape(-1, *array.shape[1:])
