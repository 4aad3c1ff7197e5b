"""The models of a folder or of the catalogue, each opened on first use."""

import itertools
import os
import threading
from dataclasses import replace
from pathlib import Path

from lenbeam._util import shutdown
from lenbeam.errors import UndecidedError
from lenbeam.languages import READ_AS
from lenbeam.models.catalogue.routing import ModelCollection, ModelPair, every_pair
from lenbeam.models.checkpoint import Pair, Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.memo import remember
from lenbeam.opening.single import OpenModel
from lenbeam.translate.pipeline import Pipeline


class ModelPool:
    """Past `max_models`, it forgets the model that was used longest ago.

    A call holds its own pipelines, so that model's memory goes when its last call has ended.
    """

    def __init__(self, collection: ModelCollection, arguments: TranslatorArguments) -> None:
        self._collection = collection
        self._arguments = arguments
        self._routes: dict[Pair, list[ModelPair]] = {}
        self._paths: dict[ModelPair, Path] = {}
        self._loaded: dict[Path, OpenModel] = {}
        self._last_used: dict[Path, int] = {}
        self._clock = itertools.count()
        # One for each model, so that its download holds up no other. A forked child has its own.
        self._locks: dict[tuple[int, Path], threading.Lock] = {}
        if None not in arguments.pair:
            self.pipelines(*arguments.pair)

    def pairs(self) -> list[Pair]:
        return list(every_pair(self._collection.pairs()))

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """Returns one pipeline, or two with English between them."""
        if source is None or target is None:
            raise UndecidedError(
                f"{self._collection.name} has many models, so it needs both a source and a target "
                "language to choose one"
            )
        route = self._routes.get((source, target))
        if route is None:
            route = remember(self._routes, (source, target), self._collection.route(source, target))
        pipelines = []
        for model_source, model_target in route:
            model = self._model((model_source, model_target))
            # A model that reads several languages as one is told which, for splitting sentences.
            language = source if model_source in READ_AS.values() else model_source
            pipelines += model.pipelines(language, model_target)
        return pipelines

    def _model(self, pair: ModelPair) -> OpenModel:
        path = self._paths.get(pair)
        if path is None or path not in self._loaded:
            path = self._paths[pair] = self._collection.locate(pair)
        self._last_used[path] = next(self._clock)
        model = self._loaded.get(path)
        if model:
            return model
        with self._locks.setdefault((os.getpid(), path), threading.Lock()):
            model = self._loaded.get(path)  # Another thread may have loaded it meanwhile.
            if model is None:
                model = self._loaded[path] = self._load(path, pair)
                self._last_used[path] = next(self._clock)
                self._forget_oldest()
        return model

    @shutdown.postponed()
    def _load(self, path: Path, pair: ModelPair) -> OpenModel:
        source, target = pair
        with self._collection.loading(pair):
            checkpoint = load_checkpoint(path)
            if not (checkpoint.tasks or checkpoint.tags):  # Its folder's name gave the languages.
                checkpoint = replace(checkpoint, tasks=(Task(source, target, ""),))
            arguments = replace(
                self._arguments,
                model=checkpoint,
                source=source,
                target=target,
                prefix=None,
                weights=None,
                ensemble="linear",
            )
            return OpenModel(arguments)

    def _forget_oldest(self) -> None:
        oldest_first = sorted(self._loaded.copy(), key=self._last_used.__getitem__)
        for path in oldest_first[: -self._arguments.max_models]:
            self._loaded.pop(path, None)
