"""`generate` of transformers, on the native engine."""

import os
from pathlib import Path
from typing import TypeVar

from lenbeam.errors import ModelError
from lenbeam.placement import Placement

Model = TypeVar("Model")


def accelerate(
    model: Model,
    *,
    precision: str | None = None,
    predictor: str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> Model:
    """Makes `model.generate` run on lenbeam, and gives the same model back.

    A call that lenbeam cannot answer goes to the original `generate`, with a warning of why.

    Args:
        model: An encoder-decoder model from transformers, on a CPU.
        precision: "int8" trades exact answers for speed. By default the arithmetic is float32.
        predictor: A file from `lenbeam fit-length`, to decode with the predicted length.
        threads: By default, as many as PyTorch uses.

    Raises:
        ModelError: The model or the predictor is unsupported, or they do not belong together.
        OptionError: An option is out of range.
    """
    Placement(precision=precision, threads=threads)  # It checks them.
    if not all(hasattr(model, name) for name in ("generate", "generation_config", "state_dict")):
        raise ModelError(
            f"accelerate takes a model from transformers that can generate, "
            f"not {type(model).__name__}"
        )
    from lenbeam.compat.transformers.generate import Generate

    path = None if predictor is None else Path(predictor).expanduser()
    vars(model)["generate"] = Generate(model, precision or "float32", path, threads)
    return model
