"""T5, in its original form and that of version 1.1, as transformers saves it."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenbeam.checkpoints.checkpoint import Checkpoint, Task
from lenbeam.checkpoints.files import ModelFiles, TensorFile
from lenbeam.checkpoints.spec import Activation, Array, ModelSpec
from lenbeam.errors import ModelError
from lenbeam.text.tokenizer import Tokenizer, load_tokenizer

# T5 has no position table to set a limit.
MAX_SOURCE = 4096
MAX_TARGET = 3 * MAX_SOURCE + 10

# What transformers assumes where a config is silent.
DEFAULTS: dict[str, Any] = {
    "vocab_size": 32128,
    "d_model": 512,
    "d_kv": 64,
    "d_ff": 2048,
    "num_layers": 6,
    "num_heads": 8,
    "relative_attention_num_buckets": 32,
    "relative_attention_max_distance": 128,
    "layer_norm_epsilon": 1e-6,
    "feed_forward_proj": "relu",
    "pad_token_id": 0,
    "eos_token_id": 1,
}
ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}
BLOCKS = {
    "self_attention": "SelfAttention",
    "cross_attention": "EncDecAttention",
    "feed_forward": "DenseReluDense",
}


def load(files: ModelFiles, stored_config: dict[str, Any]) -> Checkpoint:
    config = _Config(files.name, stored_config)
    tokenizer = load_tokenizer(
        files.find("tokenizer.json") or files.find("spiece.model"), files.name
    )
    tensors = TensorFile(files.require("model.safetensors"))
    spec = _spec(config, tensors, tokenizer)
    buckets = config.integer("relative_attention_num_buckets", 4, 2 * spec.max_distance - 1)
    shapes = spec.weight_shapes()

    def read(name: str) -> Array:
        stack, _, rest = name.partition(".")
        if rest != "position_bias":
            return tensors.read(_stored_name(name, spec), shapes[name])
        stored = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        table = tensors.read(stored, (buckets, spec.heads))
        return table[distance_buckets(buckets, spec.max_distance, stack == "encoder")].T.copy()

    return Checkpoint(files.name, spec, read, tokenizer, _tasks(stored_config))


def distance_buckets(buckets: int, max_distance: int, both_ways: bool) -> NDArray[np.int64]:
    """The bucket of each (key position - query position) from -max_distance to max_distance.

    Half of one direction's buckets hold a single distance each. The rest widen geometrically.
    """
    offsets = np.arange(-max_distance, max_distance + 1)
    per_side = buckets // 2 if both_ways else buckets
    exact = per_side // 2
    distances = np.abs(offsets) if both_ways else np.maximum(-offsets, 0)
    # In float32, because models were trained with its rounding at the buckets' edges.
    ratios = np.maximum(distances, exact).astype(np.float32) / np.float32(exact)
    growth = np.log(ratios, dtype=np.float64).astype(np.float32) / np.float32(
        math.log(max_distance / exact)
    )
    wide = exact + (growth * np.float32(per_side - exact)).astype(np.int64)
    found = np.where(distances < exact, distances, np.minimum(wide, per_side - 1))
    return np.where(both_ways & (offsets > 0), found + per_side, found)


class _Config:
    def __init__(self, model: str, stored: dict[str, Any]) -> None:
        self.model = model
        self.values = DEFAULTS | {key: value for key, value in stored.items() if value is not None}
        self.values.setdefault("num_decoder_layers", self.values["num_layers"])
        self.values.setdefault("decoder_start_token_id", self.values["pad_token_id"])

    def refuse(self, key: str) -> ModelError:
        return ModelError(
            f"{self.model}: config.json has the unsupported {key} {self.values[key]!r}"
        )

    def integer(self, key: str, lowest: int = 1, highest: int = 1 << 20) -> int:
        match self.values[key]:
            case int(value) | [int(value)] if lowest <= value <= highest:
                return value
        raise self.refuse(key)

    def epsilon(self) -> float:
        value = self.values["layer_norm_epsilon"]
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise self.refuse("layer_norm_epsilon")
        return value

    def feed_forward(self) -> tuple[Activation, bool]:
        """The activation, and whether it gates. Configs that name them outright are believed."""
        kind = str(self.values["feed_forward_proj"])
        implied = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
        if implied not in ACTIVATIONS:
            raise self.refuse("feed_forward_proj")
        name = str(self.values.get("dense_act_fn", implied))
        if name not in ACTIVATIONS:
            raise self.refuse("dense_act_fn")
        return ACTIVATIONS[name], bool(self.values.get("is_gated_act", kind.startswith("gated-")))


def _spec(config: _Config, tensors: TensorFile, tokenizer: Tokenizer) -> ModelSpec:
    if "quantization_config" in config.values:
        raise config.refuse("quantization_config")
    vocabulary, width = config.integer("vocab_size"), config.integer("d_model")
    activation, gated = config.feed_forward()
    # Older configs say "unscaled" by saying "untied". Newer ones say "tied" whatever they store.
    tied = config.values.get("tie_word_embeddings", True)
    scaled = config.values.get("scale_decoder_outputs", tied)
    return ModelSpec(
        vocabulary=vocabulary,
        width=width,
        heads=config.integer("num_heads"),
        head_width=config.integer("d_kv"),
        hidden_width=config.integer("d_ff"),
        encoder_layers=config.integer("num_layers", highest=1024),
        decoder_layers=config.integer("num_decoder_layers", highest=1024),
        max_source=MAX_SOURCE,
        max_target=MAX_TARGET,
        norm="rms",
        norm_epsilon=config.epsilon(),
        pre_norm=True,
        final_norm=True,
        positions="relative",
        max_distance=config.integer("relative_attention_max_distance"),
        activation=activation,
        gated=gated,
        biases=False,
        tied_output=tied and "lm_head.weight" not in tensors.names,
        output_scale=width**-0.5 if scaled else 1.0,
        start=config.integer("decoder_start_token_id", 0, vocabulary - 1),
        eos=config.integer("eos_token_id", 0, vocabulary - 1),
        pad=config.integer("pad_token_id", 0, vocabulary - 1),
        unknown=tokenizer.unknown,
        keep_float32=("feed_forward.out",) if gated else (),
    )


def _stored_name(name: str, spec: ModelSpec) -> str:
    match name.split("."):
        case ["embedding", _]:
            return "shared.weight"
        case ["output_weight"]:
            return "lm_head.weight"
        case [stack, "final_norm", _]:
            return f"{stack}.final_layer_norm.weight"
    stack, _, layer, block, part, _ = name.split(".")
    place = min(list(BLOCKS).index(block), 1 if stack == "encoder" else 2)
    prefix = f"{stack}.block.{layer}.layer.{place}"
    if part == "norm":
        return f"{prefix}.layer_norm.weight"
    if block == "feed_forward":
        parts = {"hidden": "wi_0" if spec.gated else "wi", "linear": "wi_1", "out": "wo"}
    else:
        parts = {"query": "q", "key": "k", "value": "v", "out": "o"}
    return f"{prefix}.{BLOCKS[block]}.{parts[part]}.weight"


def _tasks(config: dict[str, Any]) -> tuple[Task, ...]:
    tasks = config.get("task_specific_params")
    found = []
    for task in tasks.items() if isinstance(tasks, dict) else ():
        match task:
            case name, {"prefix": str(prefix)} if pair := re.fullmatch(
                r"translation_(.+)_to_(.+)", name
            ):
                found.append(Task(pair[1], pair[2], prefix))
    return tuple(found)
