"""What HTML, XML and Markdown share: runs of text among tags, and attributes that are prose.

Every span is a range of the file, so it is written again as the file has it.
"""

import bisect
import functools
import html
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Document, Note, Translated, Unit, UnitResult
from lenbeam.formats.markup.blocks import element_stretches
from lenbeam.formats.markup.front_matter import ProseValue, front_matter
from lenbeam.formats.markup.structure import (
    REFERENCE,
    Structure,
    escapes_in,
    outermost,
    spelled,
    whole_words,
)
from lenbeam.formats.markup.tags import Attribute, Tag, forbids_translation
from lenbeam.formats.markup.templates import template_spans
from lenbeam.formats.outline import LINE_END, Part, Stretch, collapsed, text_part
from lenbeam.formats.splice import Edit, Splicer
from lenbeam.options import Tags
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Placed,
    Role,
    cut_out,
    has_letters,
    partners,
    plain,
    spans_of,
)
from lenbeam.results import Flag
from lenbeam.text.alignment import Link, Range

EMPHASIS = "md-"  # It begins the name of each pair that is Markdown's emphasis.
_PROSE_ATTRIBUTES = frozenset(
    ["alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"]
)
_PROSE_OF_COMPONENTS = frozenset(["label", "subtitle", "description", "caption", "summary"])
_PROSE_META = re.compile(r"(?:(?:og|twitter|dc)[:.])?(?:description|title|image:alt)")
_TEMPLATE_CODE = re.compile(r"\{%|<[%?]")
_OPTION_WITH_NO_VALUE = pattern(
    r"""<option(?![^>]*value[\]\s]*=)(?P<attributes>(?:\s[^<>]*)?)>\s*""",
    regex.REVERSE | regex.IGNORECASE,
)

FileSpellings = dict[str, str]  # How the file writes a character, such as &nbsp;.


class Extent(NamedTuple):
    """A unit's context: its range in the file, and how to write its translation there."""

    start: int
    end: int
    write: Callable[[Sequence[Piece]], str | None]  # It gives None if the file cannot hold them.
    is_inner: bool = False  # Whether it may lie within a span, as an attribute does.


