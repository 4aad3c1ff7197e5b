"""Expands a message's choices into variants: whole sentences with no choice left in them.

The text around a plural or a select is moved into each branch, since it may change with the branch.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import FileLanguages
from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.messages.icu import Choice, Item, Items, MessageError
from lenbeam.formats.messages.placeholders import Code
from lenbeam.formats.messages.plurals import PluralForm
from lenbeam.pieces import Inline, Piece, Pieces, Role
from lenbeam.text.inline.grammar import Syntax

MOST_VARIANTS = 2000
MOST_CHARACTERS = 2_000_000

_SENTENCE_END = pattern(
    # After a word that is too long for a title such as Mrs., or straight after a span or a choice.
    r"(?<=(?:\p{Ll}{3}|\A)[.!?])\s++(?=\p{Lu}|\Z)"
    r"|(?<=[\u3002\uff01\uff1f\n])"
)
_WORD_OR_GAP = re.compile(r"\s+|[.!?]+|[^\s.!?]+(?:[.!?]++[^\s.!?]+)*+")
_OPENING_TAG = re.compile(r"<(?!br|hr|img)\w[^<>]*+(?<!/)>")
_EXACT_BRANCH = re.compile(r"=\d{1,9}")

_ExampleNumbers = dict[str, int | None]  # To show the model, by the name of each choice.


class ExampleCount(NamedTuple):
    """For a form of a plural that is not ICU's: a number to show in place of a placeholder."""

    placeholder: str
    number: int


class Variant(NamedTuple):
    pieces: Pieces


class Fork(NamedTuple):
    """A choice, with the rest of its sentence moved into each branch."""

    choice: Choice
    branches: "dict[str, Fork | Variant]"
    words_before: int  # As `split_words` counts those that were moved in.
    words_after: int


class Expansion:
    """Expands the sentences of one message, and lists their variants. Raises MessageError."""

    def __init__(
        self, syntax: Syntax, languages: FileLanguages, count: ExampleCount | None
    ) -> None:
        self._syntax = syntax
        self._languages = languages
        self._count = count
        self._characters = 0
        self.variants: list[Variant] = []
        self.plurals_with_offset: set[str] = set()
        self.changes_forms = False  # Whether a plural has other forms in the target language.

    def expand(self, items: Items, numbers: _ExampleNumbers, depth: int = 0) -> Fork | Variant:
        """The numbers and the depth are those of the branches that have been taken so far."""
        choices = [item for item in items if isinstance(item, Choice)]
        if not choices:
            pieces = [item for item in items if not isinstance(item, Choice)]
            return self._add_variant(pieces, numbers)
        if depth == icu.MOST_DEPTH:
            raise MessageError(f"has an ICU message with more than {depth} choices in a sentence")
        # Only # shows a number less its offset, and only in its own plural. So that goes innermost.
        choice = min(choices, key=lambda candidate: candidate.offset > 0)
        if choice.offset:
            self.plurals_with_offset.add(choice.name)
        # Those that choose alike, as for a noun and its verb, take their branches together.
        alike = [other for other in choices if other.chooses_like(choice)]
        branches = {}
        for name, form in self._target_forms(alike).items():
            sentence = _with_branch_taken(items, alike, form.branch)
            branches[name] = self.expand(sentence, numbers | {choice.name: form.number}, depth + 1)
        index = items.index(choice)
        words_before = len(split_words(items[:index]))
        words_after = len(split_words(items[index + 1 :]))
        return Fork(choice, branches, words_before, words_after)

    def _target_forms(self, alike: list[Choice]) -> dict[str, PluralForm]:
        """Returns the branches that the translation needs, and where each comes from."""
        first = alike[0]
        names = list(dict.fromkeys(name for choice in alike for name in choice.branches))
        if first.kind == "select":
            return {name: PluralForm(name) for name in names}

        exact_forms = {name: PluralForm(name) for name in names if name not in plurals.CATEGORIES}
        exact_numbers = [
            int(name[1:]) - first.offset for name in exact_forms if _EXACT_BRANCH.fullmatch(name)
        ]
        shows_count = {}
        for name in [*names, "other"]:
            if name in plurals.CATEGORIES:
                branches = [choice.branch(name) for choice in alike]
                shows_count[name] = any(icu.shows_count(branch, first.name) for branch in branches)

        is_ordinal = first.kind == "selectordinal"
        source = plurals.numbers(self._languages.source, ordinal=is_ordinal)
        target = plurals.numbers(self._languages.target, ordinal=is_ordinal)
        if target and list(target) != list(source):
            self.changes_forms = True
        return exact_forms | plurals.target_forms(shows_count, source, target, exact_numbers)

    def _add_variant(self, source: Sequence[Piece], numbers: _ExampleNumbers) -> Variant:
        pieces = placeholders.marked(source, self._syntax)
        self._characters += sum(len(piece) for piece in pieces if isinstance(piece, str))
        is_too_long = bool(numbers) and self._characters > MOST_CHARACTERS
        if is_too_long or len(self.variants) == MOST_VARIANTS:
            limits = f"{MOST_VARIANTS:,} variants, or {MOST_CHARACTERS:,} characters in them"
            raise MessageError(f"has an ICU message with more than {limits}")
        if numbers or self._count:
            pieces = tuple(self._with_example_number(piece, numbers) for piece in pieces)
        variant = Variant(pieces)
        self.variants.append(variant)
        return variant

    def _with_example_number(self, piece: Piece, numbers: _ExampleNumbers) -> Piece:
        """The count of a plural gets a number of the variant's form, so the model inflects."""
        if isinstance(piece, str) or piece.role is not Role.WORD:
            return piece
        number = None
        if self._count and piece.text == self._count.placeholder:
            number = self._count.number
        elif isinstance(piece.data, Code) and piece.data.plural:
            number = numbers.get(piece.data.plural)
        return piece if number is None else dataclasses.replace(piece, count=number)


