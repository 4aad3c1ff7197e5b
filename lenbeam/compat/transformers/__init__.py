"""`generate` of transformers, on lenbeam."""

import os
from typing import Literal, TypeVar

from lenbeam._util.checks import check_path
from lenbeam.backends.placement import Placement, checked_threads
from lenbeam.errors import ModelError

Generator = TypeVar("Generator")


def accelerate(
    model: Generator,
    *,
    precision: str | None = None,
    predictor: str | os.PathLike[str] | Literal[False] | None = None,
    threads: int | None = None,
) -> Generator:
    """Makes `model.generate` run on lenbeam, and gives the same model back.

    A call that lenbeam cannot answer goes to the original `generate`, with a warning of why.

    Args:
        model: A model from transformers, such as T5, Whisper or Llama, on a CPU or an NVIDIA GPU.
        precision: On a CPU it is float32, and "int8" trades exact answers for speed. On a GPU it
            is the model's own, or any of the torch back end's.
        predictor: A file from `lenbeam fit-length`, to decode with the predicted length.
        threads: By default, as many as PyTorch uses.

    Raises:
        ModelError: The model or the predictor is unsupported, or they do not belong together.
        OptionError: An option is out of range.
    """
    threads = checked_threads(threads)
    Placement(precision=precision)  # It checks the precision.
    if not all(hasattr(model, name) for name in ("generate", "generation_config", "state_dict")):
        raise ModelError(
            f"accelerate takes a model from transformers that can generate, "
            f"not {type(model).__name__}"
        )
    from lenbeam.compat.transformers.generate import Generate

    path = None if predictor is None or predictor is False else check_path("predictor", predictor)
    vars(model)["generate"] = Generate(model, precision, path, threads)
    return model
