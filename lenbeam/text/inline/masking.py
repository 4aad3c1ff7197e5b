"""Hides a sentence's spans from the model, and puts them back into its translation."""

import html
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.text.alignment import Alignment, Link, Range, locate
from lenbeam.text.inline import pieces as inline
from lenbeam.text.inline.placement import Hidden, arrange
from lenbeam.text.inline.spans import COUNTS, ENTITY, Kind, Span, count_for, role, takes_its_turn
from lenbeam.text.readable import Reader

# A stand-in is one of these and a number, which models of any language copy. The second is for
# another try.
STYLES = ("X", "")
AMPERSANDS = ("&", "&amp;", "&#38;")
SURE_SHARE = 0.5
_AND = pattern(r"&|\p{L}{1,4}")  # What a model may write for an ampersand.
_SPACES = pattern(r"  +")
_MARKUP = pattern(r"(?s)(?=.*<[\p{L}_!?/]).*>")  # A tag, or an element that is kept whole.
_BARE = pattern(r"<|&(?!#?[\w.-]++;)")
_OF_MARKUP = pattern(r"[&<>]")


class _Piece(NamedTuple):
    span: Span
    text: str
    place: int  # In what the model sees.
    stand_in: str
    spaced: tuple[bool, bool]  # Before it and after it.
    leads: bool  # Whether it belongs to the word after it, and not to the one before.
    parts: bool  # Whether the model sees a space in its place.

    @property
    def is_word(self) -> bool:
        return self.span.kind is Kind.WORD

    @property
    def takes_its_turn(self) -> bool:
        return (self.is_word or self.text[0] in "%{") and takes_its_turn(self.text)


class _Place(NamedTuple):
    """What a piece replaces in the translation."""

    start: int
    end: int
    turn: int = 0  # Among those at one place.


class Restored(NamedTuple):
    text: str
    is_sure: bool  # Whether no stand-in was lost, repeated or out of turn.
    edits: list[tuple[_Place, str]]

    def moved(self, start: int, end: int) -> Range:
        """Where those characters of the model's translation are now."""
        growth = [(place, len(text) - place.end + place.start) for place, text in self.edits]
        return (
            start + sum(change for place, change in growth if place.end <= start),
            end + sum(change for place, change in growth if place.start < end),
        )


