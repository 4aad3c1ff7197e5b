"""ICU's plural and select in any format: a job translates each variant, and joins them again."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from lenbeam.formats.document import Document, Translated, Unit, UnitResult
from lenbeam.pieces import plain
from lenbeam.results import Flag

if TYPE_CHECKING:
    from lenbeam.formats.messages.message import Message


class _Variant(NamedTuple):
    whole: Unit
    message: "Message | None"  # None if it cannot be taken apart.
    key: Hashable
    is_last: bool


def expanded(document: Document) -> Iterator[Unit]:
    """Its units, with the variants of each such message in its place."""
    for unit in document.units():
        text = unit.text if isinstance(unit.text, str) else plain(unit.text)
        may_have = "{" in text and ("plural" in text or "select" in text)
        if may_have and not document.is_verbatim:
            yield from _variants(unit, document)
        else:
            yield unit


def joined(translated: Translated) -> Iterator[tuple[Unit, UnitResult]]:
    results: dict[Hashable, UnitResult] = {}
    for unit, result in translated:
        if not isinstance(variant := unit.context, _Variant):
            yield unit, result
            continue
        if variant.message is None:
            yield variant.whole, result._replace(flags=result.flags | {Flag.UNTRANSLATED})
            continue
        results[variant.key] = result
        if variant.is_last:
            yield variant.whole, variant.message.result(results)
            results = {}


def _variants(unit: Unit, document: Document) -> list[Unit]:
    from lenbeam.formats.messages import icu, placeholders  # Few files need them.
    from lenbeam.formats.messages import message as messages

    pieces = [unit.text] if isinstance(unit.text, str) else unit.text
    texts = [each for each in pieces if isinstance(each, str)]
    if not icu.has_choice("".join(texts)):
        return [unit]
    flagged = [unit._replace(context=_Variant(unit, None, None, True))]
    if unit.aligned or (len(texts) < len(pieces) and not document.repeats_spans):
        return flagged
    try:
        message = messages.Message(pieces, placeholders.USUAL, document._languages)
    except icu.MessageError:
        return flagged
    variants = {messages.variant_key(each): each for each in message.texts()}
    return [
        Unit(unit.line, each, unit.max_chars, _Variant(unit, message, key, number == len(variants)))
        for number, (key, each) in enumerate(variants.items(), 1)
    ]
