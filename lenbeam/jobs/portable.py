"""Lets inputs and translations leave the process, for the journal and for workers.

A span's `data` may be a part of a parsed file, and the span is known by its identity. So outside,
its data is its number among the spans of its input.
"""

from collections.abc import Callable
from dataclasses import replace

from lenbeam.options import Input
from lenbeam.pieces import Inline, spans_of, substituted
from lenbeam.results import Translation


def detached_input(given: Input) -> Input:
    if not _has_spans(given):
        return given
    return given._replace(pieces=substituted(given.pieces, _numbered(given)))


def detached(translation: Translation, given: Input) -> Translation:
    """Returns the translation that `detached_input(given)` would have had."""
    if not _has_spans(given):
        return translation
    return _with_spans(translation, _numbered(given).__getitem__)


def attached(translation: Translation, given: Input) -> Translation:
    """Returns a detached translation with the input's own spans again."""
    if not _has_spans(given):
        return translation
    spans = spans_of(given.pieces)
    return _with_spans(translation, lambda span: spans[span.data])


def _has_spans(given: Input) -> bool:
    return bool(given.pieces and spans_of(given.pieces))


def _numbered(given: Input) -> dict[Inline, Inline]:
    return {span: replace(span, data=number) for number, span in enumerate(spans_of(given.pieces))}


def _with_spans(translation: Translation, other: Callable[[Inline], Inline]) -> Translation:
    pieces = (piece if isinstance(piece, str) else other(piece) for piece in translation.pieces)
    alternatives = (_with_spans(each, other) for each in translation.alternatives)
    return replace(translation, pieces=tuple(pieces), alternatives=tuple(alternatives))
