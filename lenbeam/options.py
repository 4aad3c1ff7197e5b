"""The options of a call. docs/python.md says what each means."""

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set, Sized
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import MAX_BEAM
from lenbeam._util.checks import check_choice, check_count, check_number, check_path, check_positive
from lenbeam.errors import OptionError

AUTO = "auto"  # As the source language.
PRESETS = ("exact", "fast")
TEXT_FORMATS = ("text", "html", "markdown", "xml")
ENSEMBLES = ("linear", "log-linear")
MAX_THREADS = 1024
MAX_MODELS = 10_000
MAX_SAMPLES = 100_000
MAX_CHARS = 1_000_000_000

Lengths = NDArray[np.float64]
_END: Any = object()


class Tables(NamedTuple):
    """Entry i is for a length of i + 1, and the last is for the length cap."""

    eos_bonus: NDArray[np.float32]
    scale: NDArray[np.float32]
    offset: NDArray[np.float32]
    length_weight: float


class Policy:
    """The base of the length policies. lenbeam/length/policies.py says what their tables do."""

    def for_source(self, size: int) -> "Policy":
        """For a source of so many tokens, with EOS and without a task's prefix."""
        return self

    def length_weight(self) -> float:
        return 0.0

    def eos_bonus(self, lengths: Lengths) -> Lengths | float:
        return 0.0

    def scale(self, lengths: Lengths) -> Lengths | float:
        return 1.0

    def offset(self, lengths: Lengths) -> Lengths | float:
        return 0.0

    def tables(self, cap: int, *, min_length: int = 1) -> Tables:
        lengths = np.arange(1.0, cap + 1)
        rows = np.empty((3, cap), np.float32)
        rows[0] = self.eos_bonus(lengths)
        rows[0, : min_length - 1] = -np.inf
        rows[1] = self.scale(lengths)
        rows[2] = self.offset(lengths)
        return Tables(rows[0], rows[1], rows[2], self.length_weight())


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Draws each token from the model's distribution, in place of searching.

    Attributes:
        temperature: Divides the log-probabilities. Below 1 sharpens, and above 1 flattens.
        top_k: Keeps only so many of the likeliest tokens.
        top_p: Then keeps the fewest of the likeliest that have this share of the probability.
        seed: With the same one, a sentence gets the same samples, whatever else is in the call.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        vars(self)["temperature"] = check_positive("temperature", self.temperature)
        vars(self)["top_p"] = check_positive("top_p", self.top_p, 1)
        if self.top_k is not None:
            check_count("top_k", self.top_k, 1 << 30)
        if self.seed is not None:
            check_count("seed", self.seed, (1 << 64) - 1, lowest=0)


