"""Hides a sentence's spans from the model, and puts them back into its translation.

The model sees a sentinel, such as X1, for each span that is a word, and copies it. It sees nothing
of the other spans, and placement.py finds their places from the alignment.
"""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.languages import NOT_LATIN, has_unspaced, is_wide
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Protected,
    Role,
    merged,
    plain,
    prose,
    unprotected,
)
from lenbeam.text.alignment import Alignment, Link, Range, locate
from lenbeam.text.inline.placement import Hidden, arrange
from lenbeam.text.inline.rules.rule import ENTITY
from lenbeam.text.inline.sentinels import Sentinels, find_sentinels
from lenbeam.text.readable import Reader

AMPERSANDS = ("&", "&amp;", "&#38;")
SURE_SHARE = 0.5  # A target word with more of a source word's share surely comes from it.

_CLOSING_MARKS = frozenset(",.;:!?)\u060c\u061b\u061f\u0964")  # With Arabic's, and the danda.
_PAIR_ROLES = Role.OPEN, Role.CLOSE
_ROOMLESS_ROLES = Role.OPEN, Role.CLOSE, Role.ANCHOR
_WORD_FOR_AMPERSAND = pattern(r"&|\p{Latin}{1,4}")  # Other scripts keep their own word.
_OTHER_LETTER = pattern(NOT_LATIN)
_WORD_CHARACTER = pattern(r"[\p{L}\p{M}\p{N}]")
_SPACES = pattern(r"  +")


@dataclass(eq=False, slots=True)
class _Slot:
    """A span, and how it stands in the sentence that the model sees."""

    span: Inline
    source: Range  # In the sentence as it was given.
    offset: int  # In what the model sees.
    shown: str  # Its sentinel, an ampersand, a term's translation, or nothing.
    shown_as_space: bool  # Without one, the model would see its two neighbours as one word.
    space_before: bool
    space_after: bool
    leads: bool  # Whether it belongs to the word after it, and not to the one before.


class _Target(NamedTuple):
    """The range of the model's translation that a span replaces."""

    start: int
    end: int
    turn: int = 0  # It orders those at one place.


class Restored(NamedTuple):
    """A translation with its spans back in place."""

    pieces: Pieces
    is_sure: bool  # Whether no sentinel was lost, repeated or out of order.
    growth: list[tuple[_Target, int]]  # How many characters the text gained at each edit.

    def moved(self, start: int, end: int) -> Range:
        """Returns where those characters of the model's translation are now."""
        before_start = sum(gain for target, gain in self.growth if target.end <= start)
        before_end = sum(gain for target, gain in self.growth if target.start < end)
        return start + before_start, end + before_end


