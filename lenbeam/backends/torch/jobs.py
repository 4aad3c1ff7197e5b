"""A caller's requests, while they are in the torch back end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Optional, Protocol

from lenbeam._util import shutdown
from lenbeam.backends import Answer, ThreadlessJob

# What is left to do once the device has done all that it was given. It may give the device more.
Pending = Callable[[], Optional["Pending"]]


class Worker(Protocol):
    def work(self) -> None: ...

    def keep_busy(self) -> None: ...


class TorchJob(ThreadlessJob):
    def __init__(self, backend: Worker, count: int, not_a_number: str) -> None:
        super().__init__(count)
        self._backend, self.not_a_number = backend, not_a_number
        self._raised: Exception | None = None
        self.traces: dict[int, list[tuple[int, float]]] = {}  # Each token, and the sum after it.

    def work(self) -> None:
        with shutdown.postponed(always_ends=True):
            self._backend.work()

    def keep_busy(self) -> None:
        with shutdown.postponed(always_ends=True):
            self._backend.keep_busy()

    def end_with(self, error: Exception) -> None:
        self._raised = error
        self.cancel()

    def wait(self) -> list[Answer]:
        while not self.over():
            self.work()
        if self._raised:
            raise self._raised
        return super().wait()

    def steps(self, sentence: int) -> Iterator[tuple[int, float]]:
        """Each token of a traced request as it comes, with its log-probability."""
        trace, given, before = self.traces.setdefault(sentence, []), 0, 0.0
        while not self.over() or given < len(trace):
            if given == len(trace):
                self.work()
                continue
            token, total = trace[given]
            yield token, total - before
            given, before = given + 1, total


@dataclass(eq=False, slots=True)
class Task:
    job: TorchJob
    place: int
    request: Any  # Of any kind.
    kind: Any  # Tasks of one kind share a queue.
    probed: Sequence[float] = ()

    def is_over(self) -> bool:
        return self.place in self.job.results or self.job.over()

    def finish(self, result: Answer | None) -> None:
        """None is for one that met NaN or infinity."""
        if result is None:
            self.job.fail(self.place, self.job.not_a_number)
        else:
            self.job.results[self.place] = result
