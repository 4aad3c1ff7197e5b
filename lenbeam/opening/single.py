"""Puts a model, or an ensemble of them, on a back end, and makes a pipeline for each pair."""

import functools
import itertools
import os
import statistics
import threading
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lenbeam._util import cache, machine
from lenbeam._util.checks import check_choice, check_path, check_positive, require_extra
from lenbeam.backends import Backend
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.placement import Placement
from lenbeam.errors import ModelError, OptionError, UndecidedError
from lenbeam.languages import READ_AS, short_code
from lenbeam.length.policies import DEFAULT_ALPHA
from lenbeam.length.spec import HeadSpec
from lenbeam.models.checkpoint import Checkpoint, Pair, SearchDefaults, Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.models.predictor import Predictor, load_predictor, shipped_predictor
from lenbeam.models.spec import ModelSpec
from lenbeam.options import ENSEMBLES, is_text
from lenbeam.translate.heads import METHOD, Heads, find_heads
from lenbeam.translate.members import EnsembleMembers, Member
from lenbeam.translate.pipeline import Pipeline

if TYPE_CHECKING:
    from lenbeam.models.catalogue.routing import Models, Step
    from lenbeam.nn.users_model import UsersModel

MOST_PAIRS = 1024
Value = TypeVar("Value")


class _Fitted(NamedTuple):
    """A model for one task."""

    checkpoint: "Checkpoint | UsersModel"
    task: Task
    predictor: Predictor | None
    head: HeadSpec | None
    alpha: float | None  # None if it predicts no lengths.


