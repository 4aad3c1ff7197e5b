"""What all the models on a device share: their turns, and one budget of memory for batches."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

import torch

from lenbeam.backends.torch.batch import Batch
from lenbeam.backends.torch.graphs import release_cached_memory
from lenbeam.backends.torch.precision import autocast

IDLE_SECONDS = 60  # A batch that has been empty for so long gives its memory back.
SHORTAGE_SECONDS = 60  # For so long after running out of memory, the budget is smaller.


class Limits(NamedTuple):
    rows: int  # Of a batch.
    steps: int  # In a round.
    memory: int | None = None  # For all batches. By default, half of what they could have.


GPU_LIMITS = Limits(rows=2048, steps=4)


class Owner(Protocol):
    batches: dict[Batch, Any]


class SharedDevice:
    """All but `device` and `limits` are for the thread that has the lock."""

    def __init__(self, device: torch.device, limits: Limits) -> None:
        self.device, self.limits, self.lock = device, limits, threading.Lock()
        self.owners: WeakSet[Owner] = WeakSet()
        self._short_budget, self._short_until = 0, 0.0

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Whatever the caller's mode and stream: one thread's round goes on from another's."""
        with torch.inference_mode(False), torch.no_grad(), ExitStack() as stack:
            if self.device.type == "cuda":
                stack.enter_context(autocast(self.device, torch.float32))
                stack.enter_context(torch.cuda.device(self.device))
                stack.enter_context(torch.cuda.stream(torch.cuda.default_stream(self.device)))
            yield

    def mark(self) -> torch.cuda.Event | None:
        """It is reached when the device has done all that it has been given."""
        return torch.cuda.current_stream().record_event() if self.device.type == "cuda" else None

    def held(self) -> int:
        return sum(batch.bytes for owner in self.owners for batch in owner.batches)

    def room(self) -> int:
        """What a new batch may take, if idle ones make way. It leaves a quarter for the next."""
        busy = self.held() - sum(batch.bytes for _, batch in self._idle())
        return max(self._budget() - busy, 0) * 3 // 4

    def make_room(self, size: int) -> None:
        lacking = self.held() + size - self._budget()
        for owner, batch in self._idle():
            if lacking > 0:
                lacking -= batch.bytes
                del owner.batches[batch]

    def drop_idle(self, seconds: float = IDLE_SECONDS) -> bool:
        found = self._forget_idle(seconds)  # In a call of its own, so that no local holds a batch.
        if found and self.device.type == "cuda":
            release_cached_memory()
        return found

    def _forget_idle(self, seconds: float) -> bool:
        """Returns whether any batch had been idle for so long."""
        now = time.monotonic()
        stale = [
            (owner, batch) for owner, batch in self._idle() if now - batch.last_used >= seconds
        ]
        for owner, batch in stale:
            del owner.batches[batch]
        return bool(stale)

    def ration(self, size: int | None) -> None:
        """Lowers the budget for a while, or with None restores it."""
        self._short_budget = size or 0
        self._short_until = 0 if size is None else time.monotonic() + SHORTAGE_SECONDS

    def _budget(self) -> int:
        if time.monotonic() < self._short_until:
            return self._short_budget
        if self.limits.memory is not None:
            return self.limits.memory
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return (torch.cuda.mem_get_info(self.device)[0] + cached + self.held()) // 2

    def _idle(self) -> list[tuple[Owner, Batch]]:
        """The one that was used longest ago comes first."""
        every = [(owner, batch) for owner in self.owners for batch in owner.batches]
        idle = [each for each in every if all(task.is_over() for task in each[1].tasks.values())]
        return sorted(idle, key=lambda each: each[1].last_used)


def shared_device(device: torch.device) -> SharedDevice:
    """Models on a CPU need not take turns."""
    if device.type == "cpu":
        return SharedDevice(device, Limits(rows=64, steps=1, memory=2 << 30))
    return _gpus.setdefault(device, SharedDevice(device, GPU_LIMITS))


_gpus: dict[torch.device, SharedDevice] = {}
