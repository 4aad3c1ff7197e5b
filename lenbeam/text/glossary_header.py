"""Tells whether the first row of a glossary's file is a header, and which columns it names."""

import functools
import itertools
import warnings
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam._util.patterns import pattern

_SIDES = "source", "target"
_SIDE_OF_WORD = {
    "source": "source",
    "src": "source",
    "original": "source",
    "target": "target",
    "tgt": "target",
    "trg": "target",
    "translation": "target",
}
_FILLERS = "term", "terms", "text", "lang", "language"
_WORD = pattern(r"[^\W_]+")
_VARIETY = pattern(r"(?:[a-z]{2}|\d{3}|han[st]|latn|cyrl|simplified|traditional)?(?: [a-z]{2})?")
_LONGEST_CODE = 3


class Heading(NamedTuple):
    """What a cell such as `Target term (de-AT)` says of its column. Either may be empty."""

    side: str = ""
    language: str = ""


def header_columns(
    file_name: str, line: int, cells: list[str], below: list[str], languages: tuple[str, str]
) -> tuple[int, int] | None:
    """Returns the columns of the terms and of their translations, or None if `cells` is an entry.

    `below` is the next row. Raises LineError if the header does not fit the model's languages.
    """
    source, target = (heading_of(language).language for language in languages)
    # A model that does not name its languages is taken to read English, which may be untrue.
    wanted = [source if languages[1] and source != target else "", target]
    headings = _headings(cells, below)

    first_two = [cell.casefold() for cell in cells[:2]]
    if len(headings) == 1 and "en" in wanted and "english" in first_two:
        # We know only the English names of languages, so in English,Deutsch one is enough.
        other = 1 - first_two.index("english")
        if "ngl" in first_two[other]:  # English,Englisch is an entry.
            return None
        headings[other] = Heading(side=_SIDES[1 - wanted.index("en")])
        warnings.warn(f"{file_name}, line {line}: is taken as a header, not a term", stacklevel=2)

    named_languages = [heading.language for heading in headings.values()]
    if len(set(headings.values())) < 2 and named_languages != [source, target]:
        return None
    if any(wanted) and _only_look_like_codes(cells, headings, wanted):
        return None

    columns = _choose_columns(cells, headings, wanted)
    are_swapped = columns == sorted(headings, reverse=True)
    name_other_way = named_languages == wanted[::-1] and named_languages != wanted
    if len(headings) == 2 and (are_swapped or name_other_way):
        fault = "goes the other way; swap its columns"
    elif len(columns) < 2:
        fault = "is for other languages; if that row is a term, put source,target above it"
    else:
        return columns[0], columns[1]
    pair = " to ".join(languages)
    header = ",".join(cells)
    cause = f"the model translates {pair}, but a glossary headed {header!r:.60} {fault}"
    raise LineError(file_name, line, cause)


def _headings(cells: list[str], below: list[str]) -> dict[int, Heading]:
    """Returns those that say something, by column."""
    headings = {}
    for column, cell in enumerate(cells):
        # In a row such as car,Wagen,EN,DE the codes head nothing, and the next row has them too.
        is_repeated = column >= 2 and below[column : column + 1] == [cell]
        heading = heading_of(cell)
        if any(heading) and not is_repeated:
            headings[column] = heading
    return headings


def _only_look_like_codes(
    cells: list[str], headings: dict[int, Heading], wanted: list[str]
) -> bool:
    """Short words do, as in the entry it,es."""
    return not any(
        heading.side or heading.language in wanted or len(cells[column]) > _LONGEST_CODE
        for column, heading in headings.items()
    )


def _choose_columns(cells: list[str], headings: dict[int, Heading], wanted: list[str]) -> list[int]:
    """Returns the source's column and the target's, as far as there are any that fit."""
    chosen: list[int] = []
    for side, language in zip(_SIDES, wanted, strict=True):
        free = [column for column in headings if column not in chosen]
        candidates = [column for column in free if headings[column].side == side]
        if candidates:  # Of "Target" and "Target language", the shorter has the terms.
            candidates.sort(key=lambda column: len(cells[column]))
        elif language:
            candidates = [column for column in free if headings[column].language == language]
        else:  # Any will do, but the other side may need its own.
            candidates = sorted(free, key=lambda column: headings[column].language in wanted)
        if language:
            candidates = [each for each in candidates if headings[each].language in ("", language)]
        chosen += candidates[:1]
    return chosen


def heading_of(cell: str) -> Heading:
    """A cell that has any other word says nothing."""
    words = _WORD.findall(cell.casefold())
    side = next((_SIDE_OF_WORD[word] for word in words if word in _SIDE_OF_WORD), "")
    if words in (["term"], ["terms"]):
        return Heading(side="source")
    others = [word for word in words if word not in _SIDE_OF_WORD and word not in _FILLERS]
    if not others:
        return Heading(side)
    language = _language_codes().get(" ".join(others))
    if not language and _VARIETY.fullmatch(" ".join(others[1:])):
        language = _language_codes().get(others[0])
    return Heading(side, language) if language else Heading()


@functools.cache
def _language_codes() -> dict[str, str]:
    """Returns the two-letter code of each language that has one, by its codes and English names."""
    from langcodes import Language, registry_parser

    codes = {}
    registry = registry_parser.parse_registry()  # type: ignore[no-untyped-call]
    for entry in itertools.takewhile(lambda entry: len(entry["Subtag"]) == 2, registry):
        if "Deprecated" in entry:
            continue
        code = entry["Subtag"]
        language = Language.make(code)
        names = [name.split(" (")[0].removeprefix("Modern ") for name in entry["Description"]]
        for name in code, language.to_alpha3(), language.to_alpha3("B"), *names:
            codes[name.casefold()] = "no" if code == "nb" else code
    return codes
