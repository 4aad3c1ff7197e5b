"""Times calls side by side. They take turns, so that a busy minute hits all alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(call: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[Result, float]:
    """Returns the call's result, and its seconds."""
    start = time.perf_counter()
    result = call(*arguments, **options)
    return result, time.perf_counter() - start


@dataclass(frozen=True)
class Race:
    outputs: dict[Any, Any]  # By each call's name, of the last round.
    seconds: dict[Any, list[float]]  # Of each round.

    def median(self, name: object) -> float:
        return statistics.median(self.seconds[name])

    def time_of(self, name: object, *, against: object) -> list[float]:
        """Returns how many times as long it took, in each round."""
        rounds = zip(self.seconds[name], self.seconds[against], strict=True)
        return [own / other for own, other in rounds]

    def speed_of(self, name: object, *, against: object) -> list[float]:
        """Returns how many times as fast it was, in each round."""
        return self.time_of(against, against=name)


def race(
    calls: Mapping[Any, Callable[[], Any]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> Race:
    """Runs each of the named calls once in each round."""
    outputs = {}
    seconds: dict[Any, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            outputs[name] = call()
            seconds[name].append(clock() - start)
    return Race(outputs, seconds)


def with_range(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
