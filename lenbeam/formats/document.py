"""The seam between the formats and the search. To add a format, this is all that you need.

A format is a `Document`, with a row in `lenbeam.formats.FORMATS`. It reads its `Source`, makes a
`Unit` of each text, gets a `UnitResult` for each, and writes the file. It knows nothing of how
spans are placed, and it alone escapes text for its own syntax. Resuming, folders, Ray, glossaries
and budgets then work with it. For "Press <b>Enter</b> &amp; wait, {name}." it would give:

    Unit(line, ["Press ", Inline(Role.OPEN, "<b>"), "Enter", Inline(Role.CLOSE, "</b>"),
                " & wait, ", Inline(Role.WORD, "{name}", text="{name}"), "."])

and write `"".join(escape(p) if isinstance(p, str) else p.data for p in result.pieces)`.
`Role`, in lenbeam/pieces.py, lists the kinds of span. tests/support/documents.py
runs a format with a stand-in for the model.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, NamedTuple

from lenbeam._util.checks import check_count, check_positive
from lenbeam._util.files import LineError, read_bytes, read_lines, read_text
from lenbeam.errors import OptionError
from lenbeam.options import MAX_CHARS, Input
from lenbeam.pieces import Inline, Piece, Role
from lenbeam.pieces import plain as plain
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link
from lenbeam.text.inline import pieces as inline

_FROM_RIGHT = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """Each is a keyword of `translate_file`, and needs an option in lenbeam/cli/translate.py.

    One that rows of FORMATS name is refused for the other formats. Its default is None or False.
    """

    field: str | None = None
    output_field: str | None = None
    max_chars: int | None = None  # For each unit. For subtitles, in each cue.
    max_cps: float | None = None
    retime: bool = False
    retranslate_fuzzy: bool = False

    def __post_init__(self) -> None:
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

    def tag(self) -> str:
        """The target as a file names it, with the region or the script that was asked for."""
        if len(self.asked) < 4 or not self.target:
            return self.target
        import langcodes

        if not langcodes.tag_is_valid(self.asked):
            return self.target
        own = langcodes.get(self.asked)
        region = None if own.territory == "XX" else own.territory  # As in mBART's pt_XX.
        return str(langcodes.Language.make(self.target, None, own.script, region).simplify_script())


def is_right_to_left(tag: str) -> bool:
    import langcodes

    return langcodes.tag_is_valid(tag) and langcodes.get(tag).maximize().script in _FROM_RIGHT


@dataclass
class Source:
    """A file to read once, in one of three ways. Each raises a LenbeamError that names it."""

    name: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    encoding: str = "UTF-8"
    bom: str = ""  # `text` sets this to the byte order mark, if there is one, to write first...
    newline: str = "\n"  # ...and this to the end of the first line, for the lines that you add.

    def lines(self) -> Iterator[str]:
        """As they arrive, without a BOM or their ends."""
        with self.open() as file:
            yield from read_lines(file, self.name, self.encoding)

    def text(self) -> str:
        """All of it but a BOM, with its own line ends. A line may have any length."""
        text = read_text(self.data(), self.name, self.encoding)
        self.bom = "\ufeff" if text.startswith("\ufeff") else ""
        self.newline = "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
        return text.removeprefix(self.bom)

    def data(self) -> bytes:
        with self.open() as file:
            return read_bytes(file, self.name)


class Unit(NamedTuple):
    """A text to translate: a paragraph, a cell or a message, with any number of sentences.

    Attributes:
        line: Where it is, for errors and flags.
        text: Either of two things.
            A string is read as a line of a text file is. A line break or a tab ends a sentence,
            and lenbeam itself finds and keeps what looks like a tag or a placeholder.
            A list holds plain text, with no escapes, and spans. There a line break is only a space,
            and "<b>" is only text. Addresses and usual placeholders in the text are still kept.
            In both, white space at the ends and between sentences comes back as it was, and a text
            with no letters comes back whole, at no cost.
        max_chars: Its budget. Of a list, only the `plain` text counts.
        context: What its format needs to write it again.
        aligned: Whether its result needs an alignment.
    """

    line: int
    text: str | Sequence[Piece]
    max_chars: int | None = None
    context: Any = None
    aligned: bool = False

    def input(self) -> Input:
        """For the job."""
        if isinstance(self.text, str):
            return Input(self.text, None, self.max_chars, aligned=self.aligned)
        text = inline.pack(self.text).text
        return Input(text, None, self.max_chars, format=inline.SPANS, aligned=self.aligned)

    def result(self, found: Translation) -> "UnitResult":
        """For the job: from the translation of its `input`."""
        if isinstance(self.text, str):
            same = found.text == self.text
            return UnitResult(found.text, (found.text,), found.flags, found.alignment, same, found)
        source = inline.pack(self.text)
        pieces, is_sure = inline.unpack(found.text, source)
        flags = found.flags if is_sure else found.flags | {Flag.SPAN_GUESSED}
        links = inline.plain_links(found.alignment, source.text, found.text)
        same = found.text.split() == source.text.split()
        return UnitResult(plain(pieces), pieces, flags, links, same, found)

    def ranked(self, best: "UnitResult") -> list["UnitResult"]:
        """That one, and then its alternatives."""
        return [best, *map(self.result, best.translation.alternatives)]


class UnitResult(NamedTuple):
    """
    Attributes:
        text: The translation, as a reader sees it. It may hold any character, so escape it.
        pieces: The same, with each of the unit's spans exactly once. Pairs nest as they did, but
            may change their order, or come back empty. A MARK or a WORD may enter or leave a pair.
        alignment: If asked for: pairs of ranges, in the unit's `plain` text and in `text`.
        unchanged: Whether it is its source again, or for a list differs only in the kind of white
            space. Then write the file's own bytes.
        translation: As the search gave it, for its scores.
    """

    text: str
    pieces: tuple[Piece, ...]
    flags: frozenset[Flag]
    alignment: tuple[Link, ...]
    unchanged: bool
    translation: Translation


class Described(NamedTuple):
    line: int
    source: str
    results: list[UnitResult]  # The best first.


Translated = Iterable[tuple[Unit, UnitResult]]
Note = Callable[[int, frozenset[Flag]], None]  # Is told the flags of each line, entry or cue.


class Document(ABC):
    """A job makes two for each file: one to check it, whose `render` is never called, and one more.

    `earlier` is the output file, if that exists and is not the input: an earlier translation. Read
    it, if at all, in `units`.
    """

    streams: ClassVar = False  # If so, `render` runs while `units` still does, in another thread.
    repeats_spans: ClassVar = False  # Whether a span may come back in each branch of an ICU plural.
    is_verbatim = False  # The job sets it if the model takes each text as it is, and so no list.

    def __init__(
        self,
        source: Source,
        languages: FileLanguages,
        options: FormatOptions,
        earlier: Source | None = None,
    ) -> None:
        self.name, self._source, self._earlier = source.name, source, earlier
        self._languages, self._options = languages, options
        self.counts: Counter[tuple[str, str]] = Counter()

    @abstractmethod
    def units(self) -> Iterator[Unit]:
        """Raises LineError for a malformed file. It is called once."""

    @abstractmethod
    def render(self, translated: Translated, note: Note) -> Iterator[str | bytes]:
        """The new file in any number of parts, with its line ends. A string is written as UTF-8.

        `translated` has each unit in turn. Pass on each result's flags to `note`.
        """

    def described(self, translated: Translated) -> Iterator[Described]:
        """In place of `render`, for --output-format jsonl."""
        for unit, result in translated:
            source = unit.text if isinstance(unit.text, str) else self._spelled(unit.text)
            own = [each._replace(text=self._spelled(each.pieces)) for each in unit.ranked(result)]
            yield Described(unit.line, source, own)

    def _spelled(self, pieces: Sequence[Piece]) -> str:
        """As `described` shows them. Words that a break parts stay apart."""
        parts = itertools.groupby(pieces, lambda p: isinstance(p, Inline) and p.role is Role.BREAK)
        return "\n".join(plain(part) for is_break, part in parts if not is_break)

    def _count(self, one: str, many: str, number: int = 1) -> None:
        """Adds to a total with which the run ends, as in "3 fuzzy entries were skipped"."""
        self.counts[one, many] += number

    def _error(self, line: int, cause: str) -> LineError:
        return LineError(self.name, line, cause)


def summed(text: str, flags: Iterable[Flag], parts: Sequence[Translation]) -> Translation:
    """Of a text that was put together from those."""
    return Translation(
        text,
        math.fsum(each.score for each in parts),
        sum(each.predicted_length or 0 for each in parts) or None,
        frozenset(flags),
        length=sum(each.length for each in parts),
        attention=tuple(one for each in parts for one in each.attention),
    )


Result = UnitResult
Languages = FileLanguages
