"""Puts a model, or an ensemble of them, on a back end."""

import math
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lenbeam import cache, machine
from lenbeam.backends import Backend
from lenbeam.backends.native import NativeBackend
from lenbeam.checkpoints import load_checkpoint
from lenbeam.checkpoints.checkpoint import Checkpoint, Habits, Task
from lenbeam.checkpoints.languages import short_code
from lenbeam.checkpoints.spec import Interface, ModelSpec
from lenbeam.decoding.members import Member, Members
from lenbeam.errors import ModelError, OptionError
from lenbeam.length.counts import LengthCounts
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.length.predictor import Predictor, load_predictor, shipped_predictor
from lenbeam.length.spec import HeadSpec
from lenbeam.options import check_choice
from lenbeam.pipeline import Pipeline, is_text
from lenbeam.placement import Placement, require_extra
from lenbeam.text.codec import Codec

if TYPE_CHECKING:
    from lenbeam.nn.protocol import Model

ENSEMBLES = ("linear", "log-linear")


@dataclass(frozen=True)
class _Loaded:
    """A model for one task, which is on no back end yet."""

    name: str
    member: Member
    task: Task
    network: "Checkpoint | Model"
    predictor: Predictor | None = None
    habits: Habits | None = None
    head: HeadSpec | None = None
    alpha: float | None = None
    counts: LengthCounts | None = None
    paths: tuple[Path, ...] = ()


def load_pipeline(
    model: object,
    *,
    source: str | None = None,
    target: str | None = None,
    prefix: str | None = None,
    predictor: str | os.PathLike[str] | None = None,
    weights: Sequence[float] | None = None,
    ensemble: str = "linear",
    **where: Any,
) -> Pipeline:
    """From the arguments of a Translator."""
    placement, models = Placement(**where), model if isinstance(model, list | tuple) else [model]
    if prefix is not None and not (isinstance(prefix, str) and is_text(prefix)):
        raise OptionError(f"prefix must be text, not {prefix!r}")
    check_choice("ensemble", ensemble, ENSEMBLES)
    weights = _checked_weights(weights, len(models))
    loaded = [
        _load(each, (source, target, prefix), None if index else predictor)
        for index, each in enumerate(models)
    ]
    for other in loaded[1:]:
        _check_partners(loaded[0], other)
    return _open(loaded, placement, weights, ensemble == "linear")


def open_pipeline(
    checkpoint: Checkpoint, task: Task, predictor: Predictor | None, placement: Placement
) -> Pipeline:
    return _open([_for_task(checkpoint, task, predictor)], placement, [1], is_linear=True)


def _checked_weights(given: Sequence[float] | None, count: int) -> list[float]:
    if not count:
        raise OptionError("the list of models is empty")
    if given is None:
        return [1.0] * count
    if not hasattr(given, "__len__") or len(given) != count:
        raise OptionError(f"there must be one weight for each model, so {count}, not {given!r}")
    if not all(isinstance(each, Real) and 0 < float(each) < math.inf for each in given):
        raise OptionError(f"the weights must be numbers above 0, not {given!r}")
    return [float(each) / max(given) for each in given]


def _load(
    model: object,
    asked: tuple[str | None, str | None, str | None],
    predictor: str | os.PathLike[str] | None,
) -> _Loaded:
    if isinstance(model, str | os.PathLike):
        checkpoint = load_checkpoint(model)
        task = checkpoint.task_for(*asked)
        if predictor is None:
            return _for_task(checkpoint, task, shipped_predictor(checkpoint, task))
        fitted = load_predictor(Path(predictor).expanduser(), checkpoint, task)
        return _for_task(checkpoint, task, fitted)
    require_extra("a model that is neither a name nor a folder", "torch")
    from lenbeam.nn.users_model import UsersModel

    if predictor is not None:
        raise OptionError("a model of your own takes no predictor: give it a predict_length method")
    own, task = UsersModel(model), Task(asked[0], asked[1], asked[2] or "")
    member = Member(own.spec, Codec(own.tokenizer, own.spec.eos, task.prefix))
    return _Loaded(own.name, member, task, own, alpha=DEFAULT_ALPHA if own.predicts else None)