class OpenModel:
    def __init__(
        self,
        model: object,
        pair: Pair,
        placement: Placement,
        prefix: str | None,
        predictor: object,
        weights: Sequence[float] | None,
        ensemble: str,
    ) -> None:
        """From the arguments of a Translator. A Checkpoint and a Predictor do for their files."""
        models = model if isinstance(model, list | tuple) else [model]
        if prefix is not None and not is_text(prefix):
            raise OptionError(f"prefix must be text, not {prefix!r}")
        check_choice("ensemble", ensemble, ENSEMBLES)
        self._mixture = _checked_weights(weights, len(models)), ensemble == "linear"
        self._pair, self._prefix, self._ships = pair, prefix, predictor is not False
        self._checkpoints = list(map(_load, models))
        self._placement = self._place(placement)
        self._pipelines: dict[tuple[Task, ...], Pipeline] = {}
        self._asked: dict[Pair, Pipeline] = {}
        try:
            tasks = self._tasks(pair)
        except UndecidedError:
            tasks = ()
        self._predictor_paths: list[Path] = []
        self._predictor = self._load_predictor(predictor, tasks[0] if tasks else None)
        if tasks:
            self._asked[pair] = self._open(tasks)
        elif self._placement.backend == "native":
            self._native  # noqa: B018 (so that a damaged model is refused now)
            self._release()

    def pairs(self) -> list[Pair]:
        first, *others = [found for each in self._checkpoints if (found := each.pairs())] or [[]]
        shared = set(first).intersection(*others)
        return [pair for pair in first if pair in shared]

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """The only one. A language that is None is the one that it was opened with."""
        pair = _filled((source, target), self._pair)
        return [self._asked.get(pair) or _keep(self._asked, pair, self._open(self._tasks(pair)))]

    def _load_predictor(self, given: object, task: Task | None) -> Predictor | None:
        if given is None or given is False or isinstance(given, Predictor):
            return given or None
        if not isinstance(checkpoint := self._checkpoints[0], Checkpoint):
            raise OptionError(
                "a model of your own takes no predictor: give it a predict_length method"
            )
        self._predictor_paths = [check_path("predictor", given).absolute()]
        return load_predictor(self._predictor_paths[0], checkpoint, task)

    def _place(self, placement: Placement) -> Placement:
        if len(self._checkpoints) > 1:
            placement = placement.in_pytorch("an ensemble")
        elif not isinstance(self._checkpoints[0], Checkpoint):
            placement = placement.in_pytorch("a model of your own")
        elif not isinstance(self._checkpoints[0].spec, ModelSpec):
            placement = placement.in_pytorch("a recurrent model")
        return replace(placement, backend=placement.backend_name())

    def _tasks(self, pair: Pair) -> tuple[Task, ...]:
        return tuple(each.task_for(*pair, self._prefix) for each in self._checkpoints)

    def _fit(self, index: int, task: Task) -> _Fitted:
        model, predictor = self._checkpoints[index], None
        if not isinstance(model, Checkpoint):
            return _Fitted(model, task, None, None, DEFAULT_ALPHA if model.predicts else None)
        if index == 0 and self._predictor and self._predictor.facts.task.serves(task):
            predictor = self._predictor
        elif self._ships:
            predictor = shipped_predictor(model, task)
        if predictor:
            return _Fitted(model, task, predictor, predictor.facts.head, predictor.facts.alpha)
        head = model.spec.length_head
        return _Fitted(model, task, None, head, model.alpha if head else None)

    def _open(self, tasks: tuple[Task, ...]) -> Pipeline:
        if known := self._pipelines.get(tasks):
            return known
        fitted = [self._fit(*each) for each in enumerate(tasks)]
        checkpoint, task, predictor, _, _ = fitted[0]
        for other in fitted[1:]:
            _check_partners(fitted[0], other)
        defaults = checkpoint.search_defaults.get(task.prefix)
        if defaults is None and task.prefix.lower().startswith("summar"):
            defaults = SearchDefaults()
        alphas = [each.alpha for each in fitted if each.alpha is not None]
        paths = [path for each in self._checkpoints for path in each.paths]
        facts = [(c.spec, p and p.digest()) for c, _, p, _, _ in fitted], self._mixture
        model = cache.stamp(paths, facts, replace(self._placement, threads=None))
        members = EnsembleMembers(Member(c.spec, c.codec(t)) for c, t, *_ in fitted)
        backend = self._backend(fitted, model)
        find = functools.partial(find_heads, backend, members)
        if all(each.paths for each in self._checkpoints):
            precision = self._placement.precision or self._placement.backend == "native"
            kind: Any = Heads | None
            name = f"heads-{cache.stamp([], METHOD, tasks, self._mixture, precision)}"
            find = functools.partial(cache.remember, paths, name, kind, find)
        pipeline = Pipeline(
            members=members,
            backend=backend,
            task=task,
            source_language=short_code(task.source or "en"),
            target_language=short_code(task.target) if task.target else "",
            search_defaults=defaults,
            profile=checkpoint.profile,
            head=next((each.head for each in fitted if each.head), None),
            alpha=statistics.fmean(alphas) if alphas else None,
            counts=(predictor and predictor.facts.counts) or checkpoint.counts,
            sketched=len(fitted) == 1 and bool(predictor and predictor.sketch),
            listed=len(fitted) == 1 and bool(getattr(checkpoint, "shortlist", None)),
            find_heads=find,
            paths=(*paths, *self._predictor_paths),
            identity=cache.stamp([], model, tasks, alphas, machine.instruction_set()),
        )
        self._release()
        return _keep(self._pipelines, tasks, pipeline)

    def _release(self) -> None:
        for each in self._checkpoints:
            if isinstance(each, Checkpoint):
                each.release()

    @functools.cached_property
    def _native(self) -> NativeBackend:
        assert isinstance(self._checkpoints[0], Checkpoint)
        precision = self._placement.precision or "int8"
        return NativeBackend(self._checkpoints[0], precision, self._placement.threads)

    def _backend(self, fitted: list[_Fitted], identity: str) -> Backend:
        if self._placement.backend == "native":
            return self._native.with_predictor(fitted[0].predictor)
        from lenbeam.backends.torch.devices import open_in_pytorch, use_threads
        from lenbeam.nn.architectures import load_model

        def make() -> Backend:
            models = [
                load_model(each, predictor) if isinstance(each, Checkpoint) else each
                for each, _, predictor, _, _ in fitted
            ]
            specs = [each.spec for each in self._checkpoints]
            return open_in_pytorch(models, specs, *self._mixture, self._placement)

        use_threads(self._placement.threads)
        has_files = all(each.paths for each in self._checkpoints)
        return cache.shared(identity, make) if has_files else make()


