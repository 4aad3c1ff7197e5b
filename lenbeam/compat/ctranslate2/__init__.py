"""CTranslate2's Translator and Whisper, on lenbeam. docs/switching.md says what it supports."""

import sys
import warnings

from lenbeam._util.checks import check_choice
from lenbeam.compat.ctranslate2 import models
from lenbeam.compat.ctranslate2.results import (
    AsyncResult,
    ExecutionStats,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from lenbeam.compat.ctranslate2.search import set_random_seed
from lenbeam.compat.ctranslate2.storage import StorageView
from lenbeam.compat.ctranslate2.translator import Translator

AsyncTranslationResult = AsyncScoringResult = AsyncResult
__version__ = "4.9.0"  # The release of CTranslate2 whose interface this has.


def install() -> None:
    """From now on `import ctranslate2` gives this module, in other people's packages too."""
    own = sys.modules[__name__]
    if sys.modules.get("ctranslate2") not in (None, own):
        warnings.warn(
            "ctranslate2 has been imported already, and the modules that did so still use it: "
            "call install() before importing them",
            stacklevel=2,
        )
    sys.modules["ctranslate2"] = own
    sys.modules["ctranslate2.models"] = models


def get_cuda_device_count() -> int:
    """None, so that a program which asks first picks the CPU. Only device="cuda" uses a GPU."""
    return 0


def get_supported_compute_types(device: str, device_index: int = 0) -> set[str]:
    check_choice("device", device, ["cpu", "cuda"])
    return {"float32", *(["int8", "int8_float32"] if device == "cpu" else ["float16", "bfloat16"])}


__all__ = [
    "AsyncScoringResult",
    "AsyncTranslationResult",
    "ExecutionStats",
    "GenerationStepResult",
    "ScoringResult",
    "StorageView",
    "TranslationResult",
    "Translator",
    "get_cuda_device_count",
    "get_supported_compute_types",
    "install",
    "models",
    "set_random_seed",
]
