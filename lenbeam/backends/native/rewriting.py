"""Rewrites a model's weights into the form that the native engine runs, one matrix at a time.

Rounding aside, none changes the model's probabilities. Scales are folded in, projections of the
same input are stacked, heads are padded to whole vectors, and position biases are written out.
A decoder-only model's matrices in int8 are turned to take the Hadamard transform of their inputs.
"""

import functools
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from lenbeam import _native
from lenbeam.backends.native.packing import Runs, Weight
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import Network
from lenbeam.models.predictor import Sketch
from lenbeam.models.spec import CONNECTION_SCALE, Array, ModelSpec, WeightReader
from lenbeam.models.storage.tensors import bfloat16, in_runs


def uses_hadamard(spec: ModelSpec, precision: str) -> bool:
    """A decoder-only model has a few activations that would use up all of int8's levels."""
    return spec.is_decoder_only() and precision == "int8"


def hadamard(weights: Array) -> Array:
    """Returns the transform of each row, as csrc/cpu/kernels/hadamard.h computes it.

    It is orthogonal, so a matrix gives the same outputs if it and its input both go through it.
    """
    size = _native.ROW_PADDING
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % size)))
    return (padded.reshape(-1, size) @ _hadamard_matrix(size)).reshape(padded.shape)


@functools.cache
def _hadamard_matrix(size: int) -> Array:
    signs = functools.reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (size.bit_length() - 1))
    return np.asarray(signs / np.sqrt(size), np.float32)


def _head_parts(spec: ModelSpec) -> tuple[int, int]:
    """Returns the width and the padding of each part of a head. A rotary one has two halves."""
    width = spec.head_width // 2 if spec.positions == "rotary" else spec.head_width
    return width, -width % _native.HEAD_MULTIPLE


