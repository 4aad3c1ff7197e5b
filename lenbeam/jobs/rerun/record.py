"""The record of an output: a hidden text file beside it, which is meant for version control.

    lenbeam record 1
    format markdown
    languages en de
    settings 0c1f6a9d27e4
    model 5be1a07c33d2
    source 93ab44c1d0e2f7a8b1c2d3e4f5a6b7c8 12
    output 7d20c4e1b9a8f7e6d5c4b3a291807f6e
    e3b0 1f8a03c2d4e6 64d2a9c0be17=a0c4f19e72b3/9c1e04af -
    aside "What a person wrote."
    end

Each row is a block. It begins with a hash of the block's key, or in a document of the white space
before it. A catalogue's rows are sorted, and a document's are in its order. Then come the parts:

    SOURCE=WRITTEN/MARKS    a text: hashes of its source and of what lenbeam wrote for it
    SOURCE>WRITTEN          markup; only SOURCE if the two are equal, and "-" if they are empty

WRITTEN is "?" for a person's translation. The marks are short hashes of a few of the words that
lenbeam wrote. They find a text again after it has been corrected, split or joined to another.

`source` has a hash of the whole source file with the anchors that other pages link to, and the
number of its texts. `output` has that of the output, unless a person's changes were merged into it.
A catalogue has neither line, so git can merge two branches that change different strings. A file
that is only copied has the format `copy`, and no rows. A line `unplaced` may follow `output`, with
a hash of the source's texts that lie in no block, such as the labels of Word's lists.
"""

import json
import re
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from lenbeam.errors import LenbeamError
from lenbeam.formats.outline import Part

FORMAT_VERSION = 1
PERSONS = "?"
COPY = "copy"  # The format of a file that is not translated.
WORDS_FOR_A_MARK = 4
MARK_DIGITS = 4

_HASH = "[0-9a-f]{12}"
_PART = rf"-|{_HASH}(?:>{_HASH}|=(?:{_HASH}|\?)(?:/(?:[0-9a-f]{{4}})++)?)?"
_RECORD = re.compile(
    r"lenbeam record 1\n"
    r"format (?P<format>\S+)(?P<verbatim> verbatim)?\n"
    r"languages (?P<source_language>\S+) (?P<target_language>\S+)\n"
    rf"settings (?P<settings>{_HASH})\n"
    rf"model (?P<model>{_HASH})\n"
    r"(?:source (?P<source>[0-9a-f]{32}) (?P<texts>[0-9]{1,12})\n)?"
    r"(?:output (?P<output>[0-9a-f]{32})\n)?"
    rf"(?:unplaced (?P<unplaced>{_HASH})\n)?"
    rf"(?P<rows>(?:[0-9a-f]{{4,12}}(?: (?:{_PART}))++\n)*+)"
    r'(?P<asides>(?:aside ".*"\n)*+)'
    r"end\n"
)
_VERSION = re.compile(r"lenbeam record ([0-9]{1,9})\n")
_WORD = re.compile(r"\w+")
_NO_LANGUAGE = "-"


def hash_of(content: str) -> str:
    return xxhash.xxh3_64_hexdigest(content.encode(errors="surrogatepass"))[:12]


_EMPTY = hash_of("")


def marks_of(part: Part) -> str:
    """The names of fields are the same in every record, so only the values get marks."""
    return "".join(map(_marks_of_text, part.values or [part.readable()]))


def _marks_of_text(text: str) -> str:
    """Takes the first word, the last, and the longest of every few, so each stretch has a mark."""
    words = _WORD.findall(text.lower())
    inner = words[1:-1]
    starts = range(0, len(inner), WORDS_FOR_A_MARK)
    longest = [max(inner[start : start + WORDS_FOR_A_MARK], key=len) for start in starts]
    return "".join(map(_mark, [*words[:1], *longest, *words[1:][-1:]]))


def all_marks(text: str) -> set[str]:
    """Returns the mark of every word."""
    return set(map(_mark, _WORD.findall(text.lower())))


def _mark(word: str) -> str:
    return f"{zlib.crc32(word.encode()) & 0xFFFF:04x}"


class RecordedPart(NamedTuple):
    source: str
    written: str
    is_text: bool
    marks: str = ""

    def spelled(self) -> str:
        if self.is_text:
            return f"{self.source}={self.written}" + (f"/{self.marks}" if self.marks else "")
        if self.source != self.written:
            return f"{self.source}>{self.written}"
        return "-" if self.source == _EMPTY else self.source

    @classmethod
    def read(cls, word: str) -> "RecordedPart":
        if "=" in word:
            hashes, _, marks = word.partition("/")
            source, _, written = hashes.partition("=")
            return cls(source, written, True, marks)
        source, _, written = (_EMPTY if word == "-" else word).partition(">")
        return cls(source, written or source, False)


