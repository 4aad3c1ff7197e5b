"""CommonMark, with what GitHub and the generators of sites add to it."""

import bisect
import functools
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import regex
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from lenbeam.formats.document import Unit, UnitResult
from lenbeam.formats.markup.html_text import Extent, Found, MarkupDocument, span
from lenbeam.formats.markup.markdown_front_matter import front_matter
from lenbeam.formats.markup.markdown_inline import parser, spans_in
from lenbeam.formats.markup.markdown_writing import Block, Writer, tidied
from lenbeam.formats.splice import Edit, spliced
from lenbeam.pieces import Inline, Piece, Role, plain
from lenbeam.text.inline import markup
from lenbeam.text.inline.placement import MOST_DEPTH
from lenbeam.text.inline.spans import Kind

_BADGE = re.compile(r"badge|shields\.io")
_FRAGMENT = re.compile(r"\](?:\(|:)\s*<?#([^\s<>()]+)")
# A link's title, at the end of its target. Some generators put settings there, as ":size=50".
_TITLE = regex.compile(
    r"""(?r)\s(?|"(?P<text>(?:[^"\\\n]|\\.)*)"|'(?P<text>(?:[^'\\\n]|\\.)*)')\s*\)?\s*"""
)
_OWN_ID = re.compile(r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:? ?#([^\s{}]+)""")


class _Leaf(NamedTuple):
    """The text of a block."""

    start: int
    end: int
    kind: Block | None  # None for HTML.
    is_heading: bool
    blanks: int  # How many characters of a line's start the view has as spaces...
    line_start: str  # ...and what they are, after the end of the line before.

    def with_line_starts(self, text: str) -> str:
        return re.sub(rf"\n {{0,{self.blanks}}}", lambda _: self.line_start, text)


class Markdown(MarkupDocument):
    def units(self) -> Iterator[Unit]:
        self._read()
        self._env: dict[str, Any] = {}
        self._headings: dict[int, str] = {}  # By start.
        self._fragments: list[tuple[int, int]] = []  # Of the links to places in this page.
        self._labels: dict[int, str] = {}  # Of links whose text is their label, by their "]".
        body, values = front_matter(re.sub(r"\r(?!\n)", "\n", self._text), self.name)
        for start, end, text, quoted in values:
            write = functools.partial(lambda quoted, pieces: quoted(plain(pieces)), quoted)
            yield from self._unit(Extent(start, end, write), [text])
        leaves = self._leaves(body)
        for each in self._env["references"].values():
            if "map" in each:
                start, end = (self._line_starts[line] for line in each["map"])
                self._find_fragment(start, end)
                yield from self._title_unit(start, end, each["title"], each["href"])
        kept = self._kept_ranges(leaves)
        for leaf in leaves:
            if bisect.bisect_left(kept, leaf.start) % 2:
                continue
            if leaf.kind:
                yield from self._inline_units(leaf, leaf.kind)
            else:
                finish = functools.partial(_without_blank_lines, leaf)
                yield from self._html_units(leaf.start, leaf.end, finish)

    def _leaves(self, body: int) -> list[_Leaf]:
        """Also makes the view, in which each line ends with LF and no quotation's mark remains."""
        skipped = bisect.bisect_right(self._line_starts, body) - 1
        tokens = parser().parse("\n" * skipped + self._text[body:], self._env)
        self._line_starts.append(len(self._text))
        references = self._env.setdefault("references", {})
        # A part of a page may use labels that it does not define.
        for label in re.findall(r"\]\[([^\[\]^]{1,99})\]", self._text):
            references.setdefault(normalizeReference(label), {"href": "", "title": ""})
        leaves, masks, done, line = [], list[Edit](), body, 0
        for before, token in zip([Token("", "", 0), *tokens], tokens, strict=False):
            line = token.map[0] if token.map else line
            if token.level >= MOST_DEPTH - 1:
                raise self._error(line + 1, f"nests deeper than the limit of {MOST_DEPTH} levels")
            has_text = token.type in ("inline", "html_block") and token.content.strip()
            if has_text and (leaf := self._leaf(before, token, line, done, masks)):
                leaves.append(leaf)
                done = leaf.end
        self._view = spliced(self._text, masks).replace("\r\n", "\n ").replace("\r", "\n")
        return leaves

    def _leaf(
        self, before: Token, token: Token, line: int, done: int, masks: list[Edit]
    ) -> _Leaf | None:
        """markdown-it gives only a block's lines, and its text without their marks."""
        text, starts = self._text, self._line_starts
        if before.type in ("th_open", "td_open", "admonition_title_open"):
            quote = '"' * (before.tag == "p")  # A title that has none is the admonition's kind.
            own = quote + token.content.replace("|", "\\|") + quote
            if (start := text.find(own, max(done, starts[line]), starts[line + 1])) < 0:
                return None
            return _Leaf(
                start + len(quote), start + len(own) - len(quote), Block.CELL, False, 0, ""
            )
        first, end, blanks, line_start = 0, 0, 0, self._source.newline
        for index, own in enumerate(map(str.strip, token.content.rstrip().split("\n"))):
            edge, limit = starts[line + index], starts[line + index + 1]
            start = text.rfind(own, edge, limit)
            if start < 0:
                raise self._error(line + index + 1, "is Markdown that lenbeam cannot place")
            marks = text[edge : text.rfind(">", edge, start) + 1] if index else ""
            masks.append(Edit(edge, edge + len(marks), " " * len(marks)))
            if not index:
                first = start
            elif index == 1:
                line_start = ("\r\n" if text.endswith("\r\n", 0, edge) else text[edge - 1]) + marks
                blanks = len(line_start) - 1
            end = start + len(own)
        is_heading = before.type == "heading_open" and token.type == "inline"
        kind = Block.HEADING if is_heading and "#" in before.markup else Block.PARAGRAPH
        return _Leaf(
            first, end, kind if token.type == "inline" else None, is_heading, blanks, line_start
        )

    def _kept_ranges(self, leaves: list[_Leaf]) -> list[int]:
        """The edges of elements that must stay, which may open and close in different blocks."""
        blocks = [(leaf.start, leaf.end) for leaf in leaves if not leaf.kind]
        view = _only(self._view, blocks, lambda other: " " * len(other))
        kept = (part for part in markup.parts(view, "html") if part.kind is Kind.WORD)
        return [edge for part in kept for edge in (part.start, part.end)]

    def _inline_units(self, leaf: _Leaf, kind: Block) -> Iterator[Unit]:
        spans = list(spans_in(self._view[leaf.start : leaf.end], leaf.start, self._env))
        found, parts = self._among_html(self._view[leaf.start : leaf.end], leaf.start, spans)
        yield from self._attribute_units(leaf.start, parts)
        links: list[tuple[int, Token]] = []  # Where the text of each open one starts.
        visible = {each.start for each in found}
        for (start, end, _), token in spans:
            if token.type == "link_open":
                links.append((end, token))
            elif token.type == "link_close" and token.nesting:
                first, link = links.pop()
                label, title = self._view[first:start], str(link.attrs.get("title", ""))
                if start in visible:
                    yield from self._title_unit(start, end, title, str(link.attrs["href"]))
                self._find_fragment(start, end)
                if self._view[start:end] in ("]", "][]"):
                    self._labels[start] = " ".join(label.split())
            elif token.type == "image" and not links and start in visible:
                yield from self._picture_unit(leaf, start, end, token)
                title = str(token.attrs.get("title", ""))
                yield from self._title_unit(start, end, title, str(token.attrs["src"]))
        pieces = self._pieces(leaf.start, leaf.end, found)
        if leaf.is_heading:
            self._headings[leaf.start] = plain(pieces)
        yield from self._unit(self._extent(leaf, kind, leaf.start, leaf.end, found), pieces)

    def _among_html(
        self, text: str, offset: int, spans: list[tuple[Found, Token]]
    ) -> tuple[list[Found], list[markup.Part]]:
        """With the tags read as a page's are: what lies in an element that stays is no span."""
        tags = [(a - offset, b - offset) for (a, b, _), t in spans if t.type == "html_inline"]
        found = [each for each, token in spans if token.type != "html_inline"]
        if not tags:
            return found, []
        view = _only(text, tags, lambda other: re.sub("[<&]", " ", other))
        parts, done = list(markup.parts(view, "html")), offset
        for start, end, own in self._html_runs(view, offset, parts):
            found += [span(Role.BREAK, done, start)] * (done < start) + own
            done = end
        kept: list[Found] = []
        for each in sorted(found, key=lambda each: (each.start, -each.end)):
            if not kept or kept[-1].end <= each.start:
                kept.append(each)
            elif kept[-1].end < each.end:
                kept[-1] = span(Role.WORD, kept[-1].start, each.end, text=plain([kept[-1].piece]))
        return kept, parts

    def _picture_unit(self, leaf: _Leaf, start: int, end: int, token: Token) -> Iterator[Unit]:
        """Its description, unless that is its label too, or it is a badge."""
        first, last = start + 2, start + 2 + len(token.content)
        if self._view[last:end] not in ("]", "][]") and not _BADGE.search(str(token.attrs["src"])):
            found = [each for each, _ in spans_in(token.content, first, self._env)]
            extent = self._extent(leaf, Block.LABEL, first, last, found)._replace(is_inner=True)
            yield from self._unit(extent, self._pieces(first, last, found))

    def _title_unit(self, start: int, end: int, title: str, target: str) -> Iterator[Unit]:
        """Of the link, the picture or the definition that has that range."""
        is_prose = title[:1].isalnum() and not re.search(r"=|\{[{%]", title)
        if (
            is_prose
            and not _BADGE.search(target)
            and (found := _TITLE.match(self._text, start, end))
        ):
            first, last = found.span("text")
            write = functools.partial(_as_title, self._text[last])
            yield from self._unit(Extent(first, last, write, True), [title])

    def _extent(self, leaf: _Leaf, kind: Block, start: int, end: int, found: list[Found]) -> Extent:
        edges = [start, *(edge for each in found for edge in each[:2]), end]
        bare = "".join(self._view[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        edge = self._line_starts[bisect.bisect_right(self._line_starts, start) - 1]
        is_first_cell = kind is Block.CELL and self._text.find("|", edge, start) < 0
        opens_line, spellings = kind is Block.PARAGRAPH or is_first_cell, self._spellings(found)
        writer = Writer(kind, opens_line, bare * (kind is not Block.LABEL), spellings, self._span)
        return Extent(start, end, functools.partial(self._written, leaf, writer))

    def _span(self, piece: Inline, held: str) -> str:
        start, end, tag = piece.data
        if tag and (label := self._labels.get(start, held)) != held:
            return f"][{label}]"
        return self._splicer.copy(start, end)

    def _written(self, leaf: _Leaf, writer: Writer, pieces: Sequence[Piece]) -> str | None:
        """The first attempt in which the parser finds the translation's text, and no other."""
        pieces = tidied(pieces)
        for parts in writer.attempts(pieces):
            # Within a span, a line has the marks of the blocks that hold it.
            view = "".join(
                t if is_text else re.sub(r"[\r\n][\s>]*", "\n", t) for t, is_text in parts
            )
            if self._reads_as(view, writer.block, pieces):
                return "".join(leaf.with_line_starts(t) if is_text else t for t, is_text in parts)
        return None

    def _reads_as(self, view: str, kind: Block, wanted: Sequence[Piece]) -> bool:
        if kind is Block.PARAGRAPH and not (view[:1].isalpha() and "\n" not in view):
            blocks = [each.type for each in parser().parse(view)]
            if blocks != ["paragraph_open", "inline", "paragraph_close"]:
                return False
        found, _ = self._among_html(view, 0, list(spans_in(view, 0, self._env)))
        edits = (Edit(a, b, piece if isinstance(piece, str) else "") for a, b, piece in found)
        if _emphases(each.piece for each in found) not in ([], _emphases(wanted)):
            return False
        return _text_of([spliced(view, edits)]) == _text_of(p for p in wanted if isinstance(p, str))

    def _see(self, start: int, tag: str, values: Mapping[str, markup.Attribute]) -> None:
        if (link := values.get("href")) and link.text.startswith("#"):
            self._fragments.append((start + link.start + 1, start + link.end))

    def _prose(self, tag: str, values: Mapping[str, markup.Attribute]) -> list[str]:
        is_badge = "src" in values and _BADGE.search(values["src"].text)
        return [] if is_badge else super()._prose(tag, values)

    def _find_fragment(self, start: int, end: int) -> None:
        if found := _FRAGMENT.search(self._text, start, end):
            self._fragments.append(found.span(1))

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        """A heading's anchor is made from its words, so the links to it must follow."""
        if not self._fragments:
            return
        new = self._headings | {
            unit.context.start: result.text
            for unit, result in pairs
            if unit.context.start in self._headings and unit.context.write(result.pieces)
        }
        anchors = dict(zip(_anchors(self._headings.values()), _anchors(new.values()), strict=True))
        own = {each[1] or each[2] for each in _OWN_ID.finditer(self._text)}
        for start, end in self._fragments:
            old = unquote(html.unescape(self._text[start:end]))
            if old not in own and anchors.get(old.lower(), old.lower()) != old.lower():
                yield Edit(start, end, anchors[old.lower()])


def _as_title(quote: str, pieces: Sequence[Piece]) -> str:
    """With references, which a table and every parser read alike."""
    text = " ".join(plain(pieces).split())
    return re.sub(rf"[{quote}\\|`<]|&(?=#?\w+;)", lambda sign: f"&#{ord(sign[0])};", text)


def _anchors(headings: Iterable[str]) -> Iterator[str]:
    """As GitHub makes them."""
    uses = Counter[str]()
    for heading in headings:
        anchor = stem = regex.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        while anchor in uses:
            uses[stem] += 1
            anchor = f"{stem}-{uses[stem]}"
        uses[anchor] = 0
        yield anchor


def _only(text: str, ranges: list[tuple[int, int]], blank: Callable[[str], str]) -> str:
    parts, done = [], 0
    for start, end in ranges:
        parts += [blank(text[done:start]), text[start:end]]
        done = end
    return "".join([*parts, blank(text[done:])])


def _text_of(parts: Iterable[str]) -> str:
    return "".join("".join(parts).split())


def _emphases(pieces: Iterable[Piece]) -> list[str]:
    tags = (each.data.tag for each in pieces if isinstance(each, Inline))
    return sorted(tag for tag in tags if tag.startswith("<md-"))


def _without_blank_lines(leaf: _Leaf, text: str) -> str:
    """One would end a block of HTML."""
    return leaf.with_line_starts(re.sub(r"\n\s*\n", "\n", text))
