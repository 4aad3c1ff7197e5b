"""A race for workloads that are too long to run in several rounds."""

import time

from lenbeam.benchmark.timing import Race

LINES_A_TURN = 250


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
