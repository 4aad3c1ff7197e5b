"""Reads ICU's plural, select and selectordinal out of a message, and quotes text for one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lenbeam.errors import LenbeamError
from lenbeam.formats.messages.placeholders import Code, argument
from lenbeam.pieces import Inline, Piece

MOST_DEPTH = 20

_SPAN = "\ufffc"  # It holds the place of one of the file's own spans.
_CHOICE_HEAD = re.compile(
    r"\{\s*+(?P<name>[^\s{},]++)\s*+,\s*+(?P<kind>plural|select|selectordinal)\s*+,"
    r"(?:\s*+offset:\s*+(?P<offset>\d++))?"
)
# Flutter reads '{name}' as a placeholder in quotes, and ICU as text. Kept whole, it suits both.
_QUOTATION = rf"'\{{[^{{}}'{_SPAN}]*+\}}'|'[{{}}#]++[^{{}}'{_SPAN}]*+'"
_ARGUMENT = (
    rf"\{{\s*+(?P<argument>[^\s{{}},{_SPAN}]*+)"  # Its name,
    rf"(?:[^{{}}{_SPAN}]|\{{[^{{}}{_SPAN}]*+\}})*+\}}"  # and any style, which may have braces.
)
_TOKEN = re.compile(rf"''|{_QUOTATION}|(?P<head>{_CHOICE_HEAD.pattern})|{_ARGUMENT}|[{{}}#{_SPAN}]")
_BRANCH_START = re.compile(r"\s*+([^\s{}]++)\s*+\{")
_CHOICE_END = re.compile(r"\s*+\}")
_QUOTING_APOSTROPHE = re.compile(r"'(?=[{}#<>|']|\Z)|(?<=[{}#'])'")


class MessageError(LenbeamError):
    """It lacks the file and the line, which its catcher adds."""


@dataclass(frozen=True, eq=False)
class Choice:
    name: str  # Of the argument that decides.
    kind: str  # plural, select or selectordinal.
    offset: int
    head: str  # As it was written, up to the first branch.
    branches: dict[str, "Items"]

    @property
    def counted(self) -> str | None:
        """The name of the argument that # shows in its branches."""
        return None if self.kind == "select" else self.name

    def branch(self, name: str) -> "Items":
        """Returns the branch of that name, or else the one that an app would fall back on."""
        if name in self.branches:
            return self.branches[name]
        if "other" in self.branches:
            return self.branches["other"]
        return list(self.branches.values())[-1]

    def chooses_like(self, other: "Choice") -> bool:
        return (self.name, self.kind, self.offset) == (other.name, other.kind, other.offset)


Item = Piece | Choice
Items = tuple[Item, ...]


def has_choice(text: str) -> bool:
    return bool(_CHOICE_HEAD.search(text))


def parse(pieces: Sequence[Piece]) -> Items:
    """Each # and each argument becomes a span. Raises MessageError."""
    return _Parser(pieces).read_items(counted=None, depth=0)


def shows_count(items: Iterable[Item], name: str) -> bool:
    """Tells whether the number of the plural with that name appears in them, at any depth."""
    for item in items:
        if isinstance(item, Choice):
            if any(shows_count(branch, name) for branch in item.branches.values()):
                return True
        elif isinstance(item, Inline) and isinstance(item.data, Code) and item.data.plural == name:
            return True
    return False


def quoted(text: str, *, in_plural: bool, doubles_apostrophes: bool) -> str:
    """Returns the text so that it stays text in a message.

    Not every library reads '' as one apostrophe. So one that could begin a quotation is curled.
    """
    text = _QUOTING_APOSTROPHE.sub("\u2019", text)
    if doubles_apostrophes:
        text = text.replace("'", "''")
    special = "[{}#]+" if in_plural else "[{}]+"
    return re.sub(special, r"'\g<0>'", text)


class _Parser:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._text = "".join(piece if isinstance(piece, str) else _SPAN for piece in pieces)
        self._position = 0
        self._spans = _held_places(pieces)

    def read_items(self, counted: str | None, depth: int) -> Items:
        """Reads up to the end of the branch, or of the message if the depth is 0."""
        items: list[Item] = []
        is_branch = depth > 0
        while token := _TOKEN.search(self._text, self._position):
            items.append(self._text[self._position : token.start()])
            self._position = token.end()
            if is_branch and token[0] == "}":
                return tuple(items)
            if is_branch and token[0] == "{":
                raise MessageError("has an ICU message with a brace that is not closed")
            items.append(self._read_item(token, counted, depth))
        if is_branch:
            raise MessageError("has an ICU message with a branch that is not closed")
        items.append(self._text[self._position :])
        return tuple(items)

    def _read_item(self, token: re.Match[str], counted: str | None, depth: int) -> Item:
        text = token[0]
        if token["head"]:
            return self._read_choice(token, depth + 1)
        if text == _SPAN:
            return next(self._spans)
        if text == "''":
            return "'"
        if text == "#":
            return argument(text, counted) if counted else text
        return argument(text, token["argument"])

    def _read_choice(self, head: re.Match[str], depth: int) -> Choice:
        if depth > MOST_DEPTH:
            raise MessageError(f"has an ICU message nested more than {MOST_DEPTH} deep")
        offset = int(head["offset"] or 0)
        choice = Choice(head["name"], head["kind"], offset, head[0], branches={})
        while branch_start := _BRANCH_START.match(self._text, self._position):
            name = branch_start[1]
            if name in choice.branches:
                raise MessageError(f"has an ICU {choice.kind} with two branches named {name}")
            self._position = branch_start.end()
            choice.branches[name] = self.read_items(choice.counted, depth)
        end = _CHOICE_END.match(self._text, self._position)
        if not end or not choice.branches:
            raise MessageError(f"has an ICU {choice.kind} that lacks a branch or its closing brace")
        self._position = end.end()
        return choice


def _held_places(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Yields what each _SPAN in the parser's text stands for: a span, or that very character."""
    for piece in pieces:
        if isinstance(piece, Inline):
            yield piece
        else:
            yield from [_SPAN] * piece.count(_SPAN)
