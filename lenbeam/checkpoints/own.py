"""The folder that `lenbeam train` writes: config.json, model.safetensors, sentencepiece.model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from safetensors.numpy import save

from lenbeam.checkpoints.checkpoint import Checkpoint, Task
from lenbeam.checkpoints.files import ModelFiles
from lenbeam.checkpoints.spec import ModelSpec
from lenbeam.checkpoints.stored import check_version
from lenbeam.checkpoints.tensors import SafeTensors
from lenbeam.errors import ModelError
from lenbeam.length.policies import Alpha
from lenbeam.text.files import write_file
from lenbeam.text.tokenizer import SentencePieceTokenizer

MODEL_TYPE = "lenbeam"
FORMAT_VERSION = 1
VOCABULARY_FILE = "sentencepiece.model"
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class _Config:
    model_type: str
    format_version: int
    source: str | None
    target: str | None
    alpha: Alpha
    spec: ModelSpec


def load(files: ModelFiles, stored: dict[str, Any]) -> Checkpoint:
    path = files.require("config.json")
    check_version(path, stored.get("format_version"), FORMAT_VERSION)
    try:
        config = msgspec.convert(stored, _Config)
    except msgspec.ValidationError as error:
        raise ModelError(f"{path} is damaged: {error}") from None
    tensors, shapes = SafeTensors([files.require(WEIGHTS_FILE)]), config.spec.weight_shapes()
    return Checkpoint(
        files.name,
        config.spec,
        lambda name: tensors.read(name, shapes[name]),
        SentencePieceTokenizer(files.require(VOCABULARY_FILE)),
        (Task(config.source, config.target, ""),),
        config.alpha,
        paths=tensors.paths,
    )


def write(folder: Path, checkpoint: Checkpoint) -> None:
    """Into a folder that has the vocabulary. Each file is replaced whole."""
    spec, (task,) = checkpoint.spec, checkpoint.tasks
    weights = {name: checkpoint.read(name) for name in spec.weight_shapes()}
    write_file(folder / WEIGHTS_FILE, save(weights))
    config = _Config(MODEL_TYPE, FORMAT_VERSION, task.source, task.target, checkpoint.alpha, spec)
    write_file(folder / "config.json", msgspec.json.format(msgspec.json.encode(config)) + b"\n")
