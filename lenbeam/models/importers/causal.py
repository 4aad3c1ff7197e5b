"""Decoder-only models, as transformers saves them: Llama, Mistral, Qwen, Gemma 3 and Hunyuan."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from lenbeam._util.machine import check_memory
from lenbeam.errors import ModelError
from lenbeam.models.chat_template import read_chat_template, special_token_texts
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.config import Config
from lenbeam.models.importers.embeddings import HEAD, ran_as_stored
from lenbeam.models.profile import Profile
from lenbeam.models.prompts import PromptedCheckpoint, published_prompt
from lenbeam.models.spec import Array, ModelSpec
from lenbeam.models.storage.hub import ModelFiles
from lenbeam.models.storage.tensors import Tensors, open_tensors
from lenbeam.tokenizers.prompting import PromptTokenizer

MAX_LENGTH = 4096  # Of a prompt, and of what follows it. The engine has a table of each position.
PROFILE = Profile(knows_capitals=True, closes_quotations=True)
WINDOW, FULL = "sliding_attention", "full_attention"


@dataclass(frozen=True)
class Family:
    defaults: Mapping[str, Any] = field(default_factory=dict)  # Those that differ from Llama's.
    head_norm: Literal["before", "after"] | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # Those that differ from NAMES.
    is_gemma: bool = False


DEFAULTS: dict[str, Any] = {
    "hidden_act": "silu",
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10_000,
}
NAMES = {
    "self_attention.norm": "input_layernorm",
    "self_attention.query": "self_attn.q_proj",
    "self_attention.key": "self_attn.k_proj",
    "self_attention.value": "self_attn.v_proj",
    "self_attention.out": "self_attn.o_proj",
    "self_attention.query_norm": "self_attn.q_norm",
    "self_attention.key_norm": "self_attn.k_norm",
    "feed_forward.norm": "post_attention_layernorm",
    "feed_forward.hidden": "mlp.gate_proj",
    "feed_forward.linear": "mlp.up_proj",
    "feed_forward.out": "mlp.down_proj",
}
QWEN = {"max_position_embeddings": 32_768, "max_window_layers": 28, "sliding_window": 4096}
GEMMA = Family(
    {
        "vocab_size": 262_208,
        "hidden_size": 2304,
        "intermediate_size": 9216,
        "num_hidden_layers": 26,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131_072,
        "query_pre_attn_scalar": 256,
        "rope_theta": 1_000_000,
        "rope_local_base_freq": 10_000,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
        "eos_token_id": 1,
    },
    head_norm="before",
    names={
        "self_attention.branch_norm": "post_attention_layernorm",
        "feed_forward.norm": "pre_feedforward_layernorm",
        "feed_forward.branch_norm": "post_feedforward_layernorm",
    },
    is_gemma=True,
)
FAMILIES = {
    "llama": Family(),
    "mistral": Family(
        {"num_key_value_heads": 8, "max_position_embeddings": 131_072, "sliding_window": 4096}
    ),
    "qwen2": Family(QWEN),
    "qwen3": Family(QWEN | {"head_dim": 128}, head_norm="before"),
    "gemma3_text": GEMMA,
    "gemma3": GEMMA,  # With a tower for images, which is left out.
    "hunyuan_v1_dense": Family(
        {"rms_norm_eps": 1e-5},
        head_norm="after",
        names={
            "self_attention.query_norm": "self_attn.query_layernorm",
            "self_attention.key_norm": "self_attn.key_layernorm",
        },
    ),
}
# Each of these, if set, makes a model compute something else.
UNSUPPORTED = [
    "attn_logit_softcapping",
    "final_logit_softcapping",
    "use_bidirectional_attention",
    "use_cla",
    "use_mla",
]


def load(files: ModelFiles, stored: dict[str, Any]) -> PromptedCheckpoint:
    """All that can be refused is refused before the weights are downloaded."""
    config = _config(files.name, stored)
    spec = _spec(config)
    _frequencies(config, spec)
    check_memory(files.name, spec.parameters(), "int8")
    tokenizer = PromptTokenizer(files.require_tokenizer("tokenizer.json"))
    settings = files.optional_json("tokenizer_config.json")
    template = read_chat_template(files, settings)
    folder_name = files.folder.name if files.folder else ""
    published = published_prompt(files.name, folder_name, str(stored.get("_name_or_path")))

    generation = Config(files.name, files.optional_json("generation_config.json"), {})
    ends = [*_ends(generation, spec.vocabulary), *_ends(config, spec.vocabulary)]
    ends += tokenizer.specials_in(special_token_texts(settings).get("eos_token", ""))
    if not (template or published):  # A model that only continues text never ends it.
        ends += [tokenizer.encode(f"1{breaks}")[-1] for breaks in ("\n", "\n\n")]
    ends = [token for token in dict.fromkeys(ends) if token < spec.vocabulary]
    found = network(files.name, stored | {"eos_token_id": ends}, open_tensors(files))
    return PromptedCheckpoint(
        files.name,
        found.spec,
        found.read,
        tokenizer,
        profile=PROFILE,
        paths=found.paths,
        read_rows=found.read_rows,
        template=template,
        published=published,
    )


def network(model: str, stored: dict[str, Any], tensors: Tensors) -> Network:
    config = _config(model, stored)
    family, spec = FAMILIES[stored["model_type"]], _spec(config)
    ends = _ends(config, spec.vocabulary)
    if not ends:
        raise ModelError(f"{model} names no eos_token_id, so its output would never end")
    prefixes = ["model.", "language_model.model.", "model.language_model.", ""]
    prefix = next((each for each in prefixes if tensors.find(f"{each}norm.weight")), "model.")
    embedding = tensors.find(f"{prefix}embed_tokens.weight") or f"{prefix}embed_tokens.weight"
    output = tensors.find(HEAD, f"language_model.{HEAD}")
    if spec.tied_output and not (output and ran_as_stored(config, tensors)):
        output = embedding
    eos, *others = dict.fromkeys(ends)
    spec = replace(spec, tied_output=output == embedding, eos=eos, other_ends=tuple(others))
    spec = replace(spec, start=eos, pad=eos)  # It has neither.
    if tensors.find(extra := f"{prefix}layers.{spec.decoder_layers}.input_layernorm.weight"):
        raise ModelError(
            f"{tensors.name} has the weight {extra}, "
            f"but the model's config gives it only {spec.decoder_layers} layers"
        )

    shapes, frequencies = spec.weight_shapes(), _frequencies(config, spec)
    names = {
        "embedding.weight": embedding,
        "output_weight": output or HEAD,
        "decoder.final_norm.weight": f"{prefix}norm.weight",
    }

    def stored_name(name: str) -> str:
        if name in names:
            return names[name]
        _, _, layer, block, part, kind = name.split(".")
        return f"{prefix}layers.{layer}.{(NAMES | dict(family.names))[f'{block}.{part}']}.{kind}"

    def read(name: str) -> Array:
        if name == "decoder.frequencies":
            return frequencies.copy()
        if name.endswith(".bias") and not _has_bias(config, *name.split(".")[3:5]):
            return np.zeros(shapes[name], np.float32)
        values = tensors.read(stored_name(name), shapes[name])
        return values + 1 if family.is_gemma and name.endswith("norm.weight") else values

    def read_rows(name: str) -> Iterator[Array]:
        return tensors.read_rows(names[name], shapes[name])

    return Network(model, spec, read, paths=tensors.paths, read_rows=read_rows)


def _config(model: str, stored: dict[str, Any]) -> Config:
    kind = stored["model_type"]
    text = stored.get("text_config") if kind == "gemma3" else None
    if isinstance(text, dict):
        outer = ["model_type", "eos_token_id", "quantization_config", "transformers_version"]
        stored = text | {key: stored[key] for key in outer if stored.get(key) is not None}
    defaults = DEFAULTS | dict(FAMILIES[kind].defaults)
    for key in "sliding_window", "num_key_value_heads":  # For these, null is not the default.
        if key in stored:
            defaults.pop(key, None)
    config = Config(model, stored, defaults)
    for key in UNSUPPORTED:
        if config.values.get(key):
            raise config.refuse(key)
    return config


def _ends(config: Config, vocabulary: int) -> list[int]:
    given = config.values.get("eos_token_id", [])
    ends = given if isinstance(given, list) else [given]
    if not all(isinstance(token, int) and 0 <= token < vocabulary for token in ends):
        raise config.refuse("eos_token_id")
    return ends


def _has_bias(config: Config, block: str, matrix: str) -> bool:
    if config.values["model_type"] == "qwen2":
        return matrix in ("query", "key", "value")
    return bool(config.values.get("mlp_bias" if block == "feed_forward" else "attention_bias"))


def _spec(config: Config) -> ModelSpec:
    """Its special tokens are yet to be filled in."""
    family = FAMILIES[config.values["model_type"]]
    width, heads = config.integer("hidden_size"), config.integer("num_attention_heads")
    config.values.setdefault("num_key_value_heads", heads)
    config.values.setdefault("head_dim", width // heads)
    key_heads, head_width = config.integer("num_key_value_heads"), config.integer("head_dim", 4)
    if heads % key_heads:
        raise config.refuse("num_key_value_heads", f", which does not divide its {heads} heads")
    if head_width % 2:
        raise config.refuse("head_dim", ", which is odd")
    layers = config.integer("num_hidden_layers", highest=1024)
    window_layers = _window_layers(config, layers)
    longest = min(config.integer("max_position_embeddings", 2, 1 << 40), MAX_LENGTH)
    scaled_by = config.number("query_pre_attn_scalar", 1, 1e9) if family.is_gemma else head_width
    return ModelSpec(
        vocabulary=config.integer("vocab_size"),
        width=width,
        heads=heads,
        group=heads // key_heads,
        head_width=head_width,
        hidden_width=config.integer("intermediate_size"),
        encoder_layers=0,
        decoder_layers=layers,
        max_source=longest,
        max_target=longest,
        norm="rms",
        norm_epsilon=config.number("rms_norm_eps", 0, 1),
        pre_norm=True,
        final_norm=True,
        head_norm=family.head_norm,
        branch_norm=family.is_gemma,
        positions="rotary",
        window_layers=window_layers,
        window=config.integer("sliding_window") if window_layers else 0,
        activation=config.activation("hidden_activation" if family.is_gemma else "hidden_act"),
        gated=True,
        biases=_has_bias(config, "self_attention", "key") or _has_bias(config, "feed_forward", ""),
        tied_output=bool(config.values.get("tie_word_embeddings")),
        embedding_scale=math.sqrt(width) if family.is_gemma else 1.0,
        attention_scale=scaled_by**-0.5,
        start=0,
        eos=0,
        pad=0,
        unknown=None,
    )


def _window_layers(config: Config, layers: int) -> tuple[int, ...]:
    values, kind = config.values, config.values["model_type"]
    if kind == "mistral":
        return tuple(range(layers)) if "sliding_window" in values else ()
    if not (FAMILIES[kind].is_gemma or values.get("use_sliding_window")):
        return ()
    if (types := values.get("layer_types")) is not None:
        is_listed = isinstance(types, list) and len(types) == layers
        if not (is_listed and all(each in (WINDOW, FULL) for each in types)):
            raise config.refuse("layer_types")
        return tuple(layer for layer in range(layers) if types[layer] == WINDOW)
    if FAMILIES[kind].is_gemma:
        pattern = config.integer("sliding_window_pattern")
        return tuple(layer for layer in range(layers) if (layer + 1) % pattern)
    return tuple(range(config.integer("max_window_layers", 0), layers))


def _frequencies(config: Config, spec: ModelSpec) -> Array:
    """Returns those of the layers that see all, and of those with a window.

    Before version 5, transformers wrote `rope_theta` and `rope_scaling` for `rope_parameters`.
    """
    values = config.values

    def mapping(key: str) -> dict[str, Any]:
        if not isinstance(found := values.get(key, {}), dict):
            raise config.refuse(key)
        return found

    given = mapping("rope_parameters")
    common = {key: values[key] for key in ("rope_theta", "partial_rotary_factor") if key in values}
    full = window = common | given | mapping("rope_scaling")
    if FAMILIES[values["model_type"]].is_gemma:
        if not all(isinstance(each, dict) for each in given.values()):
            raise config.refuse("rope_parameters")
        full = common | given.get(FULL, {}) | mapping("rope_scaling")
        window = {"rope_theta": values["rope_local_base_freq"]} | given.get(WINDOW, {})
    each_kind = functools.partial(_rotary_frequencies, config, spec.head_width)
    return np.stack([each_kind(full), each_kind(window)])


def _rotary_frequencies(config: Config, width: int, parameters: dict[str, Any]) -> Array:
    rotary = Config(config.model, parameters, {"rope_type": parameters.get("type", "default")})
    kind, base = rotary.values["rope_type"], rotary.number("rope_theta", 1, 1e18)
    if rotary.values.get("partial_rotary_factor", 1) != 1:
        raise rotary.refuse("partial_rotary_factor")
    is_hunyuan = config.values["model_type"] == "hunyuan_v1_dense"
    if is_hunyuan and kind == "dynamic" and rotary.values.get("alpha"):  # Then it is not dynamic.
        base *= rotary.number("alpha", 0, 1e9) ** (width / (width - 2))
    elif kind not in ("default", "linear", "llama3"):
        raise rotary.refuse(
            "rope_type", ": lenbeam has default, linear, llama3 and Hunyuan's alpha"
        )
    frequencies = base ** -(np.arange(0, width, 2) / width)
    if kind == "linear":
        frequencies /= rotary.number("factor", 1e-3, 1e9)
    if kind == "llama3":  # It slows only the pairs that make few turns over its first context.
        turns = frequencies * rotary.integer("original_max_position_embeddings") / (2 * math.pi)
        edges = [rotary.number(f"{edge}_freq_factor", 0, 1e9) for edge in ("low", "high")]
        frequencies *= np.interp(turns, edges, [1 / rotary.number("factor", 1e-3, 1e9), 1])
    return np.asarray(frequencies, np.float32)
