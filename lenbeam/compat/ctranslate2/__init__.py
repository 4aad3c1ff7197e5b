"""CTranslate2's Translator, on the native engine. docs/ctranslate2.md says what it supports."""

from lenbeam.checks import check_choice
from lenbeam.compat.ctranslate2.results import (
    AsyncResult,
    ExecutionStats,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from lenbeam.compat.ctranslate2.tasks import set_random_seed
from lenbeam.compat.ctranslate2.translator import Translator

AsyncTranslationResult = AsyncScoringResult = AsyncResult


def get_cuda_device_count() -> int:
    """Of those that this Translator can use, so that a program which asks first picks the CPU."""
    return 0


def get_supported_compute_types(device: str, device_index: int = 0) -> set[str]:
    check_choice("device", device, ["cpu"])
    return {"float32", "int8", "int8_float32"}


__all__ = [
    "AsyncScoringResult",
    "AsyncTranslationResult",
    "ExecutionStats",
    "GenerationStepResult",
    "ScoringResult",
    "TranslationResult",
    "Translator",
    "get_cuda_device_count",
    "get_supported_compute_types",
    "set_random_seed",
]
