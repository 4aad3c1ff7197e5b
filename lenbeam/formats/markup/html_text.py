"""What HTML pages and Markdown share: runs of text among tags, and the attributes that are prose.

Every span is a range of the file, so it is written again as the file has it.
"""

import bisect
import functools
import html
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam.formats.document import Document, Note, Translated, Unit, UnitResult
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.pieces import Inline, Piece, Role, has_letters, merged, plain
from lenbeam.results import Flag
from lenbeam.text.inline import markup
from lenbeam.text.inline.spans import Kind, element_name, partners, role

LINE_END = re.compile(r"\r\n?|\n")
# Of Jinja, Liquid, Hugo and the like. No sentence runs across a statement or a comment.
TEMPLATE = (
    r"(?P<statement>\{%(?:(?!\{%).){0,999}?%\}|\{#(?:(?![{}]).){0,999}?#\}"
    r"|<%(?!=)(?:(?!<%).){0,999}?%>|\{\{[<%](?:(?!\{\{).){0,999}?\}\})"
    r"|(?P<value>\{\{(?!\w+\}[^}])(?:(?!\{\{).){0,999}?\}\}\}?|<%=(?:(?!<%).){0,999}?%>)"
)
_IN_TEXT = re.compile(rf"{TEMPLATE}|&#?\w{{1,32}};?", re.DOTALL)
_PROSE = {"alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder"}
_DESCRIPTION = re.compile(r"(?:(?:og|twitter|dc)[:.])?(?:description|title|image:alt)")


class Markup(NamedTuple):
    """A span's data."""

    start: int
    end: int
    tag: str = ""  # By which it finds its partner. Markdown's pairs have made-up ones.


class Found(NamedTuple):
    """A span, or a character that the file spells with an escape."""

    start: int
    end: int
    piece: Piece


class Extent(NamedTuple):
    """A unit's context: its range in the file, and how to write its translation there."""

    start: int
    end: int
    write: Callable[[Sequence[Piece]], str | None]  # None if the file cannot hold them.
    is_inner: bool = False  # Whether it may lie within a span, as an attribute does.


def span(kind: Role, start: int, end: int, tag: str = "", text: str = "") -> Found:
    return Found(start, end, Inline(kind, Markup(start, end, tag), text))


