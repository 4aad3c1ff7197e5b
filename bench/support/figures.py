"""A benchmark's figures, each with the limit that it must hold and the goal that it aims at.

A limit is what today's code reaches, less room for noise, so a figure that breaks it is a
regression. A goal is only printed. conftest.py fails a benchmark when it has given all its figures.
"""

from typing import NamedTuple

from lenbeam._util import machine


def by_cpu(*, vnni: float, without: float) -> float:
    """Picks the value for this CPU's class. VNNI doubles the peak of int8 arithmetic."""
    return vnni if "vnni" in machine.instruction_set() else without


class Figure(NamedTuple):
    name: str
    value: float
    limit: float
    goal: float | None
    more_is_better: bool

    def reaches(self, mark: float) -> bool:
        return self.value >= mark if self.more_is_better else self.value <= mark

    def holds(self) -> bool:
        return self.reaches(self.limit)

    def describe_limit(self) -> str:
        return f"at {'least' if self.more_is_better else 'most'} {self.limit:g}"

    def describe_goal(self) -> str:
        if self.goal is None:
            return ""
        return f"{self.goal:g}, {'met' if self.reaches(self.goal) else 'not met'}"

    def __str__(self) -> str:
        return f"{self.name} is {self.value:.4g}, and must be {self.describe_limit()}"


class Figures:
    """Those of one benchmark."""

    def __init__(self) -> None:
        self.recorded: list[Figure] = []

    def at_least(self, name: str, value: float, floor: float, *, goal: float | None = None) -> None:
        self.recorded.append(Figure(name, value, floor, goal, more_is_better=True))

    def at_most(self, name: str, value: float, limit: float, *, goal: float | None = None) -> None:
        self.recorded.append(Figure(name, value, limit, goal, more_is_better=False))

    def regressions(self) -> list[Figure]:
        return [figure for figure in self.recorded if not figure.holds()]
