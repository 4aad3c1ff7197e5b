"""One importer for each model family. All give a ModelSpec and weights under the same names."""

import os

from lenbeam.checkpoints import own, t5
from lenbeam.checkpoints.checkpoint import Checkpoint
from lenbeam.checkpoints.files import ModelFiles
from lenbeam.errors import ModelError

IMPORTERS = {"t5": t5.load, own.MODEL_TYPE: own.load}


def load_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    files = ModelFiles(model)
    config = files.read_json("config.json")
    family = str(config.get("model_type"))
    if family not in IMPORTERS:
        raise ModelError(
            f"{files.name} has the unsupported model type {family!r}; "
            f"lenbeam runs {', '.join(IMPORTERS)}"
        )
    return IMPORTERS[family](files, config)