class Masked:
    """A sentence without its spans. `text` is what the model sees."""

    def __init__(self, pieces: Pieces, reader: Reader, style: str) -> None:
        self.text = ""
        self._pieces = pieces
        self._slots: list[_Slot] = []
        sentinels = Sentinels(prose(unprotected(pieces)), style)
        position = 0
        for index, piece in enumerate(pieces):
            if isinstance(piece, str):
                text = readable(piece, reader)
                self.text += text.lstrip() if self.text.endswith(" ") else text
                position += len(piece)
            else:
                shown = _shown(piece, sentinels, reader)
                self._add_slot(piece, index, position, shown)
                position += len(piece.text)

    def _add_slot(self, span: Inline, index: int, position: int, shown: str) -> None:
        previous = self._pieces[index - 1] if index else ""
        after = _next_character(self._pieces, index)
        if after in _CLOSING_MARKS and not shown:
            self.text = self.text.rstrip()
        before = self.text[-1:]
        starts_word = before == " " and after not in _CLOSING_MARKS
        slot = _Slot(
            span,
            source=(position, position + len(span.text)),
            offset=len(self.text),
            shown=shown,
            shown_as_space=not shown and _parts_words(span, before, after),
            space_before=isinstance(previous, str) and previous[-1:].isspace(),
            space_after=after.isspace(),
            leads=starts_word or span.role is Role.OPEN,
        )
        self._slots.append(slot)
        self.text += " " if slot.shown_as_space else shown

    def restore(self, translation: str, align: Callable[[], Alignment]) -> Restored:
        """Puts each span into the model's translation once. `align` is called only if needed."""
        slots = [slot for slot in self._slots if slot.span.role is not Role.TERM]
        words = [slot for slot in slots if slot.span.role is Role.WORD]
        targets, repeats = _places_of_words(words, translation)
        placed_words = list(targets)
        is_sure = len(targets) == len(words) and not repeats

        for slot in [slot for slot in slots if slot.shown == "&"]:
            target = _find_ampersand(slot, translation, align(), [*targets.values(), *repeats])
            if target:
                targets[slot] = target
            else:  # The model made one word or phrase of the two.
                slots.remove(slot)

        unplaced = [slot for slot in slots if slot not in targets]
        if unplaced:
            taken = [*targets.values(), *repeats]
            targets |= _place_by_alignment(unplaced, align(), len(translation), taken)
            for word in placed_words:
                targets |= _closers_before_marks(word, translation, targets)

        reordered = _in_source_order(slots, targets)
        if reordered:
            targets |= reordered
            is_sure = False

        edits: list[tuple[_Target, Pieces]] = [(target, ()) for target in repeats]
        for slot in slots:
            edits.append((targets[slot], _written(slot, translation, targets[slot])))
        # The space that the model saw in a span's place goes again.
        gaps = {targets[slot].start for slot in slots if slot.shown_as_space}
        for start in sorted(gaps):
            if translation.startswith(" ", start):
                edits.append((_Target(start, start + 1), ()))
        return _apply(translation, edits, is_sure)

    def links(self, alignment: Alignment, restored: Restored) -> list[Link]:
        """Returns the links between the sentence as it was given and its restored translation."""
        origins = {}  # The range in the given sentence of each word that the model saw.
        for slot in self._slots:
            shown_words = alignment.words_within(slot.offset, slot.offset + len(slot.shown))
            for word in alignment.source[shown_words]:
                origins[word] = slot.source
        other_words = [word for word in alignment.source if word not in origins]
        spellings = [self.text[start:end] for start, end in other_words]
        without_spans = "".join(
            piece if isinstance(piece, str) else " " * len(piece.text) for piece in self._pieces
        )
        origins |= zip(other_words, locate(spellings, without_spans), strict=True)
        links = {(origins[source], restored.moved(*target)) for source, target in alignment.links()}
        return sorted(link for link in links if all(start < end for start, end in link))


def readable(text: str, reader: Reader) -> str:
    """Returns what the model sees of text that has no span."""
    if "&" in text:
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "  " in text:
        text = _SPACES.sub(" ", text)
    simplified = reader.plain(text)
    return text if simplified is None else simplified


def _shown(span: Inline, sentinels: Sentinels, reader: Reader) -> str:
    """Returns what the model sees in the place of a span."""
    if span.role is Role.WORD:
        return sentinels.take(span.count)
    if isinstance(span, Protected) and span.role is Role.TERM:
        return plain(span.holds)
    if isinstance(span, Protected) and span.text in AMPERSANDS:
        return reader.plain("&") or ""
    return ""


def _next_character(pieces: Pieces, index: int) -> str:
    """Returns the character after that piece. A sentinel counts as a digit, and a tag as none."""
    following = pieces[index + 1] if index + 1 < len(pieces) else ""
    if isinstance(following, str):
        return following[:1]
    if following.role is Role.TERM:
        return following.text[:1]
    return "0" if following.role is Role.WORD else ""


def _parts_words(span: Inline, before: str, after: str) -> bool:
    """Tells whether the characters on either side of a hidden span belong to two words."""
    if not after.isalnum() or has_unspaced(before + after):
        return False
    if span.role is Role.MARK:
        return _is_in_word(before) or before in _CLOSING_MARKS
    if is_wide(before) or is_wide(after):  # Korean's endings touch a number, as in <b>5</b>개.
        return False
    # A tag may well be within a word, but not at a digit or before a capital.
    is_at_digit = before.isdigit() or (before.isalpha() and after.isdigit())
    return is_at_digit or (before.islower() and after.isupper())


def _is_in_word(character: str) -> bool:
    """In the scripts of India, most words end in a vowel sign, which is no letter to Python."""
    return bool(_WORD_CHARACTER.match(character))


def _places_of_words(
    words: list[_Slot], translation: str
) -> tuple[dict[_Slot, _Target], list[_Target]]:
    """Returns the first place of each sentinel, and any further ones with the space before them."""
    slots = {slot.shown: slot for slot in words}
    targets = {}
    repeats = []
    for sentinel, (start, end) in find_sentinels(slots, translation) if slots else ():
        slot = slots[sentinel]
        if slot in targets:
            repeats.append(_Target(len(translation[:start].rstrip()), end))
        else:
            targets[slot] = _Target(start, end)
    return targets, repeats


