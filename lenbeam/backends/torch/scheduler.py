"""One queue of sentences, and one batch that is kept full from it.

There is no thread of its own: whichever caller waits does a round of work for all. So Ctrl-C and
the end of the process need no care beyond that of any other PyTorch call.
"""

import functools
import itertools
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from lenbeam.backends import NOT_A_NUMBER, Result, ThreadlessJob
from lenbeam.backends.requests import Bans, Request, ScoreRequest, SearchRequest, default_cap
from lenbeam.backends.torch.batch import Batch, BatchedModel
from lenbeam.backends.torch.graphs import StepGraphs
from lenbeam.backends.torch.kernels import SearchStep
from lenbeam.backends.torch.scoring import score
from lenbeam.backends.torch.state import Shape
from lenbeam.errors import is_out_of_memory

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


class _Job(ThreadlessJob):
    def __init__(self, backend: "TorchBackend", count: int) -> None:
        super().__init__(count)
        self._backend = backend
        self.is_suspect = False  # Whether the model raised an error on a batch that it was in.
        self._raised: Exception | None = None

    def work(self) -> None:
        self._backend.work()

    def end_with(self, error: Exception) -> None:
        self._raised = error
        self.cancel()

    def wait(self) -> list[Result]:
        while not self.over():
            self.work()
        if self._raised:
            raise self._raised
        return super().wait()


class _Queued(NamedTuple):
    job: _Job
    place: int
    request: Any  # Of any kind.


class TorchBackend:
    has_all_rules = False

    def __init__(
        self, model: BatchedModel, search_step: SearchStep, limits: Limits | None = None
    ) -> None:
        self._model, self._search_step = model, search_step
        self._limits = limits or Limits.of(model.device)
        self.lookahead = 2 * self._limits.rows
        self._queue: deque[_Queued] = deque()
        on_gpu = model.device.type == "cuda"
        self._working = device_lock(model.device) if on_gpu else threading.Lock()  # For all below.
        self._graphs = StepGraphs(model.device) if on_gpu and model.is_static else None
        self._short_memory, self._short_until = 0, 0.0
        self._batch: Batch | None = None
        self._taken: list[_Queued] = []  # From the queue, and not yet in a slot.
        self._running: dict[int, _Queued] = {}

    def submit(self, requests: Sequence[Request], *, urgent: bool = False) -> _Job:
        if not all(map(_is_supported, requests)):
            raise ValueError("the torch back end has no budgets, and lacks some of these rules")
        job = _Job(self, len(requests))
        tasks = [_Queued(job, place, request) for place, request in enumerate(requests)]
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
            if is_out_of_memory(error):
                self._shrink()
                return
            jobs = {task.job for task in (*self._running.values(), *self._taken)}
            self._start_again()  # A step may be half done, with other callers' sentences in it.
            if not jobs or not isinstance(error, Exception):
                raise
            for job in jobs:  # Each now runs alone, until one fails alone.
                job.is_suspect = True
            if len(jobs) == 1:
                jobs.pop().end_with(error)
        finally:
            self._working.release()

    def _round(self) -> None:
        self._score()
        self._refill()
        if not (batch := self._batch):
            return
        batch.run(self._limits.steps)
        for slot, result in batch.collect().items():
            self._report(self._running[slot], result)
            del self._running[slot]
        for slot in [slot for slot, task in self._running.items() if task.job.over()]:
            del self._running[slot], batch.requests[slot]

    def _report(self, task: _Queued, result: Result | None) -> None:
        if result is None:
            task.job.fail(
                task.place, OVERFLOW if self._model.dtype == torch.float16 else NOT_A_NUMBER
            )
        else:
            task.job.results[task.place] = result

    def _score(self) -> None:
        """Answers the requests at the head of the queue that are for scores."""
        if not (self._queue and (first := self._queue[0]).request.kind == "score"):
            return
        tasks: list[_Queued] = []
        for index in range(min(len(self._queue), self._shape_for(first.request).slots)):
            job, _, request = task = self._queue[index]
            is_alike = request.kind == "score" and request.banned == first.request.banned
            if job is not first.job or not is_alike:
                break
            tasks.append(task)
        if not first.job.over():
            try:
                results = score(self._model, [task.request for task in tasks])
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                first.job.end_with(error)
                return
            for task, result in zip(tasks, results, strict=True):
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
            other = next(itertools.chain(self._taken, self._running.values()), task).job
            stays_apart = other is not task.job and (other.is_suspect or task.job.is_suspect)
            if task.request.kind == "score" or stays_apart:
                break
            wanted, held = self._shape_for(task.request), len(self._running) + len(self._taken)
            if not (
                self._batch and _serves(self._batch.shape, wanted, task.request.kind == "search")
            ):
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
        model = self._model
        source = max(SHORTEST_ROOM, 1 << (len(request.source) - 1).bit_length())

        def room_for(cap: int) -> int:
            usual = default_cap(source)
            return min(
                usual if cap <= usual else 1 << (cap - 1).bit_length(), model.spec.max_target
            )

        shape = Shape(1, 1, min(source, model.spec.max_source), 1, ())
        if isinstance(request, ScoreRequest):
            shape = replace(shape, target=room_for(len(request.target)))
        if isinstance(request, SearchRequest):
            bans, draws = request.bans, request.draws
            edits = bans.tokens, bool(request.prefix.tokens), bans.no_repeat_ngram
            sampling = draws[:3] if draws else None
            shape = Shape(1, request.beam, shape.source, room_for(request.cap), *edits, sampling)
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


def _is_supported(request: Request) -> bool:
    if not isinstance(request, SearchRequest):
        return True
    extras = *request.prefix[1:], *request.shortcuts, *request.stopping[1:-1], request.budget
    is_plain = request.stopping.rule.name == "own" and request.bans == Bans(*request.bans[:2])
    return is_plain and not any(extras)


def _serves(shape: Shape, wanted: Shape, searches: bool) -> bool:
    if not searches:  # A length alone needs only the encoder.
        return shape.source >= wanted.source
    return (
        replace(shape, slots=wanted.slots, source=wanted.source, target=wanted.target) == wanted
        and shape.source >= wanted.source
        and shape.target >= wanted.target
        and 4 * shape.slots > wanted.slots  # One made for a huge sentence has too few.
    )
