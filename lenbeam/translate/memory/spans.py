"""Pairs the spans of a text with those of an entry, and puts them into the entry's translation.

A span's counterpart in the entry's source is the one at the same place. A span with none is placed
only where that is sure: at an edge, or around words that the translation has too.
"""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from lenbeam.formats.messages.placeholders import Code
from lenbeam.languages import has_unspaced
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Protected,
    Role,
    merged,
    partners,
    plain,
    spans_of,
)
from lenbeam.text.inline.rules.breaks import LINE_SPACE
from lenbeam.text.inline.scanning import PLACEHOLDER_NAME
from lenbeam.translate.memory.entries import folded
from lenbeam.translate.memory.wording import Ended

_NUMBERED = re.compile(r"%(?P<number>[1-9]\d?)\$")

Counterparts = dict[Inline, Inline]


class Layout:
    """Where a text has its spaces and its spans. A place counts the other characters before it.

    Attributes:
        characters: Those others, in one case, and without the final mark.
        closers: The CLOSE of each pair of tags, by its OPEN.
    """

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.ended = Ended.of(pieces)
        self.characters = ""
        self.places: dict[Inline, int] = {}
        self._spaces = set()
        for piece in (*self.ended.body, *self.ended.after):
            if isinstance(piece, Inline):
                self.places[piece] = len(self.characters)
                continue
            for index, word in enumerate(re.split(r"\s+", folded(piece))):
                if index:
                    self._spaces.add(len(self.characters))
                self.characters += word
        self.closers = _closers(pieces)

    def has_words_of(self, other: "Layout") -> bool:
        """A space beside a span does not count."""
        beside_spans = {*self.places.values(), *other.places.values()}
        is_spaced_alike = self._spaces - beside_spans == other._spaces - beside_spans
        return self.characters == other.characters and is_spaced_alike

    def lone_spans(self) -> list[Inline]:
        paired = {*self.closers, *self.closers.values()}
        return [span for span in self.places if span not in paired]

    def range_of(self, opener: Inline) -> tuple[int, int]:
        return self.places[opener], self.places[self.closers[opener]]


def counterparts(source: Layout, text: Layout) -> Counterparts | None:
    """Returns the text's span for each of the source's. Returns None if either has a word more."""
    result = {}
    openers = _queues((text.range_of(opener), opener) for opener in text.closers)
    for opener, closer in source.closers.items():
        if openers[source.range_of(opener)]:
            result[opener] = openers[source.range_of(opener)].popleft()
            result[closer] = text.closers[result[opener]]

    waiting = _queues((text.places[span], span) for span in text.lone_spans())
    for span in source.lone_spans():
        others = waiting[source.places[span]]
        other = next((other for other in others if _may_stand_for(other, span)), None)
        if other:
            others.remove(other)
            result[span] = other
        elif is_word(span):
            return None
    if any(is_word(span) for others in waiting.values() for span in others):
        return None
    return result


def carried(
    target: Pieces, source: Layout, text_spans: Counterparts, *, keeps_markup: bool
) -> Pieces:
    """Returns the translation with the text's spans. A tag that the text lacks goes.

    What the translator has added stays, as text. So does a pair of tags, if it `keeps_markup`.
    """
    origins = _origins(target, source)
    closers = _closers(target)
    breaks = [span for span in spans_of(target) if span.role is Role.BREAK]
    markup = {*closers, *closers.values(), *breaks}
    pieces: list[Piece] = []
    for index, piece in enumerate(target):
        if isinstance(piece, str):
            pieces.append(piece)
            continue
        origin = origins.get(piece)
        if origin in text_spans:
            pieces.append(_numbered_like(piece, text_spans[origin], origin))
        elif origin is None and (keeps_markup or piece not in markup) and piece.text.strip():
            pieces.append(LINE_SPACE.sub(" ", piece.text))
        elif piece.role is Role.BREAK and _parts_words(target, index):
            pieces.append(" ")
    return merged(pieces)


def with_other_spans(translation: Ended, text: Layout, others: set[Inline]) -> Pieces | None:
    """Adds the text's spans that the entry lacks. Returns None if the place of one is not sure."""
    end = len(text.characters)
    words_first, words_last = _outermost_words(text)
    body = _atoms(translation.body)
    before: list[Piece] = []
    closing: list[Piece] = []
    after: list[Piece] = list(translation.after)
    order = list(text.places)
    openers = {closer: opener for opener, closer in text.closers.items()}

    def is_first(span: Inline) -> bool:
        return text.places[span] == 0 and order.index(span) < words_first

    def is_last(span: Inline) -> bool:
        return text.places[span] == end and order.index(span) > words_last

    for span in order:
        if span not in others:
            continue
        opener = openers.get(span, span)
        closer = text.closers.get(opener, span)
        is_at_edge = is_first(opener) and is_last(closer)
        if opener is closer:
            is_at_edge = is_first(span) or is_last(span)
        if is_at_edge and is_first(span):
            before.append(span)
        elif is_at_edge:
            (after if span in text.ended.after else closing).append(span)
        elif opener is closer and span.role is Role.ANCHOR:  # It takes no room, so any place does.
            closing.append(span)
        elif opener is closer or (span is closer and not _put_around(body, opener, closer, text)):
            return None
    return merged([*before, *body, *closing, translation.mark, *after])


def spelling(span: Inline) -> str:
    """Returns how an entry would spell a span that is a word or a part of a message, or ""."""
    if isinstance(span.data, Code):
        return span.data.text
    return span.text if span.role is Role.WORD or isinstance(span, Protected) else ""


