"""Shows how far training has come: as a bar on a terminal, and as lines in a log."""

import math
import time
from typing import Self

from tqdm import tqdm

from lenbeam._util.progress import say

SECONDS_BETWEEN_LINES = 30


class StepProgress:
    def __init__(self, step: int, steps: int, *, is_shown: bool) -> None:
        self._first_step = self._step = step
        self._steps = steps
        self._bar = tqdm(
            initial=step, total=steps, unit=" steps", disable=None if is_shown else True
        )
        self._writes_lines = is_shown and self._bar.disable
        self._start = time.monotonic()
        self._time_of_last_line = -math.inf

    def add(self, loss: float) -> None:
        """Counts a step that ended with that loss."""
        self._step += 1
        self._bar.set_postfix_str(f"loss {loss:.2f}", refresh=False)
        self._bar.update()
        now = time.monotonic()
        if self._writes_lines and now - self._time_of_last_line >= SECONDS_BETWEEN_LINES:
            self._time_of_last_line = now
            seconds_a_step = (now - self._start) / (self._step - self._first_step)
            left = tqdm.format_interval(seconds_a_step * (self._steps - self._step))
            say(f"step {self._step:,} of {self._steps:,}, loss {loss:.2f}, about {left} to go")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
