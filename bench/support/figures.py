"""A benchmark's figures, each with the limit that it must hold and the goal that it aims at.

A limit is what today's code reaches on the least favourable CPU of its class, less room for noise.
So a figure that breaks it is a regression. A goal is only printed. judging.py fails a benchmark
once it has given all its figures.
"""

import statistics
from dataclasses import dataclass

from lenbeam._util import machine

Measured = float | list[float]  # One value, or one for each round. Their median is what counts.


def by_cpu(*, vnni: float, without: float) -> float:
    """Picks the value for this CPU's class. VNNI doubles the peak of int8 arithmetic."""
    return vnni if "vnni" in machine.instruction_set() else without


@dataclass(frozen=True)
class Figure:
    name: str
    rounds: list[float]
    limit: float
    goal: float | None
    more_is_better: bool

    def reaches(self, mark: float) -> bool:
        value = statistics.median(self.rounds)
        return value >= mark if self.more_is_better else value <= mark

    def holds(self) -> bool:
        return self.reaches(self.limit)

    def describe_value(self) -> str:
        value = f"{statistics.median(self.rounds):.4g}"
        if len(self.rounds) == 1:
            return value
        return f"{value} ({min(self.rounds):.3g} to {max(self.rounds):.3g})"

    def describe_limit(self) -> str:
        return f"at {'least' if self.more_is_better else 'most'} {self.limit:g}"

    def describe_goal(self) -> str:
        if self.goal is None:
            return ""
        return f"{self.goal:g}, {'met' if self.reaches(self.goal) else 'not met'}"

    def __str__(self) -> str:
        return f"{self.name} is {self.describe_value()}, and must be {self.describe_limit()}"


class Figures:
    """Those of one benchmark."""

    def __init__(self) -> None:
        self.recorded: list[Figure] = []

    def at_least(self, name: str, value: Measured, floor: float, *, goal: float | None = None):
        self.recorded.append(Figure(name, _rounds(value), floor, goal, more_is_better=True))

    def at_most(self, name: str, value: Measured, limit: float, *, goal: float | None = None):
        self.recorded.append(Figure(name, _rounds(value), limit, goal, more_is_better=False))

    def regressions(self) -> list[Figure]:
        return [figure for figure in self.recorded if not figure.holds()]


def _rounds(value: Measured) -> list[float]:
    return value if isinstance(value, list) else [value]
