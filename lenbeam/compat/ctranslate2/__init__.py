"""CTranslate2's Translator, on the native engine. docs/ctranslate2.md says what it supports."""

from lenbeam.compat.ctranslate2.results import (
    AsyncResult,
    ExecutionStats,
    GenerationStepResult,
    ScoringResult,
    TranslationResult,
)
from lenbeam.compat.ctranslate2.translator import Translator

AsyncTranslationResult = AsyncScoringResult = AsyncResult

__all__ = [
    "AsyncScoringResult",
    "AsyncTranslationResult",
    "ExecutionStats",
    "GenerationStepResult",
    "ScoringResult",
    "TranslationResult",
    "Translator",
]
