"""The front door. Each method makes a plan of its options, and a Call carries that out."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

from lenbeam.errors import OptionError
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.models import Models
from lenbeam.opening.plans import RecentPlans
from lenbeam.options import Options
from lenbeam.results import Score, Translation
from lenbeam.translate.call import Call
from lenbeam.translate.measuring import predict_lengths, score_pairs
from lenbeam.translate.plan import Plan

Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned")


def _keywords_of(
    options_class: Callable[Keywords, object],
) -> Callable[
    [Callable[..., Returned]], Callable[Concatenate[Any, Iterable[str], Keywords], Returned]
]:
    """Shows a method's `**options` to help() and to type checkers as the fields of a class."""

    def describe(method: Any) -> Any:
        signature = inspect.signature(method)
        positional = list(signature.parameters.values())[:-1]
        keywords = inspect.signature(options_class).parameters.values()
        method.__signature__ = signature.replace(parameters=[*positional, *keywords])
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
        prompt: For a decoder-only model, a prompt of your own. It has {text}, and may have
            {source} and {target} for the languages' names.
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
        prompt: str | None = None,
        device: str = "cpu",
        precision: str | None = None,
        threads: int | None = None,
        backend: str = "auto",
        predictor: str | os.PathLike[str] | Literal[False] | None = None,
        weights: Sequence[float] | None = None,
        ensemble: str = "linear",
        max_models: int = 8,
    ) -> None:
        arguments = TranslatorArguments(
            model=model,
            source=source,
            target=target,
            prefix=prefix,
            prompt=prompt,
            device=device,
            precision=precision,
            threads=threads,
            backend=backend,
            predictor=predictor,
            weights=weights,
            ensemble=ensemble,
            max_models=max_models,
        )
        models = Models(arguments)
        models.open()
        self._plans: RecentPlans | None = RecentPlans(models)

    @property
    def pairs(self) -> list[tuple[str | None, str | None]]:
        """Each source and target that it translates. None stands for one that is not declared."""
        return self._open_plans().models.pairs()

    @_keywords_of(Options)
    def translate(self, texts: Iterable[str], **options: Any) -> list[Translation]:
        """Translates each string. Pass all that you have: the engine makes its own batches.

        Raises:
            OptionError: An option is out of range, or the model lacks the pair.
            SentenceError: A string is too long for the model, or its logits are NaN. Or no source
                is named, and the strings are in a language that the translator does not read.
        """
        return Call(self._open_plans().plan(options)).translate_all(texts)

    @_keywords_of(Options)
    def stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """Translates each string lazily, in order and in bounded memory.

        Another thread reads `texts`, a little ahead. An error in a string, or in reading it, is
        raised after the translations before it.
        """
        plan = self._open_plans().plan(options)
        return Call(plan).stream(plan.options.inputs(texts), is_whole=True)

    @overload
    def submit(self, texts: str, **options: Any) -> Future[Translation]: ...
    @overload
    def submit(self, texts: Iterable[str], **options: Any) -> Future[list[Translation]]: ...
    def submit(self, texts: str | Iterable[str], **options: Any) -> Future[Any]:
        """Starts on one string or a list of them, with the options of `translate`, and returns.

        The future can be cancelled until it is done. It holds any SentenceError.
        """
        return Call(self._open_plans().plan(options)).submit(texts)

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[Score]:
        """Returns the log-probability of each target, given its source. Neither is split."""
        plan = plan_for(self, source=source, target=target, split=False)
        return score_pairs(plan, sources, targets)

    def predict_length(
        self, texts: Iterable[str], *, source: str | None = None, target: str | None = None
    ) -> list[int]:
        """Returns each translation's expected length in tokens, with EOS, or 0 for a blank."""
        return predict_lengths(plan_for(self, source=source, target=target), texts)

    def close(self) -> None:
        """Takes no more calls. The model's memory is freed once those under way have ended."""
        self._plans = None

    def __enter__(self) -> Self:
        self._open_plans()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in another process, opens the model again."""
        return functools.partial(type(self), **plan_for(self).arguments), ()

    def _open_plans(self) -> RecentPlans:
        plans = self._plans  # Read once, since another thread may close it.
        if plans is None:
            raise OptionError("this Translator is closed: open a new one")
        return plans


def plan_for(translator: Translator, /, **options: Any) -> Plan:
    """Returns the plan of a call with those options.

    It is the one way behind the front door, for lenbeam's own jobs, training and evaluation.
    """
    return translator._open_plans().models.plan(**options)
