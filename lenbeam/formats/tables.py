"""CSV and TSV. A cell that does not change keeps its bytes, with or without its quotation marks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Document, Note, Translated, Unit
from lenbeam.formats.outline import MergedBlock, Outline, Part, Stretch
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.table_columns import holds_codes, is_code, is_text, names_codes
from lenbeam.formats.table_source import SAMPLE_ROWS, TableCell, TableRow, TableSource

MOST_NAMED = 20  # Of the columns that are left alone.

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# As an item of a list does, it has no sign with which a formula calls or refers to anything.
_PROSE_AFTER_SIGN = pattern(r"\s*+[-+@]\s*+(?![A-Za-z]++\d)[^(|!\[=]*+")


class _Slot(NamedTuple):
    """A cell of a row, which may be too short to have it yet."""

    cell: TableCell
    padding: str = ""  # The separators that the row then needs before it.

    def edit(self, raw: str) -> Edit:
        return Edit(self.cell.start, self.cell.end, self.padding + raw)


class _TableOutline(Outline):
    """A row is a block, and its cells are its parts."""

    table: TableSource

    def _block_text(self, block: MergedBlock, fresh: Self, newline: str) -> str:
        """A spreadsheet may have saved the output with another separator."""
        is_same_dialect = fresh.table.dialect == self.table.dialect
        cells = [
            part.raw
            if is_same_dialect or not block.is_fresh(part)
            else self.table.write_cell(part.content)
            for part in block.parts
        ]
        return self.table.dialect.separator.join(cells)


class Csv(Document):
    _table: TableSource
    _edits: list[Edit]
    _copies: dict[int, tuple[int, TableCell]]  # By a row's line: its output column and its cell.

    def _parse(self, text: str) -> TableSource:
        return TableSource.of_csv(self.name, text)

    def units(self) -> Iterator[Unit]:
        self._table = self._parse(self._source.text())
        self._edits = []
        self._copies = {}
        if self._options.field is None and self._options.output_field is None:
            yield from self._units_of_all_cells()
        elif self._table.rows:
            yield from self._units_of_column()

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        for unit, result in translated:
            note(unit.line, result.flags)
            cell, slot = unit.context
            is_in_place = slot.cell is cell
            if not (is_in_place and result.unchanged):
                self._edits.append(slot.edit(self._write_cell(result.text, cell)))
        yield self._source.bom
        yield spliced(self._table.text, self._edits)

    def outline(self) -> Outline:
        self._table = self._parse(self._source.text())
        self._copies = {}
        return self.source_outline()

    def source_outline(self) -> Outline:
        stretches = (
            Stretch(row.cells[0].start, row.cells[-1].end, self._parts(row))
            for row in self._table.rows
        )
        outline = _TableOutline.of_text(self._table.text, stretches, self._source.bom)
        outline.table = self._table
        return outline

    def places(self, unit: Unit) -> Iterable[int]:
        cell, _ = unit.context
        return [cell.start]

    def _parts(self, row: TableRow) -> list[Part]:
        """The cell of --output-field stands for the one whose translation it gets."""
        cells = list(row.cells)
        if row.line in self._copies:
            column, cell = self._copies[row.line]
            cells += [TableCell(0, 0, "")] * (column + 1 - len(cells))
            cells[column] = cell
        parts = []
        for index, cell in enumerate(cells):
            words = (self._table.dialect.separator if index else "") + cell.text
            raw = self._table.raw(cell)
            content = cell.text.replace("\r\n", "\n")
            parts.append(Part(cell.start, cell.end, raw, content, is_text(content), words))
        return parts

    def _units_of_all_cells(self) -> Iterator[Unit]:
        kept = self._cells_of_codes()
        for row in self._table.rows:
            for cell in row.cells:
                if is_text(cell.text) and cell not in kept:
                    yield Unit(row.line, cell.text, self._options.max_chars, (cell, _Slot(cell)))

    def _cells_of_codes(self) -> set[TableCell]:
        """Finds the columns that hold no prose, and names them. Any rows above them are a title."""
        if not self._table.rows:
            return set()
        header = max(self._table.rows[:SAMPLE_ROWS], key=TableRow.width)
        columns = defaultdict(list)
        for row in self._table.rows[self._table.rows.index(header) + 1 :]:
            for index, cell in enumerate(row.cells):
                columns[index].append(cell)

        kept = set()
        names = []
        for index, heading in enumerate(header.cells):
            texts = [cell.text for cell in columns[index]]
            if not holds_codes(heading.text, texts):
                continue
            kept.update(columns[index])
            is_name = names_codes(heading.text) and any(map(is_text, texts))
            if is_name or is_code(heading.text):
                kept.add(heading)
            names.append(repr(heading.text[:30]) if is_text(heading.text) else str(index + 1))
        if names:
            listed = ", ".join(names[:MOST_NAMED]) + (", ..." if len(names) > MOST_NAMED else "")
            one = f"column of codes or numbers was left alone: {listed}"
            self._count(one, f"columns of codes or numbers were left alone: {listed}", len(names))
        return kept

    def _units_of_column(self) -> Iterator[Unit]:
        header_index, column = self._find_header(self._options.field or "text")
        header, *rows = self._table.rows[header_index:]
        output_column = column
        if self._options.output_field is not None:
            output_column = self._output_column(self._options.output_field, header, rows)
        header_width = len(header.cells)
        for row in rows:
            if row.width() > header_width:
                cause = (
                    f"has {row.width()} cells, and the header has {header_width};"
                    " a cell that holds the separator needs quotation marks"
                )
                raise self._error(row.line, cause)
            cell = self._slot(row, column).cell
            slot = self._slot(row, output_column)
            if output_column != column and (cell.text or slot.padding):
                self._copies[row.line] = output_column, cell
            if is_text(cell.text):
                yield Unit(row.line, cell.text, self._options.max_chars, (cell, slot))
            elif row.line in self._copies:  # A number is copied.
                self._edits.append(slot.edit(self._table.raw(cell)))

    def _find_header(self, field: str) -> tuple[int, int]:
        """Returns the index of the header, and of that column. Any rows above it are a title."""
        sample = self._table.rows[:SAMPLE_ROWS]
        for index, row in enumerate(sample):
            column = self._column_named(field, row)
            if column is not None:
                return index, column
        widest = max(sample, key=TableRow.width)
        names = ", ".join(repr(cell.text[:30]) for cell in widest.cells[:20])
        raise self._error(widest.line, f"has no column {field!r}; --field names one of {names}")

    def _output_column(self, name: str, header: TableRow, rows: list[TableRow]) -> int:
        """If the table lacks it, it is added after all the others."""
        column = self._column_named(name, header)
        if column is None:
            column = max(len(row.cells) for row in [header, *rows])
            heading = self._write_cell(name, header.cells[-1])
            self._edits.append(self._slot(header, column).edit(heading))
            self._copies[header.line] = column, TableCell(0, 0, name)
        return column

    def _column_named(self, name: str, row: TableRow) -> int | None:
        """Finds that heading, or else one that differs from it only in case or in spaces."""
        headings = [cell.text for cell in row.cells]
        columns = [index for index, heading in enumerate(headings) if heading == name]
        if not columns:
            folded = [heading.strip().casefold() for heading in headings]
            wanted = name.strip().casefold()
            columns = [index for index, heading in enumerate(folded) if heading == wanted]
        if len(columns) > 1:
            raise self._error(row.line, f"has {len(columns)} columns named {name!r}")
        return columns[0] if columns else None

    def _slot(self, row: TableRow, column: int) -> _Slot:
        if column < len(row.cells):
            return _Slot(row.cells[column])
        end = row.cells[-1].end
        missing_cells = column + 1 - len(row.cells)
        return _Slot(TableCell(end, end, ""), self._table.dialect.separator * missing_cells)

    def _write_cell(self, text: str, source: TableCell) -> str:
        # Where a quotation mark is written as it is, a spreadsheet still looks within it.
        content = text if self._table.dialect.has_quoting else text.lstrip(' "')
        if _may_run_as_formula(content, source.text):
            text = f"'{text}"
        return self._table.write_like(text, source)


class Tsv(Csv):
    def _parse(self, text: str) -> TableSource:
        return TableSource.of_tsv(self.name, text)


def _may_run_as_formula(translation: str, source: str) -> bool:
    """Prose that begins with a sign, as an item of a list does, may keep it."""
    sign = translation.lstrip()[:1]
    if sign not in _FORMULA_SIGNS:
        return False
    is_prose = is_text(translation.lstrip()) and _PROSE_AFTER_SIGN.fullmatch(translation)
    return not (is_prose and source.lstrip().startswith(sign))
