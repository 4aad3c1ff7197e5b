"""Back ends take token ids and give hypotheses. None of them knows text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lenbeam.length.policies import Tables

NOT_A_NUMBER = "the model's logits are NaN or infinite, so its weights are probably damaged"


@dataclass(frozen=True, slots=True)
class Request:
    """The search for one sentence."""

    source: list[int]
    beam: int
    n_best: int
    banned: tuple[int, ...]
    tables: Tables


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: list[int]  # Without the start token and EOS.
    score: float
    capped: bool


class Job(Protocol):
    def wait(self) -> list[list[Hypothesis]]:
        """Each request's n-best list. Raises SentenceError with the index of one that failed."""

    def cancel(self) -> None: ...


class Backend(Protocol):
    def submit(self, requests: Sequence[Request]) -> Job:
        """Returns at once. Any thread may call it."""
