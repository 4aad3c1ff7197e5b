"""The seam between the formats and the search. To add a format, this is all that you need.

A format is a `Document`, with a row in `lenbeam.formats.FORMATS`. It reads its `Source`, makes a
`Unit` of each text, gets a `UnitResult` for each, and writes the file again. It knows nothing of
how spans are placed, and it alone escapes text for its own syntax. Resuming, folders, Ray,
glossaries and budgets then work with it. For "Press <b>Enter</b> &amp; wait, {name}." it gives:

    Unit(line, ["Press ", Inline(Role.OPEN, "<b>"), "Enter", Inline(Role.CLOSE, "</b>"),
                " & wait, ", Inline(Role.WORD, "{name}", text="{name}"), "."])

and writes `"".join(escape(p) if isinstance(p, str) else p.data for p in result.pieces)`.
`Role`, in lenbeam/pieces.py, lists the kinds of span. tests/support/files/documents.py runs a
format with a fake model.

With `outline` and `places`, a rerun merges its changes into an output that people have edited.
outline.py says how to cut a document, and catalogue.py how to give a catalogue's entries.
"""

import io
import itertools
import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, NamedTuple

from lenbeam._util.checks import check_count, check_positive
from lenbeam._util.files import LineError, read_bytes, read_lines, read_text
from lenbeam.errors import OptionError
from lenbeam.formats.outline import MergeError, Outline
from lenbeam.options import MAX_CHARS, Input, Tags, check_tags
from lenbeam.pieces import Inline, Piece, Pieces, is_break, merged, partners, plain, prose, spans_of
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link

_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
_MODERN_CODES = {"no": "nb", "iw": "he", "in": "id", "tl": "fil"}
_BOM = "\ufeff"
_SPACES = re.compile(r"\s+")


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """Each is a keyword of `translate_file`, and may have an option in `lenbeam translate`.

    One that rows of FORMATS name is refused for the other formats. Its default is None or False.
    """

    field: str | None = None
    output_field: str | None = None
    max_chars: int | None = None  # For each unit. For subtitles, in each cue.
    max_cps: float | None = None
    retime: bool = False
    retranslate_fuzzy: bool = False
    tags: Tags | None = None

    def __post_init__(self) -> None:
        check_tags(self.tags)
        if self.max_chars is not None:
            check_count("--max-chars", self.max_chars, MAX_CHARS)
        if self.max_cps is not None:
            check_positive("--max-cps", self.max_cps)
        elif self.retime:
            raise OptionError("--retime needs --max-cps, which says how long a cue must be")


class FileLanguages(NamedTuple):
    """Short codes such as "de". The target is empty if the model does not say what it is."""

    source: str
    target: str
    asked: str = ""  # The target as the user named it, such as pt-BR or por_Latn.

    def is_target(self, code: str) -> bool:
        """Tells whether a file's code, such as de_AT, may be that of the target language."""
        language = re.split(r"[-_@.]", code.lower())[0]
        return not self.target or self.target in (language, _MODERN_CODES.get(language))

    def tag(self) -> str:
        """Returns the target as a file names it, with any region or script that was asked for."""
        is_bare_code = len(self.asked) < 4
        if is_bare_code or not self.target:
            return self.target
        import langcodes

        if not langcodes.tag_is_valid(self.asked):
            return self.target
        asked = langcodes.get(self.asked)
        region = None if asked.territory == "XX" else asked.territory  # As in mBART's pt_XX.
        language = langcodes.Language.make(self.target, None, asked.script, region)
        return str(language.simplify_script())


def is_right_to_left(tag: str) -> bool:
    import langcodes

    if not langcodes.tag_is_valid(tag):
        return False
    return langcodes.get(tag).maximize().script in _RIGHT_TO_LEFT_SCRIPTS


@dataclass
class Source:
    """A file to read once, in one of three ways. Each raises a LenbeamError that names it.

    Attributes:
        bom: `text` sets it to the byte order mark, if there is one. Write it first.
        newline: `text` sets it to the end of the first line. Give it to the lines that you add.
    """

    name: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    encoding: str = "UTF-8"
    bom: str = ""
    newline: str = "\n"

    def lines(self) -> Iterator[str]:
        """Yields the lines as they arrive, without a BOM or their ends."""
        with self.open() as file:
            yield from read_lines(file, self.name, self.encoding)

    def text(self) -> str:
        """Returns all of it but a BOM, with its own line ends. A line may have any length."""
        text = self._decoded()
        first_line = text[: text.find("\n") + 1]
        self.bom = _BOM if text.startswith(_BOM) else ""
        self.newline = "\r\n" if first_line.endswith("\r\n") else "\n"
        return text.removeprefix(self.bom)

    def data(self) -> bytes:
        with self.open() as file:
            return read_bytes(file, self.name)

    def _decoded(self) -> str:
        return read_text(self.data(), self.name, self.encoding)


