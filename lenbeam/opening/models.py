"""The models of a Translator, whether it has one or many."""

import os
from dataclasses import replace
from typing import Any

from lenbeam._util.checks import check_choice, check_count
from lenbeam.errors import OptionError
from lenbeam.models.catalogue.routing import ModelCollection
from lenbeam.models.checkpoint import Pair
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.pool import ModelPool
from lenbeam.opening.single import OpenModel
from lenbeam.options import ENSEMBLES, MAX_MODELS, checked_options, is_text
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.plan import Plan


class Models:
    """Checks a Translator's arguments at once, and loads nothing until it is needed.

    So a job can hold a plan, find that nothing is to be translated, and never pay for a model.
    """

    def __init__(self, arguments: TranslatorArguments) -> None:
        checked_options(source=arguments.source, target=arguments.target)
        arguments.placement()
        check_choice("ensemble", arguments.ensemble, ENSEMBLES)
        max_models = check_count("max_models", arguments.max_models, MAX_MODELS, lowest=2)
        self._collection = _find_collection(arguments)
        if self._collection:
            _check_for_many(arguments, self._collection.name)
        for name, text in ("prefix", arguments.prefix), ("prompt", arguments.prompt):
            if text is not None and not is_text(text):
                raise OptionError(f"{name} must be text, not {text!r}")
        if arguments.prompt is not None and arguments.prompt.count("{text}") != 1:
            raise OptionError(
                f"the prompt must have {{text}} once, where the text goes: {arguments.prompt!r}"
            )
        # Another process gets this very catalogue, whatever its own environment names.
        model = self._collection if arguments.model is None else arguments.model
        self._arguments = replace(arguments, model=model, max_models=max_models)
        self._keywords = self._arguments.keywords()
        self._opened: OpenModel | ModelPool | None = None

    def plan(self, **options: Any) -> Plan:
        """Returns the plan of a call with those options."""
        return Plan(self, self._keywords, checked_options(**options))

    def open(self) -> OpenModel | ModelPool:
        """Loads what the arguments name. Threads may share these models only after that."""
        if self._opened is None:
            if self._collection:
                self._opened = ModelPool(self._collection, self._arguments)
            else:
                self._opened = OpenModel(self._arguments)
        return self._opened

    def pairs(self) -> list[Pair]:
        return self.open().pairs()

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """Returns one pipeline, or two with English between them.

        A language that is None is the one of the arguments.
        """
        default_source, default_target = self._arguments.pair
        if source is None:
            source = default_source
        if target is None:
            target = default_target
        return self.open().pipelines(source, target)


def _find_collection(arguments: TranslatorArguments) -> ModelCollection | None:
    """Returns the catalogue or the folder of models that the arguments name, if they name one."""
    if len(arguments.members) != 1:
        return None
    (model,) = arguments.members
    if isinstance(model, str | os.PathLike):
        from lenbeam.models.catalogue.folder import folder_of_models

        return folder_of_models(model)
    from lenbeam.models.catalogue.install import Catalogue

    if model is None:
        return Catalogue()
    return model if isinstance(model, Catalogue) else None


def _check_for_many(arguments: TranslatorArguments, collection_name: str) -> None:
    for name in "prefix", "prompt", "predictor", "weights":
        value = getattr(arguments, name)
        if value is not None and value is not False:
            raise OptionError(f"{collection_name} has many models, so it takes no {name}")
