"""The processes of a run, one or several under torchrun, and what each computes on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

# The optimizer imports this too, and its functions keep the process group of that moment as their
# default. Such a group is never freed, and its threads can abort the process as Python exits.
import torch.distributed.nn
from torch import distributed

from lenbeam._util import machine
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.training.config import Training

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    rank: int
    count: int
    device: torch.device
    dtype: torch.dtype  # Of the matrix products. Weights and losses are always float32.

    def on_first(self, work: Callable[[], T]) -> T:
        """Runs it in the first process alone. All get its result, or raise its error."""
        if self.count == 1:
            return work()
        outcome: list[T | LenbeamError | None] = [None]
        if self.rank == 0:
            try:
                outcome = [work()]
            except LenbeamError as error:
                outcome = [LenbeamError(str(error))]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], LenbeamError):
            raise outcome[0]
        return outcome[0]  # type: ignore[return-value]


@contextmanager
def join_processes(settings: Training) -> Iterator[Processes]:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise OptionError("the config asks for the device cuda, and PyTorch finds no GPU")
    device = torch.device("cpu")
    if settings.device != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    torch.set_num_threads(settings.threads or max(machine.usable_cores() // neighbours, 1))
    dtype = _best_dtype(device) if settings.precision == "auto" else settings.precision
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(0, 1, device, getattr(torch, dtype))
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        rank, count = distributed.get_rank(), distributed.get_world_size()
        yield Processes(rank, count, device, getattr(torch, dtype))
    finally:
        distributed.destroy_process_group()


def _best_dtype(device: torch.device) -> str:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return "bfloat16" if native else "float32"
