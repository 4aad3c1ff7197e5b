"""A text with a count has a translation for each form of the target language's plural."""

import functools
import gettext
from collections.abc import Callable, Iterator

from lenbeam.formats.messages import icu, plurals
from lenbeam.formats.messages.icu import Choice, Items
from lenbeam.formats.messages.variants import split_sentences
from lenbeam.pieces import Inline, Piece, Pieces, Role, spans_of
from lenbeam.text.inline.grammar import COUNTS
from lenbeam.translate.memory.entries import Entry, Forms, Text, marked_span, stripped

ONE = 1
MANY = COUNTS[0]  # It is the count of a placeholder that is not in a form of a plural.
_SMALL_PLURALS = {2, 3, 5, 11}


def form_for(pieces: Pieces, target: Text | Forms, language: str) -> Text | None:
    """Returns the translation that suits the number which the pieces' count stands for."""
    examples = [span.count for span in spans_of(pieces) if span.count not in (None, MANY)]
    if not isinstance(target, Forms):
        return None if examples and _has_several_plurals(language) else target
    number = examples[0] if examples else None
    if number is None and target.number != ONE and _has_several_plurals(language):
        has_count = any(span.count == MANY for span in spans_of(pieces))
        if not has_count:  # Nothing tells which of the forms is wanted.
            return None
    index = target.index_of(target.number if number is None else number)
    return target.texts[index] if 0 <= index < len(target.texts) else None


def gettext_rule(formula: str) -> Callable[[int], int] | None:
    """Returns None for a formula of Plural-Forms that is unsound."""
    try:
        index_of = gettext.c2py(formula)
        for number in range(200):
            index_of(number)
    except (ValueError, ZeroDivisionError):
        return None
    return index_of


def entries_of_choices(source: str, target: str, language: str) -> list[Entry]:
    """Returns one for each branch of an ICU message, since texts are looked up branch by branch.

    A sentence with several choices in it gives none.
    """
    try:
        sides = [icu.parse([source]), icu.parse([target])]
    except icu.MessageError:
        return []
    sentences = [[each for each in split_sentences(side) if any(each)] for side in sides]
    if len(sentences[0]) != len(sentences[1]):
        sentences = [[side] for side in sides]
    entries: list[Entry] = []
    for sentence, translation in zip(*sentences, strict=True):
        entries += _entries_of_sentence(sentence, translation, language)
    return entries


def _entries_of_sentence(source: Items, target: Items, language: str) -> Iterator[Entry]:
    choices = [item for item in source if isinstance(item, Choice)]
    translated = [item for item in target if isinstance(item, Choice)]
    if not choices and not translated:
        yield Entry(_branch_text(source, ""), _branch_text(target, ""))
    if len(choices) != 1 or len(translated) != 1:
        return
    choice = choices[0]
    forms = tuple(_branch_text(target, category) for category in plurals.numbers(language))
    has_forms = choice.kind == "plural" and bool(forms) and all(forms)
    for name in choice.branches:
        text = _branch_text(source, name)
        is_category = choice.kind != "select" and name in plurals.CATEGORIES and name != "zero"
        if is_category and has_forms:
            number = ONE if name == "one" else MANY
            yield Entry(text, Forms(forms, _category_index(language), number))
        elif not is_category and name in translated[0].branches:
            yield Entry(text, _branch_text(target, name))


def _branch_text(items: Items, name: str) -> Text:
    """Returns the sentence with that branch taken. It is empty if that has a further choice."""
    pieces: list[Piece] = []
    for item in items:
        for each in item.branch(name) if isinstance(item, Choice) else [item]:
            if isinstance(each, Choice):
                return ""
            pieces.append(_marked(each) if isinstance(each, Inline) else each)
    return stripped(pieces)


def _marked(argument: Inline) -> Inline:
    """Within a plural of `count`, # and {count} are the same."""
    return marked_span(Role.WORD, argument.data.plural or argument.text)


@functools.cache
def _category_index(language: str) -> Callable[[int], int]:
    """The categories of fractions alone have other categories' numbers for their examples."""
    examples = list(plurals.numbers(language).values())
    by_size = sorted(range(len(examples)), key=lambda index: len(examples[index]))
    indices = {number: index for index in by_size for number in examples[index]}
    return lambda number: indices.get(number, len(examples) - 1)


@functools.cache
def _has_several_plurals(language: str) -> bool:
    """As Russian and Arabic have. One translation of "%d files" cannot serve for all of them."""
    categories = plurals.numbers(language).values()
    return bool(categories) and not any(_SMALL_PLURALS.issubset(each) for each in categories)
