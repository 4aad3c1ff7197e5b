"""Puts a checkpoint on a back end."""

import os
import re
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lenbeam import cache, machine
from lenbeam.backends import Backend
from lenbeam.backends.native import NativeBackend
from lenbeam.checkpoints import load_checkpoint
from lenbeam.checkpoints.checkpoint import Checkpoint, Habits, Task
from lenbeam.checkpoints.languages import short_code
from lenbeam.errors import OptionError
from lenbeam.length.predictor import Predictor, load_predictor, shipped_predictor
from lenbeam.options import check_choice, check_threads
from lenbeam.pipeline import Pipeline, is_text

PRECISIONS = {
    "native": ("int8", "float32"),
    "torch": ("float32", "bfloat16", "float16"),
    "reference": ("float32",),
}


def require_extra(purpose: str, *modules: str, extra: str = "torch") -> None:
    for module in modules:
        if find_spec(module) is None:
            raise OptionError(f"{purpose} needs {module}: install lenbeam with its [{extra}] extra")


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where and how a model runs. None leaves the choice to the back end."""

    device: str = "cpu"
    backend: str = "auto"
    precision: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise OptionError(f"device must be cpu, cuda or cuda:N, not {self.device!r}")
        check_choice("backend", self.backend, ["auto", *PRECISIONS])
        check_threads(self.threads)
        name = self.backend_name()
        if self.precision is not None:
            check_choice(f"precision on the {name} back end", self.precision, PRECISIONS[name])
        if self.device != "cpu":
            if name != "torch":
                raise OptionError(f"the {name} back end runs only on a CPU")
            require_extra("a GPU", "torch", "triton", extra="gpu")
        elif name != "native":
            require_extra(f"the {name} back end", "torch")

    def backend_name(self) -> str:
        if self.backend != "auto":
            return self.backend
        return "native" if self.device == "cpu" else "torch"


def load_pipeline(
    model: str | os.PathLike[str],
    *,
    source: str | None = None,
    target: str | None = None,
    prefix: str | None = None,
    predictor: str | os.PathLike[str] | None = None,
    **where: Any,
) -> Pipeline:
    """From the arguments of a Translator."""
    placement = Placement(**where)
    if prefix is not None and not (isinstance(prefix, str) and is_text(prefix)):
        raise OptionError(f"prefix must be text, not {prefix!r}")
    checkpoint = load_checkpoint(model)
    task = checkpoint.task_for(source, target, prefix)
    if predictor is None:
        fitted = shipped_predictor(checkpoint, task)
    else:
        fitted = load_predictor(Path(predictor).expanduser(), checkpoint, task)
    return open_pipeline(checkpoint, task, fitted, placement)


def open_pipeline(
    checkpoint: Checkpoint, task: Task, predictor: Predictor | None, placement: Placement
) -> Pipeline:
    spec = checkpoint.spec
    backend = _open_backend(checkpoint, predictor, placement)
    head, alpha = spec.length_head, checkpoint.alpha
    if predictor:
        head, alpha = predictor.facts.head, predictor.facts.alpha
    habits = checkpoint.habits.get(task.prefix)
    if habits is None and task.prefix.lower().startswith("summar"):
        habits = Habits()
    facts = spec, task, predictor and predictor.facts, replace(placement, threads=None)
    return Pipeline(
        spec,
        checkpoint.codec(task),
        backend,
        short_code(task.source or "en"),
        habits,
        head,
        alpha if head else None,
        cache.stamp(checkpoint.paths, *facts, machine.instruction_set()),
    )


def _open_backend(
    checkpoint: Checkpoint, predictor: Predictor | None, placement: Placement
) -> Backend:
    spec, precision = checkpoint.spec, placement.precision
    if placement.backend_name() == "native":
        threads = placement.threads or machine.usable_cores()
        return NativeBackend(checkpoint, predictor, precision or "int8", threads)
    import torch

    from lenbeam.backends.reference import ReferenceBackend
    from lenbeam.backends.torch.devices import find_device, open_torch
    from lenbeam.nn.transformer import Transformer

    device = find_device(placement.device)
    if placement.threads is not None:
        torch.set_num_threads(placement.threads)
    model = Transformer.load(spec, checkpoint.read, predictor)
    if placement.backend == "reference":
        return ReferenceBackend(model, spec.start, spec.eos)
    return open_torch(model, device, precision)
