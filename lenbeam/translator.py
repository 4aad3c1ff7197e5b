"""The front door."""

import functools
import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

from lenbeam._util.checks import check_choice, check_count
from lenbeam.backends.placement import Placement
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.policies import NO_PREDICTOR
from lenbeam.opening import OpenModel, OpenModels, find_models
from lenbeam.options import AUTO, ENSEMBLES, MAX_MODELS, Input, Options, check_texts
from lenbeam.results import Score, Translation
from lenbeam.translate import strings
from lenbeam.translate.futures import in_background
from lenbeam.translate.route import Route, check_translates, needs_one_model
from lenbeam.translate.runs import Run, Stream
from lenbeam.translate.settings import Settings

Keywords = ParamSpec("Keywords")
Answer = TypeVar("Answer")


def _keywords_of(
    kind: Callable[Keywords, object],
) -> Callable[[Callable[..., Answer]], Callable[Concatenate[Any, Iterable[str], Keywords], Answer]]:
    """Shows a method's `**options` to help() and to type checkers as the fields of `kind`."""

    def describe(method: Any) -> Any:
        own = inspect.signature(method)
        *first, _ = own.parameters.values()
        keywords = inspect.signature(kind).parameters.values()
        method.__signature__ = own.replace(parameters=[*first, *keywords])
        return method

    return describe


class Translator:
    """A model, or many. Any number of threads may share it. docs/python.md has every argument.

    Args:
        model: A name on the Hugging Face hub, a folder, or a PyTorch model of your own. A list of
            them makes an ensemble. With a folder of models, or with None for the catalogue, the
            language pair chooses the model.
        source, target: Language codes such as "de", for the calls that name none. The source
            "auto" is detected in each string.
        prefix: A task prefix of your own, in place of the languages.
        device: "cpu", "cuda" or "cuda:N".
        precision: On a CPU, "int8" (the default) or "float32".
        threads: The most cores that it uses. By default, all that this process may.
        backend: "auto" picks "native" on a CPU and "torch" on a GPU. "reference" is slow.
        predictor: A file from `lenbeam fit-length`, or False for none. By default, the one that
            lenbeam ships for the model and the pair, if there is one.
        weights, ensemble: How an ensemble mixes its members.
        max_models: How many models of a folder, or of the catalogue, stay loaded.

    Raises:
        ModelError: The model or the predictor is missing, damaged or unsupported.
        OptionError: An option is out of range, or the model lacks the language.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Any = None,
        *,
        source: str | None = None,
        target: str | None = None,
        prefix: str | None = None,
        device: str = "cpu",
        precision: str | None = None,
        threads: int | None = None,
        backend: str = "auto",
        predictor: str | os.PathLike[str] | Literal[False] | None = None,
        weights: Sequence[float] | None = None,
        ensemble: str = "linear",
        max_models: int = 8,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        Options(source=source, target=target)  # It checks them.
        where: Any = {name: given[name] for name in ("device", "backend", "precision", "threads")}
        pair, placement = (None if source == AUTO else source, target), Placement(**where)
        most = check_count("max_models", max_models, MAX_MODELS, lowest=2)
        self._model: OpenModel | OpenModels | None
        if models := find_models(model):
            check_choice("ensemble", ensemble, ENSEMBLES)
            for name in ("prefix", "predictor", "weights"):
                if given[name] is not None and given[name] is not False:
                    raise OptionError(f"{models.name} has many models, so it takes no {name}")
            self._model = OpenModels(models, pair, placement, predictor is None, most)
            given["model"] = models if model is None else model
        else:
            self._model = OpenModel(model, pair, placement, prefix, predictor, weights, ensemble)
        self._arguments: dict[str, Any] = given | {
            name: _absolute(given[name]) for name in ("model", "predictor")
        }

    @property
    def pairs(self) -> list[tuple[str | None, str | None]]:
        """Each source and target that it translates. None stands for one that is not declared."""
        return self._opened().pairs()

    @_keywords_of(Options)
    def translate(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Translates each string. Pass all that you have: the engine makes its own batches.

        Raises:
            OptionError: An option is out of range, or the model lacks the pair.
            SentenceError: A string is too long for the model, or its logits are NaN.
        """
        return _run(route_of(self, **options), texts).finish()

    @_keywords_of(Options)
    def stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """The same, but lazily and in bounded memory. Another thread reads `texts`, a little ahead.

        An error in a string, or in reading it, is raised after the translations before it.
        """
        route = route_of(self, **options)
        return stream_on(route, route.last.options.inputs(texts))

    @overload
    def submit(self, texts: str, **options: Any) -> Future[Translation]: ...
    @overload
    def submit(self, texts: Iterable[str], **options: Any) -> Future[list[Translation]]: ...
    def submit(self, texts: str | Iterable[str], **options: Any) -> Future[Any]:
        """Starts on one string or a list of them, with the options of `translate`, and returns.

        The future can be cancelled until it is done. It holds any SentenceError.
        """
        route = route_of(self, **options)
        try:
            run = _run(route, [texts] if isinstance(texts, str) else texts)
        except SentenceError as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed
        kinds = {type(each.backend).__name__ for each in route.pipelines()}
        return in_background(run, "+".join(sorted(kinds)), single=isinstance(texts, str))

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[Score]:
        """The log-probability of each target, given its source. Neither is split or changed."""
        settings = settings_of(self, "scoring", source=source, target=target, split=False)
        check_translates(settings.pipeline)
        check_texts(targets)
        inputs, texts = _checked(settings, sources), list(targets)
        for index, text in enumerate(texts):
            strings.check_text(index, text, split=False)
        if len(inputs) != len(texts):
            raise OptionError(f"there are {len(inputs):,} sources and {len(texts):,} targets")
        decode = functools.partial(strings.score, settings.pipeline, texts)
        return Run(settings.pipeline.backend, decode, inputs).finish()

    def predict_length(
        self, texts: Iterable[str], *, source: str | None = None, target: str | None = None
    ) -> list[int]:
        """Each translation's length in tokens, with EOS, from the encoder alone. 0 for a blank."""
        settings = settings_of(self, "predicting a length", source=source, target=target)
        return predict_lengths(settings, texts)

    def close(self) -> None:
        """Takes no more calls. The model's memory is freed once those under way have ended."""
        self._model, self._arguments = None, {}

    def __enter__(self) -> Self:
        self._opened()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in another process, opens the model again."""
        return functools.partial(type(self), **arguments_of(self)), ()

    def _opened(self) -> OpenModel | OpenModels:
        if (model := self._model) is None:
            raise OptionError("this Translator is closed: open a new one")
        return model


def arguments_of(translator: Translator) -> dict[str, Any]:
    """With which another process opens the same model."""
    translator._opened()
    return translator._arguments


def route_of(translator: Translator, **given: Any) -> Route:
    """What a call with those options runs on. It is for lenbeam's own jobs and measurements."""
    options, model, own = _options(given), translator._opened(), translator._arguments
    if (options.source or own.get("source")) != AUTO:
        return _route(model, options)
    from lenbeam.translate.detecting import DetectingRoute

    asked = replace(options, target=options.target or own.get("target"))
    return DetectingRoute(model.pairs(), asked, functools.partial(_route, model))


