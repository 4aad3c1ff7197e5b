"""Whisper, as transformers saves it. Its layers have the names of BART's."""

from typing import Any

import msgspec
import numpy as np

from lenbeam.errors import ModelError
from lenbeam.models.checkpoint import Network
from lenbeam.models.importers.bart import block_weight_name, layer_fields
from lenbeam.models.importers.config import Config
from lenbeam.models.spec import Array, ModelSpec
from lenbeam.models.speech import Index, SpecialTokens, SpeechModel, with_timestamps
from lenbeam.models.storage.hub import ModelFiles, read_json
from lenbeam.models.storage.tensors import Tensors, open_tensors
from lenbeam.tokenizers.tokenizer import JsonTokenizer

MODEL_TYPE = "whisper"
DEFAULTS: dict[str, Any] = {
    "vocab_size": 51865,
    "num_mel_bins": 80,
    "d_model": 384,
    "max_source_positions": 1500,
    "max_target_positions": 448,
    "activation_function": "gelu",
    "eos_token_id": 50256,
    "decoder_start_token_id": 50257,
} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in [("layers", 4), ("ffn_dim", 1536), ("attention_heads", 6)]
}
OUTPUT = "proj_out.weight"
NAMES = {
    "embedding.weight": "decoder.embed_tokens.weight",
    "encoder.positions": "encoder.embed_positions.weight",
    "decoder.positions": "decoder.embed_positions.weight",
    "convolutions.first.weight": "encoder.conv1.weight",
    "convolutions.first.bias": "encoder.conv1.bias",
    "convolutions.second.weight": "encoder.conv2.weight",
    "convolutions.second.bias": "encoder.conv2.bias",
}


class _Generation(msgspec.Struct):
    suppress_tokens: list[Index] | None = None
    begin_suppress_tokens: list[Index] | None = None
    alignment_heads: list[tuple[Index, Index]] | None = None


class _AddedToken(msgspec.Struct):
    id: int
    content: str


class _Pieces(msgspec.Struct):
    vocab: dict[str, int]


class _TokenizerFile(msgspec.Struct):
    model: _Pieces
    added_tokens: list[_AddedToken]


def load(files: ModelFiles, stored: dict[str, Any]) -> SpeechModel:
    found = network(files.name, stored, open_tensors(files))
    assert isinstance(found.spec, ModelSpec)
    vocabulary = with_timestamps(_read_tokens(files), found.spec.vocabulary)
    special = SpecialTokens.find(files.name, vocabulary)
    if special.eos != found.spec.eos:
        raise ModelError(f"{files.name}: its config and its tokenizer have different end tokens")
    # Older models have these settings in their config.
    path = files.find("generation_config.json") or files.require("config.json")
    generation = read_json(path, _Generation)
    return SpeechModel(
        found.name,
        found.spec,
        found.read,
        vocabulary,
        special,
        lambda: read_tokenizer(files),
        generation.suppress_tokens or [],
        generation.begin_suppress_tokens or [],
        generation.alignment_heads or [],
        paths=found.paths,
    )


def read_tokenizer(files: ModelFiles) -> JsonTokenizer:
    path = files.require_tokenizer("tokenizer.json", "vocab.json")
    return JsonTokenizer(path, files.require("merges.txt") if path.name == "vocab.json" else None)


def network(model: str, stored: dict[str, Any], tensors: Tensors) -> Network:
    prefix = "" if tensors.find("encoder.conv1.weight") else "model."
    config = Config(model, stored, DEFAULTS)
    spec = _spec(config)
    shapes = spec.weight_shapes()
    tensors.check_layers(spec)

    def read(name: str) -> Array:
        if name.endswith(".key.bias"):  # Whisper has none, since the softmax would drop it.
            return np.zeros(shapes[name], np.float32)
        if name == "output_weight":
            return tensors.read(OUTPUT, shapes[name])
        return tensors.read(prefix + (NAMES.get(name) or block_weight_name(name)), shapes[name])

    return Network(model, spec, read, paths=tensors.paths)


def _spec(config: Config) -> ModelSpec:
    layers, vocabulary = layer_fields(config), config.integer("vocab_size")
    eos = config.integer("eos_token_id", 0, vocabulary - 1)
    return ModelSpec(
        vocabulary=vocabulary,
        mel_bins=config.integer("num_mel_bins", highest=1 << 12),
        **layers,
        max_source=config.integer("max_source_positions"),
        max_target=config.integer("max_target_positions"),
        pre_norm=True,
        final_norm=True,
        tied_output=bool(config.values.get("tie_word_embeddings", True)),
        start=config.integer("decoder_start_token_id", 0, vocabulary - 1),
        eos=eos,
        pad=eos,
        unknown=None,
    )


def _read_tokens(files: ModelFiles) -> list[str]:
    path = files.require_tokenizer("tokenizer.json", "vocab.json")
    if path.name == "tokenizer.json":
        content = read_json(path, _TokenizerFile)
        ids = content.model.vocab | {each.content: each.id for each in content.added_tokens}
    else:
        added = read_json(files.require("added_tokens.json"), dict[str, int])
        ids = read_json(path, dict[str, int]) | added
    tokens = {index: token for token, index in ids.items()}
    return [tokens.get(index, "") for index in range(len(tokens))]
