"""The network in a folder that CTranslate2 converted."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenbeam.checkpoints import t5
from lenbeam.checkpoints.bart import fairseq_sinusoids
from lenbeam.checkpoints.checkpoint import Network
from lenbeam.checkpoints.model_bin import read_variables
from lenbeam.checkpoints.spec import Activation, Array, ModelSpec
from lenbeam.errors import ModelError

ACTIVATIONS: dict[int, Activation] = {0: "relu", 1: "gelu_tanh", 2: "swish", 3: "gelu"}
SINUSOIDS = 2048  # The positions of a model that stores no table.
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
SOURCE, TARGET = "encoder/embeddings_0/weight", "decoder/embeddings/weight"
# Any other variable must be zero, which is how CTranslate2 says that a feature is off.
KNOWN = re.compile(
    r"""(en|de)coder/(
        num_heads | pre_norm | activation | scale_embeddings | scale_outputs | embeddings_merge
        | alignment_(layer|heads) | start_from_zero_embedding | position_encodings/encodings
        | (embeddings(_0)? | projection)/(weight(_scale)? | bias)
        | (layer_norm | layernorm_embedding)/(gamma | beta)
        | layer_\d+/(self_attention | attention | ffn)/(
            layer_norm/(gamma | beta) | linear_(\d | 0_noact)/(weight(_scale)? | bias)
            | queries_scale | relative_attention_(bias | max_distance)
        )
    )""",
    re.VERBOSE,
)


class Converted:
    def __init__(self, path: Path) -> None:
        self._path, self._variables = path, read_variables(path)
        for name, value in self._variables.items():
            if not KNOWN.fullmatch(name) and (value.ndim or value):
                raise ModelError(f"{path} has the unsupported variable {name}")
        self.is_int8 = self._get(TARGET).dtype == np.int8
        self.sizes = self._size(SOURCE, 0), self._size(TARGET, 0)
        # Such a model has no start token. It gets one, past its vocabulary, that must be banned.
        self.adds_start = bool(self._variables.get("decoder/start_from_zero_embedding", False))

    def network(self, name: str, eos: int, epsilon: float | None) -> Network:
        spec = self._spec(eos, epsilon)
        shapes = spec.weight_shapes()

        def read(weight: str) -> Array:
            values = self._read(weight, spec, shapes[weight])
            if values.shape != shapes[weight]:
                raise ModelError(f"{self._path} is damaged: its {weight} has the wrong shape")
            return values

        return Network(name, spec, read, paths=(self._path,))

    def _spec(self, eos: int, epsilon: float | None) -> ModelSpec:
        has, width = self._variables.__contains__, self._size(TARGET, 1)
        heads = int(self._alike("num_heads"))
        if heads < 1 or (activation := self._alike("activation")) not in ACTIVATIONS:
            raise ModelError(f"{self._path} has an unsupported activation or number of heads")
        attention, feed_forward = "layer_0/self_attention", "encoder/layer_0/ffn"
        head_width = self._size(f"encoder/{attention}/linear_1/weight", 1) // heads
        relative = has(f"encoder/{attention}/relative_attention_bias")
        tables = [f"{stack}/position_encodings/encodings" for stack in ("encoder", "decoder")]
        lengths = [self._size(table, 0) if has(table) else SINUSOIDS for table in tables]
        centred, gated = (
            has(f"{feed_forward}/layer_norm/beta"),
            has(f"{feed_forward}/linear_0_noact/weight"),
        )
        # It is a flag for the usual scale, or else the scale itself.
        scale = self._alike("scale_embeddings")
        is_flag = self._get("encoder/scale_embeddings").dtype == np.int8
        vocabulary = self.sizes[1] + self.adds_start
        return ModelSpec(
            vocabulary=vocabulary,
            source_vocabulary=None if self._get(SOURCE) is self._get(TARGET) else self.sizes[0],
            width=width,
            heads=heads,
            head_width=head_width,
            hidden_width=self._size(f"{feed_forward}/linear_0/weight", 0),
            encoder_layers=self._layers("encoder"),
            decoder_layers=self._layers("decoder"),
            max_source=t5.MAX_SOURCE if relative else lengths[0],
            max_target=t5.MAX_TARGET if relative else lengths[1],
            norm="layer" if centred else "rms",
            norm_epsilon=epsilon or (1e-5 if centred else 1e-6),
            pre_norm=bool(self._alike("pre_norm")),
            final_norm=self._both("layer_norm/gamma"),
            embedding_norm=self._both("layernorm_embedding/gamma"),
            positions="relative" if relative else "absolute",
            max_distance=int(self._alike(f"{attention}/relative_attention_max_distance", 0)),
            activation=ACTIVATIONS[int(activation)],
            gated=gated,
            biases=any(name.endswith("/bias") and "/layer_" in name for name in self._variables),
            output_bias=has("decoder/projection/bias"),
            tied_output=self._get("decoder/projection/weight") is self._get(TARGET),
            embedding_scale=(width**0.5 if scale else 1.0) if is_flag else scale,
            attention_scale=self._alike(f"{attention}/queries_scale", head_width**-0.5),
            output_scale=float(self._variables.get("decoder/scale_outputs", 1.0)),
            start=vocabulary - 1,
            eos=eos,
            pad=vocabulary - 1,
            unknown=None,
            keep_float32=("feed_forward.out",) if gated else (),
        )

    def _read(self, name: str, spec: ModelSpec, shape: tuple[int, ...]) -> Array:
        def by_token(stored: str) -> Array:
            values = self._floats(stored)
            return np.insert(values, len(values), 0, axis=0) if self.adds_start else values

        match name.split("."):
            case ["source_embedding", _]:
                return self._floats(SOURCE)
            case ["embedding", _]:
                return by_token(TARGET)
            case ["output_weight" | "output_bias"]:
                return by_token(f"decoder/projection/{name.removeprefix('output_')}")
            case [stack, "positions"]:
                stored = f"{stack}/position_encodings/encodings"
                return (
                    self._floats(stored)
                    if stored in self._variables
                    else fairseq_sinusoids(1, *shape)
                )
            case [stack, "position_bias"]:
                stored = f"{stack}/layer_0/self_attention/relative_attention_bias"
                return t5.bias_by_distance(self._floats(stored), spec, stack)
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
        values = self._get(name).astype(np.float32)
        if self._get(name).dtype.kind == "i":
            scales = self._get(f"{name}_scale").reshape(-1, 1)
            if len(scales) not in (1, len(values)):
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

    def _alike(self, name: str, default: float | None = None) -> float:
        """A number that the encoder and the decoder must share."""
        if default is not None and not self._both(name):
            return default
        first, second = (self._get(f"{stack}/{name}") for stack in ("encoder", "decoder"))
        if first.ndim or second.ndim or first != second:
            raise ModelError(f"{self._path}: the encoder's and the decoder's {name} differ")
        return float(first)

    def _both(self, name: str) -> bool:
        first, second = (f"{stack}/{name}" in self._variables for stack in ("encoder", "decoder"))
        if first != second:
            raise ModelError(f"{self._path}: only one of the encoder and the decoder has {name}")
        return first