class MarkupDocument(Document):
    repeats_spans = True

    def _read(self) -> None:
        self._text = self._source.text()
        self._view = self._text  # What is parsed. It has the same places.
        self._line_starts = [0, *(end.end() for end in LINE_END.finditer(self._text))]
        self._splicer = Splicer(self._text)  # In `render`, it gets the inner edits.

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        pairs = list(translated)
        inner = [pair for pair in pairs if pair[0].context.is_inner]
        flags: dict[int, frozenset[Flag]] = {}
        edits = [*self._edits(inner, flags), *self._other_edits(pairs)]
        self._splicer = Splicer(self._text, edits)
        edits += self._edits((p for p in pairs if not p[0].context.is_inner), flags)
        for line in sorted(flags):
            note(line, flags[line])
        yield self._source.bom
        yield spliced(self._text, edits)

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        """What must change with the text, outside it or within its spans."""
        yield from ()

    def _edits(self, pairs: Translated, flags: dict[int, frozenset[Flag]]) -> Iterator[Edit]:
        for unit, result in pairs:
            start, end, write, _ = unit.context
            own = result.flags
            if not result.unchanged:
                if (new := write(result.pieces)) is None:
                    own |= {Flag.UNTRANSLATED}
                else:
                    yield Edit(start, end, new)
                if _empty_pairs(result.pieces) > _empty_pairs(unit.text):
                    own |= {Flag.SPAN_GUESSED}
            flags[unit.line] = own.union(flags.get(unit.line, ()))

    def _unit(self, extent: Extent, pieces: Sequence[Piece]) -> Iterator[Unit]:
        if has_letters(pieces):
            line = bisect.bisect_right(self._line_starts, extent.start)
            yield Unit(line, pieces, self._options.max_chars, extent)

    def _pieces(self, start: int, end: int, found: Iterable[Found]) -> list[Piece]:
        pieces: list[Piece] = []
        for first, last, piece in found:
            pieces += [self._view[start:first], piece]
            start = last
        return _with_links_apart(_paired(merged([*pieces, self._view[start:end]])))

    def _spellings(self, found: Iterable[Found]) -> dict[str, str]:
        """So that &nbsp; and &copy; are written as the file has them."""
        return {
            piece: self._text[start:end]
            for start, end, piece in found
            if isinstance(piece, str) and len(piece) == 1 < end - start
            if self._text[end - 1] in (";", piece)
            if not (piece.isascii() and (piece.isalnum() or piece.isspace()))
        }

    def _html_units(
        self, start: int, end: int, finish: Callable[[str], str] = str
    ) -> Iterator[Unit]:
        """Of a range that is all HTML. `finish` has the last word on each text that is written."""
        view = self._view[start:end]
        parts = list(markup.parts(view, "html"))
        yield from self._attribute_units(start, parts)
        for first, last, spans in self._html_runs(view, start, parts):
            if run := self._view[first:last].strip():
                first = self._view.index(run[0], first)
                last = min(last, max([first + len(run), *(each.end for each in spans[-1:])]))
                found = self._with_references(first, last, spans)
                write = functools.partial(self._as_html, self._spellings(found), "", finish)
                yield from self._unit(Extent(first, last, write), self._pieces(first, last, found))

    def _html_runs(
        self, view: str, offset: int, parts: list[markup.Part]
    ) -> Iterator[tuple[int, int, list[Found]]]:
        for start, end, spans in markup.runs_between(view, parts):
            found = []
            for a, b, kind in spans:
                own = view[start + a : start + b]
                first, last = offset + start + a, offset + start + b
                if kind is Kind.TAG:
                    found.append(span(Role.MARK, first, last, own))
                elif not own.startswith("&") or html.unescape(own) == own:
                    shown = html.unescape(re.sub(r"<[^<>]*>", "", self._view[first:last]))
                    part = Role.WORD if kind is Kind.WORD else Role.MARK
                    found.append(span(part, first, last, text=shown))
            yield offset + start, offset + end, found

    def _with_references(self, start: int, end: int, spans: list[Found]) -> list[Found]:
        """Adds the character references and the template's tags that lie between the spans."""
        found = []
        for each in [*spans, Found(end, end, "")]:
            for match in _IN_TEXT.finditer(self._view, start, each.start):
                if match["statement"]:
                    found.append(span(Role.BREAK, *match.span()))
                elif match["value"]:
                    found.append(span(Role.WORD, *match.span(), text=match[0]))
                elif (text := html.unescape(match[0])) != match[0]:
                    found.append(Found(*match.span(), text))
                elif text.endswith(";"):  # One that the document itself defines.
                    found.append(span(Role.WORD, *match.span(), text=text))
            found.append(each)
            start = each.end
        return found[:-1]

    def _attribute_units(self, offset: int, parts: list[markup.Part]) -> Iterator[Unit]:
        for part in parts:
            if "=" not in part.tag and part.tag[1:5].lower() != "html":
                continue
            values = markup.attributes(part.tag)
            self._see(offset + part.start, part.tag, values)
            for name in () if markup.forbids_translation(values) else self._prose(part.tag, values):
                text, start, end, quote = values[name]
                if re.search(r"\{%|<[%?]", text) or text.count("{{") != text.count("}}"):
                    continue  # A template's code, whose own quotes may have cut it short.
                start, end = offset + part.start + start, offset + part.start + end
                found = self._with_references(start, end, [])
                write = functools.partial(self._as_value, self._spellings(found), quote)
                yield from self._unit(
                    Extent(start, end, write, True), self._pieces(start, end, found)
                )

    def _see(self, start: int, tag: str, values: Mapping[str, markup.Attribute]) -> None:
        """Is shown the root's tag, and each that has attributes."""

    def _prose(self, tag: str, values: Mapping[str, markup.Attribute]) -> list[str]:
        """Which of its attributes to translate."""
        return _prose_of(tag, values)

    def _as_html(
        self,
        spellings: dict[str, str],
        quote: str,
        finish: Callable[[str], str],
        pieces: Sequence[Piece],
    ) -> str:
        table = str.maketrans({sign: html.escape(sign) for sign in "&<>" + quote} | spellings)
        return "".join(
            finish(each.translate(table))
            if isinstance(each, str)
            else self._splicer.copy(*each.data[:2])
            for each in pieces
        )

    def _as_value(self, spellings: dict[str, str], quote: str, pieces: Sequence[Piece]) -> str:
        """On one line, and with no bar, since the tag may be in a table of Markdown."""
        value = self._as_html(
            {"|": "&#124;"} | spellings,
            quote or '"',
            lambda text: re.sub(r"\s*\n\s*", " ", text),
            pieces,
        )
        return value if quote else f'"{value}"'


