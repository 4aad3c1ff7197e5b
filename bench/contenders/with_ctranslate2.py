from pathlib import Path
from typing import Any

from bench.contenders import MODEL, PREFIX
from lenbeam.benchmark import with_ctranslate2
from lenbeam.benchmark.contender import Translate
from lenbeam.benchmark.workload import TaskModel
from lenbeam.models.checkpoint import Task


def convert(model: str, folder: Path, precision: str | None = None) -> None:
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(model, copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization=precision, force=True)


def load(folder: str, **settings: Any) -> Translate:
    """`folder` holds the workload's model, as `convert` writes it."""
    model = TaskModel(MODEL, Task("en", "de", PREFIX))
    return with_ctranslate2.load(model, folder=folder, **settings)
