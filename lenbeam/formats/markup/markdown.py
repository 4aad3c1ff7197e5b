"""CommonMark, with what GitHub and the generators of sites add to it."""

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import regex
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from lenbeam.formats.document import Unit, UnitResult
from lenbeam.formats.markup.base import Extent, MarkupDocument
from lenbeam.formats.markup.blocks import MarkdownOutline
from lenbeam.formats.markup.front_matter import ProseValue, front_matter
from lenbeam.formats.markup.markdown_anchors import following_links
from lenbeam.formats.markup.markdown_blocks import Leaf, Leaves
from lenbeam.formats.markup.markdown_inline import parser, spans_in
from lenbeam.formats.markup.markdown_writing import Block, Writer, Written, is_emphasis, tidied
from lenbeam.formats.markup.structure import placed_span, whole_words
from lenbeam.formats.markup.tags import Attribute, Tag
from lenbeam.formats.outline import Outline, Part, collapsed, on_their_lines, text_part
from lenbeam.formats.splice import Edit
from lenbeam.pieces import Inline, Piece, Placed, Role, cut_out, plain, prose, spans_of
from lenbeam.text.alignment import Range

_BADGE = re.compile(r"badge|shields\.io")
_FRAGMENT = re.compile(r"\](?:\(|:)\s*<?#([^\s<>()]+)")
_USED_LABEL = re.compile(r"\]\[([^\[\]^]{1,99})\]")
# A link's title, at the end of its target.
_TITLE = regex.compile(
    r"""(?r)\s(?|"(?P<text>(?:[^"\\\n]|\\.)*)"|'(?P<text>(?:[^'\\\n]|\\.)*)')\s*\)?\s*"""
)
_ENDS_OWN_LABEL = "]", "][]"  # So ends a link or a picture whose text is its label too.