def _find_ampersand(
    slot: _Slot, translation: str, alignment: Alignment, taken: list[_Target]
) -> _Target | None:
    """Returns the ampersand or the short word that it became, or else the gap between its words."""
    merits = {}
    shares = alignment.shares(slot.offset, slot.offset + 1)
    for (start, end), share in zip(alignment.target, shares, strict=True):
        if not _WORD_FOR_AMPERSAND.fullmatch(translation, start, end):
            continue
        if not any(start < other.end and other.start < end for other in taken):
            is_ampersand = translation[start:end] == "&"
            merits[_Target(start, end)] = share + is_ampersand
    if merits and max(merits.values()) > SURE_SHARE:
        return max(merits, key=merits.__getitem__)

    from_left = alignment.shares(slot.offset - 2, slot.offset - 1)
    from_right = alignment.shares(slot.offset + 2, slot.offset + 3)
    for index, (start, end) in enumerate(alignment.target[:-1]):
        is_between = min(from_left[index], from_right[index + 1]) > SURE_SHARE
        if is_between and not _OTHER_LETTER.match(translation, start):
            return _Target(end, end)
    return None


def _place_by_alignment(
    slots: list[_Slot], alignment: Alignment, length: int, taken: list[_Target]
) -> dict[_Slot, _Target]:
    """Returns a place for each slot. None lies within a range that is taken."""
    hidden = [
        Hidden(slot.span, slot.offset, slot.leads, clings=slot.space_before != slot.space_after)
        for slot in slots
    ]
    targets = {}
    for slot, (offset, turn) in zip(slots, arrange(hidden, alignment, length), strict=True):
        ends = (other.end for other in taken if other.start < offset < other.end)
        free_offset = next(ends, offset)
        targets[slot] = _Target(free_offset, free_offset, turn)
    return targets


def _closers_before_marks(
    word: _Slot, translation: str, targets: dict[_Slot, _Target]
) -> dict[_Slot, _Target]:
    """Returns new places for the tags that closed on a sentinel, and now hold the mark after it.

    A model attends to a sentinel while it writes that mark, so the alignment joins the two.
    """
    end = targets[word].end
    if translation[end : end + 1] not in _CLOSING_MARKS:
        return {}
    beside_mark = [slot for slot, target in targets.items() if end <= target.start <= end + 1]
    source_end = word.offset + len(word.shown)
    if any(slot.span.role is not Role.CLOSE or slot.offset != source_end for slot in beside_mark):
        return {}  # The tags might no longer nest.
    return {slot: _Target(end, end, targets[slot].turn) for slot in beside_mark}


def _in_source_order(slots: list[_Slot], targets: dict[_Slot, _Target]) -> dict[_Slot, _Target]:
    """Returns new places if positional spans are out of order, since each %s has its own value."""
    moving = [slot for slot in slots if slot.span.is_positional]
    places = [targets[slot] for slot in moving]
    if places == sorted(places):
        return {}
    if any(slot.span.role in _PAIR_ROLES for slot in moving):  # The pairs must still nest.
        moving = [
            slot for slot in slots if slot.span.is_positional or slot.span.role in _PAIR_ROLES
        ]
    return dict(zip(moving, sorted(targets[slot] for slot in moving), strict=True))


def _written(slot: _Slot, translation: str, target: _Target) -> Pieces:
    """Returns the span with the spaces that it had, or that a word needs, if those are lacking."""
    pieces: list[Piece] = list(unprotected([slot.span]))
    if target.start < target.end or slot.span.role in _ROOMLESS_ROLES:
        return tuple(pieces)
    is_word = slot.span.role is Role.WORD
    before = translation[target.start - 1 : target.start]
    after = translation[target.end : target.end + 1]
    if (slot.space_before or is_word) and before.strip() and not _runs_on(before):
        pieces.insert(0, " ")
    if (slot.space_after or is_word) and after.isalnum() and not _runs_on(after):
        pieces.append(" ")
    return tuple(pieces)


def _runs_on(character: str) -> bool:
    """Tells whether it is a letter or a mark of a script that has no space between words."""
    return has_unspaced(character) or (is_wide(character) and not character.isalpha())


def _apply(translation: str, edits: Sequence[tuple[_Target, Pieces]], is_sure: bool) -> Restored:
    pieces: list[Piece] = []
    growth = []
    position = 0
    for target, new in sorted(edits, key=lambda edit: edit[0]):
        pieces.append(translation[position : target.start])
        pieces.extend(new)
        position = max(position, target.end)
        growth.append((target, len(plain(new)) - (target.end - target.start)))
    pieces.append(translation[position:])
    return Restored(merged(pieces), is_sure, growth)
