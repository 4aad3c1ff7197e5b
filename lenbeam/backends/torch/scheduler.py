"""One queue of sentences, and one batch that is kept full from it.

There is no thread of its own: whichever caller waits does a round of work for all. So Ctrl-C and
the end of the process need no care beyond that of any other PyTorch call.
"""

import functools
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from lenbeam.backends import NOT_A_NUMBER, Request, Result
from lenbeam.backends.rules import Rules
from lenbeam.backends.torch.batch import Batch, Model
from lenbeam.backends.torch.following import follow
from lenbeam.backends.torch.graphs import StepGraphs
from lenbeam.backends.torch.kernels import SearchStep
from lenbeam.backends.torch.state import Shape
from lenbeam.errors import SentenceError, is_out_of_memory
from lenbeam.options import default_cap

SHORTEST_ROOM = 128  # Source tokens in a slot. Nearly every sentence then fits the first batch.
SHORTAGE_SECONDS = 60  # For so long after running out of memory, batches are made smaller.
OVERFLOW = "the model's numbers overflowed float16: use the precision bfloat16, or float32"
NO_MEMORY = "the device has not enough free memory for even this sentence; try a smaller beam"


@functools.cache
def device_lock(device: torch.device) -> threading.Lock:
    """Models on one GPU take turns, since one that waits for it would spoil another's capture."""
    return threading.Lock()


