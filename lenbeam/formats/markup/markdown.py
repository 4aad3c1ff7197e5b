"""CommonMark, with what GitHub and the generators of sites add to it."""

import bisect
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import regex
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from lenbeam._util.files import LineError
from lenbeam.formats.document import Unit, UnitResult
from lenbeam.formats.markup.base import EMPHASIS, Extent, MarkupDocument
from lenbeam.formats.markup.blocks import MarkdownOutline
from lenbeam.formats.markup.markdown_anchors import kept_anchors, tail_of
from lenbeam.formats.markup.markdown_blocks import Leaf, Leaves
from lenbeam.formats.markup.markdown_dialects import IS_MDX, parse_blocks
from lenbeam.formats.markup.markdown_inline import ATTRIBUTES, spans_in
from lenbeam.formats.markup.markdown_writing import LeafKind, Writer, Written, is_emphasis, tidied
from lenbeam.formats.markup.structure import outermost, whole_words
from lenbeam.formats.markup.tags import Attribute, Tag, find_tags
from lenbeam.formats.outline import Outline, Part, collapsed, on_their_lines
from lenbeam.formats.splice import Edit, spliced
from lenbeam.pieces import Inline, Piece, Placed, Role, cut_out, plain, prose, spans_of
from lenbeam.text.inline.grammar import VOID_ELEMENT

_BADGE = re.compile(r"badge|shields\.io")
_USED_LABEL = re.compile(r"\]\[([^\[\]^]{1,99})\]")
# A link's title, at the end of its target.
_TITLE = regex.compile(
    r"""(?r)\s(?|"(?P<text>(?:[^"\\\n]|\\.)*)"|'(?P<text>(?:[^'\\\n]|\\.)*)')\s*\)?\s*"""
)
# Such as the metadata of MultiMarkdown.
_SETTINGS = re.compile(r"""(?:[a-z][\w.-]*+::? ++(?:".*"|\[.*\]|\S++)(?:\s*\n\s*+|\Z)){2,}+""")
_PARAGRAPH = ["paragraph_open", "inline", "paragraph_close"]
_ENDS_OWN_LABEL = "]", "][]"  # So ends a link or a picture whose text is its label too.


