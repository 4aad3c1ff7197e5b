"""CSV and TSV as rows of cells that know their ranges, in the dialect that the file shows."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

from lenbeam._util.files import LineError
from lenbeam._util.patterns import pattern

SAMPLE_ROWS = 100  # They tell the separator, and hold the header.
SAMPLE_CHARACTERS = 100_000

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = pattern(r'"?sep=([^\w"\s]|\t)"?[,;]*+(?:\r\n?|\n)')  # As Excel reads it.
_TO_SPACES = str.maketrans("\t\r\n", "   ")


class TableCell(NamedTuple):
    start: int  # With any spaces before it.
    end: int
    text: str


class TableRow(NamedTuple):
    line: int
    cells: list[TableCell]

    def width(self) -> int:
        """Counts its cells, without the empty ones that a spreadsheet adds at the end."""
        filled = [count for count, cell in enumerate(self.cells, 1) if cell.text.strip()]
        return max(filled, default=0)


class Dialect(NamedTuple):
    separator: str
    special: str  # Besides the separator, the characters for which a cell is quoted.
    has_quoting: bool = True
    skips_spaces: bool = False  # Whether spaces after a separator are no part of the cell.


class TableSource:
    """Raises LineError for a malformed table. `rows` has those that are not blank."""

    def __init__(self, name: str, text: str, dialect: Dialect) -> None:
        self._name = name
        self.text = text
        self.dialect = dialect
        self.rows = [row for row in self._read_rows() if row.width()]

    @classmethod
    def of_csv(cls, name: str, text: str) -> Self:
        separator = _declared_separator(text) or _likeliest_separator(text[:SAMPLE_CHARACTERS])
        # A reader may take either a comma or a semicolon for the separator.
        return cls(name, text, Dialect(separator, special='",;\r\n', skips_spaces=True))

    @classmethod
    def of_tsv(cls, name: str, text: str) -> Self:
        """Spreadsheets quote cells as in CSV. Other programs write a quotation mark as it is."""
        dialect = Dialect(_declared_separator(text) or "\t", special="\r\n")
        try:
            return cls(name, text, dialect)
        except LineError:
            return cls(name, text, dialect._replace(has_quoting=False))

    def raw(self, cell: TableCell) -> str:
        return self.text[cell.start : cell.end]

    def write_cell(self, text: str) -> str:
        """Returns the text as a cell, in quotation marks only if it needs them."""
        end = len(self.text)
        return self.write_like(text, TableCell(end, end, ""))

    def write_like(self, text: str, cell: TableCell) -> str:
        """Returns the text as a cell, with the spaces and the quotation marks of that one."""
        if not self.dialect.has_quoting:
            return text.translate(_TO_SPACES)
        content_start = self._content_start(cell.start)
        spaces = self.text[cell.start : content_start]
        if self.text.startswith('"', content_start, cell.end):
            return spaces + _quoted(text)
        special = set(self.dialect.special + self.dialect.separator)
        if text.startswith('"') or special.intersection(text):
            return _quoted(spaces + text)
        return spaces + text

    def _read_rows(self) -> Iterator[TableRow]:
        """The library reads the cells, and their lengths then give their ranges."""
        file = io.StringIO(self.text, newline="")
        first_line = 1
        declaration = _SEPARATOR_LINE.match(self.text)
        if declaration:
            file.seek(declaration.end())
            first_line = 2
        reader = csv.reader(
            file,
            delimiter=self.dialect.separator,
            quoting=csv.QUOTE_MINIMAL if self.dialect.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=self.dialect.skips_spaces,
            strict=True,
        )
        line = first_line
        start = file.tell()
        try:
            for values in reader:
                yield TableRow(line, self._cells(start, values))
                line = first_line + reader.line_num
                start = file.tell()
        except csv.Error as error:
            cause = "has a quotation mark that is not closed, or is not doubled within its cell"
            if "limit" in str(error):
                cause = f"has a cell of over {csv.field_size_limit():,} characters, or {cause}"
            raise LineError(self._name, line, cause) from None

    def _cells(self, start: int, values: list[str]) -> list[TableCell]:
        cells = []
        for value in values:
            content_start = self._content_start(start)
            is_quoted = self.dialect.has_quoting and self.text.startswith('"', content_start)
            end = content_start + len(_quoted(value) if is_quoted else value)
            cells.append(TableCell(start, end, value))
            start = end + len(self.dialect.separator)
        return cells

    def _content_start(self, position: int) -> int:
        while self.dialect.skips_spaces and self.text.startswith(" ", position):
            position += 1
        return position


def _declared_separator(text: str) -> str | None:
    declaration = _SEPARATOR_LINE.match(text)
    return declaration[1] if declaration else None


def _likeliest_separator(sample: str) -> str:
    return max(_SEPARATORS, key=lambda separator: _merit(sample, separator))


def _merit(sample: str, separator: str) -> tuple[float, int]:
    """Returns the share of the first rows that it cuts into equally many cells, and that number.

    A file of one column is best read with a separator that it lacks, whose share is 0.
    """
    file = io.StringIO(sample, newline="")
    rows = filter(None, csv.reader(file, delimiter=separator, skipinitialspace=True))
    widths = [len(row) for row in itertools.islice(rows, SAMPLE_ROWS)]
    row_counts = Counter(width for width in widths if width > 1)
    if not row_counts:
        return 0, 0
    row_count, width = max((count, width) for width, count in row_counts.items())
    share = row_count / len(widths)
    is_always_spaced = sample.count(f"{separator} ") == sample.count(separator)
    if share < 1 and is_always_spaced:  # As a comma is in prose.
        return -1, width
    return share, width


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
