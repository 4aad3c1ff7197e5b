"""Finds the entry that serves a text best, and makes the text's translation of it."""

from collections.abc import Sequence
from typing import NamedTuple

from lenbeam.formats.document import has_spans_of
from lenbeam.formats.messages.placeholders import Code
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Protected,
    Role,
    merged,
    prose,
    spans_of,
    unprotected,
)
from lenbeam.text.inline.scanning import PLACEHOLDER_NAME
from lenbeam.translate.memory import spans
from lenbeam.translate.memory.entries import Entry, key_of, stripped, with_own_spans, with_spans
from lenbeam.translate.memory.index import Memory
from lenbeam.translate.memory.plural_forms import form_for
from lenbeam.translate.memory.spans import Counterparts, Layout
from lenbeam.translate.memory.wording import Ended, with_case_of, with_mark_of

MOST_SPANS = 200  # In a text that is looked up. Placing them takes quadratic time.


class _Candidate(NamedTuple):
    entry: Entry
    source: Layout
    text_spans: Counterparts


class Matcher:
    """Looks texts up in memories of one language pair. Of two equal matches, the later counts.

    A text that `is_plain` is a string with no format, in which any markup may be written.
    """

    def __init__(self, memories: Sequence[Memory], *, is_plain: bool) -> None:
        self._memories = memories
        self._language = memories[0].target
        self._is_plain = is_plain

    def translation(self, pieces: Pieces, *, is_whole: bool = False) -> Pieces | None:
        """Returns it with each of the text's spans once, or None if no entry serves.

        The translation of a message that `is_whole` may also drop, repeat or number a placeholder,
        as its translator did.
        """
        before, text, after = _without_edges(pieces)
        own_spans = spans_of(text)
        if len(own_spans) > MOST_SPANS:
            return None
        translation = self._best(text, text, is_whole=is_whole)
        spelled_spans = [span for span in own_spans if spans.spelling(span)]
        if translation is None and spelled_spans:  # An entry may have code as mere words.
            translation = self._best(spans.spelled(text), text, is_whole=False)
            translation = translation and spans.with_spelled_spans(translation, spelled_spans)
            if translation and not _is_sound(translation, text):
                translation = None
        return translation and merged([*before, *translation, *after])

    def _best(self, text: Pieces, original: Pieces, *, is_whole: bool) -> Pieces | None:
        key = key_of(text)
        spelled = stripped(spans.spelled(text)) if len(text) != 1 else stripped(text)
        entries = [each for memory in self._memories for each in memory.entries_like(key, spelled)]
        if not entries:
            return None
        layout = Layout(with_spans(text))
        if len(layout.places) > MOST_SPANS:
            return None
        candidates = []
        for entry in entries:
            source = Layout(with_own_spans(entry.source))
            text_spans = spans.counterparts(source, layout) if source.has_words_of(layout) else None
            if text_spans is not None:
                candidates.append(_Candidate(entry, source, text_spans))
        candidates.sort(key=lambda candidate: _closeness(candidate, layout))
        for candidate in reversed(candidates):
            translation = self._adapted(candidate, layout, original, is_whole=is_whole)
            if translation:
                return merged(unprotected(translation))
        return None

    def _adapted(
        self, candidate: _Candidate, text: Layout, original: Pieces, *, is_whole: bool
    ) -> Pieces | None:
        entry, source, text_spans = candidate
        language = self._language
        target = form_for(original, entry.target, language)
        if not target:
            return None
        pieces = spans.carried(
            with_own_spans(target), source, text_spans, keeps_markup=self._is_plain
        )
        cased = with_case_of(prose(text.ended.body), prose(source.ended.body), pieces, language)
        ended = Ended.of(cased, language) if cased else None
        if ended and source.ended.plain_mark != text.ended.plain_mark:
            ended = with_mark_of(text.ended, ended, language)
        if not ended:
            return None
        others = text.places.keys() - text_spans.values()
        translation = spans.with_other_spans(ended, text, others)
        if translation is None or _is_sound(translation, text.pieces):
            return translation
        # The entry's translator may have put a name such as <file> into the target language.
        reworded = {
            span
            for own, span in text_spans.items()
            if own.text == spans.spelling(span) and span.name != PLACEHOLDER_NAME
        }
        is_sound = _is_sound_as_message(translation, text.pieces, reworded, is_whole=is_whole)
        return translation if is_sound else None


def _closeness(candidate: _Candidate, text: Layout) -> tuple[bool, bool, int, int]:
    """The higher, the less must be changed."""
    _, source, text_spans = candidate
    spelled_alike = [own.text == spans.spelling(other) for own, other in text_spans.items()]
    return (
        source.ended.plain_mark == text.ended.plain_mark,
        prose(source.ended.body).split() == prose(text.ended.body).split(),
        2 * len(text_spans) - len(source.places),
        sum(spelled_alike),
    )


def _is_sound(translation: Pieces, text: Pieces) -> bool:
    """Tells whether it has each span once, nested as they were, and %s and its like in order."""

    def positional(pieces: Pieces) -> list[str]:
        return [spans.spelling(span) for span in spans_of(pieces) if span.is_positional]

    return has_spans_of(translation, text) and positional(translation) == positional(text)


def _is_sound_as_message(
    translation: Pieces, text: Pieces, reworded: set[Inline], *, is_whole: bool
) -> bool:
    """A translator may repeat a placeholder, number all of them, or write a count as a word."""

    def is_free(span: Inline) -> bool:
        is_text = isinstance(span, Protected) or (is_whole and isinstance(span.data, Code))
        return is_text and spans.is_word(span)

    written, wanted = spans_of(translation), spans_of(text)
    numbered = [span for span in written if span not in wanted]
    named = [span for span in wanted if not span.is_positional and span not in reworded]
    if any(span not in written and span.count is None for span in named):
        return False
    in_order = [span for span in wanted if span.is_positional]
    positional = [span for span in written if span.is_positional]
    if numbered:
        has_values = not positional and len(numbered) >= len(in_order)
    else:  # A placeholder after a missing %d would get its value.
        lacks_count = positional == in_order[:-1] and in_order and in_order[-1].count is not None
        has_values = positional == in_order or bool(lacks_count)
    fixed = [tuple(span for span in each if not is_free(span)) for each in (written, wanted)]
    return has_values and has_spans_of(*fixed)


def _without_edges(pieces: Pieces) -> tuple[list[Piece], Pieces, list[Piece]]:
    """Cuts off the white space and the breaks at both ends. They come back as they are."""
    inner = list(pieces)
    before: list[Piece] = []
    after: list[Piece] = []
    while inner and _is_gap(inner[0]):
        before.append(inner.pop(0))
    while inner and _is_gap(inner[-1]):
        after.insert(0, inner.pop())
    if inner and isinstance(inner[0], str):
        before.append(inner[0].removesuffix(inner[0].lstrip()))
        inner[0] = inner[0].lstrip()
    if inner and isinstance(inner[-1], str):
        after.insert(0, inner[-1].removeprefix(inner[-1].rstrip()))
        inner[-1] = inner[-1].rstrip()
    return before, tuple(inner), after


def _is_gap(piece: Piece) -> bool:
    return piece.isspace() if isinstance(piece, str) else piece.role is Role.BREAK