def _with_branch_taken(items: Items, choices: list[Choice], name: str) -> Items:
    taken: list[Item] = []
    deciding = set(choices)
    for item in items:
        if isinstance(item, Choice) and item in deciding:
            taken += item.branch(name)
        else:
            taken.append(item)
    return tuple(taken)


def split_sentences(items: Items) -> list[Items]:
    """Cuts a message between its sentences, so that their choices do not multiply."""
    if not any(isinstance(item, Choice) for item in items):
        return [items]
    sentences = []
    sentence: list[Item] = []
    open_tags = 0
    for item in items:
        if not isinstance(item, str):
            open_tags += tags_opened(item)
            sentence.append(item)
            continue
        sentence_start = 0
        counted_until = 0
        for match in _SENTENCE_END.finditer(item):
            end = match.end()
            open_tags += tags_opened(item[counted_until:end])
            counted_until = end
            if open_tags == 0:
                sentences.append((*sentence, item[sentence_start:end]))
                sentence = []
                sentence_start = end
        open_tags += tags_opened(item[counted_until:])
        sentence.append(item[sentence_start:])
    sentences.append(tuple(sentence))
    return sentences


def split_words(items: Items) -> Items:
    """Cuts each string into words, spaces and final marks."""
    words: list[Item] = []
    for item in items:
        if isinstance(item, str):
            words += _WORD_OR_GAP.findall(item)
        else:
            words.append(item)
    return tuple(words)


def tags_opened(item: Item) -> int:
    """Counts how many more tags it opens than it closes."""
    if isinstance(item, str):
        return len(_OPENING_TAG.findall(item)) - item.count("</")
    if isinstance(item, Inline) and item.role is Role.OPEN:
        return 1
    if isinstance(item, Inline) and item.role is Role.CLOSE:
        return -1
    return 0