class Limits(NamedTuple):
    rows: int
    memory: int  # For the batch, in bytes.
    steps: int  # In a round. Each round waits once for the device, to see which searches ended.

    @classmethod
    def of(cls, device: torch.device) -> "Limits":
        if device.type == "cpu":
            return cls(rows=64, memory=1 << 30, steps=1)
        return cls(rows=2048, memory=torch.cuda.mem_get_info(device)[0] // 3, steps=4)


@dataclass
class _Job:
    backend: "TorchBackend"
    count: int
    results: dict[int, Result] = field(default_factory=dict)
    # Not the exception, whose traceback would keep this job and its back end alive.
    error: tuple[int, str] | None = None

    def over(self) -> bool:
        return self.error is not None or len(self.results) == self.count

    def fail(self, index: int, cause: str) -> None:
        if not self.over():
            self.error = index, cause

    def wait(self) -> list[Result]:
        while not self.over():
            self.backend.work()
        if self.error:
            raise SentenceError(*self.error)
        return [self.results[index] for index in range(self.count)]

    def cancel(self) -> None:
        self.fail(0, "the translation was cancelled")


class _Task(NamedTuple):
    job: _Job
    place: int
    request: Request


class TorchBackend:
    has_all_rules = False

    def __init__(self, model: Model, search_step: SearchStep, limits: Limits | None = None) -> None:
        self._model, self._search_step = model, search_step
        self._limits = limits or Limits.of(model.device)
        self.lookahead = 2 * self._limits.rows
        self._queue: deque[_Task] = deque()
        on_gpu = model.device.type == "cuda"
        self._working = device_lock(model.device) if on_gpu else threading.Lock()  # For all below.
        self._graphs = StepGraphs(model.device) if on_gpu and model.is_static else None
        self._short_memory, self._short_until = 0, 0.0
        self._batch: Batch | None = None
        self._taken: list[_Task] = []  # From the queue, and not yet in a slot.
        self._running: dict[int, _Task] = {}

    def submit(self, requests: Sequence[Request]) -> _Job:
        for each in requests:
            others = replace(each.rules, no_repeat_ngram=0, follows=False, attends=False)
            if each.budget or others != Rules():
                raise ValueError("the torch back end has no budgets, and lacks some of these rules")
        job = _Job(self, len(requests))
        tasks = [_Task(job, place, request) for place, request in enumerate(requests)]
        # Longest first: the short ones then fill the batch while the long ones end.
        self._queue.extend(sorted(tasks, key=lambda task: -len(task.request.source)))
        return job

    def work(self) -> None:
        """Does one round, or waits a moment while another thread does."""
        if not self._working.acquire(timeout=0.002):
            return
        device = self._model.device
        on_device = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
        try:
            # Whatever the caller's mode: tensors and graphs made in inference mode would break
            # later calls outside it.
            with torch.inference_mode(False), torch.no_grad(), on_device:
                self._round()
        except BaseException as error:
            if not is_out_of_memory(error):
                self._start_again()  # A step may be half done, with other callers' sentences in it.
                raise
            self._shrink()
        finally:
            self._working.release()

    def _round(self) -> None:
        self._follow()
        self._refill()
        if not (batch := self._batch):
            return
        batch.run(self._limits.steps)
        for slot, result in batch.collect().items():
            self._report(self._running[slot], result)
            del self._running[slot]
        for slot in [slot for slot, task in self._running.items() if task.job.over()]:
            del self._running[slot], batch.requests[slot]

    def _report(self, task: _Task, result: Result | None) -> None:
        if result is None:
            task.job.fail(
                task.place, OVERFLOW if self._model.dtype == torch.float16 else NOT_A_NUMBER
            )
        else:
            task.job.results[task.place] = result

    def _follow(self) -> None:
        """Answers the requests at the head of the queue that need no search."""
        if not (self._queue and (first := self._queue[0]).request.rules.follows):
            return
        tasks: list[_Task] = []
        for index in range(min(len(self._queue), self._shape_for(first.request).slots)):
            job, _, request = task = self._queue[index]
            if (
                job is not first.job
                or not request.rules.follows
                or request.banned != first.request.banned
            ):
                break
            tasks.append(task)
        if not first.job.over():
            for task, result in zip(
                tasks, follow(self._model, [t.request for t in tasks]), strict=True
            ):
                self._report(task, result)
        for _ in tasks:
            self._queue.popleft()

    def _refill(self) -> None:
        # The encoder costs as many launches for one sentence as for many, so they wait for room.
        fullest = 7 / 8 if self._model.is_static else 0
        if self._batch and len(self._running) > fullest * self._batch.shape.slots:
            return
        while self._queue:
            task = self._queue[0]
            if task.job.over():
                self._queue.popleft()
                continue
            if task.request.rules.follows:
                break
            wanted, held = self._shape_for(task.request), len(self._running) + len(self._taken)
            if not (self._batch and _serves(self._batch.shape, wanted, task.request.n_best > 0)):
                if held:
                    break  # It gets a batch of its own shape once this one is empty.
                self._start_again()  # The old batch's memory goes first.
                self._batch = Batch(self._model, self._search_step, wanted, self._graphs)
            if held == self._batch.shape.slots:
                break
            self._taken.append(task)
            self._queue.popleft()
        if self._batch and self._taken:
            slots = self._batch.admit([task.request for task in self._taken])
            self._running.update(zip(slots, self._taken, strict=True))
            self._taken = []

    def _shape_for(self, request: Request) -> Shape:
        model, cap = self._model, len(request.tables.scale)
        source = max(SHORTEST_ROOM, 1 << (len(request.source) - 1).bit_length())
        target = default_cap(source)
        target = min(
            target if cap <= target else 1 << (cap - 1).bit_length(), model.spec.max_target
        )
        target = target if request.n_best else 1
        edits = request.banned, bool(request.forced), request.rules.no_repeat_ngram
        sampling = request.draws[:3] if request.draws else None
        shape = Shape(1, request.beam, min(source, model.spec.max_source), target, *edits, sampling)
        short = time.monotonic() < self._short_until
        memory = self._short_memory if short else self._limits.memory
        slots = min(self._limits.rows // shape.beam, memory // model.slot_bytes(shape))
        return replace(shape, slots=max(slots, 1))

    def _start_again(self) -> None:
        self._queue.extendleft(reversed([*self._running.values(), *self._taken]))
        self._batch, self._running, self._taken = None, {}, []
        if self._graphs:
            self._graphs.clear()

    def _shrink(self) -> None:
        """After running out of memory: half the batch, or an error if it had one sentence."""
        shape = self._batch.shape if self._batch else None
        self._start_again()
        if not self._queue:
            return
        job, place, request = self._queue[0]
        shape = shape or self._shape_for(request)
        if shape.slots == 1:
            job.fail(place, NO_MEMORY)
            self._short_until = 0
        else:
            self._short_memory = shape.slots // 2 * self._model.slot_bytes(shape)
            self._short_until = time.monotonic() + SHORTAGE_SECONDS


def _serves(shape: Shape, wanted: Shape, searches: bool) -> bool:
    if not searches:  # A length alone needs only the encoder.
        return shape.source >= wanted.source
    return (
        replace(shape, slots=wanted.slots, source=wanted.source, target=wanted.target) == wanted
        and shape.source >= wanted.source
        and shape.target >= wanted.target
        and 4 * shape.slots > wanted.slots  # One made for a huge sentence has too few.
    )
