"""The network in a folder that CTranslate2 converted."""

import math
import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers import t5
from lenbeam.models.importers.bart import fairseq_sinusoids
from lenbeam.models.importers.ctranslate2.model_bin import STACKS, Variables
from lenbeam.models.spec import Activation, Array, ModelSpec

ACTIVATIONS: dict[int, Activation] = {0: "relu", 1: "gelu_tanh", 2: "swish", 3: "gelu"}
POSITIONS = 2048  # Of a model that stores no table.
BLOCKS = {"self_attention": "self_attention", "cross_attention": "attention", "feed_forward": "ffn"}
NORMS = {"embedding_norm": "layernorm_embedding", "final_norm": "layer_norm"}
# For each of our matrices: the stored one that holds it, its place there, and how many share that.
MATRICES = {
    "self_attention": {
        "query": ("0", 0, 3),
        "key": ("0", 1, 3),
        "value": ("0", 2, 3),
        "out": ("1", 0, 1),
    },
    "cross_attention": {
        "query": ("0", 0, 1),
        "key": ("1", 0, 2),
        "value": ("1", 1, 2),
        "out": ("2", 0, 1),
    },
    "feed_forward": {"hidden": ("0", 0, 1), "linear": ("0_noact", 0, 1), "out": ("1", 0, 1)},
}
CONVOLUTIONS = {"first": "encoder/conv1", "second": "encoder/conv2"}
SOURCE, TARGET = "encoder/embeddings_0/weight", "decoder/embeddings/weight"
FIRST_ATTENTION = "layer_0/self_attention"  # Of either stack.
FIRST_FEED_FORWARD = "encoder/layer_0/ffn"
# Any other variable must be zero, which is how CTranslate2 says that a feature is off.
KNOWN = re.compile(
    r"""(en|de)coder/(
        num_heads | pre_norm | activation | scale_embeddings | scale_outputs | embeddings_merge
        | alignment_(layer|heads) | start_from_zero_embedding | position_encodings/encodings
        | (embeddings(_0)? | projection | conv[12])/(weight(_scale)? | bias)
        | (layer_norm | layernorm_embedding)/(gamma | beta)
        | layer_\d+/(self_attention | attention | ffn)/(
            layer_norm/(gamma | beta) | linear_(\d | 0_noact)/(weight(_scale)? | bias)
            | queries_scale
        )
        | layer_\d+/self_attention/relative_(
            attention_(bias | max_distance) | position_(keys | values)
        )
    )""",
    re.VERBOSE,
)


