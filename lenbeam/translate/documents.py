"""A string that has a format, or an ICU message, is read as a file with that content is.

The units of such a small document are translated as one input, with a break between them. So they
share a budget, and have one list of alternatives.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lenbeam._util.files import LineError
from lenbeam.errors import SentenceError
from lenbeam.formats import FORMATS
from lenbeam.formats.document import (
    Document,
    FileLanguages,
    FormatOptions,
    Note,
    StringSource,
    Translated,
    Unit,
)
from lenbeam.formats.markup.tags import find_tags
from lenbeam.formats.messages import choices
from lenbeam.options import Input, Options
from lenbeam.pieces import Inline, Piece, Pieces, Role, plain
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link, moved
from lenbeam.text.inline.placement import MOST_DEPTH
from lenbeam.translate.strings import check_depth

_NAMES = {"text": "its text", "html": "its HTML", "xml": "its XML", "markdown": "its Markdown"}
_BETWEEN_UNITS = Inline(Role.BREAK, text="\n")


def read_string(
    index: int, given: Input, options: Options, languages: tuple[str, str, str]
) -> "StringDocument | None":
    """Returns None for plain text with no ICU message. `languages` are as in FileLanguages."""
    if options.format == "text" and not choices.may_have_choice(given.text):
        return None
    return StringDocument(index, given, options, FileLanguages(*languages))


class _OneText(Document):
    """A plain string is one unit, as the field of a JSON line is."""

    def units(self) -> Iterator[Unit]:
        yield Unit(1, self._source.text())

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        yield self._source.bom
        for unit, result in translated:
            note(unit.line, result.flags)
            yield result.text

    def links(self, translated: Translated) -> Iterable[Link]:
        start = len(self._source.bom)
        return [moved(link, start, start) for _, result in translated for link in result.alignment]


class StringDocument:
    """Reads a string. Translate its `input`, and pass the translation to `written`.

    Raises SentenceError with `index` if the string is malformed.
    """

    def __init__(
        self, index: int, given: Input, options: Options, languages: FileLanguages
    ) -> None:
        self._max_chars = given.max_chars
        self._options = options
        if options.format in ("html", "xml"):
            _check_depth(index, given.text, is_html=options.format == "html")
        kind = _OneText if options.format == "text" else FORMATS[options.format].load()
        source = StringSource(_NAMES[options.format], given.text)
        self._document = kind(source, languages, FormatOptions(tags=options.tags))
        try:
            self._units = list(choices.expanded(self._document))
        except LineError as error:
            raise SentenceError(index, str(error)) from None

        inputs = [unit.input() for unit in self._units]
        self._starts = _starts(each.text for each in inputs)
        text = _BETWEEN_UNITS.text.join(each.text for each in inputs)
        pieces = _joined([each.pieces for each in inputs])
        self.input = given._replace(text=text, pieces=pieces)
        if given.max_chars is not None:  # It counts the whole string, and the markup stays.
            markup = len(given.text) - len(text)
            self.input = self.input._replace(max_chars=max(given.max_chars - markup, 0))

    def written(self, translation: Translation) -> Translation:
        """Returns the translation, and each of its alternatives, in the string's own format."""
        results = map(Unit.result, self._units, self._by_unit(translation))
        translated = list(choices.joined(zip(self._units, results, strict=True)))
        flags = set(translation.flags)
        parts = self._document.render(translated, lambda line, noted: flags.update(noted))
        text = "".join(map(str, parts))
        if self._max_chars is not None and len(text) > self._max_chars:
            flags.add(Flag.BUDGET_MISSED)
        elif not self._options.isometric:
            flags.discard(Flag.BUDGET_MISSED)
        links = self._document.links(translated) if translation.alignment else ()
        return replace(
            translation,
            text=text,
            pieces=(),
            flags=frozenset(flags),
            alignment=tuple(sorted(set(links))),
            alternatives=tuple(map(self.written, translation.alternatives)),
        )

    def _by_unit(self, translation: Translation) -> list[Translation]:
        if len(self._units) <= 1:
            return [translation]
        unit_pieces = _parted(translation.pieces)
        target_starts = _starts(map(plain, unit_pieces))
        unit_links: list[list[Link]] = [[] for _ in unit_pieces]
        for link in translation.alignment:
            (source_start, _), _ = link
            unit = bisect.bisect_right(self._starts, source_start) - 1
            unit_links[unit].append(moved(link, -self._starts[unit], -target_starts[unit]))
        return [
            Translation(plain(pieces), 0, pieces=pieces, alignment=tuple(links))
            for pieces, links in zip(unit_pieces, unit_links, strict=True)
        ]


def _check_depth(index: int, markup: str, *, is_html: bool) -> None:
    if markup.count("<") > MOST_DEPTH:
        check_depth(index, [tag.span() for tag in find_tags(markup, is_html=is_html)])


def _joined(units: list[Pieces]) -> Pieces:
    pieces: list[Piece] = []
    for unit in units:
        pieces += [*unit, _BETWEEN_UNITS]
    return tuple(pieces[:-1])


def _parted(pieces: Pieces) -> list[Pieces]:
    units: list[list[Piece]] = [[]]
    for piece in pieces:
        if piece is _BETWEEN_UNITS:
            units.append([])
        else:
            units[-1].append(piece)
    return [tuple(unit) for unit in units]


def _starts(texts: Iterable[str]) -> list[int]:
    """Returns the start of each unit in the text of them all."""
    lengths = (len(text) + len(_BETWEEN_UNITS.text) for text in texts)
    return list(itertools.accumulate(lengths, initial=0))
