"""Reads a glossary from a TSV or CSV file, as people and spreadsheets save it."""

import csv
import functools
import itertools
import os
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lenbeam._util.files import LineError, file_state, read_file
from lenbeam._util.patterns import pattern
from lenbeam.text.glossary import Glossary

_ENDS = "source", "target"
_ROLES = dict.fromkeys(["source", "src", "original"], "source")
_ROLES |= dict.fromkeys(["target", "tgt", "trg", "translation"], "target")
_FILLERS = "term", "terms", "text", "lang", "language"
_WORDS = pattern(r"[^\W_]+")
_VARIETY = pattern(r"(?:[a-z]{2}|\d{3}|han[st]|latn|cyrl|simplified|traditional)?(?: [a-z]{2})?")
_SEPARATOR = pattern(r'"?sep=(.)"?[\s,;]*')  # As Excel reads it.
_PARTLY_QUOTED = pattern(r'(?<![^\t])"(?:[^"\t]|"")*+"[^\t]++')


class _Heading(NamedTuple):
    end: str  # Source or target, if it says.
    code: str  # Of its language, if it says.


def open_glossary(
    given: str | os.PathLike[str] | Mapping[str, str], languages: tuple[str, str]
) -> Glossary:
    if isinstance(given, Mapping):
        return Glossary.of(given)
    given = Path(given)
    state = file_state(given)
    return _read(
        given, languages, (state and (state.st_ino, state.st_size, state.st_ctime_ns)) or object()
    )


@functools.lru_cache(4)
def _read(path: Path, languages: tuple[str, str], state: object) -> Glossary:
    glossary, seen = Glossary(), dict[str, tuple[int, str]]()
    for number, term, target in _entries(path, languages):
        first, earlier = seen.setdefault(_spelling(term), (number, target))
        if earlier != target and _spelling(earlier) != _spelling(target):
            cause = f"gives {term!r:.60} as {target!r:.60}, but line {first} as {earlier!r:.60}"
            raise LineError(str(path), number, cause)
        try:
            glossary.add(term, target)
        except ValueError as error:
            raise LineError(str(path), number, str(error)) from None
    if not seen:
        warnings.warn(f"the glossary {path} has no terms", stacklevel=2)
    return glossary


def _spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\u2019", "'").split())


def _entries(path: Path, languages: tuple[str, str]) -> Iterator[tuple[int, str, str]]:
    """Each one's line, term and translation."""
    rows, columns, width = list(_rows(path)), (0, 1), 2
    titles = sum(1 for _ in itertools.takewhile(lambda row: _count(row[1]) == 1, rows))
    if titles < len(rows) and (named := _columns(path, rows[titles : titles + 2], languages)):
        rows, columns, width = rows[titles + 1 :], named, len(rows[titles][1])
    width = max(width, min((len(cells) for _, cells in rows), default=0))
    for number, cells in rows:
        if (count := _count(cells)) <= max(columns):
            cause = (
                "must be a term and its translation, parted by a tab, a comma or a semicolon, and "
                f"has {count} cell{'s' * (count > 1)}"
            )
            hint = "; a title needs a header such as source,target under it"
            raise LineError(str(path), number, cause + hint * (number == rows[0][0]))
        if count > width:
            cause = (
                f"has {count} cells, and others have {width}; put a cell that holds the separator "
                "in quotation marks, or name all the columns in a header"
            )
            raise LineError(str(path), number, cause)
        yield number, cells[columns[0]], cells[columns[1]]