class Input(NamedTuple):
    """A string to translate, and its own values of the options that have one for each."""

    text: str
    length: float | None = None
    max_chars: int | None = None
    original: str | None = None  # If `text` is a translation of it, on the way to another.
    format: str | None = None  # In place of the call's, since a folder mixes them.
    aligned: bool = False  # Whether it needs an alignment, even if the call does not.
    source: str | None = None  # Its language, once that is detected.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked as far as they can be without a model. Lengths are in tokens, with EOS."""

    source: str | None = None
    target: str | None = None
    beam: int = 4
    length: str | Policy = "auto"
    target_lengths: float | Iterable[float] | None = None
    n_best: int = 1
    min_length: int | None = None
    max_length: int | None = None
    allow_unknown: bool = False
    split: bool = True
    preset: str = "exact"
    max_chars: int | Iterable[int | None] | None = None
    isometric: bool = False
    sampling: Sampling | None = None
    attention: bool = False
    replace_unknown: bool | str | os.PathLike[str] | Mapping[str, str] = False
    format: str = "text"
    glossary: str | os.PathLike[str] | Mapping[str, str] | None = None
    alignment: bool = False

    def __post_init__(self) -> None:
        def count(name: str, highest: int, limit: str = "") -> None:
            # As a plain int, since arithmetic on NumPy's narrow ones overflows.
            vars(self)[name] = check_count(name, getattr(self, name), highest, limit)

        for name in ("source", "target"):
            if not isinstance(code := getattr(self, name), str | None):
                raise OptionError(f"{name} must be one language code, not {code!r:.60}")
        for name in ("allow_unknown", "split", "isometric", "attention", "alignment"):
            flag = getattr(self, name)
            if not isinstance(flag, Integral | np.bool_ | None) or flag not in (0, 1, None):
                raise OptionError(f"{name} must be True or False, not {flag!r:.60}")
            vars(self)[name] = bool(flag)
        count("beam", MAX_BEAM)
        check_choice("preset", self.preset, PRESETS)
        if self.sampling is None:
            count("n_best", self.beam, " (the beam)")
        elif isinstance(self.sampling, Sampling):
            count("n_best", MAX_SAMPLES)
        else:
            raise OptionError(f"sampling must be a lenbeam.Sampling, not {self.sampling!r}")
        if self.max_length is not None:
            count("max_length", 1 << 20)
        if self.min_length is not None:
            count("min_length", self.max_length or 1 << 20, " (the maximum length)")
        vars(self)["replace_unknown"] = _checked_words(self.replace_unknown)
        check_choice("format", self.format, TEXT_FORMATS)
        if not isinstance(self.glossary, Mapping | None):
            vars(self)["glossary"] = check_path("glossary, unless it is a mapping,", self.glossary)

    def inputs(self, texts: Iterable[str]) -> Iterator[Input]:
        """It reads `texts`, and the values for each, only as far as it is read itself."""
        check_texts(texts)
        lengths, limits = (self._each(name, texts) for name in ("target_lengths", "max_chars"))

        def read() -> Iterator[Input]:
            for text in itertools.chain(texts, [_END]):
                length, limit = lengths(text), limits(text)
                if text is _END:
                    return
                if self.target_lengths is not None:
                    length = check_number("target_lengths, as numbers of tokens,", length, 0, 10**6)
                if limit is not None:
                    limit = check_count("max_chars", limit, MAX_CHARS, lowest=0)
                yield Input(text, length, limit)

        return read()

    def _each(self, name: str, texts: Iterable[str]) -> Callable[[object], Any]:
        """Gives the option's value for one string after another, and is then called with _END."""
        given, rule = getattr(self, name), f"{name} must have a value for each of"
        is_list = isinstance(given, Iterable) and getattr(given, "ndim", True)
        if not is_list or isinstance(given, str | bytes | bytearray | Mapping | Set):
            return lambda text: given
        if isinstance(texts, Sized) and isinstance(given, Sized) and len(given) != len(texts):
            raise OptionError(f"{rule} {len(texts)} strings, not {len(given)}")
        values = iter(list(given) if isinstance(given, Collection) else given)

        def take(text: object) -> Any:
            if ((value := next(values, _END)) is _END) != (text is _END):
                raise OptionError(
                    f"{rule} the strings, and has too {'many' if text is _END else 'few'}"
                )
            return value

        return take


def check_texts(texts: object) -> None:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise OptionError(f"texts must be a list of strings, not one {type(texts).__name__}")


def is_text(string: object) -> bool:
    return isinstance(string, str) and not re.search(r"[\ud800-\udfff]", string)


def _checked_words(given: object) -> object:
    if isinstance(given, bool | np.bool_):
        return bool(given)
    if isinstance(given, str | os.PathLike):
        return check_path("replace_unknown", given)
    if isinstance(given, Mapping) and all(isinstance(x, str) for x in (*given, *given.values())):
        return {unicodedata.normalize("NFC", word): entry for word, entry in given.items()}
    raise OptionError(
        f"replace_unknown must be a bool, a dictionary of words or its file, not {given!r:.60}"
    )
