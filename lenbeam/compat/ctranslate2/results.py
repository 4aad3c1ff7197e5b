"""CTranslate2's result objects."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from lenbeam.backends import Job

Value = TypeVar("Value")


@dataclass(frozen=True)
class TranslationResult:
    hypotheses: list[list[str]]
    scores: list[float]
    attention: list[Any] = field(default_factory=list)
    logits: list[Any] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.hypotheses)

    def __getitem__(self, index: int) -> dict[str, Any]:
        """A hypothesis in the form of CTranslate2 before 2.0, which much code still reads."""
        parts: dict[str, list[Any]]
        parts = {"tokens": self.hypotheses, "score": self.scores, "attention": self.attention}
        return {name: values[index] for name, values in parts.items() if values}


@dataclass(frozen=True)
class ScoringResult:
    tokens: list[str]
    log_probs: list[float]


@dataclass(frozen=True)
class GenerationStepResult:
    step: int
    token_id: int
    token: str
    log_prob: float | None
    is_last: bool
    batch_id: int = 0
    hypothesis_id: int = 0
    logits: None = None


@dataclass(frozen=True)
class ExecutionStats:
    num_tokens: int
    num_examples: int
    total_time_in_ms: float


class AsyncResult(Generic[Value]):
    def __init__(self, job: Job, fetch: Callable[[], Value]) -> None:
        self._job, self._fetch = job, fetch

    def done(self) -> bool:
        if keep_busy := getattr(self._job, "keep_busy", None):  # A GPU has no thread to feed it.
            keep_busy()
        return self._job.over()

    def result(self) -> Value:
        return self._fetch()

    def __del__(self) -> None:
        self._job.cancel()  # Nobody can ask for it any more.
