"""Times calls side by side. They take turns, so that a busy minute hits all alike."""

import statistics
import time
from dataclasses import dataclass
from typing import Any

LINES_A_TURN = 250


def timed(call, *arguments, **options):
    """Returns the call's result, and its seconds."""
    start = time.perf_counter()
    result = call(*arguments, **options)
    return result, time.perf_counter() - start


@dataclass(frozen=True)
class Race:
    outputs: dict[Any, Any]  # By each call's name, of the last round.
    seconds: dict[Any, list[float]]  # Of each round.

    def median(self, name) -> float:
        return statistics.median(self.seconds[name])

    def time_of(self, name, *, against) -> list[float]:
        """Returns how many times as long it took, in each round."""
        rounds = zip(self.seconds[name], self.seconds[against], strict=True)
        return [own / other for own, other in rounds]

    def speed_of(self, name, *, against) -> list[float]:
        """Returns how many times as fast it was, in each round."""
        return self.time_of(against, against=name)


def race(calls, rounds, clock=time.perf_counter) -> Race:
    """In each round, runs every one of `calls`, which is a dict of functions by their names."""
    outputs = {}
    seconds = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            outputs[name] = call()
            seconds[name].append(clock() - start)
    return Race(outputs, seconds)


def race_in_parts(calls, items) -> Race:
    """Runs one round, in which each call gets all the items, a list of some at a time.

    It measures the processor's time, so that one round gives a steady ratio.
    """
    outputs = {name: [] for name in calls}
    seconds = {name: [0.0] for name in calls}
    for first in range(0, len(items), LINES_A_TURN):
        for name, call in calls.items():
            start = time.process_time()
            outputs[name] += call(items[first : first + LINES_A_TURN])
            seconds[name][0] += time.process_time() - start
    return Race(outputs, seconds)


def with_range(ratios) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
