"""Queues of sentences, and a batch for each beam size that is kept full from them.

A round waits once for the device, hands out what has ended, and gives the device its next steps.
There is no thread of its own: whichever caller waits does a round for all. So Ctrl-C and the end of
the process need no care beyond that of any other PyTorch call.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from lenbeam.backends import NOT_A_NUMBER
from lenbeam.backends.requests import Request, SearchRequest, default_cap
from lenbeam.backends.torch.batch import Batch, BatchedModel, Capture, SearchStep, slot_bytes
from lenbeam.backends.torch.jobs import Pending, Task, TorchJob
from lenbeam.backends.torch.scoring import kind_of_pass, pass_bytes, run_pass
from lenbeam.backends.torch.sharing import SharedDevice
from lenbeam.backends.torch.state import Shape
from lenbeam.errors import is_out_of_memory

SHORTEST_ROOM = 128  # Source tokens in a slot. Nearly every sentence then fits the same batch.
GROWTH = 4  # A batch's slots are a power of this, since each new batch needs new graphs.
OVERFLOW = "the model's numbers overflowed float16: use the precision bfloat16, or float32"
NO_MEMORY = "the device has not enough free memory for even this sentence; try a smaller beam"


class QueueKind(NamedTuple):
    """What the tasks of one queue share. A search's rules are data, and so no part of it."""

    is_urgent: bool
    work: object  # The Shape of a batch with one slot, or what the requests of a pass share.


Queues = dict[QueueKind, deque[Task]]