class MarkupDocument(Document):
    repeats_spans = True
    is_html: ClassVar = True  # Whether its tags are HTML's, and not XML's.
    has_components: ClassVar = False

    def _read(self) -> None:
        self._text = self._source.text()
        self._view = self._text  # What is parsed. It has the same offsets.
        self._line_starts = [0, *(match.end() for match in LINE_END.finditer(self._text))]
        # The spans and the runs of each range of markup that `units` has read, by its start.
        self._runs_found: dict[int, tuple[list[Placed], list[Range]]] = {}
        self._rules = self._options.tags or Tags()
        self._settings: list[ProseValue] = []  # Of its front matter.
        self._inner = Splicer(self._text)  # In `render`, it gets the edits within the spans.
        self._whole = self._inner  # And this gets all the edits.

    def _read_front_matter(self) -> int:
        """Returns its end."""
        settings = front_matter(re.sub(r"\r(?!\n)", "\n", self._text), self.name)
        self._settings = settings.values
        return settings.end

    def _setting_units(self) -> Iterator[Unit]:
        for value in self._settings:
            write = functools.partial(_as_setting, value)
            yield from self._unit(Extent(value.start, value.end, write), [value.text])

    def _setting_parts(self) -> list[Part]:
        return [text_part(self._text, value.start, value.end) for value in self._settings]

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        pairs = list(translated)
        flags: dict[int, frozenset[Flag]] = defaultdict(frozenset)
        inner_pairs = [pair for pair in pairs if pair[0].context.is_inner]
        outer_pairs = [pair for pair in pairs if not pair[0].context.is_inner]
        edits = [*self._edits(inner_pairs, flags), *self._other_edits(pairs)]
        if self.is_html:
            edits += self._option_values(outer_pairs)
        self._inner = Splicer(self._text, edits)
        edits.extend(self._edits(outer_pairs, flags))
        self._whole = Splicer(self._text, edits)
        for line in sorted(flags):
            note(line, flags[line])
        yield self._source.bom
        yield self._whole.copy()

    def places(self, unit: Unit) -> Iterable[int]:
        return [unit.context.start]

    def links(self, translated: Translated) -> Iterator[Link]:
        """Attributes have none, as the tags that hold them have none."""
        source = self._source.bom + self._text
        written = self._source.bom + self._whole.copy()
        position = 0
        written_start = len(self._source.bom)
        for unit, result in translated:
            extent: Extent = unit.context
            if extent.is_inner:
                continue
            written_start += len(self._whole.copy(position, extent.start))
            position = extent.start
            source_start = len(self._source.bom) + extent.start
            origins = _ranges_of(source, source_start, unit.text, Splicer(self._text))
            pieces = unit.text if result.unchanged else result.pieces
            places = _ranges_of(written, written_start, pieces, self._inner)
            for source_range, target_range in result.alignment:
                written_range = source_range if result.unchanged else target_range
                yield _covering(origins, source_range), _covering(places, written_range)

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterable[Edit]:
        """Returns what must change along with the text, outside it or within its spans."""
        return ()

    def _option_values(self, pairs: Translated) -> Iterator[Edit]:
        """A form sends the text of an option that has no value, so that text becomes its value."""
        for unit, result in pairs:
            extent: Extent = unit.context
            option = _OPTION_WITH_NO_VALUE.match(self._view, 0, extent.start)
            if option and not result.unchanged:
                value = collapsed(self._view[extent.start : extent.end])
                quote = "'" if '"' in value and "'" not in value else '"'
                value = value.replace(quote, html.escape(quote))
                position = option.end("attributes")
                yield Edit(position, position, f" value={quote}{value}{quote}")

    def _edits(self, pairs: Translated, flags: dict[int, frozenset[Flag]]) -> Iterator[Edit]:
        """Yields an edit for each unit that has changed, and adds to the `flags` of its line."""
        for unit, result in pairs:
            extent: Extent = unit.context
            flags[unit.line] |= result.flags
            if result.unchanged:
                continue
            new = extent.write(result.pieces)
            if new is None:
                flags[unit.line] |= {Flag.UNTRANSLATED}
            else:
                yield Edit(extent.start, extent.end, new)
            if _count_empty_pairs(result.pieces) > _count_empty_pairs(unit.text):
                flags[unit.line] |= {Flag.SPAN_GUESSED}

    def _unit(self, extent: Extent, pieces: Sequence[Piece]) -> Iterator[Unit]:
        """Yields the unit, if it has anything to translate."""
        if has_letters(pieces):
            line = bisect.bisect_right(self._line_starts, extent.start)
            yield Unit(line, pieces, self._options.max_chars, extent)

    def _pieces(self, start: int, end: int, placed: Iterable[Placed]) -> Pieces:
        pieces = _paired(cut_out(self._view, placed, start, end))
        has_menus = self.is_html and "a" not in self._rules.join
        return _with_links_apart(pieces) if has_menus else pieces

    def _spellings(self, placed: Iterable[Placed]) -> FileSpellings:
        """Notes the escapes, so that &nbsp; and &copy; are written as the file has them."""
        spellings = {}
        for start, end, character in placed:
            if not isinstance(character, str) or len(character) != 1 or end - start == 1:
                continue
            is_ordinary = character.isascii() and (character.isalnum() or character.isspace())
            if not is_ordinary and self._text[end - 1] in (";", character):
                spellings[character] = self._text[start:end]
        return spellings

    def _structure(self, text: str, offset: int) -> Structure:
        return Structure(
            text,
            self._rules,
            is_html=self.is_html,
            offset=offset,
            has_components=self.has_components,
        )

    def _markup(self, start: int, end: int) -> tuple[list[Placed], list[Tag]]:
        """Returns the spans of a range of markup, and the tags whose attributes may be prose."""
        text = self._view[start:end]
        structure = self._structure(text, start)
        if not self.is_html:
            return structure.spans, []
        of_template = template_spans(text, start)
        if not of_template:
            return structure.spans, structure.tags
        spans = outermost(structure.spans + of_template)
        starts = {span.start for span in spans}
        return spans, [tag for tag in structure.tags if tag.start in starts]

    def _markup_units(
        self, start: int, end: int, finish: Callable[[str], str] = str
    ) -> Iterator[Unit]:
        """Yields the units of a range of HTML or XML. `finish` changes each written text."""
        all_spans, tags = self._markup(start, end)
        yield from self._attribute_units(tags)
        found = runs(self._view, start, end, all_spans, line_breaks=self._rules.line_breaks)
        ranges = []
        for run_start, run_end, spans in found:
            ranges.append((run_start, run_end))
            write = functools.partial(self._as_markup, self._spellings(spans), "", finish)
            pieces = self._pieces(run_start, run_end, spans)
            yield from self._unit(Extent(run_start, run_end, write), pieces)
        self._runs_found[start] = all_spans, ranges

    def _markup_stretches(self, start: int, end: int) -> Iterator[Stretch]:
        """Yields the blocks of a range of HTML or XML."""
        if start in self._runs_found:
            return element_stretches(self._text, *self._runs_found[start])
        spans, _ = self._markup(start, end)
        found = runs(self._view, start, end, spans, line_breaks=self._rules.line_breaks)
        return element_stretches(self._text, spans, [(first, last) for first, last, _ in found])

    def _attribute_units(self, tags: list[Tag]) -> Iterator[Unit]:
        for tag in tags:
            if "=" not in tag.text and tag.name != "html":
                continue
            attributes = tag.attributes()
            self._see_tag(tag, attributes)
            if not forbids_translation(attributes) and tag.name not in self._rules.ignore:
                for name in self._prose_attributes(tag, attributes):
                    yield from self._attribute_unit(attributes[name])

    def _attribute_unit(self, attribute: Attribute) -> Iterator[Unit]:
        value, start, end, quote = attribute
        if _TEMPLATE_CODE.search(value) or value.count("{{") != value.count("}}"):
            return  # It is a template's code, whose own quotes may have cut it short.
        if value.startswith("{") and not quote:
            return  # It is an expression.
        escapes = list(escapes_in(self._view, start, end))
        write = functools.partial(self._as_attribute, self._spellings(escapes), quote)
        extent = Extent(start, end, write, is_inner=True)
        yield from self._unit(extent, self._pieces(start, end, escapes))

    def _see_tag(self, tag: Tag, attributes: Mapping[str, Attribute]) -> None:
        """Is shown the root's tag, and each tag that has attributes."""

    def _prose_attributes(self, tag: Tag, attributes: Mapping[str, Attribute]) -> list[str]:
        """Returns the names of those to translate."""

        def value(name: str) -> str:
            return attributes[name].value.lower() if name in attributes else ""

        names = _PROSE_ATTRIBUTES
        if tag.name in ("link", "style", "script", "Meta"):  # There a title is a name.
            return []
        if tag.is_component():
            names |= _PROSE_OF_COMPONENTS
        elif tag.name == "meta":
            is_prose = _PROSE_META.fullmatch(value("name") or value("property"))
            names = frozenset(["content"] if is_prose else [])
        elif tag.name in ("option", "optgroup", "track"):
            names |= {"label"}
        elif tag.name == "input" and value("type") in ("submit", "reset", "button"):
            # A form sends the value of a button that has a name.
            names |= set() if value("name") else {"value"}
        return [name for name in attributes if name in names]

    def _as_markup(
        self,
        spellings: FileSpellings,
        quote: str,
        finish: Callable[[str], str],
        pieces: Sequence[Piece],
    ) -> str:
        escapes = {sign: html.escape(sign) for sign in "&<>" + quote}
        table = str.maketrans(escapes | spellings)
        parts = []
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(finish(piece.translate(table)))
            else:
                parts.append(self._inner.copy(*piece.data))
        return "".join(parts)

    def _as_attribute(self, spellings: FileSpellings, quote: str, pieces: Sequence[Piece]) -> str:
        """Writes it on one line and with no bar, since its tag may be in a table of Markdown."""
        value = self._as_markup({"|": "&#124;"} | spellings, quote or '"', _on_one_line, pieces)
        return value if quote else f'"{value}"'


