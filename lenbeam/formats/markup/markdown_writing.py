"""Writes a translation as inline Markdown that reads back as that translation."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lenbeam.formats.markup.base import EMPHASIS, FileSpellings
from lenbeam.pieces import Inline, Piece, Pieces, Role, merged

_USUAL_SIGN = re.compile(r"[\\`*\[\]<~$|{]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_ANY_SIGN = re.compile(rf"{_USUAL_SIGN.pattern}|\A\(|!\Z|[:@#&^=+%/;]")
# The start of a line that would open a block. The backslash goes at the end of a match.
_OPENS_BLOCK = re.compile(
    r"\n[ \t]*(?:\d{1,9}(?=[.)](?:\s|\Z))"
    r"|(?=(?:[-+*:%]|#{1,6})(?:\s|\Z)|>|::|//|===|[-=:|][-=:| \t]*(?:\n|\Z)|!!!|\?\?\?))"
)
_CLOSES_HEADING = re.compile(r"(?<!\S)#(?=#*\s*\Z)")
_ELEMENTS = {f"{EMPHASIS}em": "em", f"{EMPHASIS}strong": "strong", f"{EMPHASIS}s": "del"}
_REFERENCES = {"<": "&lt;", "&": "&amp;"}


class LeafKind(Enum):
    """What holds a text."""

    PARAGRAPH = auto()
    HEADING = auto()  # On one line, after its marks.
    CELL = auto()
    LABEL = auto()  # A picture's.


class Care(Enum):
    """How much is escaped. Each is tried in turn, since the first is the easiest to read."""

    AS_THE_SOURCE = auto()  # A sign that the source leaves bare stays so.
    ESCAPES = auto()  # Every sign gets a backslash. Emphasis has asterisks, which work in a word.
    ELEMENTS = auto()  # HTML's references and elements work whatever their neighbours are.


class Written(NamedTuple):
    """A piece as Markdown."""

    markdown: str
    is_text: bool


class Writer(NamedTuple):
    """Writes the translations of one text.

    Attributes:
        opens_line: Whether the text is the first thing on its line.
        bare: The source's text, without the characters that it escapes.
        source_of: Gives a span as the file has it. It is told what was written within a pair.
    """

    block: LeafKind
    opens_line: bool
    bare: str
    spellings: FileSpellings
    source_of: Callable[[Inline, str], str]
    is_mdx: bool = False

    def attempts(self, pieces: Sequence[Piece]) -> Iterator[list[Written]]:
        for care in Care:
            yield self._attempt(pieces, care)

    def _attempt(self, pieces: Sequence[Piece], care: Care) -> list[Written]:
        parts: list[Written] = []
        pair_starts: list[int] = []
        starts_line = self.opens_line
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(Written(self._text(piece, care, starts_line), is_text=True))
                starts_line = False
                continue
            held = parts[pair_starts.pop() :] if piece.role is Role.CLOSE else []
            markdown = self._span(piece, "".join(part.markdown for part in held), care)
            parts.append(Written(markdown, is_text=False))
            starts_line = piece.role is Role.BREAK and ("\n" in markdown or "\r" in markdown)
            if piece.role is Role.OPEN:
                pair_starts.append(len(parts))
        return parts

    def _text(self, text: str, care: Care, starts_line: bool) -> str:
        signs = _USUAL_SIGN if care is Care.AS_THE_SOURCE else _ANY_SIGN
        text = signs.sub(lambda sign: self._escaped(sign[0], care), text)
        for character, spelling in self.spellings.items():
            if not character.isascii():
                text = text.replace(character, spelling)
        if self.block is not LeafKind.PARAGRAPH:
            text = re.sub(r"\s*[\r\n]\s*", " ", text)
            text = _CLOSES_HEADING.sub(r"\\#", text)
        text = re.sub(r"\s*[\r\n]", "\n", text)
        line_start = "\n" if starts_line else ""
        return _OPENS_BLOCK.sub(r"\g<0>\\", line_start + text).removeprefix(line_start)

    def _escaped(self, sign: str, care: Care) -> str:
        is_bare_in_source = sign in self.bare and sign not in self.spellings
        if self.is_mdx and sign == "<":  # MDX refuses one that no space follows.
            is_bare_in_source = False
        may_end_cell = self.block is LeafKind.CELL and sign in "|\\"
        if care is Care.AS_THE_SOURCE and is_bare_in_source and not may_end_cell:
            return sign
        # A backslash before a bracket may begin mathematics, and before a bar it joins two cells.
        if care is Care.ELEMENTS or (may_end_cell and sign == "\\"):
            return f"&#{ord(sign)};"
        return self.spellings.get(sign) or _REFERENCES.get(sign) or f"\\{sign}"

    def _span(self, span: Inline, held: str, care: Care) -> str:
        source = self.source_of(span, held)
        if care is Care.AS_THE_SOURCE:
            return source
        element = _ELEMENTS.get(span.name)
        if element and care is Care.ESCAPES:
            return source.replace("_", "*")
        if element:
            return f"</{element}>" if span.role is Role.CLOSE else f"<{element}>"
        if re.match(r"[A-Za-z]+://", source):  # A bare address would run on into the next word.
            return f" {source} " if self.is_mdx else f"<{source}>"
        if re.fullmatch(r"\[[ xX]\]", source):  # A task's box needs its space.
            return f"{source} "
        if source.startswith(("$", ":", "@", "#")):  # No word may touch these.
            return f" {source} "
        return source


def is_emphasis(piece: Piece, role: Role) -> bool:
    return isinstance(piece, Inline) and piece.role is role and piece.name.startswith(EMPHASIS)


def tidied(pieces: Sequence[Piece]) -> Pieces:
    """Moves the spaces out of the edges of each emphasis, and drops one that is empty."""
    result: list[Piece] = []
    for piece in pieces:
        last = result[-1] if result else ""
        if is_emphasis(piece, Role.CLOSE) and is_emphasis(last, Role.OPEN):
            result.pop()
        elif is_emphasis(piece, Role.CLOSE) and isinstance(last, str) and last[-1:].isspace():
            result[-1:] = merged([last.rstrip(), piece, " "])
        elif is_emphasis(last, Role.OPEN) and isinstance(piece, str) and piece[:1].isspace():
            result[-1:] = merged([" ", last, piece.lstrip()])
        else:
            result.append(piece)
    if result and isinstance(result[0], str):
        result[0] = result[0].lstrip(" \t\n")  # Or it might read as indented code.
    return merged(result)
