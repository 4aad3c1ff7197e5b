"""Reads ICU's plural, select and selectordinal out of a message, and writes them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lenbeam.errors import LenbeamError
from lenbeam.formats.messages.placeholders import code
from lenbeam.pieces import Inline, Piece, Role

MOST_DEPTH = 20
_HEAD = (
    r"\{\s*+(?P<name>[^\s{},]++)\s*+,\s*+(?P<kind>plural|select|selectordinal)\s*+,"
    r"(?:\s*+offset:\s*+(?P<offset>\d++))?"
)
_SPAN = "\ufffc"  # Holds the place of one of the file's own spans.
# Flutter reads '{name}' as a placeholder in quotes, and ICU as text. Kept whole, it suits both.
_TOKEN = re.compile(
    rf"''|(?P<quoted>'\{{[^{{}}'{_SPAN}]*+\}}'|'[{{}}#]++[^{{}}'{_SPAN}]*+')|(?P<head>{_HEAD})"
    rf"|\{{\s*+(?P<argument>[^\s{{}},{_SPAN}]*+)(?:[^{{}}{_SPAN}]|\{{[^{{}}{_SPAN}]*+\}})*+\}}"
    rf"|[{{}}#{_SPAN}]"
)
_BRANCH = re.compile(r"\s*+(?:([^\s{}]++)\s*+\{|\})")
has_choice = re.compile(_HEAD).search


class MessageError(LenbeamError):
    """It lacks the file and the line, which its catcher adds."""


class Choice(NamedTuple):
    name: str
    kind: str
    offset: int
    head: str  # As it was written, up to the first branch.
    branches: dict[str, "Items"]


Items = tuple["Piece | Choice", ...]


def parse(pieces: Sequence[Piece]) -> Items:
    """Each # and each argument becomes a span."""
    return _Parser(pieces).items(None, 0)


def quoted(text: str, *, in_plural: bool, doubles: bool) -> str:
    """So that it stays text. `doubles` is whether the source writes its apostrophes twice.

    Not every library reads '' as one apostrophe. So one that could begin a quotation is curled.
    """
    text = re.sub(r"'(?=[{}#<>|']|\Z)|(?<=[{}#'])'", "\u2019", text)
    text = text.replace("'", "''") if doubles else text
    return re.sub("[{}#]+" if in_plural else "[{}]+", r"'\g<0>'", text)


class _Parser:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._text = "".join(each if isinstance(each, str) else _SPAN for each in pieces)
        self._place, self._spans = 0, self._placed(pieces)

    @staticmethod
    def _placed(pieces: Sequence[Piece]) -> Iterator[Piece]:
        for each in pieces:
            yield from [each] if isinstance(each, Inline) else _SPAN * each.count(_SPAN)

    def items(self, plural: str | None, depth: int) -> Items:
        """Up to the end of a branch, or of the message."""
        found: list[Piece | Choice] = []
        while token := _TOKEN.search(self._text, self._place):
            found.append(self._text[self._place : token.start()])
            self._place, text = token.end(), token[0]
            if text == "}" and depth:
                return tuple(found)
            if token["head"]:
                found.append(self._choice(token, depth + 1))
            elif text == _SPAN:
                found.append(next(self._spans))
            elif text == "{" and depth:
                raise MessageError("has an ICU message with a brace that is not closed")
            elif text == "''" or (text == "#" and not plural):
                found.append(text[0])
            else:
                found.append(
                    code(Role.WORD, text, count=plural if text == "#" else token["argument"])
                )
        if depth:
            raise MessageError("has an ICU message with a branch that is not closed")
        return (*found, self._text[self._place :])

    def _choice(self, head: re.Match[str], depth: int) -> Choice:
        if depth > MOST_DEPTH:
            raise MessageError(f"has an ICU message nested more than {MOST_DEPTH} deep")
        name, kind, branches = head["name"], head["kind"], dict[str, Items]()
        while (branch := _BRANCH.match(self._text, self._place)) and branch[1]:
            if branch[1] in branches:
                raise MessageError(f"has an ICU {kind} with two branches named {branch[1]}")
            self._place = branch.end()
            branches[branch[1]] = self.items(None if kind == "select" else name, depth)
        if not (branch and branches):
            raise MessageError(f"has an ICU {kind} that lacks a branch or its closing brace")
        self._place = branch.end()
        return Choice(name, kind, int(head["offset"] or 0), head[0], branches)