class OpenModels:
    """A folder's models or a catalogue's, each opened on first use.

    Past `most`, it forgets the one that was used longest ago. A call holds its own pipelines, so
    that model's memory goes when its last call has ended.
    """

    def __init__(
        self, models: "Models", pair: Pair, placement: Placement, ships: bool, most: int
    ) -> None:
        self._models, self._pair, self._placement = models, pair, placement
        self._ships, self._most = ships, most
        self._routes: dict[Pair, list[Step]] = {}
        self._paths: dict[Step, Path] = {}
        self._open: dict[Path, OpenModel] = {}
        self._used: dict[Path, int] = {}
        self._clock = itertools.count()
        # One for each model, so that its download holds up no other. A forked child has its own.
        self._locks: dict[tuple[int, Path], threading.Lock] = {}
        if None not in pair:
            self.pipelines(*pair)

    def pairs(self) -> list[Pair]:
        from lenbeam.models.catalogue.routing import every_pair

        return list(every_pair(self._models.steps()))

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """One, or two with English between them."""
        pair = source, target = _filled((source, target), self._pair)
        if source is None or target is None:
            raise UndecidedError(
                f"{self._models.name} has many models, so it needs both a source and a target "
                "language to choose one"
            )
        route = self._routes.get(pair) or _keep(
            self._routes, pair, self._models.route(source, target)
        )
        return [
            self._model((read, to)).pipelines(source if read in READ_AS.values() else read, to)[0]
            for read, to in route
        ]

    def _model(self, step: "Step") -> OpenModel:
        if (path := self._paths.get(step)) not in self._open or path is None:
            path = self._paths[step] = self._models.locate(step)
        self._used[path] = next(self._clock)
        if model := self._open.get(path):
            return model
        with self._locks.setdefault((os.getpid(), path), threading.Lock()):
            if (model := self._open.get(path)) is None:
                model = self._open[path] = self._load(path, step)
                self._used[path] = next(self._clock)
                for stale in sorted(self._open.copy(), key=self._used.__getitem__)[: -self._most]:
                    self._open.pop(stale, None)
        return model

    def _load(self, path: Path, step: "Step") -> OpenModel:
        predictor = None if self._ships else False
        with self._models.loading(step):
            checkpoint = load_checkpoint(path)
            if not (checkpoint.tasks or checkpoint.tags):  # Its folder's name gave the languages.
                checkpoint = replace(checkpoint, tasks=(Task(*step, ""),))
            return OpenModel(checkpoint, step, self._placement, None, predictor, None, "linear")


def find_models(model: object) -> "Models | None":
    """What a Translator's `model` names, if that is the catalogue or a folder of models."""
    if isinstance(model, list | tuple) and len(model) == 1:
        (model,) = model
    if isinstance(model, str | PathLike):
        from lenbeam.models.catalogue.folder import folder_of_models

        return folder_of_models(model)
    from lenbeam.models.catalogue.install import Catalogue

    model = Catalogue() if model is None else model
    return model if isinstance(model, Catalogue) else None


def gpu_facts(*, check: bool) -> dict[str, str]:
    """Which kernels are in use, or why none is. That is an error if they are to be checked."""
    try:
        require_extra("a GPU", "torch", "triton", extra="gpu")
        from lenbeam.backends.torch import devices

        return devices.gpu_facts(check=check)
    except OptionError as error:
        if check:
            raise
        built = "were" if find_spec("lenbeam._cuda") else "were not"
        return {"GPU kernels": f"none in use ({error}); the CUDA kernels {built} built"}


def _keep(known: dict[Any, Value], key: object, value: Value) -> Value:
    """A language has endless spellings, so it forgets all when it is full."""
    if len(known) >= MOST_PAIRS:
        known.clear()
    return known.setdefault(key, value)


def _filled(pair: Pair, defaults: Pair) -> Pair:
    source, target = pair
    return defaults[0] if source is None else source, defaults[1] if target is None else target


def _load(model: object) -> "Checkpoint | UsersModel":
    if isinstance(model, Checkpoint):
        return model
    if isinstance(model, str | PathLike):
        return load_checkpoint(model)
    require_extra("a model that is neither a name nor a folder", "torch")
    from lenbeam.nn.users_model import UsersModel

    return UsersModel(model)


def _checked_weights(given: Sequence[float] | None, count: int) -> list[float]:
    if not count:
        raise OptionError("the list of models is empty")
    if given is None:
        return [1.0] * count
    if not hasattr(given, "__len__") or len(given) != count:
        raise OptionError(f"there must be one weight for each model, so {count}, not {given!r}")
    weights = [check_positive("each of the weights", each) for each in given]
    return [each / max(weights) for each in weights]


def _check_partners(first: _Fitted, other: _Fitted) -> None:
    def target_side(each: _Fitted) -> object:
        spec, codec = each.checkpoint.spec, each.checkpoint.codec(each.task)
        tokens = spec.vocabulary, spec.start, spec.eos, codec.frame.start, codec.frame.forced
        return tokens, codec.tokenizer.vocabularies()[1]

    one, another = first.checkpoint.name, other.checkpoint.name
    if not other.checkpoint.spec.translates():
        raise ModelError(f"{another} was trained as length-only, so it cannot translate")
    if target_side(first) != target_side(other):
        raise ModelError(
            f"{one} and {another} have different target vocabularies or special tokens, "
            "and the members of an ensemble must share them"
        )
    if len({first.task.target, other.task.target} - {None}) > 1:
        raise ModelError(f"{one} translates {first.task}, and {another} {other.task}")
