"""ICU's plural and select in any format: each variant is translated, and they are joined again."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from lenbeam.formats.document import Document, Translated, Unit, UnitResult
from lenbeam.pieces import plain, prose, spans_of
from lenbeam.results import Flag
from lenbeam.text.alignment import WORD, Link, Range

if TYPE_CHECKING:
    from lenbeam.formats.messages.message import Message


class _Variant(NamedTuple):
    """The context of a unit that is one variant of a message."""

    whole: Unit
    message: "Message | None"  # It is None if the message cannot be taken apart.
    key: Hashable = None
    is_last: bool = True


def may_have_choice(text: str) -> bool:
    """Tells, quickly, whether the text may have a plural or a select."""
    return "{" in text and ("plural" in text or "select" in text)


def expanded(document: Document, units: Iterable[Unit] | None = None) -> Iterator[Unit]:
    """Yields its units, or those, with the variants of each ICU message in that message's place."""
    for unit in document.units() if units is None else units:
        text = unit.text if isinstance(unit.text, str) else prose(unit.text)
        if may_have_choice(text) and not document.is_verbatim:
            yield from _variants(unit, document)
        else:
            yield unit


def joined(translated: Translated) -> Iterator[tuple[Unit, UnitResult]]:
    """Yields the document's own units again, each with its result."""
    variants: dict[Hashable, tuple[Unit, UnitResult]] = {}
    for unit, result in translated:
        variant = unit.context
        if not isinstance(variant, _Variant):
            yield unit, result
        elif variant.message is None:
            yield variant.whole, result._replace(flags=result.flags | {Flag.UNTRANSLATED})
        else:
            variants[variant.key] = unit, result
            if variant.is_last:
                yield variant.whole, _message_result(variant.message, variants)
                variants = {}


def _variants(unit: Unit, document: Document) -> list[Unit]:
    from lenbeam.formats.messages import icu, placeholders  # Few files need these.
    from lenbeam.formats.messages.message import Message, variant_key

    pieces = [unit.text] if isinstance(unit.text, str) else unit.text
    if not icu.has_choice(prose(pieces)):
        return [unit]
    left_whole = [unit._replace(context=_Variant(unit, None))]
    if unit.aligned or (spans_of(pieces) and not document.repeats_spans):
        return left_whole
    try:
        message = Message(pieces, placeholders.USUAL, document.languages)
    except icu.MessageError:
        return left_whole
    texts = {variant_key(text): text for text in message.texts()}
    units = []
    for number, (key, text) in enumerate(texts.items(), 1):
        variant = _Variant(unit, message, key, is_last=number == len(texts))
        units.append(Unit(unit.line, text, unit.max_chars, variant))
    return units


def _message_result(
    message: "Message", variants: Mapping[Hashable, tuple[Unit, UnitResult]]
) -> UnitResult:
    result = message.result({key: result for key, (_, result) in variants.items()})
    if not any(result.alignment for _, result in variants.values()):
        return result
    links = _links(plain(message.source), result.text, variants.values())
    return result._replace(alignment=tuple(sorted(set(links))))


def _links(source: str, target: str, variants: Translated) -> Iterator[Link]:
    """Words move between the branches, so only one that a message has just once can be linked."""
    source_words = _single_words(source)
    target_words = _single_words(target)
    for unit, result in variants:
        text = plain(unit.text)
        for source_range, target_range in result.alignment:
            source_word = source_words.get(text[slice(*source_range)])
            target_word = target_words.get(result.text[slice(*target_range)])
            if source_word and target_word:
                yield source_word, target_word


def _single_words(text: str) -> dict[str, Range]:
    ranges = defaultdict(list)
    for word in WORD.finditer(text):
        ranges[word[0]].append(word.span())
    return {word: places[0] for word, places in ranges.items() if len(places) == 1}