def _count(cells: list[str]) -> int:
    """Without the empty ones that a spreadsheet adds at the end."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The separator is the one that parts the most of the first lines, unless the file names it."""
    lines = [part for line in read_file(path) for part in line.rstrip("\r").split("\r")]
    if lines and (named := _SEPARATOR.fullmatch(lines[0])):
        mark, lines[0] = named[1], ""
    else:
        sample = [line[:9999] for line in itertools.islice(filter(str.strip, lines), 50)]
        mark = max(
            "\t;,",
            key=lambda mark: sum(len(next(csv.reader([s], delimiter=mark))) > 1 for s in sample),
        )
    if mark == "\t":  # A spreadsheet quotes a whole cell. People write "Go" button.
        lines = [
            _PARTLY_QUOTED.sub(lambda m: '"' + m[0].replace('"', '""') + '"', s) for s in lines
        ]
    ended = (f"{line}\n" for line in lines)
    reader, number = csv.reader(ended, delimiter=mark, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise LineError(
            str(path), number, f"is not CSV ({error}); double a quotation mark within a quoted cell"
        ) from None


def _columns(
    path: Path, rows: list[tuple[int, list[str]]], languages: tuple[str, str]
) -> tuple[int, int] | None:
    """Those of the terms and of their translations, if the first row is a header."""
    (number, cells), below = rows[0], rows[-1][1]
    source, target = stated = [_heading(language).code for language in languages]
    # A model that does not name its languages is taken to read English, which may be untrue.
    ours = [source if languages[1] and source != target else "", target]
    named = {column: each for column, cell in enumerate(cells) if any(each := _heading(cell))}
    # In a row such as car,Wagen,EN,DE the codes head nothing, and the next row has them too.
    named = {n: each for n, each in named.items() if n < 2 or cells[n] not in below[n : n + 1]}
    folded = [cell.casefold() for cell in cells[:2]]
    if len(named) == 1 and "en" in ours and "english" in folded:
        # As in English,Deutsch, since we know only English names. English,Englisch is a term.
        if "ngl" in folded[other := 1 - folded.index("english")]:
            return None
        named[other] = _Heading(_ENDS[1 - ours.index("en")], "")
        warnings.warn(f"{path}, line {number}: is taken as a header, not a term", stacklevel=2)
    if len({*named.values()}) < 2 and [each.code for each in named.values()] != stated:
        return None
    is_plain = (end or code in ours or len(cells[n]) > 3 for n, (end, code) in named.items())
    if any(ours) and not any(is_plain):
        return None  # Short words, as in it,es, only look like codes.
    found: list[int] = []
    for end, code in zip(_ENDS, ours, strict=True):
        free = {column: each for column, each in named.items() if column not in found}
        fitting = (
            sorted((n for n in free if free[n].end == end), key=lambda n: len(cells[n]))
            or [n for n in free if code and free[n].code == code]
            or sorted((n for n in free if not code), key=lambda n: free[n].code in ours)
        )
        found += [n for n in fitting if not code or free[n].code in ("", code)][:1]
    codes = [each.code for each in named.values()]
    if len(named) == 2 and (found == sorted(named)[::-1] or codes == ours[::-1] != ours):
        cause = "goes the other way; swap its columns"
    elif len(found) < 2:
        cause = "is for other languages; if that row is a term, put source,target above it"
    else:
        return found[0], found[1]
    header, pair = ",".join(cells), " to ".join(languages)
    raise LineError(
        str(path),
        number,
        f"the model translates {pair}, but a glossary headed {header!r:.60} {cause}",
    )


def _heading(cell: str) -> _Heading:
    """What a cell such as `Target term (de-AT)` says of its column. Nothing, if it says more."""
    words = _WORDS.findall(cell.casefold())
    end = next((_ROLES[word] for word in words if word in _ROLES), "")
    if not (rest := " ".join(word for word in words if word not in (*_ROLES, *_FILLERS))):
        return _Heading(end or "source" * (words in (["term"], ["terms"])), "")
    name, _, more = rest.partition(" ")
    if code := _codes().get(rest) or (_codes().get(name) if _VARIETY.fullmatch(more) else None):
        return _Heading(end, code)
    return _Heading("", "")


@functools.cache
def _codes() -> dict[str, str]:
    """The two-letter code of each language that has one, by its codes and its English names."""
    from langcodes import Language, registry_parser

    codes = {}
    entries = registry_parser.parse_registry()  # type: ignore[no-untyped-call]
    for entry in itertools.takewhile(lambda entry: len(entry["Subtag"]) == 2, entries):
        if "Deprecated" not in entry:
            language = Language.make(code := entry["Subtag"])
            names = (name.split(" (")[0].removeprefix("Modern ") for name in entry["Description"])
            for name in code, language.to_alpha3(), language.to_alpha3("B"), *names:
                codes[name.casefold()] = "no" if code == "nb" else code
    return codes