class Converted:
    def __init__(self, path: Path, variables: Variables) -> None:
        self._path, self._variables = path, variables
        for name, value in variables.items():
            if not KNOWN.fullmatch(name) and (value.ndim or value):
                raise ModelError(f"{path} has the unsupported variable {name[:80]!r}")
            if name.endswith("relative_attention_bias") and not np.array_equal(
                value, self._get(re.sub(r"layer_\d+", "layer_0", name))
            ):
                raise ModelError(f"{path} has an unsupported position bias for each layer")
        self.is_int8 = self._get(TARGET).dtype == np.int8
        self.sizes = self._size(SOURCE, 0), self._size(TARGET, 0)
        self.zero_start = bool(self._number("decoder/start_from_zero_embedding", False))

    def network(self, name: str, epsilon: float | None, **special: Any) -> Network:
        """`special` has the spec's special tokens."""
        try:
            spec = msgspec.convert(msgspec.to_builtins(self._spec(epsilon, special)), ModelSpec)
        except msgspec.ValidationError as error:
            raise ModelError(f"{self._path} is damaged: {error}") from None
        shapes = spec.weight_shapes()

        def read(weight: str) -> Array:
            values = self._read(weight, spec, shapes[weight])
            if values.shape != shapes[weight]:
                raise ModelError(f"{self._path} is damaged: its {weight} has the wrong shape")
            return values

        return Network(name, spec, read, paths=(self._path,))

    def _spec(self, epsilon: float | None, special: dict[str, Any]) -> ModelSpec:
        width = self._size(TARGET, 1)
        heads = int(self._alike("num_heads"))
        activation = self._alike("activation")
        if heads < 1 or activation not in ACTIVATIONS:
            raise ModelError(f"{self._path} has an unsupported activation or number of heads")
        decoder_layers = self._layers("decoder")
        attention_layer = int(self._number("decoder/alignment_layer", -1))
        attention_heads = int(self._number("decoder/alignment_heads", 1))
        if not (-decoder_layers <= attention_layer < decoder_layers and attention_heads >= 0):
            raise ModelError(f"{self._path} is damaged: its alignment layer or heads are not there")
        head_width = self._size(f"encoder/{FIRST_ATTENTION}/linear_1/weight", 1) // heads
        centred = f"{FIRST_FEED_FORWARD}/layer_norm/beta" in self._variables
        gated = f"{FIRST_FEED_FORWARD}/linear_0_noact/weight" in self._variables
        # It is a flag for the usual scale, or else the scale itself.
        scale = self._alike("scale_embeddings")
        is_flag = self._get("encoder/scale_embeddings").dtype == np.int8
        return ModelSpec(
            vocabulary=self.sizes[1],
            source_vocabulary=None if self._get(SOURCE) is self._get(TARGET) else self.sizes[0],
            width=width,
            heads=heads,
            head_width=head_width,
            hidden_width=self._size(f"{FIRST_FEED_FORWARD}/linear_0/weight", 0),
            encoder_layers=self._layers("encoder"),
            decoder_layers=decoder_layers,
            norm="layer" if centred else "rms",
            norm_epsilon=epsilon or (1e-5 if centred else 1e-6),
            pre_norm=bool(self._alike("pre_norm")),
            final_norm=self._both("layer_norm/gamma"),
            embedding_norm=self._both("layernorm_embedding/gamma"),
            zero_start=self.zero_start,
            mel_bins=self._mel_bins(),
            activation=ACTIVATIONS[int(activation)],
            gated=gated,
            biases=any(name.endswith("/bias") and "/layer_" in name for name in self._variables),
            output_bias="decoder/projection/bias" in self._variables,
            tied_output=self._get("decoder/projection/weight") is self._get(TARGET),
            embedding_scale=(width**0.5 if scale else 1.0) if is_flag else scale,
            attention_scale=self._alike(f"{FIRST_ATTENTION}/queries_scale", head_width**-0.5),
            output_scale=self._number("decoder/scale_outputs", 1.0),
            attention_layer=attention_layer,
            attention_heads=min(attention_heads, heads),
            keep_float32=("feed_forward.out",) if gated else (),
            **self._positions(),
            **special,
        )

    def _positions(self) -> dict[str, Any]:
        """Returns the spec's fields that say how it tells positions, and how many it has."""
        has_bias = f"encoder/{FIRST_ATTENTION}/relative_attention_bias" in self._variables
        is_shaw = any("/relative_position_" in name for name in self._variables)
        if is_shaw:
            positions = "shaw"
            keys = f"encoder/{FIRST_ATTENTION}/relative_position_keys"
            max_distance = self._size(keys, 0) // 2
        else:
            positions = "relative" if has_bias else "absolute"
            distance = f"{FIRST_ATTENTION}/relative_attention_max_distance"
            max_distance = int(self._alike(distance, 0))

        def length_of(stack: str) -> int:
            table = f"{stack}/position_encodings/encodings"
            return self._size(table, 0) if table in self._variables and not is_shaw else POSITIONS

        max_source, max_target = map(length_of, STACKS)
        return {
            "positions": positions,
            "max_distance": max_distance,
            "max_source": t5.MAX_SOURCE if has_bias else max_source,
            "max_target": t5.MAX_TARGET if has_bias else max_target,
        }

    def _mel_bins(self) -> int:
        name = f"{CONVOLUTIONS['first']}/weight"
        if name not in self._variables:
            return 0
        if self._get(name).ndim != 3:
            raise ModelError(f"{self._path} is damaged: {name} is no convolution")
        return int(self._get(name).shape[1])

    def _read(self, name: str, spec: ModelSpec, shape: tuple[int, ...]) -> Array:
        match name.split("."):
            case ["source_embedding", _]:
                return self._floats(SOURCE)
            case ["embedding", _]:
                return self._floats(TARGET)
            case ["output_weight" | "output_bias"]:
                return self._floats(f"decoder/projection/{name.removeprefix('output_')}")
            case ["convolutions", which, kind]:
                return self._floats(f"{CONVOLUTIONS[which]}/{kind}")
            case [stack, "positions"]:
                stored = f"{stack}/position_encodings/encodings"
                return (
                    self._floats(stored)
                    if stored in self._variables
                    else fairseq_sinusoids(1, *shape)
                )
            case [stack, "position_bias"]:
                stored = f"{stack}/layer_0/self_attention/relative_attention_bias"
                if not 4 <= self._size(stored, 0) < 2 * spec.max_distance:
                    raise ModelError(f"{self._path} is damaged: {stored} does not fit its distance")
                return t5.bias_by_distance(self._floats(stored), spec, stack)
            case [stack, "layers", layer, block, "relative_keys" | "relative_values" as table]:
                stored = table.replace("relative", "relative_position")
                return self._floats(f"{stack}/layer_{layer}/{block}/{stored}")
            case [stack, norm, kind]:
                return self._norm(f"{stack}/{NORMS[norm]}", kind)
        stack, _, layer, block, part, kind = name.split(".")
        prefix = f"{stack}/layer_{layer}/{BLOCKS[block]}"
        if part == "norm":
            return self._norm(f"{prefix}/layer_norm", kind)
        number, place, count = MATRICES[block][part]
        stored = f"{prefix}/linear_{number}/{kind}"
        if kind == "bias" and stored not in self._variables:
            return np.zeros(shape, np.float32)
        return np.array_split(self._floats(stored), count)[place]

    def _norm(self, prefix: str, kind: str) -> Array:
        return self._floats(f"{prefix}/{'gamma' if kind == 'weight' else 'beta'}")

    def _floats(self, name: str) -> Array:
        values = np.atleast_1d(self._get(name)).astype(np.float32)
        if self._get(name).dtype.kind == "i":
            scales = self._get(f"{name}_scale").reshape(-1, *[1] * (values.ndim - 1))
            if values.ndim < 2 or len(scales) not in (1, len(values)):
                raise ModelError(f"{self._path} is damaged: {name} does not match its scales")
            values /= scales
        return values

    def _get(self, name: str) -> NDArray[Any]:
        if name not in self._variables:
            raise ModelError(f"{self._path} lacks the variable {name}")
        return self._variables[name]

    def _size(self, name: str, axis: int) -> int:
        if self._get(name).ndim != 2:
            raise ModelError(f"{self._path} is damaged: {name} is no matrix")
        return int(self._get(name).shape[axis])

    def _layers(self, stack: str) -> int:
        return len(
            {name.split("/")[1] for name in self._variables if re.match(rf"{stack}/layer_\d", name)}
        )

    def _number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self._variables:
            return default
        if self._get(name).ndim or not math.isfinite(number := float(self._get(name))):
            raise ModelError(f"{self._path} is damaged: {name} is no number")
        return number

    def _alike(self, name: str, default: float | None = None) -> float:
        """A number that the encoder and the decoder must share."""
        first, second = (self._number(f"{stack}/{name}", default) for stack in STACKS)
        if first != second:
            raise ModelError(f"{self._path}: the encoder's and the decoder's {name} differ")
        return first

    def _both(self, name: str) -> bool:
        first, second = (f"{stack}/{name}" in self._variables for stack in STACKS)
        if first != second:
            raise ModelError(f"{self._path}: only one of the encoder and the decoder has {name}")
        return first
