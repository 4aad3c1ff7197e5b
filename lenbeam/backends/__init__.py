"""Back ends take token ids and give hypotheses. None of them knows text."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import Completions
from lenbeam.backends.requests import Request
from lenbeam.errors import SentenceError

NOT_A_NUMBER = "the model's logits are NaN or infinite, so its weights are probably damaged"
CANCELLED = "the translation was cancelled"


class Hypothesis(NamedTuple):
    tokens: list[int]  # Without the start token and EOS.
    score: float  # Which ranks it: the length policy and a budget's costs are in it.
    log_probability: float  # Without those.
    capped: bool
    # [token, with EOS; source position]. The first is that of the request's heads, and the second
    # that which the model shows, if a score was asked for it later.
    aligned: NDArray[np.float32] | None = None
    attention: NDArray[np.float32] | None = None
    end: int | None = None  # Which of the model's ends stood for EOS. Only the engine tells.

    def whole(self, eos: int) -> list[int]:
        return self.tokens if self.capped else [*self.tokens, eos]


class Answer(NamedTuple):
    hypotheses: list[Hypothesis]  # Of a search, best first.
    predicted_length: int | None = None  # None for a score, or if there is no length head.
    log_probabilities: Sequence[float] = ()  # Of a score's tokens, or of a probe's.
    attention: NDArray[np.float32] | None = None  # Of a score: [token, head if apart, position]


class Job(Protocol):
    def over(self) -> bool: ...

    def wait(self) -> list[Answer]:
        """One for each request. Raises SentenceError with the index of one that failed."""

    def cancel(self) -> None: ...


class ThreadedJob(Job, Protocol):
    """A job that ends by itself, in its back end's threads."""

    def report_to(self, completions: Completions, ticket: int, count: int) -> None:
        """In place of waiting: has the ticket added once it has so many answers, or is over."""

    def answers(self, first: int) -> Iterable[tuple[int, Answer]]:
        """Yields those that came after the `first` so many, each with its request's index.

        After them it raises the SentenceError of a request that failed.
        """


class Backend(Protocol):
    @property
    def lookahead(self) -> int:
        """How many sentences keep its batches full while the oldest is a very long one."""

    def submit(
        self, requests: Sequence[Request], *, urgent: bool = False
    ) -> "ThreadedJob | ThreadlessJob":
        """Returns at once, in any thread. An urgent job goes ahead of the others, if it can."""


class ThreadlessJob(ABC):
    """A job of a back end that has no threads: whoever waits for it does the work."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.results: dict[int, Answer] = {}
        # Not the exception, whose traceback would keep this job and its back end alive.
        self._error: tuple[int, str] | None = None

    @abstractmethod
    def work(self) -> None:
        """A little of it."""

    def over(self) -> bool:
        return self._error is not None or len(self.results) == self._count

    def fail(self, index: int, cause: str) -> None:
        if not self.over():
            self._error = index, cause

    def wait(self) -> list[Answer]:
        while not self.over():
            self.work()
        if self._error:
            raise SentenceError(*self._error)
        return [self.results[index] for index in range(self._count)]

    def answers(self, first: int) -> Iterable[tuple[int, Answer]]:
        """They all come at the end, so that the next job is as large."""
        return enumerate(self.wait()[first:], first)

    def cancel(self) -> None:
        self.fail(0, CANCELLED)