def _for_task(checkpoint: Checkpoint, task: Task, predictor: Predictor | None) -> _Loaded:
    head, alpha, counts = checkpoint.spec.length_head, checkpoint.alpha, checkpoint.counts
    if predictor:
        facts = predictor.facts
        head, alpha, counts = facts.head, facts.alpha, facts.counts or counts
    habits = checkpoint.habits.get(task.prefix)
    if habits is None and task.prefix.lower().startswith("summar"):
        habits = Habits()
    member = Member(checkpoint.spec, checkpoint.codec(task))
    lengths = head, alpha if head else None, counts
    return _Loaded(
        checkpoint.name, member, task, checkpoint, predictor, habits, *lengths, checkpoint.paths
    )


def _check_partners(first: _Loaded, other: _Loaded) -> None:
    def target_side(spec: Interface, codec: Codec) -> object:
        tokens = spec.vocabulary, spec.start, spec.eos, codec.frame.start, codec.frame.forced
        return tokens, codec.tokenizer.vocabularies()[1]

    if not other.member.spec.translates():
        raise ModelError(f"{other.name} was trained as length-only, so it cannot translate")
    if target_side(*first.member) != target_side(*other.member):
        raise ModelError(
            f"{first.name} and {other.name} have different target vocabularies or special tokens, "
            "and the members of an ensemble must share them"
        )
    if len({first.task.target, other.task.target} - {None}) > 1:
        raise ModelError(f"{first.name} translates {first.task}, and {other.name} {other.task}")


def _open(
    loaded: list[_Loaded], placement: Placement, weights: list[float], is_linear: bool
) -> Pipeline:
    first, members = loaded[0], Members(tuple(each.member for each in loaded))
    if len(loaded) > 1:
        placement = placement.in_pytorch("an ensemble")
    elif not isinstance(first.network, Checkpoint):
        placement = placement.in_pytorch("a model of your own")
    elif not isinstance(first.network.spec, ModelSpec):
        placement = placement.in_pytorch("a recurrent model")
    placement = replace(placement, backend=placement.backend_name())
    backend: Backend
    if placement.backend == "native":
        assert isinstance(first.network, Checkpoint)
        threads = placement.threads or machine.usable_cores()
        backend = NativeBackend(
            first.network, first.predictor, placement.precision or "int8", threads
        )
    else:
        backend = _open_in_pytorch(loaded, members.spec, placement, weights, is_linear)
    alphas = [each.alpha for each in loaded if each.alpha is not None]
    facts = [(e.member.spec, e.task, e.predictor and e.predictor.facts, e.alpha) for e in loaded]
    settings = weights, is_linear, replace(placement, threads=None), machine.instruction_set()
    return Pipeline(
        members,
        backend,
        short_code(first.task.source or "en"),
        first.habits,
        next((each.head for each in loaded if each.head), None),
        statistics.fmean(alphas) if alphas else None,
        cache.stamp([path for each in loaded for path in each.paths], facts, *settings),
        first.counts,
        len(loaded) == 1 and bool(first.predictor and first.predictor.sketch),
        short_code(first.task.target) if first.task.target else "",
    )


def _open_in_pytorch(
    loaded: list[_Loaded],
    spec: Interface,
    placement: Placement,
    weights: list[float],
    is_linear: bool,
) -> Backend:
    import torch

    from lenbeam.backends.reference import ReferenceBackend
    from lenbeam.backends.torch.devices import find_device, open_torch
    from lenbeam.nn.architectures import load_model
    from lenbeam.nn.ensemble import Ensemble

    device = find_device(placement.device)
    if placement.threads is not None:
        torch.set_num_threads(placement.threads)
    models = [
        load_model(e.network, e.predictor) if isinstance(e.network, Checkpoint) else e.network
        for e in loaded
    ]
    model, specs = models[0], [each.member.spec for each in loaded]
    if len(models) > 1:
        model = Ensemble(models, [each.source_tokens() for each in specs], weights, is_linear)
        spec = replace(spec, max_source=sum(each.max_source for each in specs))
    if placement.backend == "reference":
        return ReferenceBackend(model, spec.start, spec.eos)
    return open_torch(model, spec, device, placement.precision)