def _route(model: OpenModel | OpenModels, options: Options) -> Route:
    *before, last = model.pipelines(options.source, options.target)
    if before:
        from lenbeam.translate.pivot import Pivot

    route = Pivot(before[0], last, options) if before else Route(Settings(last, options))
    if options.format != "markdown":
        return route
    from lenbeam.translate.markdown import MarkdownRoute

    return MarkdownRoute(route)


def settings_of(translator: Translator, purpose: str = "evaluation", /, **given: Any) -> Settings:
    """The same, for a purpose that takes a single model."""
    options = _options(given)
    *before, last = translator._opened().pipelines(options.source, options.target)
    if before:
        raise needs_one_model(purpose)
    return Settings(last, options)


def stream_on(route: Route, inputs: Iterable[Input]) -> Iterator[Translation]:
    checked = map(route.check, itertools.count(), inputs)
    return Stream(route.backend, route.translate, checked).results()


def translation_run(settings: Settings, texts: Iterable[str]) -> Run[Translation]:
    return _run(Route(settings), texts)


def predict_lengths(settings: Settings, texts: Iterable[str]) -> list[int]:
    if settings.pipeline.alpha is None:
        raise OptionError(NO_PREDICTOR)
    decode = functools.partial(strings.predict_length, settings)
    return Run(settings.pipeline.backend, decode, _checked(settings, texts)).finish()


def _options(given: dict[str, Any]) -> Options:
    if unknown := given.keys() - Options.__dataclass_fields__:
        raise TypeError(f"there is no option {min(unknown)!r}")
    return Options(**given)


def _run(route: Route, texts: Iterable[str]) -> Run[Translation]:
    inputs = [route.check(*each) for each in _numbered(route.last.options, texts)]
    return Run(route.backend, route.translate, inputs)


def _checked(settings: Settings, texts: Iterable[str]) -> list[Input]:
    return [strings.check_input(settings, *each) for each in _numbered(settings.options, texts)]


def _numbered(options: Options, texts: Iterable[str]) -> Iterator[tuple[int, Input]]:
    check_texts(texts)
    return enumerate(options.inputs(list(texts)))


def _absolute(given: object) -> object:
    if isinstance(given, list | tuple):
        return list(map(_absolute, given))
    is_path = isinstance(given, str | os.PathLike) and Path(given).exists()
    return Path(given).absolute() if is_path else given  # type: ignore[arg-type]