def engine_spec(spec: ModelSpec, precision: str) -> SimpleNamespace:
    """The Spec of csrc/engine/model.h."""
    part, padding = _head_parts(spec)
    layers = range(spec.decoder_layers)
    return SimpleNamespace(
        width=spec.width,
        head_count=spec.heads,
        head_width=spec.head_width // part * (part + padding),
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
        ends=[spec.eos, *spec.other_ends] if spec.other_ends else [],
        group=spec.group,
        unpadded_head_width=spec.head_width,
        head_norm_first=spec.head_norm == "before",
        windows=[spec.window if layer in spec.window_layers else 0 for layer in layers],
        hadamard=uses_hadamard(spec, precision),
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


def _pair_sizes(squares: Array) -> Array:
    """Returns the size of each of a head's values together with the one that it turns with.

    Keys are kept in int8, and queries are not. So those sizes move from the keys to the queries.
    """
    sizes: Array = np.sqrt((squares + np.roll(squares, squares.shape[-1] // 2, axis=-1)) / 2)
    return np.maximum(sizes, np.float32(1e-6))


class Rewriter:
    """Yields each of a network's weights as the engine wants it."""

    def __init__(self, network: Network, precision: str) -> None:
        assert isinstance(network.spec, ModelSpec)
        self._spec = network.spec
        self._read = network.read
        self._read_rows = network.read_rows
        self._shortlist = network.shortlist
        self._precision = precision
        self._shapes = self._spec.weight_shapes()
        self._uses_hadamard = uses_hadamard(self._spec, precision)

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
                if stack == "decoder" and not self._spec.is_decoder_only():
                    yield from self._attention(f"{prefix}.cross_attention", ["query", "key_value"])
                yield from self._feed_forward(f"{prefix}.feed_forward")
                yield from self._connection(f"{prefix}.connection")
        if own := self._spec.length_head:
            yield from head_weights(
                "length_head", own, self._spec.width, lambda name: self._read(f"length_head.{name}")
            )

    def _vocabulary(self) -> Iterator[Weight]:
        spec = self._spec

        def embedding(stack: str, rows: Runs) -> Weight:
            scaled = rows.map(lambda run: run * spec.embedding_scale)
            if self._precision == "int8":
                return Weight(f"{stack}.halved_embedding", scaled.map(_halved))
            return Weight(f"{stack}.embedding", scaled)

        if spec.source_vocabulary:
            yield embedding("encoder", self._runs("source_embedding.weight"))
        weights = self._runs("embedding.weight")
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
        yield Weight("output_mean", self._spread(mean))
        yield (output := self._matrix("output", weights, self._optional("output_bias")))
        if self._shortlist:
            first, starts, tokens, copies = self._shortlist()
            yield output._replace(name="shortlist.rows", by_rows=True)
            numbers = np.concatenate([[first, copies], starts, tokens]).astype(np.int32)
            yield Weight("shortlist", numbers.view(np.float32)[None])

    def sketch(self, sketch: Sketch) -> Iterator[Weight]:
        (weights, _), bias = self._output(), self._optional("output_bias")
        down = self._spread(sketch.down)
        yield Weight("sketch.down", down, "float32", -sketch.down @ sketch.mean)
        tokens = sketch.tokens(weights.shape[0])
        yield Weight("sketch.tokens", tokens.astype(np.int32).view(np.float32)[None])
        at_mean = np.concatenate([run @ sketch.mean for run in weights.read()])
        at_mean += 0 if bias is None else bias
        # In parts, since BLAS keeps a buffer of the size of its largest operand for good.
        up = np.concatenate([part @ sketch.up for part in np.array_split(weights.rows(tokens), 32)])
        yield Weight("sketch.up", up, self._precision, at_mean[tokens])
        yield self._matrix("sketch.rows", weights, bias)._replace(by_rows=True)

    def _output(self, weights: Runs | None = None) -> tuple[Runs, Array]:
        """Returns the vocabulary's projection, less its mean, and that mean."""
        if weights is None:
            weights = self._runs("embedding.weight" if self._spec.tied_output else "output_weight")
        scaled = weights.map(lambda run: run * self._spec.output_scale)
        # What all tokens' weights share shifts every logit alike, and the softmax drops it. Taking
        # it out leaves int8's levels to what tells tokens apart.
        mean = scaled.column_means()[None]
        return scaled.map(lambda run: run - mean), mean

    def _runs(self, name: str) -> Runs:
        if self._read_rows:
            return Runs(self._shapes[name], functools.partial(self._read_rows, name))
        return Runs(self._shapes[name], functools.partial(in_runs, self._read(name)))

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
        if (table := self._optional(f"{stack}.frequencies")) is not None:
            for name, frequencies in zip(["turns", "window_turns"], table, strict=True):
                # In float32, as the models were trained.
                angles = np.outer(frequencies, np.arange(max_length, dtype=np.float32))
                turns = self._pad_heads(np.vstack([np.cos(angles), np.sin(angles)]))
                yield Weight(f"{stack}.{name}", turns.T)

    def _norm(self, name: str) -> Iterator[Weight]:
        gain, bias = self._optional(f"{name}.weight"), self._optional(f"{name}.bias")
        if gain is not None:
            yield Weight(name, np.stack([gain, np.zeros_like(gain) if bias is None else bias]))

    def _attention(self, block: str, groups: list[str]) -> Iterator[Weight]:
        spec = self._spec
        scales: dict[str, Array | float] = {"query": spec.attention_scale, "key": 1.0, "value": 1.0}
        if spec.head_norm:
            yield self._head_gains(block)
            scales["query"] = 1.0
        elif self._uses_hadamard:
            sizes = self._key_sizes(block)
            scales["query"] = sizes.repeat(spec.group, axis=0).ravel() * spec.attention_scale
            scales["key"] = np.reciprocal(sizes.ravel())

        def stacked(group: str, kind: str) -> Array:
            parts = [
                (self._read(f"{block}.{part}.{kind}").T * scales[part]).T
                for part in group.split("_")
            ]
            return self._pad_heads(np.concatenate(parts))

        yield from self._norm(f"{block}.norm")
        yield from self._norm(f"{block}.branch_norm")
        for group in groups:
            bias = stacked(group, "bias") if self._spec.biases else None
            yield self._matrix(f"{block}.{group}", stacked(group, "weight"), bias)
        out = self._pad_heads(self._read(f"{block}.out.weight").T).T
        yield self._matrix(f"{block}.out", out, self._optional(f"{block}.out.bias"))
        for name in f"{block}.relative_keys", f"{block}.relative_values":
            if (table := self._optional(name)) is not None:
                yield Weight(name, self._pad_heads(table.T).T)

    def _head_gains(self, block: str) -> Weight:
        query, key = (self._read(f"{block}.{part}_norm.weight") for part in ("query", "key"))
        sizes = _pair_sizes(np.square(key)) if self._uses_hadamard else 1
        gains = np.stack([query * sizes * self._spec.attention_scale, key / sizes], axis=1)
        return Weight(f"{block}.head_gains", self._pad_heads(gains).T)

    def _key_sizes(self, block: str) -> Array:
        """Returns about how large the keys' values are, as [head, width]."""
        weights = self._read(f"{block}.key.weight") * self._read(f"{block}.norm.weight")
        squares = np.einsum("oi,oi->o", weights, weights)
        if (bias := self._optional(f"{block}.key.bias")) is not None:
            squares += np.square(bias)
        return _pair_sizes(squares.reshape(-1, self._spec.head_width))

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
        yield from self._norm(f"{block}.branch_norm")
        for name in (f"{block}.{part}" for part in ("hidden", "linear", "out")):
            if (weights := self._optional(f"{name}.weight")) is not None:
                yield self._matrix(name, weights, self._optional(f"{name}.bias"))

    def _connection(self, name: str) -> Iterator[Weight]:
        if (weights := self._optional(f"{name}.weight")) is not None:
            state, scores = np.hsplit(weights, [self._spec.width])
            yield self._matrix(f"{name}.state", state, None)
            bias = self._read(f"{name}.bias")
            yield Weight(f"{name}.scores", scores * CONNECTION_SCALE, "float32", bias)

    def _matrix(self, name: str, weights: Array | Runs, bias: Array | None) -> Weight:
        exact = name.endswith(self._spec.keep_float32)
        spread = weights.map(self._spread) if isinstance(weights, Runs) else self._spread(weights)
        return Weight(name, spread, "float32" if exact else self._precision, bias)

    def _spread(self, weights: Array) -> Array:
        return hadamard(weights) if self._uses_hadamard else weights

    def _optional(self, name: str) -> Array | None:
        return self._read(name) if name in self._shapes else None

    def _pad_heads(self, array: Array) -> Array:
        """Along the first axis, with zeros."""
        width, padding = _head_parts(self._spec)
        if not padding:
            return array
        padded = np.pad(array.reshape(-1, width, array[0].size), ((0, 0), (0, padding), (0, 0)))
        return padded.reshape(-1, *array.shape[1:])