class StringSource(Source):
    """A string in the place of a file. It is text already, so a NUL in it is no fault."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name, lambda: io.BytesIO(text.encode()))
        self._string = text

    def _decoded(self) -> str:
        return self._string


class UnitResult(NamedTuple):
    """The translation of a unit.

    Attributes:
        text: What a reader sees of it. It may hold any character, so escape it.
        pieces: The same, with each of the unit's spans exactly once. Pairs nest as they did, but
            may change their order, or come back empty. A MARK or a WORD may enter or leave a pair.
            Only a memory may drop, repeat or number a placeholder that is a message's `Code`.
        alignment: If it was asked for: pairs of ranges, in the unit's `plain` text and in `text`.
        unchanged: Whether it is its source again, or for pieces differs only in the kind of white
            space. Then write the file's own bytes.
        translation: As the search gave it, for its scores.
        is_kept: Whether it only stands in, unchanged, for a translation that the output has
            already. What is written for it is dropped, but the file counts as translated.
    """

    text: str
    pieces: Pieces
    flags: frozenset[Flag]
    alignment: tuple[Link, ...]
    unchanged: bool
    translation: Translation
    is_kept: bool = False


class Unit(NamedTuple):
    """A text to translate: a paragraph, a cell or a message, with any number of sentences.

    Attributes:
        line: Where it is, for errors and flags.
        text: Either of two things.
            A string is read as a line of a text file is. A line break or a tab ends a sentence,
            and lenbeam itself finds and keeps what looks like a tag or a placeholder.
            Pieces hold plain text, with no escapes, and spans. There a line break is only a space,
            and "<b>" is only text. Addresses and usual placeholders in the text are still kept.
            In both, white space at the ends and between sentences comes back as it was, and a text
            with no letters comes back whole, at no cost.
        max_chars: Its budget. Of pieces, only the `plain` text counts.
        context: What its format needs to write it again.
        aligned: Whether its result needs an alignment.
    """

    line: int
    text: str | Sequence[Piece]
    max_chars: int | None = None
    context: Any = None
    aligned: bool = False

    def input(self) -> Input:
        """Returns what the translator is given for it."""
        if isinstance(self.text, str):
            return Input(self.text, max_chars=self.max_chars, aligned=self.aligned)
        pieces = merged(self.text)
        return Input(plain(pieces), max_chars=self.max_chars, aligned=self.aligned, pieces=pieces)

    def result(self, translation: Translation) -> UnitResult:
        """Returns its result, from the translation of its `input`."""
        flags = translation.flags
        if isinstance(self.text, str):
            pieces: Pieces = (translation.text,)
            unchanged = translation.text == self.text
        else:
            source = merged(self.text)
            pieces = translation.pieces or merged([translation.text])
            if not translation.from_memory and not has_spans_of(pieces, source):
                pieces = _with_spans_of(pieces, source)
                flags |= {Flag.SPAN_GUESSED}
            unchanged = _is_same_but_for_spaces(pieces, source)
        alignment = translation.alignment
        return UnitResult(plain(pieces), pieces, flags, alignment, unchanged, translation)

    def kept(self) -> UnitResult:
        """Returns the result that stands in for a translation which the output has already."""
        pieces = (self.text,) if isinstance(self.text, str) else merged(self.text)
        text = plain(pieces)
        return UnitResult(text, pieces, frozenset(), (), True, Translation(text, 0), is_kept=True)

    def ranked(self, best: UnitResult) -> list[UnitResult]:
        """Returns that result, and then its alternatives."""
        return [best, *map(self.result, best.translation.alternatives)]


class Described(NamedTuple):
    line: int
    source: str
    results: list[UnitResult]  # The best first.


Translated = Iterable[tuple[Unit, UnitResult]]
Note = Callable[[int, frozenset[Flag]], None]  # It is told the flags of each line, entry or cue.


class Document(ABC):
    """A file of some format, between its reading and its writing.

    `earlier` is the outline of the output that its translation will be merged into, if any.
    """

    streams: ClassVar = False  # If so, `render` runs while `units` still does, in another thread.
    repeats_spans: ClassVar = False  # Whether a span may come back in each branch of an ICU plural.
    is_verbatim = False  # The job sets it if the model takes each text as it is, and so no pieces.
    keeps_source = False  # The job sets it unless the translation takes its source's place.
    replaces_source = False  # The job sets it if it does. A string has neither.
    linked_anchors: frozenset[str] = frozenset()  # The job sets those that other pages link to.

    def __init__(
        self,
        source: Source,
        languages: FileLanguages,
        options: FormatOptions,
        earlier: Outline | None = None,
    ) -> None:
        self.name = source.name
        self.counts: Counter[tuple[str, str]] = Counter()
        self._source = source
        self._languages = languages
        self._options = options
        self._earlier = earlier

    @property
    def languages(self) -> FileLanguages:
        return self._languages

    @property
    def options(self) -> FormatOptions:
        return self._options

    @abstractmethod
    def units(self) -> Iterator[Unit]:
        """Yields the texts to translate. It is called once, and raises LineError for a fault."""

    @abstractmethod
    def render(self, translated: Translated, note: Note) -> Iterator[str | bytes]:
        """Yields the new file in any number of parts. A string is written as UTF-8.

        `translated` has each unit in turn. Pass on each result's flags to `note`.
        """

    def outline(self) -> Outline:
        """Reads the file as a translation, in place of `units`, and cuts it into blocks."""
        raise MergeError("lenbeam cannot merge changes into a file of its format")

    def in_target_language(self, source: Source) -> "Document":
        """Returns a translation of it, to be read as a source is."""
        target = self._languages.target or self._languages.source
        languages = self._languages._replace(source=target)
        document = type(self)(source, languages, self._options)
        document.is_verbatim = self.is_verbatim
        return document

    def outline_of(self, translation: bytes) -> Outline:
        """Returns the outline of another file of its format."""
        source = Source(self.name, lambda: io.BytesIO(translation))
        return type(self)(source, self._languages, self._options).outline()

    def source_outline(self) -> Outline:
        """After `units`, gives the blocks that its translation will have, with its own content."""
        return self.outline()

    def places(self, unit: Unit) -> Iterable[int]:
        """Returns a place in each part of `source_outline` that the unit's translation goes to."""
        return [unit.line]

    def links(self, translated: Translated) -> Iterable[Link]:
        """After `render`, gives the units' alignments as ranges of the old file and of the new.

        Only the formats that a string can have need it.
        """
        return ()

    def described(self, translated: Translated) -> Iterator[Described]:
        """Takes the place of `render` for --output-format jsonl."""
        for unit, best in translated:
            source = unit.text if isinstance(unit.text, str) else self._spelled(unit.text)
            results = [
                result._replace(text=self._spelled(result.pieces)) for result in unit.ranked(best)
            ]
            yield Described(unit.line, source, results)

    def _spelled(self, pieces: Sequence[Piece]) -> str:
        """Returns the pieces as `described` shows them. Words that a break parts stay apart."""
        groups = itertools.groupby(pieces, is_break)
        return "\n".join(plain(group) for is_break, group in groups if not is_break)

    def _count(self, one: str, many: str, number: int = 1) -> None:
        """Adds to a total with which the run ends, as in "3 fuzzy entries were skipped"."""
        self.counts[one, many] += number

    def _error(self, line: int, cause: str) -> LineError:
        return LineError(self.name, line, cause)