def _prose_of(tag: str, values: Mapping[str, markup.Attribute]) -> list[str]:
    def text(name: str) -> str:
        return values[name].text.lower() if name in values else ""

    element, names = element_name(tag), _PROSE
    if element in ("link", "style", "script"):  # There a title names a set of styles.
        names = set()
    elif element == "meta":
        names = {"content"} if _DESCRIPTION.fullmatch(text("name") or text("property")) else set()
    elif element in ("option", "optgroup", "track"):
        names = names | {"label"}
    # A form sends the value of a button that has a name.
    elif element == "input" and text("type") in ("submit", "reset", "button") and not text("name"):
        names = names | {"value"}
    return [name for name in values if name in names]


def _paired(pieces: Sequence[Piece]) -> list[Piece]:
    """Gives tags their roles. A link around code or a picture alone becomes one span with it."""
    closes = partners(["" if isinstance(each, str) else each.data.tag for each in pieces])
    ends, found = set(closes.values()), list[Piece]()
    opened: list[int] = []  # In `found`.
    last_solid = -1  # The last piece there that keeps a pair from being one span.
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) or piece.role is Role.BREAK:
            if not (isinstance(piece, str) and piece.isspace()):
                last_solid = len(found)
        elif index in closes:
            opened.append(len(found))
            piece = replace(piece, role=Role.OPEN)
        elif index in ends:
            first = opened.pop()
            # Whether an asterisk is emphasis depends on its neighbours, so it stays in sight.
            if last_solid > first or piece.data.tag.startswith("</md-"):
                piece, last_solid = replace(piece, role=Role.CLOSE), len(found)
            else:
                held = [each for each in found[first:] if isinstance(each, Inline)]
                kind = Role.WORD if any(each.role is Role.WORD for each in held) else Role.MARK
                piece = Inline(kind, Markup(held[0].data.start, piece.data.end), plain(held))
                del found[first:]
        found.append(piece)
    return found


def _with_links_apart(pieces: list[Piece]) -> list[Piece]:
    """Links with no word between them, as in a menu, are no sentence."""
    found: list[Piece] = []
    depth = 0
    for piece in pieces:
        if isinstance(piece, str):
            if not depth and any(map(str.isalpha, piece)):
                return pieces
        elif piece.role in (Role.OPEN, Role.CLOSE) and role(piece.data.tag)[0] == "a":
            depth += 1 if piece.role is Role.OPEN else -1
            apart = Inline(Role.BREAK, Markup(0, 0))
            found += [apart, piece] if piece.role is Role.OPEN else [piece, apart]
            continue
        found.append(piece)
    return found


def _empty_pairs(pieces: Sequence[Piece]) -> int:
    roles = (None if isinstance(each, str) else each.role for each in pieces)
    return sum(pair == (Role.OPEN, Role.CLOSE) for pair in itertools.pairwise(roles))