class Markdown(MarkupDocument):
    has_components = True
    is_mdx: ClassVar = False

    def units(self) -> Iterator[Unit]:
        self._read_blocks()
        self._headings: dict[int, str] = {}  # The words of each, by their end.
        self._labels: dict[int, str] = {}  # Of the links whose text is their label, by their "]".

        yield from self._setting_units()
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
        outline = self._outline(added={})
        headings = [leaf for leaf in self._leaves if leaf.is_heading]
        tails = [tail_of(self._view, leaf.start, leaf.end) for leaf in headings]
        outline.anchors = {anchor for _, anchors in tails for anchor in anchors}
        return outline

    def source_outline(self) -> Outline:
        """An anchor is markup, so it comes and goes while a person's heading stays.

        Whether it is written depends on the heading's translation, so the words count for it too.
        """
        return self._outline({end: new + self._headings[end] for end, new in self._anchors.items()})

    def _outline(self, added: Mapping[int, str]) -> MarkdownOutline:
        texts = self._setting_parts()
        texts += [self._text_part(leaf) for leaf in self._leaves if leaf.block]
        stretches = list(on_their_lines(self._text, texts))
        for stretch in stretches:
            last = stretch.parts[-1]
            last.content = added.get(last.start, "") + last.content
        for leaf in self._leaves:
            if not leaf.block:
                stretches += self._markup_stretches(leaf.start, leaf.end)
        stretches.sort(key=lambda stretch: stretch.start)
        return MarkdownOutline.of_text(self._text, stretches, self._source.bom)

    def _text_part(self, leaf: Leaf) -> Part:
        """Two spaces at the end of a line are no mere layout."""
        start, end = leaf.start, self._words_end(leaf)
        content = collapsed(self._view[start:end].replace("  \n", "\\\n"))
        return Part(start, end, self._text[start:end], content, is_text=True)

    def _read_blocks(self) -> None:
        self._read()
        self._env: dict[str, Any] = {IS_MDX: self.is_mdx}  # It gets the definitions of links.
        self._leaves = self._parse(self._read_front_matter())

    def _parse(self, start: int) -> list[Leaf]:
        """Parses the blocks after the front matter, and makes the view."""
        skipped_lines = bisect.bisect_right(self._line_starts, start) - 1
        tokens = parse_blocks("\n" * skipped_lines + self._text[start:], self._env)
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
                yield from self._title_unit(start, end, definition["title"], definition["href"])

    def _kept_edges(self, leaves: list[Leaf]) -> list[int]:
        """Returns the starts and ends of the elements that stay. One may hold several blocks."""
        html_blocks = [(leaf.start, leaf.end) for leaf in leaves if not leaf.block]
        copies = (Edit(start, end, self._view[start:end]) for start, end in html_blocks)
        only_html = spliced(" " * len(self._view), copies)
        return [edge for kept in self._structure(only_html, 0).kept for edge in kept]

    def _inline_units(self, leaf: Leaf, block: LeafKind) -> Iterator[Unit]:
        tail = self._view[self._words_end(leaf) : leaf.end]
        leaf = leaf._replace(end=leaf.end - len(tail))
        text = self._view[leaf.start : leaf.end]
        if _SETTINGS.fullmatch(text):
            return
        parsed = list(spans_in(text, leaf.start, self._env))
        spans, tags = self._with_html(text, leaf.start, parsed)
        yield from self._attribute_units(tags)
        yield from self._link_units(leaf, parsed, {span.start for span in spans})
        pieces = self._pieces(leaf.start, leaf.end, spans)
        if leaf.is_heading and "#" not in tail:  # With {#id}, its words make no anchor.
            self._headings[leaf.end] = plain(pieces)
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
        spans = _with_attributes([span for span, token in parsed if token.type != "html_inline"])
        if all(token.type != "html_inline" for _, token in parsed):
            return spans, []
        structure = self._structure(_only_tags(text, offset, parsed), offset)
        spans += whole_words(text, structure.spans, offset)
        return outermost(spans), structure.tags

    def _description_unit(self, leaf: Leaf, start: int, end: int, picture: Token) -> Iterator[Unit]:
        """Yields a picture's description, unless that is its label too, or it is a badge."""
        text_start = start + len("![")
        text_end = text_start + len(picture.content)
        is_label = self._view[text_end:end] in _ENDS_OWN_LABEL
        if is_label or _BADGE.search(str(picture.attrs["src"])):
            return
        spans = [span for span, _ in spans_in(picture.content, text_start, self._env)]
        extent = self._extent(leaf, LeafKind.LABEL, text_start, text_end, spans)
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
        self, leaf: Leaf, block: LeafKind, start: int, end: int, spans: list[Placed]
    ) -> Extent:
        line_start = self._line_starts[bisect.bisect_right(self._line_starts, start) - 1]
        is_first_cell = block is LeafKind.CELL and self._text.find("|", line_start, start) < 0
        without_escapes = (span._replace(piece="") for span in spans)
        bare = plain(cut_out(self._view, without_escapes, start, end))
        writer = Writer(
            block,
            opens_line=block is LeafKind.PARAGRAPH or is_first_cell,
            bare="" if block is LeafKind.LABEL else bare,
            spellings=self._spellings(spans),
            source_of=self._source_of,
            is_mdx=self.is_mdx,
        )
        return Extent(start, end, functools.partial(self._written, leaf, writer))

    def _source_of(self, span: Inline, held: str) -> str:
        """A link whose text was its label, and has changed, gets the label written out."""
        start, end = span.data
        label = self._labels.get(start, held)
        source = self._inner.copy(start, end)
        if span.name and label != held:
            return f"][{label}]" + source.removeprefix("]").removeprefix("[]")
        return source

    def _written(self, leaf: Leaf, writer: Writer, pieces: Sequence[Piece]) -> str | None:
        """Returns the first attempt in which the parser finds the translation, and no more."""
        pieces = tidied(pieces)
        for parts in writer.attempts(pieces):
            view = _view_of(parts, is_quoted=">" in leaf.line_start)
            is_whole = writer.block is not LeafKind.PARAGRAPH or self._is_paragraph(view, leaf)
            if is_whole and self._reads_as(view, pieces):
                return "".join(
                    leaf.with_line_starts(part.markdown) if part.is_text else part.markdown
                    for part in parts
                )
        return None

    def _is_paragraph(self, view: str, leaf: Leaf) -> bool:
        """Within a component, one may also begin with a tag, as its source did."""
        is_plain_line = view[:1].isalpha() and "\n" not in view
        if is_plain_line and not view.startswith(("import ", "export ")):
            return True
        types = self._block_types(view)
        if types == ["html_block"]:
            return types == self._block_types(self._view[leaf.start : leaf.end])
        return types == _PARAGRAPH

    def _block_types(self, view: str) -> list[str]:
        return [token.type for token in parse_blocks(view, {IS_MDX: self.is_mdx})]

    def _reads_as(self, view: str, wanted: Sequence[Piece]) -> bool:
        spans, _ = self._with_html(view, 0, list(spans_in(view, 0, self._env)))
        read = cut_out(view, spans)
        if _emphases(read) not in ([], _emphases(wanted)):  # With none, they are HTML's elements.
            return False
        return _without_spaces(prose(read)) == _without_spaces(prose(wanted))

    def _prose_attributes(self, tag: Tag, attributes: Mapping[str, Attribute]) -> list[str]:
        is_badge = "src" in attributes and _BADGE.search(attributes["src"].value)
        return [] if is_badge else super()._prose_attributes(tag, attributes)

    def _words_end(self, leaf: Leaf) -> int:
        """A heading's anchors and attributes are no part of its text."""
        return tail_of(self._view, leaf.start, leaf.end)[0] if leaf.is_heading else leaf.end

    @functools.cached_property
    def _anchors(self) -> dict[int, str]:
        """What to add at the end of each heading's words. An anchor that the output has stays."""
        earlier = self._earlier.anchors if isinstance(self._earlier, MarkdownOutline) else set()
        return kept_anchors(self._text, self._headings, self.linked_anchors | earlier)

    def _other_edits(self, pairs: list[tuple[Unit, UnitResult]]) -> Iterator[Edit]:
        for unit, result in pairs:
            extent: Extent = unit.context
            may_differ = result.is_kept or not result.unchanged
            if may_differ and not extent.is_inner and extent.end in self._anchors:
                yield Edit(extent.end, extent.end, self._anchors[extent.end])