def summed(text: str, flags: Iterable[Flag], parts: Sequence[Translation]) -> Translation:
    """Returns the translation of a text that was put together from those parts."""
    return Translation(
        text,
        score=math.fsum(part.score for part in parts),
        predicted_length=sum(part.predicted_length or 0 for part in parts) or None,
        flags=frozenset(flags),
        length=sum(part.length for part in parts),
        attention=tuple(attention for part in parts for attention in part.attention),
        from_memory=bool(parts) and all(part.from_memory for part in parts),
    )


def has_spans_of(pieces: Pieces, source: Pieces) -> bool:
    """Tells whether it has each span once, and whether its pairs nest as they did."""
    spans = spans_of(pieces)
    wanted = spans_of(source)
    if spans == wanted:
        return True
    return Counter(spans) == Counter(wanted) and _nesting(spans) == _nesting(wanted)


def _nesting(spans: list[Inline]) -> set[tuple[Inline, Inline, Inline | None]]:
    """Returns the two spans of each pair, with the OPEN of the pair that holds it."""
    closers = partners(spans)
    nesting = set()
    around: list[int] = []
    for opener in sorted(closers):
        while around and closers[around[-1]] < opener:
            around.pop()
        parent = spans[around[-1]] if around else None
        nesting.add((spans[opener], spans[closers[opener]], parent))
        around.append(opener)
    return nesting


def _with_spans_of(pieces: Pieces, source: Pieces) -> Pieces:
    """Gives the spans' places to those of the source, in its order, so the file stays whole."""
    wanted = iter(spans_of(source))
    result = [piece if isinstance(piece, str) else next(wanted, "") for piece in pieces]
    return merged([*result, *wanted])


def _is_same_but_for_spaces(pieces: Pieces, source: Pieces) -> bool:
    if prose(pieces).split() != prose(source).split():  # That is quick, and tells for nearly all.
        return False
    return _with_single_spaces(pieces) == _with_single_spaces(source)


def _with_single_spaces(pieces: Pieces) -> Pieces:
    """Returns the pieces with one space for each run of white space, and none at the two ends."""
    result = [_SPACES.sub(" ", piece) if isinstance(piece, str) else piece for piece in pieces]
    if result and isinstance(result[0], str):
        result[0] = result[0].lstrip()
    if result and isinstance(result[-1], str):
        result[-1] = result[-1].rstrip()
    return tuple(filter(None, result))