def runs(
    text: str, start: int, end: int, spans: list[Placed], *, line_breaks: bool = False
) -> Iterator[tuple[int, int, list[Placed]]]:
    """Yields each range between two breaks that is not blank, with the spans and escapes in it."""
    inner: list[Placed] = []
    for each in [*spans, Placed(end, end, Inline(Role.BREAK))]:
        if isinstance(each.piece, str) or each.piece.role is not Role.BREAK:
            inner.append(each)
            continue
        run = text[start : each.start]
        if run.strip():
            run_start = each.start - len(run.lstrip())
            run_end = start + len(run.rstrip())
            if inner:  # An element with no closing tag may end with white space.
                run_end = max(run_end, inner[-1].end)
            placed = _with_escapes(text, run_start, run_end, inner, line_breaks)
            yield run_start, run_end, whole_words(text[run_start:run_end], placed, run_start)
        start = each.end
        inner = []


def _as_setting(value: ProseValue, pieces: Sequence[Piece]) -> str:
    return value.quote(plain(pieces))


def _with_escapes(
    text: str, start: int, end: int, spans: list[Placed], line_breaks: bool
) -> Iterator[Placed]:
    for span in spans:
        yield from escapes_in(text, start, span.start, line_breaks=line_breaks)
        yield span
        start = span.end
    yield from escapes_in(text, start, end, line_breaks=line_breaks)


