"""Puts one model, or one ensemble, on a back end, and makes a pipeline for each pair."""

import functools
import os
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lenbeam._util import cache, machine, shutdown
from lenbeam._util.checks import check_path
from lenbeam.backends import Backend
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.placement import Placement
from lenbeam.errors import OptionError, UndecidedError
from lenbeam.languages import short_code
from lenbeam.models.checkpoint import Checkpoint, Pair, SearchDefaults, Task, instruction_for
from lenbeam.models.predictor import Predictor, load_predictor
from lenbeam.models.profile import Profile
from lenbeam.models.prompts import PromptedCheckpoint
from lenbeam.models.spec import ModelSpec
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.fitting import FittedModel, check_partners, fit, load_member
from lenbeam.opening.memo import remember
from lenbeam.translate.members import EnsembleMembers, Member
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.quality.heads import METHOD, Heads, find_heads

Tasks = tuple[Task, ...]  # One for each member.


class OpenModel:
    @shutdown.postponed()
    def __init__(self, arguments: TranslatorArguments) -> None:
        self._arguments = arguments
        self._weights = arguments.member_weights()
        self._is_linear = arguments.ensemble == "linear"
        self._members = [load_member(model) for model in arguments.members]
        self._placement = self._place(arguments.placement())
        self._native: NativeBackend | None = None
        self._by_tasks: dict[Tasks, Pipeline] = {}
        self._by_pair: dict[Pair, Pipeline] = {}
        try:
            tasks = self._tasks(arguments.pair)
        except UndecidedError:  # Each call will name its languages.
            tasks = ()
        self._predictor_path: Path | None = None
        self._predictor = self._load_predictor(tasks[0] if tasks else None)
        if tasks:
            self._by_pair[arguments.pair] = self._pipeline(tasks)
        elif self._placement.backend == "native":
            self._native_backend()  # So that a damaged model is refused now.
            self._release_files()

    def pairs(self) -> list[Pair]:
        """Returns the pairs that all members have. One that declares none takes any."""
        declared = [member.pairs() for member in self._members]
        declared = [pairs for pairs in declared if pairs]
        if not declared:
            return []
        common = set(declared[0]).intersection(*declared[1:])
        return [pair for pair in declared[0] if pair in common]

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """Returns the pair's only pipeline."""
        pair = source, target
        pipeline = self._by_pair.get(pair)
        if pipeline is None:
            pipeline = remember(self._by_pair, pair, self._pipeline(self._tasks(pair)))
        return [pipeline]

    def _place(self, placement: Placement) -> Placement:
        """Settles the back end, now that the model is known."""
        first = self._members[0]
        if len(self._members) > 1:
            if any(member.spec.is_decoder_only() for member in self._members):
                raise OptionError("a decoder-only model cannot be part of an ensemble")
            placement = placement.in_pytorch("an ensemble")
        elif not isinstance(first, Checkpoint):
            placement = placement.in_pytorch("a model of your own")
        elif not isinstance(first.spec, ModelSpec):
            placement = placement.in_pytorch("a recurrent model")
        return replace(placement, backend=placement.backend_name())

    def _load_predictor(self, task: Task | None) -> Predictor | None:
        """Returns the caller's predictor, which is for the first member."""
        predictor = self._arguments.predictor
        if predictor is None or predictor is False:
            return None
        if isinstance(predictor, Predictor):
            return predictor
        first = self._members[0]
        if not isinstance(first, Checkpoint):
            raise OptionError(
                "a model of your own takes no predictor: give it a predict_length method"
            )
        self._predictor_path = check_path("predictor", predictor).absolute()
        return load_predictor(self._predictor_path, first, task)

    def _tasks(self, pair: Pair) -> Tasks:
        given = self._arguments.prefix, self._arguments.prompt
        return tuple(
            member.task_for(*pair, instruction_for(member.name, member.spec, *given))
            for member in self._members
        )

    def _pipeline(self, tasks: Tasks) -> Pipeline:
        pipeline = self._by_tasks.get(tasks)
        if pipeline is None:
            pipeline = remember(self._by_tasks, tasks, self._make_pipeline(tasks))
            self._release_files()
        return pipeline

    @shutdown.postponed()
    def _make_pipeline(self, tasks: Tasks) -> Pipeline:
        fitted = self._fit(tasks)
        model, task, predictor, _, _ = fitted[0]
        members = EnsembleMembers(
            Member(member.model.spec, member.model.codec(member.task)) for member in fitted
        )
        weights_identity = self._identity(fitted)
        backend = self._backend(fitted, weights_identity)
        search_defaults = model.search_defaults.get(task.prefix)
        if search_defaults is None and task.prefix.lower().startswith("summar"):
            search_defaults = SearchDefaults()
        heads = [member.head for member in fitted if member.head]
        alphas = [member.alpha for member in fitted if member.alpha is not None]
        # A GPU computes every logit anyway, so to narrow the vocabulary would only add work.
        may_narrow = len(fitted) == 1 and self._placement.device == "cpu"
        paths = self._model_paths()
        if self._predictor_path:
            paths.append(self._predictor_path)
        return Pipeline(
            members=members,
            backend=backend,
            task=task,
            source_language=short_code(task.source or "en"),
            target_language=short_code(task.target) if task.target else "",
            profile=model.profile,
            search_defaults=search_defaults,
            head=heads[0] if heads else None,
            alpha=statistics.fmean(alphas) if alphas else None,
            counts=(predictor and predictor.facts.counts) or model.counts,
            has_sketch=may_narrow and bool(predictor and predictor.sketch),
            has_shortlist=may_narrow and isinstance(model, Checkpoint) and bool(model.shortlist),
            find_heads=self._head_finder(backend, members, tasks, model.profile),
            paths=tuple(paths),
            identity=cache.stamp([], weights_identity, tasks, alphas, machine.instruction_set()),
        )

    def _fit(self, tasks: Tasks) -> list[FittedModel]:
        use_shipped = self._arguments.predictor is not False
        fitted: list[FittedModel] = []
        for member, task in zip(self._members, tasks, strict=True):
            predictor = None if fitted else self._predictor
            fitted.append(fit(member, task, predictor, use_shipped=use_shipped))
        for other in fitted[1:]:
            check_partners(fitted[0], other)
        return fitted

    def _model_paths(self) -> list[Path]:
        return [path for member in self._members for path in member.paths]

    def _has_files(self) -> bool:
        """Whether every member is on disk, so that what is worked out from it can be kept."""
        return all(member.paths for member in self._members)

    def _identity(self, fitted: list[FittedModel]) -> str:
        """Returns a stamp that two back ends share only if they compute the same."""
        members = [
            (member.model.spec, member.predictor and member.predictor.digest()) for member in fitted
        ]
        mixture = self._weights, self._is_linear
        placement = replace(self._placement, threads=None)
        stamp = cache.stamp(self._model_paths(), (members, mixture), placement)
        # Nothing tells the weights of a model in memory from others of the same shape.
        return stamp if self._has_files() else cache.stamp([], stamp, os.urandom(16))

    def _head_finder(
        self, backend: Backend, members: EnsembleMembers, tasks: Tasks, profile: Profile
    ) -> Callable[[], Heads | None]:
        """Returns what finds the heads that align words, or reads them from the cache."""
        first = self._members[0]
        if isinstance(first, PromptedCheckpoint) and not tasks[0].prefix:
            # Its commonest words are English, and the same heads serve all its pairs.
            tasks = (first.task_for("en", "fr", None),)
            members = EnsembleMembers([Member(first.spec, first.codec(tasks[0]))])
        find = functools.partial(find_heads, backend, members, tasks[0].source, profile.guided_head)
        if not self._has_files():
            return find
        mixture = self._weights, self._is_linear
        precision = self._placement.precision or self._placement.backend == "native"
        name = f"heads-{cache.stamp([], METHOD, tasks, mixture, precision)}"
        stored_type: Any = Heads | None
        return functools.partial(cache.remember, self._model_paths(), name, stored_type, find)

    def _backend(self, fitted: list[FittedModel], identity: str) -> Backend:
        if self._placement.backend == "native":
            return self._native_backend().with_predictor(fitted[0].predictor)
        from lenbeam.backends.torch.devices import use_threads

        use_threads(self._placement.threads)
        if self._has_files():
            return cache.shared(identity, functools.partial(self._pytorch_backend, fitted))
        return self._pytorch_backend(fitted)

    def _native_backend(self) -> NativeBackend:
        """Returns the one engine that serves all pairs."""
        if self._native is None:
            (checkpoint,) = self._members
            assert isinstance(checkpoint, Checkpoint)
            precision = self._placement.precision or "int8"
            self._native = NativeBackend(checkpoint, precision, self._placement.threads)
        return self._native

    def _pytorch_backend(self, fitted: list[FittedModel]) -> Backend:
        from lenbeam.backends.torch.devices import open_in_pytorch
        from lenbeam.nn.architectures import load_model

        models = [
            load_model(model, predictor) if isinstance(model, Checkpoint) else model
            for model, _, predictor, _, _ in fitted
        ]
        specs = [member.spec for member in self._members]
        return open_in_pytorch(models, specs, self._weights, self._is_linear, self._placement)

    def _release_files(self) -> None:
        """Frees what was unpacked from the weights' files, now that the back end has its own."""
        for member in self._members:
            if isinstance(member, Checkpoint):
                member.release()
