"""Puts a checkpoint on a back end."""

from importlib.util import find_spec

from lenbeam import machine
from lenbeam.backends import Backend
from lenbeam.backends.native import NativeBackend
from lenbeam.checkpoints.checkpoint import Checkpoint, Task
from lenbeam.errors import OptionError
from lenbeam.length.predictor import Predictor
from lenbeam.pipeline import Pipeline

# The precisions of each back end, its default first.
PRECISIONS = {"native": ("int8", "float32"), "reference": ("float32",)}


def require_extra(purpose: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise OptionError(f"{purpose} needs {module}: install lenbeam with its [torch] extra")


def open_pipeline(
    checkpoint: Checkpoint,
    task: Task,
    predictor: Predictor | None = None,
    backend: str = "native",
    precision: str = "int8",
    threads: int | None = None,
) -> Pipeline:
    spec = checkpoint.spec
    engine: Backend
    if backend == "native":
        threads = threads or machine.usable_cores()
        engine = NativeBackend(spec, checkpoint.read, predictor, precision, threads)
    else:
        engine = _open_reference(checkpoint, predictor, threads)
    head, alpha = spec.length_head, checkpoint.alpha
    if predictor:
        head, alpha = predictor.facts.head, predictor.facts.alpha
    return Pipeline(spec, checkpoint.tokenizer, task.prefix, engine, head, alpha if head else None)


def _open_reference(
    checkpoint: Checkpoint, predictor: Predictor | None, threads: int | None
) -> Backend:
    require_extra("the reference back end", "torch")
    import torch

    from lenbeam.backends.reference import ReferenceBackend
    from lenbeam.nn.transformer import Transformer

    if threads is not None:
        torch.set_num_threads(threads)
    spec = checkpoint.spec
    model = Transformer.load(spec, checkpoint.read, predictor)
    return ReferenceBackend(model, spec.start, spec.eos)