class Row(NamedTuple):
    """A block, as lenbeam last saw its source and last wrote it."""

    place: str  # The hash of its key, or of its lead.
    parts: list[RecordedPart]

    def has_text(self) -> bool:
        return any(part.is_text for part in self.parts)

    def marks(self) -> list[str]:
        marks = "".join(part.marks for part in self.parts)
        return [marks[start : start + MARK_DIGITS] for start in range(0, len(marks), MARK_DIGITS)]

    def spelled(self) -> str:
        return " ".join([self.place, *(part.spelled() for part in self.parts)])


@dataclass(frozen=True, kw_only=True)
class Record:
    """The module's docstring explains the file.

    Attributes:
        is_verbatim: Whether the model took each text as it was, with no handling of its spans.
        settings: A hash of the options that say what the output must be like.
        model: A hash of the model's name and of the options of its search.
        rows: As the file spells them. Few runs need them read.
        asides: People's texts whose source has changed or gone. They stay until they are deleted.
    """

    format: str
    is_verbatim: bool
    source_language: str
    target_language: str
    settings: str
    model: str
    source: str | None = None
    text_count: int = 0
    output: str | None = None
    unplaced: str | None = None
    rows: str = ""
    asides: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, name: str, data: bytes) -> "Record | None":
        """Returns None if it is damaged. Raises LenbeamError for one of a later version."""
        try:
            text = _tidied(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            return None
        version = _VERSION.match(text)
        if version and int(version[1]) > FORMAT_VERSION:
            raise LenbeamError(
                f"{name} has the format version {version[1]}, and this lenbeam reads only"
                f" version {FORMAT_VERSION}: upgrade lenbeam"
            )
        match = _RECORD.fullmatch(text)
        if not match:
            return None
        try:
            lines = match["asides"].split("\n")[:-1]
            asides = [json.loads(line.removeprefix("aside ")) for line in lines]
        except ValueError:
            return None
        return cls(
            format=match["format"],
            is_verbatim=bool(match["verbatim"]),
            source_language=_language(match["source_language"]),
            target_language=_language(match["target_language"]),
            settings=match["settings"],
            model=match["model"],
            source=match["source"],
            text_count=int(match["texts"] or 0),
            output=match["output"],
            unplaced=match["unplaced"],
            rows=match["rows"],
            asides=asides,
        )

    @classmethod
    def of_copy(cls, digest: str | None) -> "Record":
        return cls(
            format=COPY,
            is_verbatim=False,
            source_language="",
            target_language="",
            settings=_EMPTY,
            model=_EMPTY,
            output=digest,
        )

    @property
    def is_of_copy(self) -> bool:
        return self.format == COPY

    def read_rows(self) -> list[Row]:
        rows = []
        for line in self.rows.splitlines():
            place, *parts = line.split(" ")
            rows.append(Row(place, list(map(RecordedPart.read, parts))))
        return rows

    def encoded(self) -> bytes:
        languages = self.source_language or _NO_LANGUAGE, self.target_language or _NO_LANGUAGE
        lines = [
            f"lenbeam record {FORMAT_VERSION}\n",
            f"format {self.format}{' verbatim' if self.is_verbatim else ''}\n",
            f"languages {' '.join(languages)}\n",
            f"settings {self.settings}\n",
            f"model {self.model}\n",
            f"source {self.source} {self.text_count}\n" if self.source else "",
            f"output {self.output}\n" if self.output else "",
            f"unplaced {self.unplaced}\n" if self.unplaced else "",
            self.rows,
            *(f"aside {json.dumps(text, ensure_ascii=False)}\n" for text in self.asides),
            "end\n",
        ]
        return "".join(lines).encode(errors="backslashreplace")


def spelled_rows(rows: list[Row], *, has_keys: bool) -> str:
    lines = [f"{row.spelled()}\n" for row in rows]
    return "".join(sorted(lines) if has_keys else lines)


def _tidied(text: str) -> str:
    """git may change its line ends, and an editor may leave blank lines and spaces."""
    lines = (line.strip(" \t\r") for line in text.split("\n"))
    return "".join(f"{line}\n" for line in lines if line)


def _language(word: str) -> str:
    return "" if word == _NO_LANGUAGE else word
