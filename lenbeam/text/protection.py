"""Hides a sentence's spans from the model, and puts them back into its translation."""

import html
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from lenbeam.text.patterns import pattern
from lenbeam.text.readable import Reader
from lenbeam.text.spans import ENTITY, Kind, Span, takes_its_turn

# A stand-in is one of these and a number, which models of any language copy. The second is for
# another try.
STYLES = ("X", "")
_QUOTES = r"[\"\u201c\u201d\u201e\u00ab\u00bb]"
_WORD = pattern(r"<unk>|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+(?:[-'\u2019.,]\w+)*")
_PLACEHOLDER_START = pattern(r"[%$#]|\{(?!\\)")
_SPACE = pattern(r"[,.;:!?]*( )")


class _Piece(NamedTuple):
    text: str
    place: int  # In what the model sees.
    stand_in: str
    spaced: tuple[bool, bool]  # Before it and after it.
    leads: bool  # Whether it belongs to the word after it, and not to the one before.
    parts: bool  # Whether the model sees a space in its place.

    @property
    def is_word(self) -> bool:
        return self.stand_in not in ("", '"')

    @property
    def takes_its_turn(self) -> bool:
        return (self.is_word or self.text[0] in "%{") and takes_its_turn(self.text)


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Protected:
    """`text` is for the model. Tags around words become quotation marks, which it keeps there."""

    def __init__(self, sentence: str, spans: Sequence[Span], reader: Reader, style: str) -> None:
        self._pieces: list[_Piece] = []
        stand_ins, quoted = _stand_ins(sentence, style), _quoted(sentence, spans)
        text, done = "", 0
        for span in spans:
            between = _plain(sentence[done : span.start], reader)
            text += between.lstrip() if text.endswith(" ") else between
            stand_in = next(stand_ins) if span.kind is Kind.WORD else '"' * (span in quoted)
            before, after = sentence[span.start - 1 : span.start], sentence[span.end : span.end + 1]
            spaced, closes = (before.isspace(), after.isspace()), after in tuple(",.;:!?)")
            text = text.rstrip() if closes and not stand_in else text
            own = sentence[span.start : span.end]
            ends_word = before.isalnum() or before in tuple(",.;:!?")
            parts = span.kind is Kind.SYMBOL and ends_word and after.isalnum()
            leads = spaced[0] and not closes
            self._pieces.append(_Piece(own, len(text), stand_in, spaced, leads, parts))
            text, done = text + (" " if parts else stand_in), span.end
        rest = _plain(sentence[done:], reader)
        self.text = text + (rest.lstrip() if text.endswith(" ") else rest)

    def restore(self, translation: str) -> tuple[str, bool]:
        """With every span once, and whether no stand-in was lost, repeated or out of turn."""
        words = [piece for piece in self._pieces if piece.is_word]
        found = [
            [m.span() for m in regex.finditer(rf"(?<!\d(?=\d)){piece.stand_in}(?!\d)", translation)]
            for piece in words
        ]
        sure = all(len(places) == 1 for places in found)
        placed = {piece: places[0] for piece, places in zip(words, found, strict=True) if places}
        edits = [_Edit(len(translation[:a].rstrip()), b, "") for each in found for a, b in each[1:]]

        if quoted := [piece for piece in self._pieces if piece.stand_in == '"']:
            shown, quotes = (
                [m.span() for m in regex.finditer(_QUOTES, t)] for t in (self.text, translation)
            )
            if len(quotes) == len(shown):
                matched = {start: place for (start, _), place in zip(shown, quotes, strict=True)}
                placed |= {piece: matched[piece.place] for piece in quoted}
            elif len(shown) == len(quoted):
                edits += [_Edit(*place, "") for place in quotes]
            else:
                sure = False  # Nothing tells the sentence's own marks from ours.
        for last, piece in itertools.pairwise([None, *self._pieces]):
            if piece and piece not in placed:
                touches = last and last.stand_in == '"' and piece.place == last.place + 1
                place = placed[last][1] if last and touches else self._guess(piece, translation)
                placed[piece] = place, place

        # Tags must still nest, and each %s must still get its own value.
        for group in (
            [piece for piece in self._pieces if piece not in words],
            [piece for piece in self._pieces if piece.takes_its_turn],
        ):
            places = [placed[piece] for piece in group]
            sure &= places == sorted(places) or not set(group) & set(words)
            placed |= zip(group, sorted(places), strict=True)
        for piece in self._pieces:
            start, end = placed[piece]
            text = _spaced(piece, translation, start) if start == end else piece.text
            if piece.parts and start == end and (space := _SPACE.match(translation, start)):
                start, end = space.span(1)
            edits.append(_Edit(start, end, text))
        return _apply(translation, edits), sure

    def _guess(self, piece: _Piece, translation: str) -> int:
        """Beside its neighbour if the translation kept that, and else as far into the sentence."""
        words = list(_WORD.finditer(translation))
        following = _WORD.search(self.text, piece.place + len(piece.stand_in))
        preceding = list(_WORD.finditer(self.text, 0, piece.place))[-1:]
        neighbour = following if piece.leads else next(iter(preceding), None)
        kept = [word for word in words if neighbour and word[0] == neighbour[0]]
        places = [word.start() if piece.leads else word.end() for word in kept or words]
        wanted = piece.place / max(len(self.text), 1) * len(translation)
        if not following and words:
            return words[-1].end()
        return min(places, key=lambda place: abs(place - wanted), default=len(translation))


def _plain(text: str, reader: Reader) -> str:
    text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text if (plain := reader.plain(text)) is None else plain


def _stand_ins(sentence: str, style: str) -> Iterator[str]:
    numbers = map(str, itertools.count(1 if style else 41))
    return (style + number for number in numbers if style + number not in sentence)


def _quoted(sentence: str, spans: Sequence[Span]) -> set[Span]:
    """The pairs of tags with no other tag between them."""
    tags = [span for span in spans if span.kind is Kind.TAG]

    def closes(tag: Span) -> bool:
        if _PLACEHOLDER_START.match(sentence, tag.start):
            return not sentence[tag.end : tag.end + 1].isalpha()
        return sentence.startswith("</", tag.start)

    return {
        tag
        for pair in itertools.pairwise(tags)
        if list(map(closes, pair)) == [False, True] and not sentence[: pair[0].start][-1:].isalnum()
        for tag in pair
    }


def _spaced(piece: _Piece, translation: str, place: int) -> str:
    """With spaces where it had them, or as a word needs them, unless the translation has one."""
    before, after = translation[place - 1 : place], translation[place : place + 1]
    lead = (piece.spaced[0] or piece.is_word) and before.strip()
    trail = (piece.spaced[1] or piece.is_word) and after.isalnum()
    return " " * bool(lead) + piece.text + " " * bool(trail)


def _apply(text: str, edits: list[_Edit]) -> str:
    parts, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[done:start], new]
        done = max(done, end)
    return "".join([*parts, text[done:]])
