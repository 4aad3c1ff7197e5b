"""The folder that `lenbeam train` writes: config.json, model.safetensors and a vocabulary."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from safetensors.numpy import save

from lenbeam._util.outputs import write_file
from lenbeam.errors import ModelError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import Alpha
from lenbeam.models.checkpoint import Checkpoint, Task
from lenbeam.models.recurrent import RecurrentSpec
from lenbeam.models.spec import Architecture, ModelSpec
from lenbeam.models.storage.hub import ModelFiles, read_json
from lenbeam.models.storage.stored import check_version
from lenbeam.models.storage.tensors import SafeTensors
from lenbeam.tokenizers.tokenizer import SentencePieceTokenizer, Tokenizer, open_pieces
from lenbeam.tokenizers.words import WordTokenizer

MODEL_TYPE = "lenbeam"
# Version 1 has only transformers and subwords, and no counts. Version 2 has no length encoding.
FORMAT_VERSION = 3
VOCABULARY_FILES = {"subwords": "sentencepiece.model", "words": "words.json"}
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class _Config:
    model_type: str
    format_version: int
    source: str | None
    target: str | None
    alpha: Alpha
    spec: dict[str, Any]
    units: str = "subwords"
    counts: LengthCounts | None = None


def read_spec(fields: dict[str, Any], path: Path) -> Architecture:
    try:
        return msgspec.convert(fields, RecurrentSpec if "cell" in fields else ModelSpec)
    except msgspec.ValidationError as error:
        raise ModelError(f"{path} is damaged: {error}") from None


def units_of(tokenizer: Tokenizer) -> str:
    return "words" if isinstance(tokenizer, WordTokenizer) else "subwords"


def open_vocabulary(path: Path) -> Tokenizer:
    if path.name == VOCABULARY_FILES["words"]:
        return read_json(path, WordTokenizer)
    return SentencePieceTokenizer(open_pieces(path))


def load(files: ModelFiles, stored: dict[str, Any]) -> Checkpoint:
    path = files.require("config.json")
    check_version(path, stored.get("format_version"), FORMAT_VERSION)
    try:
        config = msgspec.convert(stored, _Config)
        vocabulary = VOCABULARY_FILES[config.units]
    except (msgspec.ValidationError, KeyError) as error:
        raise ModelError(f"{path} is damaged: {error}") from None
    spec = read_spec(config.spec, path)
    tensors, shapes = SafeTensors([files.require(WEIGHTS_FILE)]), spec.weight_shapes()
    tensors.check_layers(spec)
    return Checkpoint(
        files.name,
        spec,
        lambda name: tensors.read(name, shapes[name]),
        open_vocabulary(files.require(vocabulary)),
        (Task(config.source, config.target, ""),),
        config.alpha,
        counts=config.counts,
        paths=tensors.paths,
    )


def write(folder: Path, checkpoint: Checkpoint) -> None:
    """Into a folder that has the vocabulary. Each file is replaced whole."""
    spec, (task,) = checkpoint.spec, checkpoint.tasks
    weights = {name: checkpoint.read(name) for name in spec.weight_shapes()}
    write_file(folder / WEIGHTS_FILE, save(weights))
    units = units_of(checkpoint.tokenizer)
    facts = task.source, task.target, checkpoint.alpha, msgspec.to_builtins(spec), units
    config = msgspec.to_builtins(_Config(MODEL_TYPE, FORMAT_VERSION, *facts))
    config["counts"] = 0
    # The counts, which come last, are hundreds of numbers and stay on one line.
    text = msgspec.json.format(msgspec.json.encode(config)).removesuffix(b"0\n}")
    write_file(folder / "config.json", text + msgspec.json.encode(checkpoint.counts) + b"\n}\n")