class Markdown(MarkupDocument):
    def units(self) -> Iterator[Unit]:
        self._read_blocks()
        self._headings: dict[int, str] = {}  # The text of each, by its start.
        self._fragments: list[Range] = []  # Of the links to places in this page.
        self._labels: dict[int, str] = {}  # Of the links whose text is their label, by their "]".

        for value in self._settings:
            write = functools.partial(_as_setting, value)
            yield from self._unit(Extent(value.start, value.end, write), [value.text])
        yield from self._definition_units()
        kept_edges = self._kept_edges(self._leaves)
        for leaf in self._leaves:
            is_kept = bisect.bisect_left(kept_edges, leaf.start) % 2 == 1
            if is_kept:
                continue
            if leaf.block:
                yield from self._inline_units(leaf, leaf.block)
            else:
                finish = functools.partial(_without_blank_lines, leaf)
                yield from self._markup_units(leaf.start, leaf.end, finish)

    def outline(self) -> Outline:
        self._read_blocks()
        return self.source_outline()

    def source_outline(self) -> Outline:
        texts = [text_part(self._text, value.start, value.end) for value in self._settings]
        texts += [self._text_part(leaf) for leaf in self._leaves if leaf.block]
        stretches = list(on_their_lines(self._text, texts))
        for leaf in self._leaves:
            if not leaf.block:
                stretches += self._markup_stretches(leaf.start, leaf.end)
        stretches.sort(key=lambda stretch: stretch.start)
        return MarkdownOutline.of_text(self._text, stretches, self._source.bom)

    def _text_part(self, leaf: Leaf) -> Part:
        """Two spaces at the end of a line are no mere layout."""
        content = collapsed(self._view[leaf.start : leaf.end].replace("  \n", "\\\n"))
        return Part(leaf.start, leaf.end, self._text[leaf.start : leaf.end], content, is_text=True)

    def _read_blocks(self) -> None:
        self._read()
        self._env: dict[str, Any] = {}  # The parser's, with the definitions of links.
        settings = front_matter(re.sub(r"\r(?!\n)", "\n", self._text), self.name)
        self._settings = settings.values
        self._leaves = self._parse(settings.end)

    def _parse(self, start: int) -> list[Leaf]:
        """Parses the blocks after the front matter, and makes the view."""
        skipped_lines = bisect.bisect_right(self._line_starts, start) - 1
        tokens = parser().parse("\n" * skipped_lines + self._text[start:], self._env)
        self._line_starts.append(len(self._text))
        # A part of a page may use labels that it does not define.
        references = self._env.setdefault("references", {})
        for label in _USED_LABEL.findall(self._text):
            references.setdefault(normalizeReference(label), {"href": "", "title": ""})
        placed = Leaves(self._source, self._text, self._line_starts, tokens, start)
        self._view = placed.view
        return placed.leaves

    def _definition_units(self) -> Iterator[Unit]:
        for definition in self._env["references"].values():
            if "map" in definition:
                start, end = (self._line_starts[line] for line in definition["map"])
                self._note_fragment(start, end)
                yield from self._title_unit(start, end, definition["title"], definition["href"])

    def _kept_edges(self, leaves: list[Leaf]) -> list[int]:
        """Returns the starts and ends of the elements that stay. One may hold several blocks."""
        html_blocks = [(leaf.start, leaf.end) for leaf in leaves if not leaf.block]
        only_html = _blanked_outside(self._view, html_blocks, lambda text: " " * len(text))
        return [edge for kept in self._structure(only_html, 0).kept for edge in kept]

    def _inline_units(self, leaf: Leaf, block: Block) -> Iterator[Unit]:
        text = self._view[leaf.start : leaf.end]
        parsed = list(spans_in(text, leaf.start, self._env))
        spans, tags = self._with_html(text, leaf.start, parsed)
        yield from self._attribute_units(tags)
        yield from self._link_units(leaf, parsed, {span.start for span in spans})
        pieces = self._pieces(leaf.start, leaf.end, spans)
        if leaf.is_heading:
            self._headings[leaf.start] = plain(pieces)
        yield from self._unit(self._extent(leaf, block, leaf.start, leaf.end, spans), pieces)

    def _link_units(
        self, leaf: Leaf, parsed: list[tuple[Placed, Token]], visible: set[int]
    ) -> Iterator[Unit]:
        """Yields the titles of links and the descriptions of pictures, if they are `visible`.

        It has the start of each span that is not within an element which stays.
        """
        open_links: list[tuple[int, Token]] = []  # With the start of each one's text.
        for (start, end, _), token in parsed:
            if token.type == "link_open":
                open_links.append((end, token))
            elif token.type == "link_close" and token.nesting:
                text_start, link = open_links.pop()
                if start in visible:
                    title = str(link.attrs.get("title", ""))
                    yield from self._title_unit(start, end, title, str(link.attrs["href"]))
                self._note_fragment(start, end)
                if self._view[start:end] in _ENDS_OWN_LABEL:
                    self._labels[start] = " ".join(self._view[text_start:start].split())
            elif token.type == "image" and not open_links and start in visible:
                yield from self._description_unit(leaf, start, end, token)
                title = str(token.attrs.get("title", ""))
                yield from self._title_unit(start, end, title, str(token.attrs["src"]))

    def _with_html(
        self, text: str, offset: int, parsed: list[tuple[Placed, Token]]
    ) -> tuple[list[Placed], list[Tag]]:
        """Returns the spans with the tags read as a page's are, and the tags with attributes.

        What lies within an element that stays is no span of its own.
        """
        spans = [span for span, token in parsed if token.type != "html_inline"]
        tag_ranges = [
            (span.start - offset, span.end - offset)
            for span, token in parsed
            if token.type == "html_inline"
        ]
        if not tag_ranges:
            return spans, []
        only_html = _blanked_outside(text, tag_ranges, lambda other: re.sub("[<&]", " ", other))
        structure = self._structure(only_html, offset)
        spans += whole_words(text, structure.spans, offset)
        return _outermost(spans), structure.tags

    def _description_unit(self, leaf: Leaf, start: int, end: int, picture: Token) -> Iterator[Unit]:
        """Yields a picture's description, unless that is its label too, or it is a badge."""
        text_start = start + len("![")
        text_end = text_start + len(picture.content)
        is_label = self._view[text_end:end] in _ENDS_OWN_LABEL
        if is_label or _BADGE.search(str(picture.attrs["src"])):
            return
        spans = [span for span, _ in spans_in(picture.content, text_start, self._env)]
        extent = self._extent(leaf, Block.LABEL, text_start, text_end, spans)
        pieces = self._pieces(text_start, text_end, spans)
        yield from self._unit(extent._replace(is_inner=True), pieces)

    def _title_unit(self, start: int, end: int, title: str, target: str) -> Iterator[Unit]:
        """Yields the title of the link, the picture or the definition that has that range."""
        # Some generators put settings there, such as ":size=50".
        is_prose = title[:1].isalnum() and not re.search(r"=|\{[{%]", title)
        if not is_prose or _BADGE.search(target):
            return
        match = _TITLE.match(self._text, start, end)
        if match:
            title_start, title_end = match.span("text")
            write = functools.partial(_as_title, self._text[title_end])
            yield from self._unit(Extent(title_start, title_end, write, is_inner=True), [title])

    def _extent(
        self, leaf: Leaf, block: Block, start: int, end: int, spans: list[Placed]
    ) -> Extent:
        line_start = self._line_starts[bisect.bisect_right(self._line_starts, start) - 1]
        is_first_cell = block is Block.CELL and self._text.find("|", line_start, start) < 0
        without_escapes = (span._replace(piece="") for span in spans)
        bare = plain(cut_out(self._view, without_escapes, start, end))
        writer = Writer(
            block,
            opens_line=block is Block.PARAGRAPH or is_first_cell,
            bare="" if block is Block.LABEL else bare,
            spellings=self._spellings(spans),
            source_of=self._source_of,
        )
        return Extent(start, end, functools.partial(self._written, leaf, writer))

    def _source_of(self, span: Inline, held: str) -> str:
        """A link whose text was its label, and has changed, gets the label written out."""
        start, end = span.data
        label = self._labels.get(start, held)
        if span.name and label != held:
            return f"][{label}]"
        return self._inner.copy(start, end)

    def _written(self, leaf: Leaf, writer: Writer, pieces: Sequence[Piece]) -> str | None:
        """Returns the first attempt in which the parser finds the translation, and no more."""
        pieces = tidied(pieces)
        for parts in writer.attempts(pieces):
            if self._reads_as(_view_of(parts), writer.block, pieces):
                return "".join(
                    leaf.with_line_starts(part.markdown) if part.is_text else part.markdown
                    for part in parts
                )
        return None

    def _reads_as(self, view: str, block: Block, wanted: Sequence[Piece]) -> bool:
        is_plain_line = view[:1].isalpha() and "\n" not in view
        if block is Block.PARAGRAPH and not is_plain_line:
            types = [token.type for token in parser().parse(view)]
            if types != ["paragraph_open", "inline", "paragraph_close"]:
                return False
        spans, _ = self._with_html(view, 0, list(spans_in(view, 0, self._env)))
        read = cut_out(view, spans)
        if _emphases(read) not in ([], _emphases(wanted)):  # With none, they are HTML's elements.
            return False
        return _without_spaces(prose(read)) == _without_spaces(prose(wanted))

    def _see_tag(self, tag: Tag, attributes: Mapping[str, Attribute]) -> None:
        link = attributes.get("href")
        if link and link.value.startswith("#"):
            self._fragments.append((link.start + 1, link.end))

    def _prose_attributes(self, tag: Tag, attributes: Mapping[str, Attribute]) -> list[str]:
        is_badge = "src" in attributes and _BADGE.search(attributes["src"].value)
        return [] if is_badge else super()._prose_attributes(tag, attributes)

    def _note_fragment(self, start: int, end: int) -> None:
        match = _FRAGMENT.search(self._text, start, end)
        if match:
            self._fragments.append(match.span(1))

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterable[Edit]:
        if not self._fragments:
            return ()
        translations = dict(self._headings)
        for unit, result in pairs:
            extent: Extent = unit.context
            if extent.start in self._headings and extent.write(result.pieces):
                translations[extent.start] = result.text
        headings = self._headings.values()
        return following_links(self._text, self._fragments, headings, translations.values())


