"""CSV and TSV. A cell that does not change keeps its bytes, with or without its quotation marks."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from lenbeam._util.files import LineError
from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Document, Note, Translated, Unit
from lenbeam.formats.splice import Edit, spliced

_SEPARATOR = pattern(r'"?sep=([^\w"\s]|\t)"?[,;]*+(?:\r\n?|\n)')  # As Excel reads it.
_WORDS = pattern(r"\p{L}{2}|\p{Lo}")
# A formula, a truth value or an error, which a spreadsheet does not read as text.
_VALUE = pattern(r"=|[-+@][A-Z.]++\d*+[(:+*/]|(?:TRUE|FALSE|#[A-Z/0]++[!?]?)$")
_SIGNS = "=", "+", "-", "@"  # With which a formula may begin.
SAMPLE_ROWS = 100  # Which tell the separator, and hold the header.


class _Cell(NamedTuple):
    start: int  # With any spaces before it.
    end: int
    text: str


class _Row(NamedTuple):
    line: int
    cells: list[_Cell]


class Csv(Document):
    _QUOTED_FOR = '",;\r\n'  # Besides the separator: a reader may take either for it.

    def units(self) -> Iterator[Unit]:
        self._text = self._source.text()
        named = _SEPARATOR.match(self._text)
        self._start = named.end() if named else 0
        self._dialect = self._find_dialect(named[1] if named else None)
        rows = [row for row in self._rows() if any(cell.text.strip() for cell in row.cells)]
        self._edits: list[Edit] = []
        if self._options.field is None and self._options.output_field is None:
            cells = ((row, cell, cell) for row in rows for cell in row.cells)
            yield from (self._unit(*each) for each in cells if _is_text(each[1].text))
        elif rows:
            yield from self._column(rows)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        for unit, result in translated:
            note(unit.line, result.flags)
            cell, place, padding = unit.context
            if place is not cell or not result.unchanged:
                self._edits.append(
                    Edit(place.start, place.end, padding + self._written(result.text, cell))
                )
        yield self._source.bom
        yield spliced(self._text, self._edits)

    def _unit(self, row: _Row, cell: _Cell, place: _Cell, padding: str = "") -> Unit:
        return Unit(row.line, cell.text, self._options.max_chars, (cell, place, padding))

    def _column(self, rows: list[_Row]) -> Iterator[Unit]:
        """Any rows above the header are a title."""
        field, output = self._options.field or "text", self._options.output_field
        found = (
            (index, column)
            for index, row in enumerate(rows[:SAMPLE_ROWS])
            if (column := self._named(row, field)) is not None
        )
        index, column = next(found, (-1, 0))
        if index < 0:
            widest = max(rows[:SAMPLE_ROWS], key=_width)
            names = ", ".join(repr(cell.text[:30]) for cell in widest.cells[:20])
            raise self._error(widest.line, f"has no column {field!r}; --field names one of {names}")
        header, *rows = rows[index:]
        width, target = len(header.cells), column if output is None else self._named(header, output)
        if target is None:
            target = max(len(row.cells) for row in [header, *rows])
            place, padding = self._place(header, target)
            self._edits.append(
                Edit(
                    place.start, place.end, padding + self._written(output or "", header.cells[-1])
                )
            )
        for row in rows:
            if _width(row) > width:
                cause = f"has {_width(row)} cells, and the header has {width}; a cell that holds "
                raise self._error(row.line, cause + "the separator needs quotation marks")
            cell = self._place(row, column)[0]
            place, padding = self._place(row, target)
            if _is_text(cell.text):
                yield self._unit(row, cell, place, padding)
            elif target != column and (cell.text or padding):
                self._edits.append(
                    Edit(place.start, place.end, padding + self._text[cell.start : cell.end])
                )

    def _named(self, row: _Row, name: str) -> int | None:
        """The column with that heading, or else with one that differs only in case or spaces."""
        for fold in str, lambda text: text.strip().casefold():
            found = [index for index, cell in enumerate(row.cells) if fold(cell.text) == fold(name)]
            if len(found) > 1:
                raise self._error(row.line, f"has {len(found)} columns named {name!r}")
            if found:
                return found[0]
        return None

    def _place(self, row: _Row, column: int) -> tuple[_Cell, str]:
        """The cell, and the separators that a short row needs before it."""
        if column < len(row.cells):
            return row.cells[column], ""
        end = row.cells[-1].end
        return _Cell(end, end, ""), self._dialect["delimiter"] * (column + 1 - len(row.cells))

    def _written(self, text: str, cell: _Cell) -> str:
        """In the manner of the cell."""
        if text.lstrip().startswith(_SIGNS) and (
            text.lstrip()[0] != cell.text.lstrip()[:1] or not _is_text(text)
        ):
            text = f"'{text}"  # Or a spreadsheet would run it.
        raw = self._text[cell.start : cell.end]
        if self._dialect.get("quoting") == csv.QUOTE_NONE:
            return text.translate(str.maketrans("\t\r\n", "   "))
        lead = raw[: len(raw) - len(raw.lstrip(" "))] * ("skipinitialspace" in self._dialect)
        if raw.startswith('"', len(lead)):
            return lead + _quoted(text)
        special = self._QUOTED_FOR + self._dialect["delimiter"]
        is_plain = not text.startswith('"') and set(special).isdisjoint(text)
        return lead + text if is_plain else _quoted(lead + text)

    def _find_dialect(self, separator: str | None) -> dict[str, Any]:
        """The separator is the one that cuts the first rows into equally many cells."""
        sample = self._text[self._start : self._start + 1000 * SAMPLE_ROWS]
        merits = {each: _merit(sample, each) for each in separator or ",;\t|"}
        best = max(merits, key=merits.__getitem__)
        return {"delimiter": best, "skipinitialspace": True}

    def _rows(self) -> Iterator[_Row]:
        """The library reads the cells, and their lengths then give their places."""
        text, lines = self._text, io.StringIO(self._text, newline="")
        start, line, skipped = lines.seek(self._start), 1, bool(self._start)
        reader = csv.reader(lines, strict=True, **self._dialect)
        quotes = reader.dialect.quoting != csv.QUOTE_NONE
        try:
            for values in reader:
                cells = []
                for value in values:
                    first = start
                    while reader.dialect.skipinitialspace and text.startswith(" ", first):
                        first += 1
                    is_quoted = quotes and text.startswith('"', first)
                    end = first + len(_quoted(value) if is_quoted else value)
                    cells.append(_Cell(start, end, value))
                    start = end + 1
                yield _Row(line + skipped, cells)
                start, line = lines.tell(), reader.line_num + 1
        except csv.Error as error:
            cause = "has a quotation mark that is not closed, or is not doubled within its cell"
            if "limit" in str(error):
                cause = f"has a cell of over {csv.field_size_limit():,} characters, or {cause}"
            raise self._error(line + skipped, cause) from None


class Tsv(Csv):
    _QUOTED_FOR = "\r\n"

    def _find_dialect(self, separator: str | None) -> dict[str, Any]:
        """Spreadsheets quote cells as in CSV. Other programs write a quotation mark as it is."""
        self._dialect = {"delimiter": separator or "\t"}
        try:
            for _ in self._rows():
                pass
        except LineError:
            return self._dialect | {"quoting": csv.QUOTE_NONE}
        return self._dialect


def _merit(sample: str, separator: str) -> tuple[float, int]:
    """A file of one column is best read with a separator that it lacks."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    widths = Counter(map(len, itertools.islice(filter(None, reader), SAMPLE_ROWS)))
    if not widths or max(widths) == 1:
        return 0, 0
    share, width = max(
        (count / widths.total(), width) for width, count in widths.items() if width > 1
    )
    is_prose = share < 1 and sample.count(f"{separator} ") == sample.count(separator)
    return -1 if is_prose else share, width


def _is_text(text: str) -> bool:
    return bool(_WORDS.search(text)) and not _VALUE.match(text)


def _width(row: _Row) -> int:
    """Without the empty cells that a spreadsheet adds at the end."""
    return max(count for count, cell in enumerate(row.cells, 1) if cell.text.strip())


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
