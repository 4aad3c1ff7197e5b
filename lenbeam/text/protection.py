"""Hides a sentence's spans from the model, and puts them back into its translation."""

import html
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import regex

from lenbeam.text.alignment import Alignment, Link, Range, locate
from lenbeam.text.patterns import pattern
from lenbeam.text.readable import Reader
from lenbeam.text.spans import ENTITY, Kind, Span, role, takes_its_turn
from lenbeam.text.tags import Hidden, arrange

# A stand-in is one of these and a number, which models of any language copy. The second is for
# another try.
STYLES = ("X", "")
AMPERSANDS = ("&", "&amp;", "&#38;")
LONGEST_AND = 4  # In letters. A model may write such a word for an ampersand.
_SPACES = pattern(r"  +")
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
        terms: Mapping[Span, str] = {},
    ) -> None:
        """Some spans may be `terms`, which come back as that text. One of the kind TERM is shown as
        that text, and is the model's to change.
        """
        self._sentence, self._pieces = sentence, list[_Piece]()
        stand_ins, text, done = _stand_ins(sentence, style), "", 0
        for span in spans:
            between = _plain(sentence[done : span.start], reader)
            text += between.lstrip() if text.endswith(" ") else between
            own = terms.get(span) or sentence[span.start : span.end]
            stand_in = next(stand_ins) if span.kind is Kind.WORD else own * (span.kind is Kind.TERM)
            if span.kind is Kind.SYMBOL and own in AMPERSANDS:
                stand_in = reader.plain("&") or ""
            before, after = sentence[span.start - 1 : span.start], sentence[span.end : span.end + 1]
            spaced, closes = (before.isspace(), after.isspace()), after in tuple(",.;:!?)")
            text = text.rstrip() if closes and not stand_in else text
            is_lone = span.kind is Kind.SYMBOL or own.endswith("/>")
            ends_word = text[-1:].isalnum() or text[-1:] in tuple(",.;:!?)")
            parts = is_lone and not stand_in and ends_word and after.isalnum()
            leads = (text.endswith(" ") and not closes) or role(own)[1] > 0
            self._pieces.append(_Piece(span, own, len(text), stand_in, spaced, leads, parts))
            text, done = text + (" " if parts else stand_in), span.end
        rest = _plain(sentence[done:], reader)
        self.text = text + (rest.lstrip() if text.endswith(" ") else rest)

    def restore(
        self, translation: str, align: Callable[[], Alignment], *, escapes: bool = False
    ) -> Restored:
        """With every span once. With `escapes`, what the model wrote stays text in markup."""
        words = [piece for piece in self._pieces if piece.is_word]
        found = [
            [m.span() for m in regex.finditer(rf"(?<!\d(?=\d)){piece.stand_in}(?!\d)", translation)]
            for piece in words
        ]
        sure = all(len(places) == 1 for places in found)
        placed = {p: _Place(*places[0]) for p, places in zip(words, found, strict=True) if places}
        edits = [(_Place(len(translation[:a].rstrip()), b), "") for f in found for a, b in f[1:]]
        for piece in self._pieces:
            if piece.stand_in == "&" and piece.span.kind is Kind.SYMBOL:
                placed |= _ampersand(piece, translation, align(), [*placed.values(), *dict(edits)])
        pieces = [piece for piece in self._pieces if piece.span.kind is not Kind.TERM]
        if hidden := [piece for piece in pieces if piece not in placed]:
            spans = [Hidden(p.text * (p.span.kind is Kind.TAG), p.place, p.leads) for p in hidden]
            places = arrange(spans, align(), len(translation))
            taken = [*placed.values(), *dict(edits)]
            for piece, (place, turn) in zip(hidden, places, strict=True):
                place = next((end for start, end, _ in taken if start < place < end), place)
                placed[piece] = _Place(place, place, turn)

        in_turn = [piece for piece in pieces if piece.takes_its_turn]  # Each %s has its own value.
        given = [placed[piece] for piece in in_turn]
        sure &= given == sorted(given) or set(in_turn).isdisjoint(words)
        placed |= zip(in_turn, sorted(given), strict=True)
        for piece in pieces:
            start, end, turn = placed[piece]
            is_framing = piece.span.kind is Kind.TAG and not piece.text.endswith("/>")
            text = piece.text if start < end or is_framing else _spaced(piece, translation, start)
            edits.append((_Place(start, end, turn), text))
        edits += _closed_gaps(translation, [placed[piece] for piece in pieces if piece.parts])
        for match in _OF_MARKUP.finditer(translation) if escapes else ():
            if not any(start <= match.start() < end for (start, end, _), _ in edits):
                edits.append((_Place(*match.span()), html.escape(match[0])))
        return Restored(_apply(translation, edits), sure, edits)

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


def _plain(text: str, reader: Reader) -> str:
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
    text = _SPACES.sub(" ", text) if "  " in text else text
    return text if (plain := reader.plain(text)) is None else plain


def _stand_ins(sentence: str, style: str) -> Iterator[str]:
    numbers = map(str, itertools.count(1 if style else 41))
    return (style + number for number in numbers if style + number not in sentence)


def _ampersand(
    piece: _Piece, translation: str, alignment: Alignment, taken: list[_Place]
) -> dict[_Piece, _Place]:
    """The ampersand that it became, or else the short word, if there is one."""
    merits = {
        _Place(start, end): share + (translation[start:end] == "&")
        for (start, end), share in zip(
            alignment.target, alignment.shares(piece.place, piece.place + 1), strict=True
        )
        if translation[start:end] == "&"
        or (end - start <= LONGEST_AND and translation[start].isalpha())
        if not any(start < other.end and other.start < end for other in taken)
    }
    best = max(merits, key=merits.__getitem__, default=None)
    return {piece: best} if best and merits[best] > 0.5 else {}


def _spaced(piece: _Piece, translation: str, place: int) -> str:
    """With spaces where it had them, or as a word needs them, unless the translation has one."""
    before, after = translation[place - 1 : place], translation[place : place + 1]
    lead = (piece.spaced[0] or piece.is_word) and before.strip()
    trail = (piece.spaced[1] or piece.is_word) and after.isalnum()
    return " " * bool(lead) + piece.text + " " * bool(trail)


def _closed_gaps(translation: str, places: list[_Place]) -> list[tuple[_Place, str]]:
    """Takes out the space that the model saw in a span's place."""
    spaces = {start for start, _, _ in places if translation[start : start + 1] == " "}
    return [(_Place(start, start + 1), "") for start in sorted(spaces)]


def _apply(text: str, edits: list[tuple[_Place, str]]) -> str:
    parts, done = [], 0
    for (start, end, _), new in sorted(edits, key=lambda edit: edit[0]):
        parts += [text[done:start], new]
        done = max(done, end)
    return "".join([*parts, text[done:]])
