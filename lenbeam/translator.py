"""The front door."""

import inspect
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from numbers import Real
from pathlib import Path
from typing import Any, overload

from lenbeam.decoding.rounds import Run
from lenbeam.errors import OptionError
from lenbeam.jobs.futures import in_background
from lenbeam.length.policies import Policy
from lenbeam.length.spec import LONGEST_LENGTH
from lenbeam.opening import load_pipeline
from lenbeam.options import MAX_CHARS, Sampling, check_count
from lenbeam.pipeline import Order
from lenbeam.results import Score, Translation
from lenbeam.text.dictionary import read_dictionary


class Translator:
    """A model, loaded for one task. Any number of threads may share it.

    Args:
        model: A name on the Hugging Face hub, a folder, or a PyTorch model of your own. A list of
            them makes an ensemble.
        source: The source language's code. Needed only if `target` leaves a choice.
        target: The target language's code, such as "de".
        prefix: A task prefix of your own, in place of the one for `source` and `target`.
        device: "cpu", "cuda" or "cuda:N".
        precision: On a CPU, "int8" (the default) or "float32". On a GPU, "bfloat16" (the default),
            "float16" or "float32".
        threads: By default, the cores that this process may use.
        backend: "auto" picks "native" on a CPU and "torch" on a GPU. "reference" is slow.
        predictor: A file from `lenbeam fit-length`. By default the model's own length head, or the
            predictor that lenbeam ships for this model and language pair, if there is one.
        weights: One for each member of an ensemble. By default they are equal.
        ensemble: "linear" mixes the members' probabilities, and "log-linear" their logarithms.

    Raises:
        ModelError: The model or the predictor is missing, damaged or unsupported.
        OptionError: An option is out of range, or the model lacks the language.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Any,
        *,
        source: str | None = None,
        target: str | None = None,
        prefix: str | None = None,
        device: str = "cpu",
        precision: str | None = None,
        threads: int | None = None,
        backend: str = "auto",
        predictor: str | os.PathLike[str] | None = None,
        weights: Sequence[float] | None = None,
        ensemble: str = "linear",
    ) -> None:
        self._pipeline = load_pipeline(
            model,
            source=source,
            target=target,
            prefix=prefix,
            predictor=predictor,
            weights=weights,
            ensemble=ensemble,
            device=device,
            backend=backend,
            precision=precision,
            threads=threads,
        )

    def translate(
        self,
        texts: Iterable[str],
        *,
        beam: int = 4,
        length: str | Policy = "auto",
        target_lengths: Iterable[float] | None = None,
        n_best: int = 1,
        min_length: int | None = None,
        max_length: int | None = None,
        allow_unknown: bool = False,
        split: bool = True,
        preset: str = "exact",
        max_chars: int | Iterable[int | None] | None = None,
        isometric: bool = False,
        sampling: Sampling | None = None,
        attention: bool = False,
        replace_unknown: bool | str | os.PathLike[str] | Mapping[str, str] = False,
    ) -> list[Translation]:
        """Translates each string. All lengths are in tokens, with EOS.

        Args:
            texts: Any number of strings. The engine makes its own batches.
            beam: From 1 to 64.
            length: A policy from `lenbeam.length`, or its name. "auto" is "predicted" when there
                is a predictor or there are `target_lengths`, and "norm" otherwise.
            target_lengths: For "predicted", your own lengths in place of the predictor's.
            n_best: How many translations to keep, up to `beam`.
            min_length: EOS is banned before this length.
            max_length: By default 3 J + 10, for a source of J tokens. A summariser brings its
                own defaults for this and for `min_length`.
            allow_unknown: Whether the model may write its unknown token.
            split: Whether to translate sentence by sentence, protect markup and placeholders, and
                search again for a suspect result. If not, a string goes to the model as it is.
            preset: "fast" drops unlikely hypotheses and tokens, and may choose other words.
            max_chars: The most characters, with spaces, for every translation or for each.
            isometric: Whether each must be within 10% of its source's characters, without spaces.
            sampling: Draws `n_best` samples, in place of the search.
            attention: Whether each translation comes with its attention.
            replace_unknown: For a vocabulary of words. True copies the source word that had the
                most attention. A dictionary, or its file, looks that word up first.

        Raises:
            OptionError: An option is out of range.
            SentenceError: A string is too long for the model, or its logits are NaN.
        """
        return self._start(
            texts,
            beam=beam,
            length=length,
            target_lengths=target_lengths,
            n_best=n_best,
            min_length=min_length,
            max_length=max_length,
            allow_unknown=allow_unknown,
            split=split,
            preset=preset,
            max_chars=max_chars,
            isometric=isometric,
            sampling=sampling,
            attention=attention,
            replace_unknown=replace_unknown,
        ).finish()

    @overload
    def submit(self, texts: str, **options: Any) -> Future[Translation]: ...
    @overload
    def submit(self, texts: Iterable[str], **options: Any) -> Future[list[Translation]]: ...
    def submit(self, texts: str | Iterable[str], **options: Any) -> Future[Any]:
        """Starts on one string or a list of them, with the options of `translate`, and returns.

        The future can be cancelled until it is done. It holds any SentenceError.

        Raises:
            OptionError: An option is out of range.
        """
        single = isinstance(texts, str)
        call = inspect.signature(self.translate).bind([texts] if single else texts, **options)
        call.apply_defaults()
        return in_background(lambda: self._start(**call.arguments), single=single)

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[Score]:
        """The log-probability of each target, given its source. Both go to the model as they are.

        Raises:
            OptionError: There are not as many targets as sources.
            SentenceError: A string is too long for the model.
        """
        sources, targets = _checked_texts(sources), _checked_texts(targets)
        if len(sources) != len(targets):
            raise OptionError(f"there are {len(sources):,} sources and {len(targets):,} targets")
        return self._pipeline.score(sources, targets)

    def predict_length(self, texts: Iterable[str]) -> list[int]:
        """The length of each string's translation in tokens, with EOS. It is 0 for a blank one.

        This runs the encoder alone.

        Raises:
            OptionError: There is no predictor.
            SentenceError: A string is too long for the model.
        """
        return self._pipeline.predict_length(_checked_texts(texts), split=True)

    def _start(
        self,
        texts: Iterable[str],
        *,
        target_lengths: Iterable[float] | None,
        max_chars: int | Iterable[int | None] | None,
        replace_unknown: object,
        **others: Any,
    ) -> Run[Translation]:
        texts = _checked_texts(texts)
        options = self._pipeline.options(
            lengths_given=target_lengths is not None,
            dictionary=_dictionary(replace_unknown),
            **others,
        )
        lengths = _checked_lengths(target_lengths, len(texts))
        limits = _checked_limits(max_chars, len(texts))
        return self._pipeline.start(map(Order, texts, lengths, limits), options)


def _checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise OptionError(f"texts must be a list of strings, not one {type(texts).__name__}")
    return list(texts)


def _dictionary(given: object) -> Mapping[str, str] | None:
    if isinstance(given, bool):
        return {} if given else None
    if isinstance(given, str | os.PathLike):
        return read_dictionary(Path(given).expanduser())
    if isinstance(given, Mapping) and all(isinstance(x, str) for x in (*given, *given.values())):
        return {unicodedata.normalize("NFC", word): entry for word, entry in given.items()}
    raise OptionError(
        f"replace_unknown must be a bool, a dictionary of words or its file, not {given!r:.60}"
    )


def _checked_lengths(given: Iterable[float] | None, count: int) -> list[float | None]:
    if given is None:
        return [None] * count
    lengths = list(given) if isinstance(given, Iterable) else None
    if lengths is None or len(lengths) != count:
        found = repr(given) if lengths is None else len(lengths)
        raise OptionError(
            f"target_lengths must have a length for each of {count} strings, not {found}"
        )
    for length in lengths:
        if not isinstance(length, Real) or not 0 <= length <= LONGEST_LENGTH:
            raise OptionError(f"target_lengths must hold numbers of tokens, not {length!r}")
    return [float(length) for length in lengths]


def _checked_limits(given: int | Iterable[int | None] | None, count: int) -> list[int | None]:
    limits = list(given) if isinstance(given, Iterable) else [given] * count
    if len(limits) != count:
        raise OptionError(
            f"max_chars must be one number or one for each of {count} strings, not {given!r:.60}"
        )
    for limit in limits:
        if limit is not None:
            check_count("max_chars", limit, MAX_CHARS, lowest=0)
    return limits
