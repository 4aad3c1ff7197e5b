"""The plan of a call: its options, and the route that a text takes through the models.

A plan never changes, and making one loads no model. call.py carries it out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from lenbeam.errors import ModelError, OptionError
from lenbeam.models.checkpoint import Pair
from lenbeam.options import AUTO, Options
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.settings import Settings


class PipelineSource(Protocol):
    """The models that a plan draws on."""

    def pairs(self) -> list[Pair]: ...

    def pipelines(self, source: str | None, target: str | None) -> list[Pipeline]:
        """Returns one pipeline, or two with English between them."""


class Route(NamedTuple):
    """The settings of the model that reads a text, and of the model that writes its translation.

    Most pairs have a model of their own, and then the two are the same.
    """

    first: Settings
    last: Settings

    @property
    def is_direct(self) -> bool:
        return self.first is self.last

    @property
    def pipelines(self) -> list[Pipeline]:
        if self.is_direct:
            return [self.last.pipeline]
        return [self.first.pipeline, self.last.pipeline]


@dataclass(frozen=True, eq=False)
class Plan:
    """What a call is to do.

    Attributes:
        arguments: The keywords of `Translator` with which another process opens the same models.
        substitute: A pipeline to use in place of the models' own, for measurements and tests.
    """

    models: PipelineSource
    arguments: Mapping[str, Any]
    options: Options
    substitute: Pipeline | None = None
    _routes: dict[str | None, Route] = field(default_factory=dict, init=False)

    @property
    def source(self) -> str | None:
        """The source language as the caller named it, in the call or in the constructor."""
        return self.options.source or self.arguments["source"]

    @property
    def target(self) -> str | None:
        """The target language as the caller named it, in the call or in the constructor."""
        return self.options.target or self.arguments["target"]

    def route(self, detected: str | None = None) -> Route:
        """Returns the route of a text. `detected` is its language, if the text itself has told.

        Each route is worked out once, since that loads models and reads the glossary.
        """
        source = detected if detected or self.source == AUTO else self.options.source
        if source not in self._routes:
            self._routes[source] = _make_route(self._pipelines(source), self.options)
        return self._routes[source]

    def languages(self, route: Route) -> tuple[str, str, str]:
        """Returns the route's source and target as short codes, and the target as it was named."""
        source = route.first.pipeline.source_language
        return source, route.last.pipeline.target_language, self.target or ""

    def pipeline(self, purpose: str = "evaluation") -> Pipeline:
        """Returns the pair's own pipeline, for a purpose that cannot go through English."""
        pipelines = self._pipelines(self.options.source)
        if len(pipelines) > 1:
            raise _needs_one_model(purpose)
        return pipelines[0]

    def _pipelines(self, source: str | None) -> list[Pipeline]:
        if self.substitute:
            return [self.substitute]
        return self.models.pipelines(source, self.options.target)


def check_translates(pipeline: Pipeline) -> None:
    if not pipeline.spec.translates():
        raise ModelError("this model was trained as length-only, so it cannot translate")


def _make_route(pipelines: list[Pipeline], options: Options) -> Route:
    if len(pipelines) == 1:
        settings = Settings.resolve(pipelines[0], options)
        route = Route(settings, settings)
    else:
        route = _through_english(pipelines[0], pipelines[1], options)
    for pipeline in pipelines:
        check_translates(pipeline)
    if options.format == "markdown" and options.alignment:
        raise OptionError("alignment does not go with the format markdown")
    return route


def _through_english(first: Pipeline, last: Pipeline, options: Options) -> Route:
    """The first model finds the best English. All that shapes the output is left to the last."""
    if options.attention:
        raise _needs_one_model("attention")
    if options.replace_unknown is not False:
        raise _needs_one_model("replacing unknown words")
    last_settings = Settings.resolve(last, options, first.source_language)
    first_options = Options(beam=options.beam, preset=options.preset, split=options.split)
    return Route(Settings.resolve(first, first_options), last_settings)


def _needs_one_model(purpose: str) -> OptionError:
    return OptionError(
        f"{purpose} needs one model for the language pair, "
        "and this pair goes through English with two"
    )
