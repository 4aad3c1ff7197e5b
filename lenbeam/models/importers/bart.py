"""BART and the families that transformers builds like it: mBART, Marian, M2M-100 and NLLB."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lenbeam.models.checkpoint import Checkpoint, Network
from lenbeam.models.importers import bart_text
from lenbeam.models.importers.config import Config
from lenbeam.models.importers.embeddings import HEAD, Embeddings, ran_as_stored
from lenbeam.models.spec import Array, ModelSpec
from lenbeam.models.storage.hub import ModelFiles
from lenbeam.models.storage.tensors import Tensors, open_tensors

FIRST_POSITION = 2  # In all but Marian.
DEFAULTS: dict[str, Any] = {
    "vocab_size": 50265,
    "d_model": 1024,
    "max_position_embeddings": 1024,
    "activation_function": "gelu",
    "pad_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 2,
} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in [("layers", 12), ("ffn_dim", 4096), ("attention_heads", 16)]
}
ATTENTION = {"self_attention": "self_attn", "cross_attention": "encoder_attn"}
PARTS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "out": "out_proj"}
FEED_FORWARD = {"hidden": "fc1", "out": "fc2", "norm": "final_layer_norm"}
NORMS = {"embedding_norm": "layernorm_embedding", "final_norm": "layer_norm"}


@dataclass(frozen=True)
class Family:
    pre_norm: bool
    embedding_norm: bool
    defaults: dict[str, Any]
    add_text: bart_text.TextReader


FAMILIES = {
    "bart": Family(False, True, {}, bart_text.bart),
    "mbart": Family(True, True, {}, bart_text.mbart),
    "marian": Family(
        False,
        False,
        {
            "vocab_size": 58101,
            "pad_token_id": 58100,
            "decoder_start_token_id": 58100,
            "eos_token_id": 0,
        },
        bart_text.marian,
    ),
    "m2m_100": Family(
        True,
        False,
        {"vocab_size": 128112, "activation_function": "relu", "scale_embedding": True},
        bart_text.m2m_100,
    ),
}


def load(files: ModelFiles, stored: dict[str, Any]) -> Checkpoint:
    found = network(files.name, stored, open_tensors(files))
    checkpoint = FAMILIES[stored["model_type"]].add_text(files, stored, found)
    return replace(checkpoint, spec=replace(found.spec, unknown=checkpoint.tokenizer.unknown))


def network(model: str, stored: dict[str, Any], tensors: Tensors) -> Network:
    kind = stored["model_type"]
    config = Config(model, stored, DEFAULTS | FAMILIES[kind].defaults)
    prefix = "" if tensors.find("encoder.layers.0.fc1.weight") else "model."
    tied = config.values.get("tie_word_embeddings", True)
    embeddings = Embeddings.find(tensors, prefix, tied, keep_head=ran_as_stored(config, tensors))
    if tied and embeddings.output != embeddings.target:
        warnings.warn(
            f"{model} has an output matrix of its own, {HEAD}, although its config ties it. It is "
            "used, as in transformers 5. If the translations are nonsense, that matrix is stale: "
            "load the original model's files. If not, set tie_word_embeddings to false.",
            stacklevel=2,
        )
    spec = _spec(kind, config, embeddings, tensors)
    shapes = spec.weight_shapes()
    tensors.check_layers(spec)

    def positions(stack: str) -> Array:
        name, length = f"{prefix}{stack}.embed_positions.weight", spec.max_source
        if kind == "m2m_100":
            return fairseq_sinusoids(FIRST_POSITION, length, spec.width)
        if kind != "marian":
            return tensors.read(name, (FIRST_POSITION + length, spec.width))[FIRST_POSITION:]
        if tensors.find(name):
            return tensors.read(name, (length, spec.width))
        angles = np.arange(length)[:, None] / 10_000 ** (np.arange(0, spec.width, 2) / spec.width)
        table: Array = np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)
        return table[:, : spec.width]

    def read(name: str) -> Array:
        if name.endswith(".positions"):
            return positions(name.partition(".")[0])
        if name == "output_bias":
            return tensors.read("final_logits_bias", (1, spec.vocabulary)).ravel()
        stored_name = embeddings.stored_names().get(name) or prefix + block_weight_name(name)
        return tensors.read(stored_name, shapes[name])

    def read_rows(name: str) -> Iterator[Array]:
        return tensors.read_rows(embeddings.stored_names()[name], shapes[name])

    return Network(model, spec, read, paths=tensors.paths, read_rows=read_rows)


def fairseq_sinusoids(first: int, length: int, width: int) -> Array:
    """A sine half and a cosine half. The angles are rounded to float32, as in training."""
    half = width // 2
    exponents = np.arange(half, dtype=np.float32) * np.float32(-math.log(10_000) / max(half - 1, 1))
    rates = np.exp(exponents, dtype=np.float64).astype(np.float32)
    angles = np.arange(first, first + length, dtype=np.float32)[:, None] * rates
    return np.hstack([np.sin(angles), np.cos(angles), np.zeros((length, width % 2), np.float32)])


def layer_fields(config: Config) -> dict[str, Any]:
    """Returns the fields of a ModelSpec that all models with BART's layers fill alike."""
    width, heads = config.integer("d_model"), config.integer("encoder_attention_heads")
    for key in ("ffn_dim", "attention_heads"):
        if config.integer(f"decoder_{key}") != config.integer(f"encoder_{key}"):
            raise config.refuse(f"decoder_{key}", ", which differs from the encoder's")
    if width % heads:
        raise config.refuse("encoder_attention_heads", ", which does not divide d_model")
    return {
        "width": width,
        "heads": heads,
        "head_width": width // heads,
        "hidden_width": config.integer("encoder_ffn_dim"),
        "encoder_layers": config.integer("encoder_layers", highest=1024),
        "decoder_layers": config.integer("decoder_layers", highest=1024),
        "norm": "layer",
        "norm_epsilon": 1e-5,
        "positions": "absolute",
        "activation": config.activation("activation_function"),
        "biases": True,
        "attention_scale": (width // heads) ** -0.5,
    }


def _spec(kind: str, config: Config, embeddings: Embeddings, tensors: Tensors) -> ModelSpec:
    family, layers = FAMILIES[kind], layer_fields(config)
    length = config.integer("max_position_embeddings")
    source = target = config.integer("vocab_size")
    if not config.values.get("share_encoder_decoder_embeddings", True):
        config.values.setdefault("decoder_vocab_size", source)
        target = config.integer("decoder_vocab_size")
    return ModelSpec(
        vocabulary=target,
        source_vocabulary=None if embeddings.source == embeddings.target else source,
        **layers,
        max_source=length,
        max_target=length,
        pre_norm=family.pre_norm,
        final_norm=family.pre_norm,
        embedding_norm=family.embedding_norm,
        unplaced_pad=kind == "m2m_100",
        output_bias=tensors.find("final_logits_bias") is not None,
        tied_output=embeddings.output == embeddings.target,
        embedding_scale=layers["width"] ** 0.5 if config.values.get("scale_embedding") else 1.0,
        start=config.integer("decoder_start_token_id", 0, target - 1),
        eos=config.integer("eos_token_id", 0, target - 1),
        pad=config.integer("pad_token_id", 0, target - 1),
        unknown=None,
    )


def block_weight_name(name: str) -> str:
    """Returns the stored name of a weight of a layer, or of a stack's norm."""
    stack, *path, kind = name.split(".")
    if len(path) == 1:
        return f"{stack}.{NORMS[path[0]]}.{kind}"
    _, layer, block, part = path
    if block == "feed_forward":
        module = FEED_FORWARD[part]
    else:
        module = ATTENTION[block] + ("_layer_norm" if part == "norm" else f".{PARTS[part]}")
    return f"{stack}.layers.{layer}.{module}.{kind}"
