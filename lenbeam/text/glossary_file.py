"""Reads a glossary from a TSV or CSV file, as people and spreadsheets save it."""

import csv
import functools
import io
import itertools
import os
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lenbeam._util.files import LineError, file_state, read_file, read_lines
from lenbeam._util.patterns import pattern
from lenbeam.errors import OptionError
from lenbeam.text.glossary import Glossary
from lenbeam.text.glossary_header import header_columns

SAMPLE_LINES = 50  # They tell the separator.
_SAMPLE_WIDTH = 9999
_NAMED_SEPARATOR = pattern(r'"?sep=(.)"?[\s,;]*')  # As Excel reads it.
_PARTLY_QUOTED_CELL = pattern(r'(?<![^\t])"(?:[^"\t]|"")*+"[^\t]++')


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def width(self) -> int:
        """Counts its cells, without the empty ones that a spreadsheet adds at the end."""
        return max((count for count, cell in enumerate(self.cells, 1) if cell), default=0)


def open_glossary(
    entries: str | os.PathLike[str] | Mapping[str, str], languages: tuple[str, str]
) -> Glossary:
    """Takes a mapping or a file's path. A file is read again only if it has changed."""
    if isinstance(entries, Mapping):
        return Glossary.of(entries)
    path = Path(entries)
    state = file_state(path)
    version = (state.st_ino, state.st_size, state.st_ctime_ns) if state else object()
    return _read(path, languages, version)


def parse_glossary(
    text: str, source: str, target: str, *, name: str = "the glossary"
) -> dict[str, str]:
    """Returns the terms in the content of a glossary's file, as `glossary=` would read that file.

    Args:
        source, target: The languages, by which the columns under a header are chosen.
        name: What an error calls the text.

    Raises:
        LenbeamError: A line cannot be read as a term and its translation.
    """
    if not all(isinstance(argument, str) for argument in (text, source, target)):
        raise OptionError("parse_glossary takes a string and two language codes")
    content = io.BytesIO(text.encode(errors="surrogatepass"))
    return _parse(list(read_lines(content, name)), name, (source, target)).entries


@functools.lru_cache(4)
def _read(path: Path, languages: tuple[str, str], version: object) -> Glossary:
    glossary = _parse(read_file(path), str(path), languages)
    if not glossary.entries:
        warnings.warn(f"the glossary {path} has no terms", stacklevel=2)
    return glossary


def _parse(lines: list[str], name: str, languages: tuple[str, str]) -> Glossary:
    glossary = Glossary()
    first_entries: dict[str, tuple[int, str]] = {}  # The line and the target, by each term.
    for line, term, target in _entries(list(_rows(lines, name)), name, languages):
        first_line, first_target = first_entries.setdefault(_normalised(term), (line, target))
        if first_target != target and _normalised(first_target) != _normalised(target):
            cause = f"gives {term!r:.60} as {target!r:.60}"
            cause += f", but line {first_line} as {first_target!r:.60}"
            raise LineError(name, line, cause)
        try:
            glossary.add(term, target)
        except ValueError as error:
            raise LineError(name, line, str(error)) from None
    return glossary


def _normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\u2019", "'").split())


def _entries(
    rows: list[_Row], name: str, languages: tuple[str, str]
) -> Iterator[tuple[int, str, str]]:
    """Yields each entry's line, term and translation."""
    columns = 0, 1
    width = 2
    # Rows of one cell above a header are its title.
    untitled = list(itertools.dropwhile(lambda row: row.width() == 1, rows))
    if untitled:
        header, below = untitled[0], untitled[:2][-1]
        named = header_columns(name, header.line, header.cells, below.cells, languages)
        if named:
            rows = untitled[1:]
            columns = named
            width = len(header.cells)
    # Further columns, such as notes, need no header if every row has them.
    width = max(width, min((len(row.cells) for row in rows), default=0))

    for row in rows:
        count = row.width()
        if count <= max(columns):
            raise LineError(name, row.line, _too_few_cells(count, is_first=row is rows[0]))
        if count > width:
            cause = (
                f"has {count} cells, and others have {width}; put a cell that holds the separator "
                "in quotation marks, or name all the columns in a header"
            )
            raise LineError(name, row.line, cause)
        yield row.line, row.cells[columns[0]], row.cells[columns[1]]


def _too_few_cells(count: int, *, is_first: bool) -> str:
    cells = "1 cell" if count == 1 else f"{count} cells"
    cause = "must be a term and its translation, parted by a tab, a comma or a semicolon"
    hint = "; a title needs a header such as source,target under it" if is_first else ""
    return f"{cause}, and has {cells}{hint}"


def _rows(lines: list[str], name: str) -> Iterator[_Row]:
    """Yields those that are not blank. A CR alone ends a line too."""
    lines = [part for line in lines for part in line.rstrip("\r").split("\r")]
    named = _NAMED_SEPARATOR.fullmatch(lines[0]) if lines else None
    if named:
        separator = named[1]
        lines[0] = ""
    else:
        separator = _likeliest_separator(lines)
    if separator == "\t":  # A spreadsheet quotes a whole cell, and people write: "Go" button.
        lines = [_PARTLY_QUOTED_CELL.sub(lambda cell: _quoted(cell[0]), line) for line in lines]

    with_ends = (f"{line}\n" for line in lines)
    reader = csv.reader(with_ends, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"is not CSV ({error}); double a quotation mark within a quoted cell"
        raise LineError(name, line, cause) from None


def _likeliest_separator(lines: list[str]) -> str:
    """Returns the one that parts the most of the first lines."""
    first_lines = itertools.islice(filter(str.strip, lines), SAMPLE_LINES)
    sample = [line[:_SAMPLE_WIDTH] for line in first_lines]

    def count_parted(separator: str) -> int:
        rows = (next(csv.reader([line], delimiter=separator)) for line in sample)
        return sum(len(row) > 1 for row in rows)

    return max("\t;,", key=count_parted)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