class TorchBackend:
    def __init__(
        self,
        model: BatchedModel,
        search_step: SearchStep,
        device: SharedDevice,
        capture: Capture | None = None,
    ) -> None:
        self._model, self._search_step, self._device = model, search_step, device
        self._capture = capture if model.is_static else None
        self.lookahead = 2 * device.limits.rows
        self._arrivals: deque[list[Task]] = deque()
        # The device's lock guards all below. Of one kind's batches, the last is the largest.
        self.batches: dict[Batch, QueueKind] = {}
        # Only the last is served. Any others wait while some job runs alone, after an error.
        self._queues: list[Queues] = [{}]
        self._running: list[Task] = []
        self._pending: list[Pending] = []
        self._mark: Any = None  # A CUDA event, at the end of what the device has been given.
        self._passing = 0  # The bytes of this round's passes.

    def submit(self, requests: Sequence[Request], *, urgent: bool = False) -> TorchJob:
        cause = OVERFLOW if self._model.dtype == torch.float16 else NOT_A_NUMBER
        job = TorchJob(self, len(requests), cause)
        tasks = [
            Task(job, place, request, QueueKind(urgent, self._work_for(request)))
            for place, request in enumerate(requests)
        ]
        # Longest first: the short ones then fill the batch while the long ones end.
        self._arrivals.append(sorted(tasks, key=lambda task: -len(task.request.source)))
        return job

    def work(self) -> None:
        """Does one round, or waits a moment while another thread does."""
        if mark := self._mark:
            mark.synchronize()  # Without the lock, so that another model has its turn.
        self._try_round(mark, 0.002)

    def keep_busy(self) -> None:
        """Does a round if a GPU has run out of work. It never waits, and is cheap to call."""
        mark = self._mark
        if mark.query() if mark else self._arrivals and self._model.device.type == "cuda":
            self._try_round(mark, 0)

    def _try_round(self, reached: object, patience: float) -> None:
        if not self._device.lock.acquire(timeout=patience):
            return
        try:
            if self._mark is reached:
                with self._device.entered():
                    self._round()
        except BaseException as error:
            if not self._recover(error):
                raise
        finally:
            self._device.lock.release()

    def _round(self) -> None:
        pending, self._pending = self._pending, []
        self._mark = None
        self._passing = 0
        while pending:
            if more := pending.pop()():
                self._pending.append(more)
        self._running = [task for task in self._running if not task.is_over()]
        self._device.owners.add(self)
        self._start_queued()
        self._run_batches()
        self._device.drop_idle()
        self._mark = self._device.mark() if self._pending else None

    def _start_queued(self) -> None:
        while self._arrivals:
            _enqueue(self._queues[0], self._arrivals[0])
            self._arrivals.popleft()
        while len(self._queues) > 1 and not (self._queues[-1] or self._running):
            self._queues.pop()
        queues = self._queues[-1]
        for kind in sorted(queues, key=lambda kind: not kind.is_urgent):
            queue = queues[kind]
            while queue and queue[0].is_over():
                queue.popleft()
            if not queue:
                del queues[kind]
            elif isinstance(kind.work, Shape):
                self._fill(kind, kind.work, queue)
            else:
                self._pass(queue)

    def _run_batches(self) -> None:
        """Launches each batch's next steps. Of idle ones, it keeps the largest of each kind."""
        largest = {kind: batch for batch, kind in self.batches.items()}
        is_hurried = any(task.kind.is_urgent for task in self._running)
        for batch, kind in list(self.batches.items()):
            if batch.tasks:
                steps = 1 if is_hurried and not kind.is_urgent else self._device.limits.steps
                self._pending.append(batch.run(steps))
            elif batch is not largest[kind]:
                del self.batches[batch]

    def _take(self, queue: deque[Task], count: int) -> list[Task]:
        tasks: list[Task] = []
        while queue and len(tasks) < count:
            if not queue[0].is_over():
                tasks.append(queue[0])
                self._running.append(queue[0])
            queue.popleft()
        return tasks

    def _fill(self, kind: QueueKind, shape: Shape, queue: deque[Task]) -> None:
        """A batch that the load outgrows gets a larger one beside it, and goes when it is empty."""
        alike = [batch for batch, its_kind in self.batches.items() if its_kind == kind]
        load = len(queue) + sum(len(batch.tasks) for batch in alike)
        slots, has = 1, alike[-1].shape.slots if alike else 0
        while slots < load:
            slots *= GROWTH
        slots = min(slots, max(self._device.limits.rows // shape.beam, 1))
        if slots > 1.5 * has:
            fitting = self._device.room() // slot_bytes(self._model, shape)
            slots = min(slots, fitting if self._running else max(fitting, 1))
        if slots > 1.5 * has:
            shape = replace(shape, slots=slots)
            alike = [Batch(self._model, self._search_step, shape, self._capture)]
            self._device.make_room(alike[0].bytes)
            self.batches[alike[0]] = kind
        if alike and (tasks := self._take(queue, alike[-1].room())):
            alike[-1].admit(tasks)

    def _pass(self, queue: deque[Task]) -> None:
        room, count, source, target = self._device.room() // 4 - self._passing, 0, 0, 0
        for task in queue:
            source = max(source, len(task.request.source))
            target = max(target, len(getattr(task.request, "target", ())))
            size = (count + 1) * pass_bytes(self._model, source, target)
            if (count or self._running) and (size > room or count == self._device.limits.rows):
                break
            count, taken = count + 1, size
        if tasks := self._take(queue, count):
            self._passing += taken
            self._pending.append(run_pass(self._model, tasks))

    def _work_for(self, request: Request) -> object:
        if not isinstance(request, SearchRequest):
            return kind_of_pass(request)
        spec, source = self._model.spec, _at_least(len(request.source), SHORTEST_ROOM)
        target = min(_at_least(request.cap, default_cap(source)), spec.max_target)
        if self._model.is_static and (request.timestamps or request.probe or request.bans.at_start):
            raise ValueError("only a model that reads audio takes the rules for speech")
        banned = sum(map(len, request.bans.sequences)) + len(request.bans.at_start)
        phrases = _at_least(banned, 2 * source)
        return Shape(1, request.beam, min(source, spec.max_source), target, phrases)

    def _recover(self, error: BaseException) -> bool:
        """A step may be half done, so all that was running starts again. Whether that will do."""
        tasks = [task for task in self._running if not task.is_over()]
        used = self._device.held() + self._passing
        was_least = len(tasks) == 1 and sum(batch.shape.slots for batch in self.batches) <= 1
        self.batches, self._running, self._pending, self._mark = {}, [], [], None
        jobs = {task.job for task in tasks if isinstance(error, Exception)}
        if not jobs or is_out_of_memory(error):
            _enqueue(self._queues[-1], tasks, first=True)
        if not jobs:
            return False
        if is_out_of_memory(error):
            is_hopeless = not self._device.drop_idle(0) and was_least
            self._device.ration(None if is_hopeless else used // 2)
            if is_hopeless:
                tasks[0].job.fail(tasks[0].place, NO_MEMORY)
        elif len(jobs) == 1 and isinstance(error, Exception):
            tasks[0].job.end_with(error)
        else:  # Each now runs alone, until one fails alone.
            for job in jobs:
                self._queues.append({})
                _enqueue(self._queues[-1], [task for task in tasks if task.job is job])
        return True


def _enqueue(queues: Queues, tasks: list[Task], *, first: bool = False) -> None:
    for task in reversed(tasks) if first else tasks:
        if (queue := queues.get(task.kind)) is None:
            queue = queues[task.kind] = deque()
        (queue.appendleft if first else queue.append)(task)


def _at_least(size: int, usual: int) -> int:
    """The usual room, or a power of two."""
    return usual if size <= usual else 1 << (size - 1).bit_length()