class Protected:
    """`text` is for the model: clean, with a stand-in for each span that is a word."""

    def __init__(
        self,
        sentence: str,
        spans: Sequence[Span],
        reader: Reader,
        style: str,
        texts: Sequence[str] = (),
    ) -> None:
        """With `texts`, the spans come back as those. One of the kind TERM is shown as its text."""
        self._sentence, self._pieces, self.text = sentence, list[_Piece](), ""
        self._style, done = style, 0
        self._unused = {each: _stand_ins(sentence, each) for each in STYLES}
        for span, own, following in zip(
            spans, texts or [sentence[a:b] for a, b, _ in spans], [*spans[1:], None], strict=False
        ):
            self._show(readable(sentence[done : span.start], reader))
            if span.kind is Kind.WORD:
                stand_in = self._stand_in(count_for(own))
            elif span.kind is Kind.SYMBOL and own in AMPERSANDS:
                stand_in = reader.plain("&") or ""
            else:
                stand_in = own if span.kind is Kind.TERM else ""
            touches_word = following and following.start == span.end and following.kind is Kind.WORD
            self._add(
                span, own, stand_in, "0" if touches_word else sentence[span.end : span.end + 1]
            )
            done = span.end
        self._show(readable(sentence[done:], reader))

    @cached_property
    def _numbers(self) -> str:
        """The digits that the model sees already."""
        return " ".join(regex.findall(r"\d+", inline.TAG.sub("", self._sentence)))

    def _stand_in(self, count: int | None) -> str:
        """A count is shown as a number, so that the model inflects the words around it."""
        if count is not None and self._style:
            for number in map(str, [count] if count == 1 else [count, *COUNTS]):
                if number not in self._numbers:
                    self._numbers += f" {number}"
                    return number
        return next(self._unused[STYLES[0] if count == 1 else self._style])  # 41 is no singular.

    def _show(self, text: str) -> None:
        self.text += text.lstrip() if self.text.endswith(" ") else text

    def _add(self, span: Span, own: str, stand_in: str, after: str) -> None:
        """`after` is the next character, or a digit for a stand-in."""
        closes = after in tuple(",.;:!?)")
        if closes and not stand_in:
            self.text = self.text.rstrip()
        last = self.text[-1:]
        if span.kind is Kind.SYMBOL or own.endswith("/>"):
            is_apart = last.isalnum() or last in tuple(",.;:!?)")
        else:  # A tag may well be within a word, but not at a digit or before a capital.
            is_apart = (
                last.isdigit()
                or (last.isalpha() and after.isdigit())
                or (last.islower() and after.isupper())
            )
        parts = is_apart and after.isalnum() and not stand_in
        leads = (last == " " and not closes) or (span.kind is Kind.TAG and role(own)[1] > 0)
        spaced = self._sentence[span.start - 1 : span.start].isspace(), after.isspace()
        self._pieces.append(_Piece(span, own, len(self.text), stand_in, spaced, leads, parts))
        self.text += " " if parts else stand_in

    def restore(
        self, translation: str, align: Callable[[], Alignment], *, escapes: bool = False
    ) -> Restored:
        """With every span once. With `escapes`, all but the tags stays text in markup."""
        placed, repeats, is_sure = self._stand_ins_in(translation)
        pieces = [piece for piece in self._pieces if piece.span.kind is not Kind.TERM]
        for piece in [piece for piece in pieces if piece.stand_in == "&"]:
            if place := _ampersand(piece, translation, align(), [*placed.values(), *repeats]):
                placed[piece] = place
            else:  # The model made one word or phrase of the two.
                pieces.remove(piece)
        if hidden := [piece for piece in pieces if piece not in placed]:
            placed |= _by_alignment(hidden, align(), len(translation), [*placed.values(), *repeats])
        in_turn = [piece for piece in pieces if piece.takes_its_turn]  # Each %s has its own value.
        given = [placed[piece] for piece in in_turn]
        is_sure &= given == sorted(given) or not any(piece.is_word for piece in in_turn)
        placed |= zip(in_turn, sorted(given), strict=True)

        edits = [(place, "") for place in repeats]
        edits += [(placed[p], _written(p, translation, placed[p], escapes)) for p in pieces]
        edits += _closed_gaps(translation, [placed[piece] for piece in pieces if piece.parts])
        if escapes:
            edits += _escaping(translation, [place for place, _ in edits])
        return Restored(_apply(translation, edits), is_sure, edits)

    def _stand_ins_in(self, translation: str) -> tuple[dict[_Piece, _Place], list[_Place], bool]:
        """The first place of each, any further ones, and whether each is there just once."""
        placed, repeats = {}, []
        words = [piece for piece in self._pieces if piece.is_word]
        for piece in words:
            for match in regex.finditer(rf"(?<![X\d](?=\d)){piece.stand_in}(?!\d)", translation):
                if piece in placed:
                    repeats.append(_Place(len(translation[: match.start()].rstrip()), match.end()))
                else:
                    placed[piece] = _Place(*match.span())
        return placed, repeats, len(placed) == len(words) and not repeats

    def links(self, alignment: Alignment, restored: Restored) -> list[Link]:
        """In the sentence as it was given, and in its restored translation."""
        blank = list(self._sentence)
        for start, end, _ in (piece.span for piece in self._pieces):
            blank[start:end] = " " * (end - start)
        origins = {
            word: piece.span[:2]
            for piece in self._pieces
            for word in alignment.source[
                alignment.words_within(piece.place, piece.place + len(piece.stand_in))
            ]
        }
        others = [word for word in alignment.source if word not in origins]
        texts = [self.text[start:end] for start, end in others]
        origins |= zip(others, locate(texts, "".join(blank)), strict=True)
        links = {(origins[read], restored.moved(*written)) for read, written in alignment.links()}
        return sorted(link for link in links if all(start < end for start, end in link))


