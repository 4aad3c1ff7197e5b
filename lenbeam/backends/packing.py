"""Rewrites a model's weights into the form that the native engine runs, one matrix at a time.

No rewrite changes the model's probabilities. Scales are folded in, projections of the same input
are stacked, heads are padded to whole vectors, and position biases are written out in full.
"""

import numpy as np

from lenbeam import _native
from lenbeam.checkpoints.spec import CONNECTION_SCALE, Array, ModelSpec, WeightReader
from lenbeam.length.predictor import Predictor
from lenbeam.length.spec import HeadSpec


class Packer:
    def __init__(
        self,
        spec: ModelSpec,
        read: WeightReader,
        kernels: _native.Kernels,
        precision: _native.Precision,
    ) -> None:
        self.precision = precision
        self._spec = spec
        self._read = read
        self._kernels = kernels
        self._names = spec.weight_shapes().keys()
        self._head_padding = -spec.head_width % _native.HEAD_MULTIPLE
        self._weights = _native.Weights()

    def engine_spec(self) -> _native.Spec:
        spec = self._spec
        return _native.Spec(
            width=spec.width,
            heads=spec.heads,
            head_width=spec.head_width + self._head_padding,
            encoder_layers=spec.encoder_layers,
            decoder_layers=spec.decoder_layers,
            max_source=spec.max_source,
            max_target=spec.max_target,
            centred_norm=spec.norm == "layer",
            pre_norm=spec.pre_norm,
            norm_epsilon=spec.norm_epsilon,
            activation=_native.Epilogue[spec.activation],
            start=spec.start,
            eos=spec.eos,
        )

    # Weights that are not finite are passed on, and the first step that meets one reports it.
    @np.errstate(all="ignore")
    def pack(self, predictor: Predictor | None) -> _native.Weights:
        self._add_vocabulary()
        for stack, layers, max_length in self._spec.stacks():
            self._add_positions(stack, max_length)
            self._add_norm(f"{stack}.embedding_norm")
            self._add_norm(f"{stack}.final_norm")
            for layer in range(layers):
                prefix = f"{stack}.layers.{layer}"
                self._add_attention(f"{prefix}.self_attention", ["query_key_value"])
                if stack == "decoder":
                    self._add_attention(f"{prefix}.cross_attention", ["query", "key_value"])
                self._add_feed_forward(f"{prefix}.feed_forward")
                self._add_connection(f"{prefix}.connection")
        if own := self._spec.length_head:
            self._add_head("length_head", own, lambda name: self._read(f"length_head.{name}"))
        if predictor:
            self._add_head("predictor", predictor.facts.head, predictor.weights.__getitem__)
        return self._weights

    def _add_vocabulary(self) -> None:
        spec = self._spec
        weights = self._read("embedding.weight")
        self._weights.add_table(
            "encoder.embedding",
            weights if spec.embedding_scale == 1 else weights * spec.embedding_scale,
        )
        if not spec.tied_output:
            weights = self._read("output_weight")
        weights *= spec.output_scale
        # What all tokens' weights share shifts every logit alike, and the softmax drops it. Taking
        # it out leaves int8's levels to what tells tokens apart.
        weights -= weights.mean(axis=0)
        self._add_matrix("output", weights, self._optional("output_bias"))

    def _add_positions(self, stack: str, max_length: int) -> None:
        if self._spec.positions == "absolute":
            self._weights.add_table(f"{stack}.positions", self._read(f"{stack}.positions"))
            return
        reach = self._spec.max_distance
        columns = np.arange(1 - max_length, max_length).clip(-reach, reach) + reach
        name = f"{stack}.position_bias"
        self._weights.add_table(name, self._read(name)[:, columns])

    def _add_norm(self, name: str) -> None:
        gain, bias = self._optional(f"{name}.weight"), self._optional(f"{name}.bias")
        if gain is not None:
            self._weights.add_table(
                name, np.stack([gain, np.zeros_like(gain) if bias is None else bias])
            )

    def _add_attention(self, block: str, groups: list[str]) -> None:
        def stacked(group: str, kind: str) -> Array:
            scales = {"query": self._spec.attention_scale, "key": 1.0, "value": 1.0}
            parts = [
                self._read(f"{block}.{part}.{kind}") * scales[part] for part in group.split("_")
            ]
            return self._pad_heads(np.concatenate(parts))

        self._add_norm(f"{block}.norm")
        for group in groups:
            bias = stacked(group, "bias") if self._spec.biases else None
            self._add_matrix(f"{block}.{group}", stacked(group, "weight"), bias)
        out = self._pad_heads(self._read(f"{block}.out.weight").T).T
        self._add_matrix(f"{block}.out", out, self._optional(f"{block}.out.bias"))

    def _add_feed_forward(self, block: str) -> None:
        self._add_norm(f"{block}.norm")
        for name in (f"{block}.{part}" for part in ("hidden", "linear", "out")):
            if (weights := self._optional(f"{name}.weight")) is not None:
                self._add_matrix(name, weights, self._optional(f"{name}.bias"))

    def _add_connection(self, name: str) -> None:
        if (weights := self._optional(f"{name}.weight")) is not None:
            state, scores = np.hsplit(weights, [self._spec.width])
            self._add_matrix(f"{name}.state", state, None)
            bias = self._read(f"{name}.bias")
            self._add_matrix(f"{name}.scores", scores * CONNECTION_SCALE, bias, exact=True)

    def _add_head(self, prefix: str, head: HeadSpec, read: WeightReader) -> None:
        """In float32: it is small, and its inputs differ too much in size for int8."""
        self._weights.add_table(f"{prefix}.ratio", np.full((1, 1), head.ratio, np.float32))
        for name in head.weight_shapes(self._spec.width):
            layer, _, kind = name.partition(".")
            if kind == "weight":
                # A convolution's [channel, input, tap] becomes [channel, tap and input].
                weights = np.moveaxis(read(name), 1, -1)
                matrix = weights.reshape(len(weights), -1)
                self._add_matrix(f"{prefix}.{layer}", matrix, read(f"{layer}.bias"), exact=True)
            elif not kind:
                self._weights.add_table(f"{prefix}.{name}", np.atleast_2d(read(name)))

    def _add_matrix(
        self, name: str, weights: Array, bias: Array | None, *, exact: bool = False
    ) -> None:
        exact = exact or name.endswith(self._spec.keep_float32)
        precision = _native.Precision.float32 if exact else self.precision
        balance = _balance(weights) if precision is _native.Precision.int8 else None
        self._weights.add_matrix(name, self._kernels, weights, bias, balance, precision)

    def _optional(self, name: str) -> Array | None:
        return self._read(name) if name in self._names else None

    def _pad_heads(self, array: Array) -> Array:
        """Along the first axis, with zeros."""
        if not self._head_padding:
            return array
        heads = array.reshape(-1, self._spec.head_width, array[0].size)
        padded = np.pad(heads, ((0, 0), (0, self._head_padding), (0, 0)))
        return padded.reshape(-1, *array.shape[1:])


def _balance(weights: Array) -> Array:
    """The size of each input's weights, which int8 moves from the weights to the input.

    Large activations tend to meet small weights, so this evens out both, and needs no sample text.
    """
    sizes: Array = np.sqrt(np.einsum("oi,oi->i", weights, weights) / len(weights))
    return np.maximum(sizes, np.float32(1e-12))
