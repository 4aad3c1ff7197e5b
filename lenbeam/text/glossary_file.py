"""Reads a glossary from a TSV or CSV file, as people and spreadsheets save it."""

import csv
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from lenbeam.files import LineError, read_file
from lenbeam.text.glossary import Glossary
from lenbeam.text.patterns import pattern

_HEADING = pattern(
    r"(?i)(?:source|target|src|tgt|trg|term|translation|original)(?:[ _](?:term|text|lang\w*))?"
)
_LANGUAGE = pattern(r"(?i)([a-z]{2})(?:[-_][a-z]{2,4})?")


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
