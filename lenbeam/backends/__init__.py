"""Back ends take token ids and give hypotheses. None of them knows text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lenbeam.backends.rules import Budget, Draws, Rules
from lenbeam.length.policies import NoPenalty, Tables

NOT_A_NUMBER = "the model's logits are NaN or infinite, so its weights are probably damaged"
_NO_RULES = Rules()


@dataclass(frozen=True, slots=True)
class Request:
    """The search for one sentence."""

    source: list[int]
    beam: int
    n_best: int  # 0 asks for the predicted length alone.
    banned: tuple[int, ...]
    tables: Tables
    target_length: float | None = None  # From 1 up. It takes the place of the predicted one.
    start: int | None = None  # In place of the model's own start token.
    forced: tuple[int, ...] = ()  # The first tokens of every hypothesis. They count in its length.
    rules: Rules = _NO_RULES
    budget: Budget | None = None
    draws: Draws | None = None


def following(
    source: list[int],
    target: Sequence[int],
    start: int | None,
    *,
    banned: tuple[int, ...] = (),
    attends: bool = False,
) -> Request:
    """Asks for the log-probability of each token of `target`, among those that are not banned."""
    tables, rules = NoPenalty().tables(len(target)), Rules(follows=True, attends=attends)
    return Request(source, 1, 1, banned, tables, None, start, tuple(target), rules)


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: list[int]  # Without the start token and EOS.
    score: float
    capped: bool
    # Only by `following`.
    log_probabilities: Sequence[float] = ()
    attention: NDArray[np.float32] | None = None  # [token, source position]

    def whole(self, eos: int) -> list[int]:
        return self.tokens if self.capped else [*self.tokens, eos]


@dataclass(frozen=True, slots=True)
class Result:
    hypotheses: list[Hypothesis]  # Best first.
    predicted_length: int | None  # None if there is no length head.


class Job(Protocol):
    def wait(self) -> list[Result]:
        """One for each request. Raises SentenceError with the index of one that failed."""

    def cancel(self) -> None: ...


class Backend(Protocol):
    @property
    def has_all_rules(self) -> bool: ...

    @property
    def lookahead(self) -> int:
        """How many sentences keep its batches full while the oldest is a very long one."""

    def submit(self, requests: Sequence[Request]) -> Job:
        """Returns at once. Any thread may call it."""
