"""Finds the range of each block's text in a Markdown file.

markdown-it gives only a block's lines, and its text without the marks of lists and quotations.
"""

import re
from typing import NamedTuple

from markdown_it.token import Token

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.markup.jsx import JsxScanner
from lenbeam.formats.markup.markdown_writing import LeafKind
from lenbeam.formats.splice import Edit, spliced
from lenbeam.text.inline.placement import MOST_DEPTH

_CELL_OPENERS = "th_open", "td_open", "admonition_title_open"
_LEVELS = "blockquote", "list_item", "dd", "admonition", "body", "footnote_reference"


class Leaf(NamedTuple):
    """The text of a block."""

    start: int
    end: int
    block: LeafKind | None  # It is None for HTML.
    is_heading: bool = False
    # The end of a line and the marks that begin the next one, such as "\n> ".
    line_start: str = ""
    is_jsx: bool = False  # Whether it has only tags and expressions.

    def with_line_starts(self, text: str) -> str:
        """Turns the line starts of the view, which are spaces, back into those of the file."""
        blanks = max(len(self.line_start) - 1, 0)
        return re.sub(rf"\n {{0,{blanks}}}", lambda _: self.line_start, text)


class Leaves:
    """Places the tokens of a file.

    Attributes:
        leaves: In order.
        view: The file with the same offsets, but with LF at the end of each line, and with spaces
            for the marks of the quotations that a leaf runs through. Its JSX has no JavaScript.
    """

    def __init__(
        self, source: Source, text: str, line_starts: list[int], tokens: list[Token], start: int
    ) -> None:
        self._source = source
        self._text = text
        self._line_starts = line_starts
        self._position = start  # The end of the last leaf.
        self._blanked: list[Edit] = []
        self.leaves: list[Leaf] = []

        line = 0
        depth = 0
        previous = Token("", "", 0)
        for token in tokens:
            line = token.map[0] if token.map else line
            if token.type.rpartition("_")[0] in _LEVELS:
                depth += token.nesting
            if depth > MOST_DEPTH:
                cause = f"nests deeper than the limit of {MOST_DEPTH} levels"
                raise LineError(source.name, line + 1, cause)
            if token.type == "fault":
                raise LineError(source.name, line + 1, token.content)
            if token.type in ("inline", "html_block", "jsx") and token.content.strip():
                if previous.type == "title_open":
                    self._add_title(token, line)
                elif previous.type in _CELL_OPENERS:
                    self._add_cell(previous, token, line)
                else:
                    self._add_lines(previous, token, line)
            previous = token
        view = spliced(text, self._blanked).replace("\r\n", "\n ").replace("\r", "\n")
        scanner = JsxScanner(view)
        jsx = [(leaf.start, leaf.end) for leaf in self.leaves if leaf.is_jsx]
        self.view = spliced(view, (Edit(*each, scanner.masked(*each)) for each in jsx))

    def _add(self, leaf: Leaf) -> None:
        self.leaves.append(leaf)
        self._position = leaf.end

    def _add_title(self, token: Token, line: int) -> None:
        line_start = self._line_starts[line]
        whole_line = self._text[line_start : self._line_starts[line + 1]].rstrip("\r\n")
        start = line_start + len(whole_line) - token.meta["tail"]
        self._add(Leaf(start, start + len(token.content), LeafKind.CELL))

    def _add_cell(self, opener: Token, token: Token, line: int) -> None:
        """Adds a table's cell, or an admonition's title if that is in quotation marks."""
        quote = '"' if opener.tag == "p" else ""
        source = quote + token.content.replace("|", "\\|") + quote
        search_start = max(self._position, self._line_starts[line])
        start = self._text.find(source, search_start, self._line_starts[line + 1])
        if start >= 0:
            self._add(Leaf(start + len(quote), start + len(source) - len(quote), LeafKind.CELL))

    def _add_lines(self, opener: Token, token: Token, first_line: int) -> None:
        contents = [content.strip() for content in token.content.rstrip().split("\n")]
        starts = [self._find(content, line) for line, content in enumerate(contents, first_line)]
        line_start = self._source.newline
        for index in range(1, len(contents)):
            edge = self._line_starts[first_line + index]
            marks = self._text[edge : self._text.rfind(">", edge, starts[index]) + 1]
            self._blanked.append(Edit(edge, edge + len(marks), " " * len(marks)))
            if index == 1:
                line_end = "\r\n" if self._text.endswith("\r\n", 0, edge) else self._text[edge - 1]
                line_start = line_end + marks

        is_html = token.type != "inline"
        is_heading = opener.type == "heading_open" and not is_html
        block = LeafKind.HEADING if is_heading and "#" in opener.markup else LeafKind.PARAGRAPH
        end = starts[-1] + len(contents[-1])
        is_jsx = token.type == "jsx"
        self._add(Leaf(starts[0], end, None if is_html else block, is_heading, line_start, is_jsx))

    def _find(self, content: str, line: int) -> int:
        start = self._text.rfind(content, self._line_starts[line], self._line_starts[line + 1])
        if start < 0:
            raise LineError(self._source.name, line + 1, "is Markdown that lenbeam cannot place")
        return start