class Mdx(Markdown):
    """Markdown with JSX and JavaScript. Unlike Markdown, it may be malformed."""

    is_mdx = True

    def _read_blocks(self) -> None:
        super()._read_blocks()
        opened: list[Tag] = []
        for tag in self._jsx_tags():
            if tag.role is Role.OPEN and not VOID_ELEMENT.fullmatch(tag.name):
                opened.append(tag)
            elif tag.role is Role.CLOSE and opened and opened[-1].name == tag.name:
                opened.pop()
            elif tag.role is Role.CLOSE and not VOID_ELEMENT.fullmatch(tag.name):
                wanted = f"</{opened[-1].written_name()}>" if opened else "no closing tag"
                cause = f"has </{tag.written_name()}> where MDX wants {wanted}"
                raise self._fault(tag.start, cause)
        if opened:
            cause = f"has a <{opened[-1].written_name()}> that is not closed"
            raise self._fault(opened[-1].start, cause)

    def _jsx_tags(self) -> Iterator[Tag]:
        for leaf in self._leaves:
            text = self._view[leaf.start : leaf.end]
            if leaf.block and ("<" in text or "{" in text):
                parsed = list(spans_in(text, leaf.start, self._env))
                for span, token in parsed:
                    if token.type == "fault":
                        raise self._fault(span.start, token.content)
                text = _only_tags(text, leaf.start, parsed)
            yield from find_tags(text, is_html=True, offset=leaf.start, has_components=True)

    def _fault(self, position: int, cause: str) -> LineError:
        return self._error(bisect.bisect_right(self._line_starts, position), cause)


def _only_tags(text: str, offset: int, parsed: list[tuple[Placed, Token]]) -> str:
    """Returns the text with nothing that looks like HTML but the tags that the parser has found."""
    tags = (
        Edit(span.start - offset, span.end - offset, token.content)
        for span, token in parsed
        if token.type == "html_inline"
    )
    return spliced(re.sub("[<&]", " ", text), tags)


def _with_attributes(spans: list[Placed]) -> list[Placed]:
    """Attributes such as {.button} become a part of the link, picture or code that they touch."""
    result: list[Placed] = []
    for each in spans:
        start, end, last = result[-1] if result else (0, 0, "")
        are_attributes = isinstance(each.piece, Inline) and each.piece.name == ATTRIBUTES
        if are_attributes and end == each.start and _takes_attributes(last):
            assert isinstance(last, Inline)
            result[-1] = Placed(start, each.end, replace(last, data=(start, each.end)))
        else:
            result.append(each)
    return result


def _takes_attributes(piece: Piece) -> bool:
    """The writer may give emphasis other signs."""
    if isinstance(piece, str) or piece.name.startswith(EMPHASIS):
        return False
    return piece.role in (Role.CLOSE, Role.WORD, Role.MARK)


def _as_title(quote: str, pieces: Sequence[Piece]) -> str:
    """Escapes with references, which a table and every parser read alike."""
    text = " ".join(plain(pieces).split())
    return re.sub(rf"[{quote}\\|`<]|&(?=#?\w+;)", lambda sign: f"&#{ord(sign[0])};", text)


def _without_blank_lines(leaf: Leaf, text: str) -> str:
    """A blank line would end a block of HTML."""
    return leaf.with_line_starts(re.sub(r"\n\s*\n", "\n", text))


def _view_of(parts: list[Written], *, is_quoted: bool) -> str:
    """Within a span, a line begins with the marks of the blocks that hold it. They go."""
    line_start = r"[\r\n][\s>]*" if is_quoted else r"[\r\n]\s*"
    return "".join(
        part.markdown if part.is_text else re.sub(line_start, "\n", part.markdown) for part in parts
    )


def _emphases(pieces: Iterable[Piece]) -> list[str]:
    return sorted(span.name for span in spans_of(pieces) if is_emphasis(span, Role.OPEN))


def _without_spaces(text: str) -> str:
    return "".join(text.split())
