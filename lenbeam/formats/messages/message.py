"""A program's message as whole sentences to translate, and as a message again.

variants.py moves the text around each choice into its branches. Once those are translated, what
they all begin or end with is moved out again.
"""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from lenbeam.formats.document import FileLanguages, UnitResult, summed
from lenbeam.formats.messages import icu, placeholders
from lenbeam.formats.messages.icu import Choice, Item, Items
from lenbeam.formats.messages.placeholders import Code
from lenbeam.formats.messages.variants import (
    ExampleCount,
    Expansion,
    Fork,
    Variant,
    split_sentences,
    split_words,
    tags_opened,
)
from lenbeam.pieces import Inline, Piece, Pieces, merged, plain
from lenbeam.results import Flag, Translation
from lenbeam.text.inline.grammar import Syntax

VariantResults = Mapping[Hashable, UnitResult]  # By the `variant_key` of each text.


class Message:
    """Raises MessageError for an ICU message that is malformed or too large.

    One that is not sound only looks like an ICU message. It is read as text, and flagged.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        syntax: Syntax,
        languages: FileLanguages,
        count: ExampleCount | None = None,
        *,
        is_sound: bool = True,
    ) -> None:
        self.source = merged(pieces)
        text = "\0".join(piece for piece in self.source if isinstance(piece, str))
        self.is_sound = is_sound
        self.is_icu = is_sound and (syntax.is_icu or icu.has_choice(text))
        self.doubles_apostrophes = "''" in text or "'" in syntax.doubled
        sentences: list[Items] = [self.source]
        if self.is_icu:
            syntax = placeholders.within_icu(syntax)
            sentences = split_sentences(icu.parse(self.source))
        self.syntax = syntax
        self.expansion = Expansion(syntax, languages, count)
        self._sentences = [self.expansion.expand(sentence, {}) for sentence in sentences]

    def texts(self) -> list[Pieces]:
        """Returns what is to be translated."""
        return [variant.pieces for variant in self.expansion.variants]

    def result(self, results: VariantResults) -> UnitResult:
        """Puts the message together, as if it had been one text. Its scores are added up.

        The pieces are its `source` if nothing changed. The only spans in them are the file's own.
        """
        assembly = _Assembly(self, results)
        items = [item for sentence in self._sentences for item in assembly.translate(sentence)]
        pieces = merged(assembly.write(items)) if assembly.is_changed else self.source
        whole = summed(plain(pieces), assembly.flags, assembly.translations)
        return UnitResult(whole.text, pieces, whole.flags, (), pieces == self.source, whole)


def variant_key(pieces: Pieces) -> Hashable:
    """Returns the same for two texts that the model is shown alike."""
    counts = tuple(piece.count for piece in pieces if isinstance(piece, Inline))
    return tuple(map(_spelling, pieces)), counts


class _Assembly:
    """Puts one message together from the results of its variants."""

    def __init__(self, message: Message, results: VariantResults) -> None:
        self._message = message
        self._results = results
        self.flags: set[Flag] = set() if message.is_sound else {Flag.UNTRANSLATED}
        self.translations: list[Translation] = []
        self.is_changed = message.expansion.changes_forms

    def translate(self, node: Fork | Variant) -> Items:
        if isinstance(node, Variant):
            return self._translate_variant(node.pieces)
        branches = {name: self.translate(branch) for name, branch in node.branches.items()}
        return _with_shared_words_outside(node, branches)

    def _translate_variant(self, source: Pieces) -> Pieces:
        result = self._results[variant_key(source)]
        self.flags |= result.flags
        self.translations.append(result.translation)
        if not result.unchanged:
            self.is_changed = True
        pieces = result.pieces
        if not result.translation.from_memory:
            pieces = self._with_positional_in_order(pieces, source)
        return merged(placeholders.escaped(pieces, self._message.syntax, source))

    def _with_positional_in_order(self, pieces: Pieces, source: Pieces) -> Pieces:
        """Placeholders such as %s get their values by their order, so that must not change."""
        wanted = [piece for piece in source if _is_positional(piece)]
        actual = [piece for piece in pieces if _is_positional(piece)]
        if list(map(_spelling, actual)) == list(map(_spelling, wanted)):
            return pieces
        self.flags.add(Flag.SPAN_GUESSED)
        in_order = iter(wanted)
        return tuple(next(in_order) if _is_positional(piece) else piece for piece in pieces)

    def write(self, items: Iterable[Item], counted: str | None = None) -> Iterator[Piece]:
        """Spells the choices and the placeholders out. `counted` is what # would show here."""
        for is_text, group in itertools.groupby(items, key=lambda item: isinstance(item, str)):
            if is_text:
                yield self._write_text("".join(map(str, group)), counted)
                continue
            for item in group:
                if isinstance(item, Choice):
                    yield from self._write_choice(item)
                elif isinstance(item, Inline) and isinstance(item.data, Code):
                    yield self._write_code(item.data, counted)
                else:
                    yield item

    def _write_text(self, text: str, counted: str | None) -> str:
        if not self._message.is_icu:
            return text
        doubles = self._message.doubles_apostrophes
        return icu.quoted(text, in_plural=counted is not None, doubles_apostrophes=doubles)

    def _write_choice(self, choice: Choice) -> Iterator[Piece]:
        yield choice.head
        for name, branch in choice.branches.items():
            yield f" {name} {{"
            yield from self.write(branch, choice.counted)
            yield "}"
        yield "}"

    def _write_code(self, code: Code, counted: str | None) -> str:
        """A # that has come to lie within another choice is written with its plural's name."""
        if code.text != "#" or code.plural in (None, counted):
            return code.text
        if code.plural in self._message.expansion.plurals_with_offset:  # The offset is lost.
            self.flags.add(Flag.SPAN_GUESSED)
        return f"{{{code.plural}, number}}"


def _with_shared_words_outside(fork: Fork, translations: dict[str, Items]) -> Items:
    """Moves out of the branches what they all begin and end with, but no more than was moved in."""
    branches = {name: split_words(items) for name, items in translations.items()}
    beginnings = [words[: fork.words_before] for words in branches.values()]
    leading = _count_shared(beginnings, fork.choice.name)
    backwards = [words[leading:][::-1] for words in branches.values()]
    endings = [words[: fork.words_after] for words in backwards]
    trailing = _count_shared(endings, fork.choice.name)

    inner = {name: words[leading : len(words) - trailing] for name, words in branches.items()}
    choice = dataclasses.replace(fork.choice, branches=inner)
    words = next(iter(branches.values()))
    return (*words[:leading], choice, *words[len(words) - trailing :])


def _count_shared(branches: list[Items], plural: str) -> int:
    """Counts the items that all begin with. The plural's count stays within, and no pair parts."""
    shared = 0
    open_tags = 0
    for count, column in enumerate(zip(*branches, strict=False), 1):
        is_same = len(set(map(_spelling, column))) == 1
        if not is_same or icu.shows_count(column[:1], plural):
            break
        open_tags += tags_opened(column[0])
        if open_tags == 0:
            shared = count
    return shared


def _spelling(item: Item) -> Hashable:
    """Returns the same for two items that are written alike."""
    if isinstance(item, Inline):
        return item.role, item.data
    return item


def _is_positional(piece: Piece) -> bool:
    return isinstance(piece, Inline) and piece.is_positional
