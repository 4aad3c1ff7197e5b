"""The front door."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

from lenbeam._util.checks import check_choice, check_count
from lenbeam.backends.placement import Placement
from lenbeam.errors import OptionError
from lenbeam.opening.single import OpenModel, OpenModels, find_models
from lenbeam.options import AUTO, ENSEMBLES, MAX_MODELS, Options, checked_options
from lenbeam.results import Score, Translation
from lenbeam.translate.call import Call, predict_lengths, score_pairs
from lenbeam.translate.plan import Plan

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
        checked_options(source=source, target=target)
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
        return Call(plan_for(self, **options)).translate_all(texts)

    @_keywords_of(Options)
    def stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """The same, but lazily and in bounded memory. Another thread reads `texts`, a little ahead.

        An error in a string, or in reading it, is raised after the translations before it.
        """
        plan = plan_for(self, **options)
        return Call(plan).stream(plan.options.inputs(texts))

    @overload
    def submit(self, texts: str, **options: Any) -> Future[Translation]: ...
    @overload
    def submit(self, texts: Iterable[str], **options: Any) -> Future[list[Translation]]: ...
    def submit(self, texts: str | Iterable[str], **options: Any) -> Future[Any]:
        """Starts on one string or a list of them, with the options of `translate`, and returns.

        The future can be cancelled until it is done. It holds any SentenceError.
        """
        return Call(plan_for(self, **options)).submit(texts)

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[Score]:
        """The log-probability of each target, given its source. Neither is split or changed."""
        plan = plan_for(self, source=source, target=target, split=False)
        return score_pairs(plan, sources, targets)

    def predict_length(
        self, texts: Iterable[str], *, source: str | None = None, target: str | None = None
    ) -> list[int]:
        """Each translation's length in tokens, with EOS, from the encoder alone. 0 for a blank."""
        return predict_lengths(plan_for(self, source=source, target=target), texts)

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
        return functools.partial(type(self), **plan_for(self).arguments), ()

    def _opened(self) -> OpenModel | OpenModels:
        if (model := self._model) is None:
            raise OptionError("this Translator is closed: open a new one")
        return model


def plan_for(translator: Translator, /, **options: Any) -> Plan:
    """Returns the plan of a call with those options.

    It is the one way behind the front door, for lenbeam's own jobs, training and evaluation.
    """
    checked = checked_options(**options)
    return Plan(translator._opened(), translator._arguments, checked)


def _absolute(given: object) -> object:
    if isinstance(given, list | tuple):
        return list(map(_absolute, given))
    is_path = isinstance(given, str | os.PathLike) and Path(given).exists()
    return Path(given).absolute() if is_path else given  # type: ignore[arg-type]