def _as_setting(value: ProseValue, pieces: Sequence[Piece]) -> str:
    return value.quote(plain(pieces))


def _as_title(quote: str, pieces: Sequence[Piece]) -> str:
    """Escapes with references, which a table and every parser read alike."""
    text = " ".join(plain(pieces).split())
    return re.sub(rf"[{quote}\\|`<]|&(?=#?\w+;)", lambda sign: f"&#{ord(sign[0])};", text)


def _without_blank_lines(leaf: Leaf, text: str) -> str:
    """A blank line would end a block of HTML."""
    return leaf.with_line_starts(re.sub(r"\n\s*\n", "\n", text))


def _blanked_outside(text: str, ranges: list[Range], blank: Callable[[str], str]) -> str:
    parts = []
    position = 0
    for start, end in ranges:
        parts.append(blank(text[position:start]))
        parts.append(text[start:end])
        position = end
    parts.append(blank(text[position:]))
    return "".join(parts)


def _outermost(spans: list[Placed]) -> list[Placed]:
    """Sorts the spans, and drops each that another holds. Two that overlap become one WORD."""
    result: list[Placed] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not result or result[-1].end <= span.start:
            result.append(span)
        elif result[-1].end < span.end:
            last = result.pop()
            result.append(placed_span(Role.WORD, last.start, span.end, text=plain([last.piece])))
    return result


def _view_of(parts: list[Written]) -> str:
    """Within a span, a line begins with the marks of the blocks that hold it. They go."""
    return "".join(
        part.markdown if part.is_text else re.sub(r"[\r\n][\s>]*", "\n", part.markdown)
        for part in parts
    )


def _emphases(pieces: Iterable[Piece]) -> list[str]:
    return sorted(span.name for span in spans_of(pieces) if is_emphasis(span, Role.OPEN))


def _without_spaces(text: str) -> str:
    return "".join(text.split())
