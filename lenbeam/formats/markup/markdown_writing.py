"""Writes a translation as inline Markdown that reads back as that translation."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lenbeam.pieces import Inline, Piece, Role, merged

_SPECIAL = r"[\\`*\[\]<~$|{]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)"
_SOME, _ALL = re.compile(_SPECIAL), re.compile(rf"{_SPECIAL}|\A\(|!\Z|[:@#&]")
# The backslash goes at the end of a match.
_OPENS_BLOCK = re.compile(
    r"\n[ \t]*(?:\d{1,9}(?=[.)](?:\s|\Z))"
    r"|(?=(?:[-+*]|#{1,6})(?:\s|\Z)|>|[-=:|][-=:| \t]*(?:\n|\Z)|!!!|\?\?\?))"
)
_ELEMENTS = {"md-em": "em", "md-strong": "strong", "md-s": "del"}


class Block(Enum):
    PARAGRAPH = auto()
    HEADING = auto()  # On one line, after its marks.
    CELL = auto()
    LABEL = auto()  # A picture's.


class Care(Enum):
    """Each is tried in turn, since the first is the easiest to read."""

    AS_THE_SOURCE = auto()  # A sign that the source leaves bare stays so.
    ESCAPES = auto()  # Of every sign. And asterisks, which work within a word, for underscores.
    ELEMENTS = auto()  # And references. These work as in HTML, whatever their neighbours are.


class Writer(NamedTuple):
    block: Block
    opens_line: bool
    bare: str  # The source's text, without the characters that it escapes.
    spellings: dict[str, str]
    raw: Callable[[Inline, str], str]  # Of a span, given what is written in its pair.

    def attempts(self, pieces: Sequence[Piece]) -> Iterator[list[tuple[str, bool]]]:
        """The parts of each, and for each part whether it is text."""
        for care in Care:
            parts: list[tuple[str, bool]] = []
            opened: list[int] = []
            for index, piece in enumerate(pieces):
                if isinstance(piece, str):
                    starts_line = _ends_line(parts, pieces[index - 1]) if index else self.opens_line
                    parts.append((self._text(piece, care, starts_line), True))
                    continue
                held = parts[opened.pop() :] if piece.role is Role.CLOSE else []
                parts.append((self._span(piece, "".join(text for text, _ in held), care), False))
                opened += [len(parts)] * (piece.role is Role.OPEN)
            yield parts

    def _text(self, text: str, care: Care, starts_line: bool) -> str:
        def escaped(match: re.Match[str]) -> str:
            sign = match[0]
            is_bare = sign in self.bare and sign not in self.spellings
            ends_cell = self.block is Block.CELL and sign in "|\\"
            if care is Care.AS_THE_SOURCE and is_bare and not ends_cell:
                return sign
            # A backslash before a bracket may begin mathematics, and before a bar it joins cells.
            if care is Care.ELEMENTS or (ends_cell and sign == "\\"):
                return f"&#{ord(sign)};"
            return self.spellings.get(sign) or {"<": "&lt;", "&": "&amp;"}.get(sign, f"\\{sign}")

        text = (_SOME if care is Care.AS_THE_SOURCE else _ALL).sub(escaped, text)
        text = text.translate({ord(a): b for a, b in self.spellings.items() if not a.isascii()})
        if self.block is not Block.PARAGRAPH:
            text = re.sub(r"\s*[\r\n]\s*", " ", text)
            text = re.sub(r"(?<!\S)#(?=#*\s*\Z)", r"\\#", text)  # It would close a heading.
        text = re.sub(r"\s*[\r\n]", "\n", text)
        return _OPENS_BLOCK.sub(r"\g<0>\\", "\n" * starts_line + text)[starts_line:]

    def _span(self, piece: Inline, held: str, care: Care) -> str:
        raw, element = self.raw(piece, held), _ELEMENTS.get(piece.data.tag.strip("</>"))
        if care is Care.AS_THE_SOURCE:
            return raw
        if element and care is Care.ESCAPES:
            return raw.replace("_", "*")
        if element:
            return f"</{element}>" if piece.data.tag.startswith("</") else f"<{element}>"
        if re.match(r"[A-Za-z]+://", raw):  # It would run on.
            return f"<{raw}>"
        if re.fullmatch(r"\[[ xX]\]", raw):
            return f"{raw} "
        # No word may touch these.
        return f" {raw} " if raw.startswith(("$", ":", "@", "#")) else raw


def _ends_line(parts: list[tuple[str, bool]], last: Piece) -> bool:
    is_break = isinstance(last, Inline) and last.role is Role.BREAK
    return is_break and ("\n" in parts[-1][0] or "\r" in parts[-1][0])


def tidied(pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """Emphasis cannot begin or end with a space, or be empty."""

    def is_emphasis(piece: Piece, side: Role) -> bool:
        return isinstance(piece, Inline) and piece.role is side and "md-" in piece.data.tag[:5]

    found: list[Piece] = []
    for piece in pieces:
        last = found[-1] if found else ""
        if is_emphasis(piece, Role.CLOSE) and is_emphasis(last, Role.OPEN):
            found.pop()
        elif is_emphasis(piece, Role.CLOSE) and isinstance(last, str) and last[-1:].isspace():
            found[-1:] = filter(None, [last.rstrip(), piece, " "])
        elif isinstance(piece, str) and piece[:1].isspace() and is_emphasis(last, Role.OPEN):
            found[-1:] = filter(None, [" ", last, piece.lstrip()])
        else:
            found.append(piece)
    if found and isinstance(found[0], str):
        found[0] = found[0].lstrip(" \t\n")  # Or it might be indented code.
    return merged(found)
