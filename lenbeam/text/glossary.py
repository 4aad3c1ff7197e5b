"""A glossary: terms of the source, and what each must become. docs/glossaries.md has the rules."""

import csv
import functools
import os
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lenbeam.errors import OptionError
from lenbeam.files import LineError, read_file
from lenbeam.text.alignment import WORD
from lenbeam.text.patterns import pattern

MOST_WORDS = 32  # In a term, with its signs.
_HEADING = pattern(
    r"(?i)(?:source|target|src|tgt|trg|term|translation|original)(?:[ _](?:term|text|lang\w*))?"
)
_LANGUAGE = pattern(r"(?i)([a-z]{2})(?:[-_][a-z]{2,4})?")
_recent: deque[tuple[dict[str, str], "Glossary"]] = deque(maxlen=4)


class Term(NamedTuple):
    start: int
    end: int
    target: str
    stays: bool  # Whether it maps to itself.

    def is_in(self, translation: str) -> bool:
        """Each of its words may have another ending, and be a part of a compound."""
        if self.stays:
            return self.target in translation
        folded = _folded(translation)
        words = [word for word in _words(self.target) if word.isalnum()] or [_folded(self.target)]
        own = set(_words(translation))
        return all(word in own if 1 < len(word) < 4 else _stem(word) in folded for word in words)


def _stem(word: str) -> str:
    return word[: max(len(word) - (2 if len(word) > 7 else 1), 4)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'")


def _words(text: str) -> tuple[str, ...]:
    return tuple(map(_folded, WORD.findall(text)))


class Glossary:
    def __init__(self) -> None:
        self.entries: dict[str, str] = {}  # As they were given.
        self._targets: dict[tuple[str, ...], dict[str, str]] = {}  # By each spelling of the term.
        self._longest: dict[str, int] = {}  # The most words of a term, by its first.

    @classmethod
    def of(cls, entries: Mapping[str, str]) -> "Glossary":
        """A service gives the same one with every call, so the last few are kept."""
        for known, glossary in list(_recent):
            if known == entries:
                return glossary
        glossary = cls()
        for term, target in entries.items():
            try:
                glossary.add(term, target)
            except ValueError as error:
                raise OptionError(f"the glossary {error}") from None
        _recent.append((dict(entries), glossary))
        return glossary

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Glossary":
        """Without any that is too long."""
        glossary = cls()
        for term, target in pairs:
            with suppress(ValueError):
                glossary.add(term, target)
        return glossary

    def add(self, term: object, target: object) -> None:
        if not (
            isinstance(term, str) and isinstance(target, str) and term.strip() and target.strip()
        ):
            raise ValueError(f"needs a term and its translation, not {(term, target)!r:.100}")
        if len(words := _words(term)) > MOST_WORDS:
            raise ValueError(f"has a term of over {MOST_WORDS} words, {term!r:.60}")
        term, target = " ".join(term.split()), " ".join(target.split())
        self.entries[term] = self._targets.setdefault(words, {})[term] = target
        self._longest[words[0]] = max(self._longest.get(words[0], 0), len(words))

    def find(self, text: str) -> list[Term]:
        """Whole words, in any case. Of terms that overlap, the longest holds."""
        matches = list(WORD.finditer(text))
        words, found = tuple(_folded(match[0]) for match in matches), []
        for first, word in enumerate(words):
            for end in range(first + 1, min(first + self._longest.get(word, 0), len(words)) + 1):
                if spellings := self._targets.get(words[first:end]):
                    found.append((matches[first].start(), matches[end - 1].end(), spellings))
        terms: list[Term] = []
        for start, end, spellings in sorted(found, key=lambda each: each[0] - each[1]):
            if not any(start < term.end and term.start < end for term in terms):
                own = " ".join(text[start:end].split())
                term = own if own in spellings else next(iter(spellings))
                stays = spellings[term] == term
                terms.append(Term(start, end, own if stays else spellings[term], stays))
        return sorted(terms)


def open_glossary(
    given: str | os.PathLike[str] | Mapping[str, str], languages: tuple[str, str]
) -> Glossary:
    if isinstance(given, Mapping):
        return Glossary.of(given)
    given = Path(given)
    state = given.stat() if given.is_file() else None
    return _read(
        given, languages, (state and (state.st_ino, state.st_size, state.st_ctime_ns)) or object()
    )


@functools.lru_cache(4)
def _read(path: Path, languages: tuple[str, str], state: object) -> Glossary:
    glossary, lines = Glossary(), dict[str, int]()
    for count, (number, cells) in enumerate(_rows(path)):
        if len(cells) != 2:
            cause = (
                "must be a term and its translation, parted by a tab, a comma or a semicolon as "
                f"in the first row, and has {len(cells)} cells"
            )
            raise LineError(str(path), number, cause)
        if not count and _is_header(path, number, cells, languages):
            continue
        term, target = (" ".join(cell.split()) for cell in cells)
        if (earlier := glossary.entries.get(term, target)) != target:
            cause = (
                f"gives {term!r:.60} as {target!r:.60}, but line {lines[term]} as {earlier!r:.60}"
            )
            raise LineError(str(path), number, cause)
        try:
            glossary.add(term, target)
        except ValueError as error:
            raise LineError(str(path), number, str(error)) from None
        lines.setdefault(term, number)
    return glossary


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The separator is the first that gives the first row two cells."""
    lines = read_file(path)
    first = next(filter(str.strip, lines), "")

    def cells(row: list[str]) -> list[str]:
        """Without the empty ones that a spreadsheet adds at the end."""
        while row and not row[-1].strip():
            row.pop()
        return row

    try:
        fitting = (
            mark
            for mark in "\t;,"
            if len(cells(next(csv.reader([first], delimiter=mark), []))) == 2
        )
        reader = csv.reader(
            (f"{line}\n" for line in lines), delimiter=next(fitting, "\t"), strict=True
        )
    except csv.Error as error:
        raise LineError(str(path), lines.index(first) + 1, str(error)) from None
    number = 1
    try:
        for row in reader:
            if cells(row):
                yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise LineError(
            str(path), number, f"is not CSV ({error}); double a quotation mark within a quoted cell"
        ) from None


def _is_header(path: Path, number: int, cells: list[str], languages: tuple[str, str]) -> bool:
    """Whether it names the columns, or the languages."""
    names = [cell.strip().casefold() for cell in cells]
    codes = tuple(found[1] for name in names if (found := _LANGUAGE.fullmatch(name)))
    if codes == languages[::-1] != languages:
        raise LineError(
            str(path),
            number,
            f"says that the glossary goes from {codes[0]} to {codes[1]}, which is the other way",
        )
    in_english = "english" in names and not all("ngl" in name for name in names)
    return (
        all(map(_HEADING.fullmatch, names))
        or in_english
        or (len(codes) == 2 and bool({*codes} & {*languages}))
    )