def spelled(pieces: Pieces) -> Pieces:
    return merged(piece if isinstance(piece, str) else spelling(piece) or piece for piece in pieces)


def with_spelled_spans(translation: Pieces, spans: Iterable[Inline]) -> Pieces | None:
    """Puts each span in the place of its spelling. Returns None if one is not there."""
    atoms = _atoms(translation)
    for span in sorted(spans, key=lambda span: -len(spelling(span))):
        wanted = _atoms([spelling(span)])
        starts = _starts_of(wanted, atoms)
        if not starts:
            return None
        atoms[starts[0] : starts[0] + len(wanted)] = [span]
    return merged(atoms)


def _closers(pieces: Pieces) -> dict[Inline, Inline]:
    """Two placeholders that serve as tags are no pair here, since an entry does not show that."""
    spans = [span for span in spans_of(pieces) if span.name != PLACEHOLDER_NAME]
    return {spans[opener]: spans[closer] for opener, closer in sorted(partners(spans).items())}


def _queues(keyed: Iterable[tuple[Hashable, Inline]]) -> dict[Hashable, deque[Inline]]:
    queues: dict[Hashable, deque[Inline]] = defaultdict(deque)
    for key, span in keyed:
        queues[key].append(span)
    return queues


def is_word(span: Inline) -> bool:
    return span.role is Role.WORD or span.name == PLACEHOLDER_NAME


def _may_stand_for(span: Inline, entry_span: Inline) -> bool:
    """An element such as TMX's <ph> does not say what it is."""
    is_unknown = entry_span.role is Role.WORD and not entry_span.text
    return is_unknown or is_word(span) == is_word(entry_span)


def _labels(pieces: Pieces) -> dict[Inline, Hashable]:
    """Returns what each span of an entry shares with its counterpart on the other side."""

    def label(span: Inline) -> str:
        return " " if span.text.isspace() else span.text or span.data

    labels: dict[Inline, Hashable] = {span: label(span) for span in spans_of(pieces)}
    for opener, closer in _closers(pieces).items():  # Two links differ only in how they close.
        labels[opener] = labels[closer] = label(opener), label(closer)
    return labels


def _origins(target: Pieces, source: Layout) -> Counterparts:
    """Returns the source's span for each of the translation's that has one."""
    closing = set(source.closers.values())
    source_labels = _labels(source.pieces).items()
    unused = _queues((label, span) for span, label in source_labels if span not in closing)
    words = {label: span for span, label in source_labels if is_word(span)}
    positional = [span for span in source.places if span.is_positional]
    closers = _closers(target)

    origins = {}
    for span, label in _labels(target).items():
        number = _NUMBERED.match(span.text)
        if span in origins:
            continue
        if unused[label]:
            origins[span] = unused[label].popleft()
            if span in closers:
                origins[closers[span]] = source.closers[origins[span]]
        elif label in words:  # The translation has it more often.
            origins[span] = words[label]
        elif number and int(number["number"]) <= len(positional):
            origins[span] = positional[int(number["number"]) - 1]
    return origins


def _numbered_like(model: Inline, span: Inline, origin: Inline) -> Inline:
    """A translator who has changed the order of %s and %d has written %2$d and %1$s."""
    number = _NUMBERED.match(model.text)
    if not (number and origin.is_positional and span.is_positional):
        return span
    if not spelling(span).startswith("%"):
        return span
    text = number[0] + spelling(span)[1:]
    if isinstance(span, Protected):
        return replace(span, text=text, holds=(text,), is_positional=False)
    return replace(span, data=Code(text), text=span.text and text, is_positional=False)


def _parts_words(pieces: Pieces, index: int) -> bool:
    before = plain(pieces[max(index - 1, 0) : index])[-1:]
    after = plain(pieces[index + 1 : index + 2])[:1]
    return 0 < index < len(pieces) - 1 and not before.isspace() and not after.isspace()


def _outermost_words(text: Layout) -> tuple[int, int]:
    """Returns the indices, among its spans, of the first and the last that are words."""
    indices = [index for index, span in enumerate(text.places) if is_word(span)]
    return min(indices, default=len(text.places)), max(indices, default=-1)


def _atoms(pieces: Iterable[Piece]) -> list[Piece]:
    """Returns each character and each span."""
    atoms: list[Piece] = []
    for piece in pieces:
        atoms += piece if isinstance(piece, str) else [piece]
    return atoms


def _put_around(atoms: list[Piece], opener: Inline, closer: Inline, text: Layout) -> bool:
    """Puts a pair around what it holds in the text, if the translation has just that, once."""
    pieces = (*text.ended.body, *text.ended.after)
    held = _atoms(pieces[pieces.index(opener) + 1 : pieces.index(closer)])
    starts = _starts_of(held, atoms) if held else [len(atoms)]
    if len(starts) != 1:
        return False
    atoms[starts[0] : starts[0] + len(held)] = [opener, *held, closer]
    return True


def _starts_of(wanted: Sequence[Piece], atoms: list[Piece]) -> list[int]:
    """Returns the places where it is, and is no part of a longer word."""

    def joins(index: int) -> bool:
        pair = atoms[index - 1 : index + 1] if index else []
        return len(pair) == 2 and all(_is_spaced_letter(atom) for atom in pair)

    return [
        start
        for start, atom in enumerate(atoms)
        if atom == wanted[0]
        and atoms[start : start + len(wanted)] == wanted
        and not (joins(start) or joins(start + len(wanted)))
    ]


def _is_spaced_letter(atom: Piece) -> bool:
    return isinstance(atom, str) and atom.isalnum() and not has_unspaced(atom)