def _paired(pieces: Pieces) -> Pieces:
    """Makes a lone span of a tag with no partner, and one span of a pair that holds no text.

    A link around code or a picture alone is such a pair.
    """
    closers = partners(pieces)
    closing = set(closers.values())
    result: list[Piece] = []
    openers: list[int] = []  # In `result`.
    last_text = -1  # The last piece there that keeps a pair from being one span.
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            last_text = last_text if piece.isspace() else len(result)
        elif piece.role is Role.BREAK:
            last_text = len(result)
        elif index in closers:
            openers.append(len(result))
        elif index in closing:
            opener = openers.pop()
            # Whether an asterisk is emphasis depends on its neighbours, so it stays in sight.
            if last_text > opener or piece.name.startswith(EMPHASIS):
                last_text = len(result)
            else:
                piece = _fused(spans_of([*result[opener:], piece]))
                del result[opener:]
        elif piece.role in (Role.OPEN, Role.CLOSE) or piece.name == "wbr":
            piece = replace(piece, role=Role.ANCHOR if piece.name == "wbr" else Role.MARK)
        result.append(piece)
    return tuple(result)


def _fused(spans: list[Inline]) -> Inline:
    is_word = any(span.role is Role.WORD for span in spans)
    start = spans[0].data[0]
    end = spans[-1].data[1]
    return Inline(Role.WORD if is_word else Role.MARK, (start, end), plain(spans))


def _with_links_apart(pieces: Pieces) -> Pieces:
    """Links with no word between them, as in a menu, are no sentence."""
    result: list[Piece] = []
    open_links = 0
    for piece in pieces:
        if isinstance(piece, str):
            if not open_links and has_letters([piece]):
                return pieces
            result.append(piece)
        elif piece.name == "a" and piece.role is Role.OPEN:
            open_links += 1
            result += [Inline(Role.BREAK, (0, 0)), piece]
        elif piece.name == "a" and piece.role is Role.CLOSE:
            open_links -= 1
            result += [piece, Inline(Role.BREAK, (0, 0))]
        else:
            result.append(piece)
    return tuple(result)


def _count_empty_pairs(pieces: Sequence[Piece]) -> int:
    roles = [None if isinstance(piece, str) else piece.role for piece in pieces]
    return list(itertools.pairwise(roles)).count((Role.OPEN, Role.CLOSE))


def _on_one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text)


def _ranges_of(markup: str, start: int, pieces: Sequence[Piece], spans: Splicer) -> list[Range]:
    """Returns the range in `markup` of each character that a reader sees of the pieces there."""
    ranges: list[Range] = []
    for piece in pieces:
        if isinstance(piece, Inline):
            end = start + len(spans.copy(*piece.data))
            ranges += [(start, end)] * len(piece.text)
            start = end
            continue
        wanted = len(ranges) + len(piece)
        while len(ranges) < wanted:
            reference = REFERENCE.match(markup, start)
            characters = spelled(reference[0]) if reference else ""
            end = reference.end() if reference and characters else start + 1
            ranges += [(start, end)] * max(len(characters), 1)
            start = end
    return ranges


def _covering(ranges: list[Range], characters: Range) -> Range:
    first, end = characters
    return ranges[first][0], ranges[end - 1][1]
