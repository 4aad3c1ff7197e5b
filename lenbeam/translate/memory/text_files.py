"""Reads the entries of a memory from gettext and from TSV."""

import itertools
import re
from collections.abc import Callable, Iterator

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import placeholders, plurals
from lenbeam.formats.messages.po import access_keys, header
from lenbeam.formats.messages.po.source import PoEntry, quick_entries
from lenbeam.formats.messages.po.wrapping import WrappedText
from lenbeam.text.glossary_header import heading_of
from lenbeam.translate.memory.entries import Forms
from lenbeam.translate.memory.plural_forms import MANY, ONE, gettext_rule
from lenbeam.translate.memory.sides import Found, Sides

SAMPLE_ENTRIES = 2000  # They tell whether a catalogue has access keys.
MOST_LINES_IN_A_ROW = 100

_SIGNS_TO_UNDO = "_", "&", "~", "\n", "%%"
_KEY_IN_BRACKETS = re.compile(r"\s?\([_&~]\w\)")  # As Chinese and Japanese have it.
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_OPEN_CELL = re.compile(r'(?:\A|\t)"(?:[^"\t]|"")*+\Z')
_REGIONAL_CODE = re.compile(r"\b[A-Za-z]{2,3}[-_](?:[A-Za-z]{2}|[A-Za-z]{4}|\d{3})\b")


def read_po(source: Source, sides: Sides, *, takes_drafts: bool = False) -> Iterator[Found]:
    """A fuzzy entry is a draft."""
    entries = quick_entries(source)
    first_entries = list(itertools.islice(entries, SAMPLE_ENTRIES))
    fields = next((entry.strings["msgstr"] for entry in first_entries if entry.is_header), "")
    code = header.field(fields, "Language")
    if not sides.is_target(code):
        return
    rule = header.plural_formula(fields) or header.plural_formula(_usual_header(sides))
    index_of = gettext_rule(rule) if rule else None
    marker = access_keys.usual_marker([each.strings["msgid"] for each in first_entries])
    for entry in itertools.chain(first_entries, entries):
        if entry.is_fuzzy and not takes_drafts:
            continue
        if "msgstr" not in entry.strings:
            yield from _plural_entries(entry, code, index_of, marker)
            continue
        text, translation = _as_prose(
            entry.strings["msgid"], entry.strings["msgstr"], entry, marker
        )
        if text and translation:
            yield code, text, translation


def _usual_header(sides: Sides) -> str:
    return f"Plural-Forms: {plurals.header(sides.languages.target) or ''}"


def _plural_entries(
    entry: PoEntry, code: str, index_of: Callable[[int], int] | None, marker: str | None
) -> Iterator[Found]:
    translations = entry.translations.values()
    if index_of is None or not all(translations):
        return
    for msgid, number in (entry.key.singular, ONE), (entry.key.plural, MANY):
        pairs = [_as_prose(msgid or "", each, entry, marker) for each in translations]
        yield code, pairs[0][0], Forms(tuple(form for _, form in pairs), index_of, number)


def _as_prose(msgid: str, msgstr: str, entry: PoEntry, marker: str | None) -> tuple[str, str]:
    """Returns both as the texts that lenbeam translates: unwrapped, and with no access key."""
    if not (any(map(msgid.__contains__, _SIGNS_TO_UNDO)) or "%%" in msgstr):
        return msgid.strip(), msgstr.strip()
    syntax = placeholders.of_flags(entry.flags)
    msgid, key = access_keys.without_key(msgid, syntax, marker)
    if key:
        msgstr = _KEY_IN_BRACKETS.sub("", msgstr)
        msgstr = re.sub(rf"{key.marker}(?=\w)", "", msgstr, count=1)
    texts = []
    for text in msgid.strip(), msgstr.strip():
        text = WrappedText(text).unwrapped if "\n" in text else text
        texts.append(text.replace("%%", "%") if "%" in syntax.doubled else text)
    return texts[0], texts[1]


def read_tsv(source: Source, sides: Sides) -> Iterator[Found]:
    """With no header, the first two columns are the source and its translation."""
    rows = _rows(source)
    first = next(rows, None)
    if first is None:
        return
    columns = _named_columns(_unquoted(first), sides)
    if columns is None:
        columns = [("", 0, 1)]
        rows = itertools.chain([first], rows)
    for row in rows:
        # Quotation marks around every cell may be a spreadsheet's, or a part of the texts.
        is_ambiguous = row[0].startswith('"') and all(map(_has_only_outer_quotes, row))
        for cells in (row, _unquoted(row)) if is_ambiguous else (_without_escapes(row),):
            for code, text, translation in columns:
                if max(text, translation) < len(cells) and cells[translation].strip():
                    yield code, cells[text].strip(), cells[translation].strip()


def _named_columns(cells: list[str], sides: Sides) -> list[tuple[str, int, int]] | None:
    """Returns each target's code, with its source's column and its own, or None for no header."""
    headings = {column: heading_of(cell) for column, cell in enumerate(cells)}
    named = {column: heading for column, heading in headings.items() if any(heading)}
    wanted = sides.languages.source, sides.languages.target
    is_sure = any(heading.side or heading.language in wanted for heading in named.values())
    if len(set(named.values())) < 2 or not is_sure:
        return None
    columns = sorted(named, key=lambda column: named[column].side == "target")
    codes = []
    for column in columns:
        regional = _REGIONAL_CODE.search(cells[column])
        codes.append(regional[0] if regional else named[column].language)
    pairs = sides.pairs(tuple(codes))
    return [(codes[target], columns[source], columns[target]) for source, target in pairs]


def _rows(source: Source) -> Iterator[list[str]]:
    """A quotation mark is mere text, unless only a quoted cell can explain a line with no tab."""
    row = ""
    row_number = 0
    # Excel on a Mac ends a line with a carriage return alone.
    lines = (line for joined in source.lines() for line in joined.split("\r"))
    for number, line in enumerate(lines, 1):
        lacks_tab = "\t" not in line or "\t" not in row
        if lacks_tab and number - row_number < MOST_LINES_IN_A_ROW and _OPEN_CELL.search(row):
            row += f"\n{line}"
        elif line.strip():
            if row:
                yield _cells(row, source.name, row_number)
            row = line
            row_number = number
    if row:
        yield _cells(row, source.name, row_number)


def _cells(row: str, name: str, number: int) -> list[str]:
    if "\t" not in row:
        raise LineError(name, number, "must be a text and its translation, with a tab between them")
    return row.split("\t")


def _has_only_outer_quotes(cell: str) -> bool:
    return bool(_QUOTED_CELL.fullmatch(cell)) and cell.count('"') == 2 and "\n" not in cell


def _unquoted(cells: list[str]) -> list[str]:
    return [
        cell[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(cell) else cell for cell in cells
    ]


def _without_escapes(cells: list[str]) -> list[str]:
    """A spreadsheet quotes a cell that has a quotation mark or a line break, and no other."""
    if not any(cell.startswith('"') for cell in cells):
        return cells
    pairs = zip(cells, _unquoted(cells), strict=True)
    return [unquoted if '"' in unquoted or "\n" in unquoted else cell for cell, unquoted in pairs]
