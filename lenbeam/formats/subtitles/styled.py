"""A subtitle's text, with its tags held apart so that the text can be measured and cut."""

import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lenbeam.pieces import Inline, Piece, Role


class PlacedTag(NamedTuple):
    position: int  # In the text.
    tag: Inline


class Styled(NamedTuple):
    text: str = ""
    tags: tuple[PlacedTag, ...] = ()  # In the order of the text.

    @classmethod
    def join(cls, parts: Iterable["Piece | Styled"]) -> "Styled":
        text = ""
        tags = []
        for part in parts:
            if isinstance(part, Styled):
                for position, tag in part.tags:
                    tags.append(PlacedTag(len(text) + position, tag))
                text += part.text
            elif isinstance(part, str):
                text += part
            else:
                tags.append(PlacedTag(len(text), part))
        return cls(text, tuple(tags))

    def pieces(self) -> list[Piece]:
        pieces: list[Piece] = []
        start = 0
        for position, tag in self.tags:
            pieces.append(self.text[start:position])
            pieces.append(tag)
            start = position
        pieces.append(self.text[start:])
        return [piece for piece in pieces if piece != ""]

    def partners(self) -> dict[int, int]:
        """Maps the index of each tag to that of its partner, if both are in this text."""
        partners = {}
        opened = []
        for index, (_, tag) in enumerate(self.tags):
            if tag.role is Role.OPEN:
                opened.append(index)
            elif tag.role is Role.CLOSE and opened:
                opener = opened.pop()
                partners[opener] = index
                partners[index] = opener
        return partners

    def pairs(self) -> list[tuple[PlacedTag, PlacedTag]]:
        """Returns each opening tag that is closed in this text, with its closing tag."""
        return [
            (self.tags[index], self.tags[partner])
            for index, partner in self.partners().items()
            if index < partner
        ]

    def has_lone_tag(self) -> bool:
        return len(self.partners()) < len(self.tags)

    def with_tags(self, tags: Iterable[PlacedTag]) -> "Styled":
        """Adds tags. Each goes before those that are already at its position."""
        ordered = sorted([*tags, *self.tags], key=lambda placed: placed.position)
        return Styled(self.text, tuple(ordered))

    def excerpt(self, start: int, end: int, tags: slice = slice(None)) -> "Styled":
        """Returns a range of the text with that slice of the tags.

        A tag that lies outside the range moves to its edge.
        """
        moved = []
        for position, tag in self.tags[tags]:
            within = min(max(position, start), end)
            moved.append(PlacedTag(within - start, tag))
        return Styled(self.text[start:end], tuple(moved))

    def stripped(self) -> "Styled":
        start = len(self.text) - len(self.text.lstrip(" \t"))
        end = start + len(self.text.strip(" \t"))
        return self.excerpt(start, end)

    def split(self, cuts: Sequence[int]) -> list["Styled"]:
        """Cuts the text at those positions, and drops the spaces there."""
        parts = []
        start = 0
        first_tag = 0
        for cut in cuts:
            next_tag = self._first_tag_after(cut, first_tag)
            parts.append(self.excerpt(start, cut, slice(first_tag, next_tag)))
            start = cut
            first_tag = next_tag
        parts.append(self.excerpt(start, len(self.text), slice(first_tag, None)))
        return [part.stripped() for part in parts]

    def _first_tag_after(self, cut: int, first_tag: int) -> int:
        """A tag that stands right at a cut goes with the word that it touches."""
        roles_before = [Role.CLOSE]
        if self.text[cut].isspace():
            roles_before.append(Role.MARK)
        index = bisect.bisect_left(self.tags, cut, first_tag, key=lambda placed: placed.position)
        for position, tag in self.tags[index:]:
            if position != cut or tag.role not in roles_before:
                break
            index += 1
        return index