def readable(text: str, reader: Reader) -> str:
    """What the model sees of text that has no span."""
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
    text = _SPACES.sub(" ", text) if "  " in text else text
    return text if (plain := reader.plain(text)) is None else plain


def _stand_ins(sentence: str, style: str) -> Iterator[str]:
    numbers = map(str, itertools.count(1 if style else 41))
    return (style + number for number in numbers if style + number not in sentence)


def _ampersand(
    piece: _Piece, translation: str, alignment: Alignment, taken: list[_Place]
) -> _Place | None:
    """The ampersand or the short word that it became, or else the gap between its two words."""
    words, shares = alignment.target, alignment.shares(piece.place, piece.place + 1)
    merits = {
        _Place(start, end): share + (translation[start:end] == "&")
        for (start, end), share in zip(words, shares, strict=True)
        if _AND.fullmatch(translation, start, end)
        if not any(start < other.end and other.start < end for other in taken)
    }
    if merits and max(merits.values()) > SURE_SHARE:
        return max(merits, key=merits.__getitem__)
    left, right = (alignment.shares(at, at + 1) for at in (piece.place - 2, piece.place + 2))
    for (_, end), one, other in zip(words, left, right[1:], strict=False):
        if min(one, other) > SURE_SHARE:
            return _Place(end, end)
    return None


def _by_alignment(
    pieces: list[_Piece], alignment: Alignment, length: int, taken: list[_Place]
) -> dict[_Piece, _Place]:
    """None lands within a place that is taken."""
    spans = [
        Hidden(p.text * (p.span.kind is Kind.TAG), p.place, p.leads, p.spaced[0] != p.spaced[1])
        for p in pieces
    ]
    placed = {}
    for piece, (place, turn) in zip(pieces, arrange(spans, alignment, length), strict=True):
        place = next((end for start, end, _ in taken if start < place < end), place)
        placed[piece] = _Place(place, place, turn)
    return placed


def _written(piece: _Piece, translation: str, place: _Place, escapes: bool) -> str:
    """With spaces where it had them, or as a word needs them, unless the translation has one."""
    text = piece.text
    if escapes and not _MARKUP.match(text):
        text = _BARE.sub(lambda sign: html.escape(sign[0]), text)
    if place.start < place.end or (piece.span.kind is Kind.TAG and not text.endswith("/>")):
        return text
    before = translation[place.start - 1 : place.start]
    after = translation[place.end : place.end + 1]
    lead = (piece.spaced[0] or piece.is_word) and before.strip()
    trail = (piece.spaced[1] or piece.is_word) and after.isalnum()
    return " " * bool(lead) + text + " " * bool(trail)


def _closed_gaps(translation: str, places: list[_Place]) -> list[tuple[_Place, str]]:
    """Takes out the space that the model saw in a span's place."""
    spaces = {start for start, _, _ in places if translation[start : start + 1] == " "}
    return [(_Place(start, start + 1), "") for start in sorted(spaces)]


def _escaping(translation: str, taken: list[_Place]) -> list[tuple[_Place, str]]:
    return [
        (_Place(*match.span()), html.escape(match[0]))
        for match in _OF_MARKUP.finditer(translation)
        if not any(start <= match.start() < end for start, end, _ in taken)
    ]


def _apply(text: str, edits: list[tuple[_Place, str]]) -> str:
    parts, done = [], 0
    for (start, end, _), new in sorted(edits, key=lambda edit: edit[0]):
        parts += [text[done:start], new]
        done = max(done, end)
    return "".join([*parts, text[done:]])
