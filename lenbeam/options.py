"""The options of a call. docs/python.md says what each means."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._native import MAX_BEAM
from lenbeam._util.checks import check_choice, check_count, check_number, check_path, check_positive
from lenbeam.errors import OptionError
from lenbeam.pieces import Pieces, prose

AUTO = "auto"  # As the source language.
PRESETS = ("exact", "fast")
USUAL_BEAM = 4  # Unless the caller or the model's profile asks for another.
TEXT_FORMATS = ("text", "html", "markdown", "xml")
ENSEMBLES = ("linear", "log-linear")
MAX_THREADS = 1024
MAX_MODELS = 10_000
MAX_SAMPLES = 100_000
MAX_LENGTH = 1 << 20
MAX_CHARS = 1_000_000_000

Lengths = NDArray[np.float64]
_END: Any = object()
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Tables(NamedTuple):
    """A length policy as numbers. Entry i is for a length of i + 1, and the last for the cap."""

    eos_bonus: NDArray[np.float32]
    scale: NDArray[np.float32]
    offset: NDArray[np.float32]
    length_weight: float


class Policy:
    """The base of the length policies. lenbeam/length/policies.py says what their tables do."""

    def for_source(self, size: int) -> "Policy":
        """Returns the policy for a source of so many tokens, with EOS and without a prefix."""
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
        check_positive("temperature", self.temperature)
        check_positive("top_p", self.top_p, 1)
        if self.top_k is not None:
            check_count("top_k", self.top_k, 1 << 30)
        if self.seed is not None:
            check_count("seed", self.seed, (1 << 64) - 1, lowest=0)


@dataclass(frozen=True, kw_only=True)
class Tags:
    """Changes what the tags of HTML or XML mean, by the names of their elements.

    Attributes:
        split: A sentence always ends at these.
        join: A sentence never ends at these, unless `split` names them too.
        ignore: These stay as they are, with all that they hold.
        outline: Whether a sentence also ends where it usually does: at the blocks of HTML, and in
            XML at an element that has no text around it.
        line_breaks: Whether a line break ends a sentence and stays, and is not read as a space.
    """

    split: Collection[str] = ()
    join: Collection[str] = ()
    ignore: Collection[str] = ()
    outline: bool = True
    line_breaks: bool = False

    def __post_init__(self) -> None:
        """Keeps its own sorted copy of each list, so that equal rules hash alike in a record."""
        for name in "split", "join", "ignore":
            elements = getattr(self, name)
            is_list = isinstance(elements, Collection) and not isinstance(elements, str)
            if not is_list or not all(isinstance(element, str) for element in elements):
                raise OptionError(f"{name} must be a list of elements' names, not {elements!r:.60}")
            object.__setattr__(self, name, tuple(sorted(set(elements))))
        for name in "outline", "line_breaks":
            object.__setattr__(self, name, _checked_switch(name, getattr(self, name)))


def check_tags(tags: object) -> None:
    if not isinstance(tags, Tags | None):
        raise OptionError(f"tags must be a lenbeam.Tags, not {tags!r:.60}")


class Input(NamedTuple):
    """A string to translate, and its own values of the options that have one for each."""

    text: str
    length: float | None = None
    max_chars: int | None = None
    original: str | None = None  # If `text` is a translation of it, on the way to another.
    pieces: Pieces = ()  # The text with its spans, if a format has read it.
    aligned: bool = False  # Whether it needs an alignment, even if the call does not.
    source: str | None = None  # Its language, as given or detected, once it has been checked.

    @property
    def prose(self) -> str:
        """The text without what its format's spans hold, such as code."""
        return prose(self.pieces) if self.pieces else self.text

    @property
    def size(self) -> int:
        """In characters. The driver bounds what it has under way by this."""
        return len(self.text)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of a call, which `checked_options` makes. Lengths are in tokens, with EOS."""

    source: str | None = None
    target: str | None = None
    beam: int | None = None
    length: str | Policy = "auto"
    target_lengths: float | Iterable[float] | None = None
    n_best: int = 1
    min_length: int | None = None
    max_length: int | None = None
    allow_unknown: bool = False
    split: bool = True
    preset: str | None = None
    max_chars: int | Iterable[int | None] | None = None
    isometric: bool = False
    sampling: Sampling | None = None
    attention: bool = False
    replace_unknown: bool | str | os.PathLike[str] | Mapping[str, str] = False
    format: str = "text"
    tags: Tags | None = None
    glossary: str | os.PathLike[str] | Mapping[str, str] | None = None
    alignment: bool = False
    memory: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None

    def inputs(self, texts: Iterable[str]) -> Iterator[Input]:
        """Pairs each text with its own values. It reads them only as far as it is read itself."""
        check_texts(texts)
        if self.target_lengths is None and self.max_chars is None:
            return (Input(text) for text in texts)
        lengths = _PerString("target_lengths", self.target_lengths, texts)
        budgets = _PerString("max_chars", self.max_chars, texts)

        def read() -> Iterator[Input]:
            for text in texts:
                length = lengths.take()
                max_chars = budgets.take()
                if self.target_lengths is not None:
                    length = check_number("target_lengths, as numbers of tokens,", length, 0, 10**6)
                if max_chars is not None:
                    max_chars = check_count("max_chars", max_chars, MAX_CHARS, lowest=0)
                yield Input(text, length, max_chars)
            lengths.check_used_up()
            budgets.check_used_up()

        return read()

    def listed_inputs(self, texts: Iterable[str]) -> Iterator[Input]:
        """Reads all of `texts` first, so that an option with too few values is refused at once."""
        check_texts(texts)
        return self.inputs(list(texts))


_DEFAULTS = vars(Options())


def checked_options(**keywords: Any) -> Options:
    """Returns a caller's keywords as options, checked as far as they can be without a model.

    Numbers become plain ints, since arithmetic on NumPy's narrow ones overflows.
    """
    unknown = keywords.keys() - _DEFAULTS.keys()
    if unknown:
        raise TypeError(f"there is no option {min(unknown)!r}")
    values = _DEFAULTS | keywords

    for name in "source", "target":
        if not isinstance(values[name], str | None):
            raise OptionError(f"{name} must be one language code, not {values[name]!r:.60}")
    for name in "allow_unknown", "split", "isometric", "attention", "alignment":
        if name in keywords:
            values[name] = _checked_switch(name, values[name])
    if values["preset"] is not None:
        check_choice("preset", values["preset"], PRESETS)
    check_choice("format", values["format"], TEXT_FORMATS)
    check_tags(values["tags"])
    if values["tags"] and values["format"] == "text":
        raise OptionError("tags goes with the format html, xml or markdown")

    if values["beam"] is not None:
        values["beam"] = check_count("beam", values["beam"], MAX_BEAM)
    if values["sampling"] is None:
        beam = values["beam"] or USUAL_BEAM
        values["n_best"] = check_count("n_best", values["n_best"], beam, " (the beam)")
    elif isinstance(values["sampling"], Sampling):
        values["n_best"] = check_count("n_best", values["n_best"], MAX_SAMPLES)
    else:
        raise OptionError(f"sampling must be a lenbeam.Sampling, not {values['sampling']!r}")

    if values["max_length"] is not None:
        values["max_length"] = check_count("max_length", values["max_length"], MAX_LENGTH)
    if values["min_length"] is not None:
        highest = values["max_length"] or MAX_LENGTH
        reason = " (the maximum length)"
        values["min_length"] = check_count("min_length", values["min_length"], highest, reason)

    if "replace_unknown" in keywords:
        values["replace_unknown"] = _checked_replacements(values["replace_unknown"])
    if values["glossary"] is not None and not isinstance(values["glossary"], Mapping):
        values["glossary"] = check_path("glossary, unless it is a mapping,", values["glossary"])
    if values["memory"] is not None:
        values["memory"] = memory_paths(values["memory"])
    return Options(**values)


def memory_paths(memory: object) -> tuple[Path, ...]:
    """Returns the files that the option `memory` names."""
    if memory is None:
        return ()
    files = memory if isinstance(memory, Iterable) and _is_list(memory) else [memory]
    return tuple(check_path("memory, or each item of its list,", file) for file in files)


class _PerString:
    """An option that has one value for all strings, or a value for each."""

    def __init__(self, name: str, value: Any, texts: Iterable[str]) -> None:
        self._name = name
        self._value = value
        self._remaining: Iterator[Any] | None = None
        if value is None or not _is_list(value):
            return
        if isinstance(texts, Sized) and isinstance(value, Sized) and len(value) != len(texts):
            raise self._error(f"{len(texts)} strings, not {len(value)}")
        # A copy, since the caller may change a list while a stream still reads it.
        self._remaining = iter(list(value) if isinstance(value, Collection) else value)

    def take(self) -> Any:
        """Returns the value for the next string."""
        if self._remaining is None:
            return self._value
        value = next(self._remaining, _END)
        if value is _END:
            raise self._error("the strings, and has too few")
        return value

    def check_used_up(self) -> None:
        if self._remaining is not None and next(self._remaining, _END) is not _END:
            raise self._error("the strings, and has too many")

    def _error(self, detail: str) -> OptionError:
        return OptionError(f"{self._name} must have a value for each of {detail}")


def check_texts(texts: object) -> None:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise OptionError(f"texts must be a list of strings, not one {type(texts).__name__}")


def is_text(string: object) -> bool:
    """Whether it is a string with no lone surrogate."""
    return isinstance(string, str) and (string.isascii() or not _SURROGATE.search(string))


def _is_list(value: object) -> bool:
    """Whether it holds values in an order. An array with no dimensions is one number."""
    if not isinstance(value, Iterable):
        return False
    if isinstance(value, str | bytes | bytearray | Mapping | Set):
        return False
    return getattr(value, "ndim", 1) > 0


def _checked_switch(name: str, value: object) -> bool:
    if value is None or (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        return bool(value)
    raise OptionError(f"{name} must be True or False, not {value!r:.60}")


def _checked_replacements(value: object) -> bool | Path | dict[str, str]:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str | os.PathLike):
        return check_path("replace_unknown", value)
    if isinstance(value, Mapping):
        words = [*value.keys(), *value.values()]
        if all(isinstance(word, str) for word in words):
            return {unicodedata.normalize("NFC", word): entry for word, entry in value.items()}
    raise OptionError(
        f"replace_unknown must be a bool, a dictionary of words or its file, not {value!r:.60}"
    )
