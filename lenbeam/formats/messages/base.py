"""What the catalogues of a program's messages have in common."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lenbeam.formats.document import (
    Described,
    Document,
    Note,
    Translated,
    Unit,
    UnitResult,
)
from lenbeam.formats.messages import placeholders, plurals, verbatim
from lenbeam.formats.messages.icu import MessageError
from lenbeam.formats.messages.message import Message, VariantResults, variant_key
from lenbeam.formats.messages.variants import ExampleCount
from lenbeam.pieces import Inline, Piece, Pieces, Role
from lenbeam.results import Flag
from lenbeam.text.inline.grammar import Syntax


@dataclass(eq=False)
class CatalogueMessage:
    """A message that may be translated: a string, or one form of a plural."""

    line: int
    message: Message
    translation: Pieces = ()  # It is set before `_write`.
    max_chars: int | None = None  # A budget that the file gives it.
    place: int = 0  # Within its part of the `source_outline`.

    @property
    def source(self) -> Pieces:
        return self.message.source

    @property
    def is_changed(self) -> bool:
        return self.translation != self.source


class PluralMessage(NamedTuple):
    """A form of a plural in the target language."""

    branch: str  # The name of the source's form from which it is translated.
    message: CatalogueMessage


class AppStrings(Document):
    """`_read` finds the messages, and asks for those that lack a translation."""

    _EXPECTS_ICU: ClassVar = True  # If so, a malformed ICU message makes a malformed file.

    _asked: list[CatalogueMessage]
    _places: dict[tuple[int, Hashable], list[int]]  # Of the messages that have each unit.

    @abstractmethod
    def _read(self) -> None: ...

    @abstractmethod
    def _write(self) -> str:
        """Returns the new file. Each message that was asked for now has its translation."""

    def units(self) -> Iterator[Unit]:
        self._asked = []
        self._read()
        self._places = defaultdict(list)
        budgets: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
        texts = {}  # The forms of a plural often have a text in common.
        for asked in self._asked:
            for text in asked.message.texts():
                key = asked.line, variant_key(text)
                texts[key] = text
                self._places[key].append(asked.place)
                budgets[key] += filter(None, [asked.max_chars, self._options.max_chars])
        for key, text in texts.items():
            unit_text = verbatim.as_unit_text(text, is_verbatim=self.is_verbatim)
            yield Unit(key[0], unit_text, min(budgets[key], default=self._options.max_chars), text)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        results = _results_by_line(translated)
        flags: dict[int, set[Flag]] = defaultdict(set)
        for asked in self._asked:
            result = asked.message.result(results[asked.line])
            asked.translation = result.pieces
            flags[asked.line] |= result.flags
        yield self._write()
        for line, line_flags in flags.items():
            note(line, frozenset(line_flags))

    def places(self, unit: Unit) -> Iterable[int]:
        return self._places[unit.line, variant_key(unit.context)]

    def described(self, translated: Translated) -> Iterator[Described]:
        """Describes each message, or each form of a plural, and not the texts it was cut into."""
        ranks = _results_by_rank(translated)
        for asked in self._asked:
            distinct: dict[str, UnitResult] = {}
            for results in ranks:
                result = asked.message.result(results[asked.line])
                text = self._spell(asked, result.pieces)
                distinct.setdefault(text, result._replace(text=text))
            source = self._spell(asked, asked.source)
            yield Described(asked.line, source, list(distinct.values()))

    def _spell(self, asked: CatalogueMessage, pieces: Pieces) -> str:
        """Returns the source or a translation of that message, as its program would get it."""
        return "".join(piece if isinstance(piece, str) else piece.data for piece in pieces)

    def _ask(self, asked: CatalogueMessage, place: int) -> None:
        asked.place = place
        self._asked.append(asked)

    def _message(
        self,
        line: int,
        pieces: Sequence[Piece],
        syntax: Syntax,
        count: ExampleCount | None = None,
    ) -> CatalogueMessage:
        try:
            message = Message(pieces, syntax, self._languages, count)
        except MessageError as error:
            if self._EXPECTS_ICU:
                raise self._error(line, str(error)) from None
            message = Message(pieces, syntax, self._languages, count, is_sound=False)
        return CatalogueMessage(line, message)

    def _plural_messages(
        self,
        line: int,
        branches: Mapping[str, Sequence[Piece]],
        syntax: Syntax,
        target_numbers: plurals.Numbers | None = None,
        *,
        ordinal: bool = False,
    ) -> dict[str, PluralMessage]:
        """Makes a message for each form of the target, which by default are CLDR's."""
        marked = {name: placeholders.marked(pieces, syntax) for name, pieces in branches.items()}
        general_branch = marked.get("other") or list(marked.values())[-1]
        count_placeholder = placeholders.count_in(general_branch)
        source_numbers = plurals.numbers(self._languages.source, ordinal=ordinal)
        if not target_numbers:
            target_numbers = plurals.numbers(self._languages.target, ordinal=ordinal)
        forms = plurals.target_forms(_shows_count(marked), source_numbers, target_numbers)

        messages = {}
        for name, form in forms.items():
            count = None
            if count_placeholder and form.number is not None:
                count = ExampleCount(count_placeholder, form.number)
            message = self._message(line, branches[form.branch], syntax, count)
            messages[name] = PluralMessage(form.branch, message)
        return messages


def _shows_count(branches: Mapping[str, Pieces]) -> dict[str, bool]:
    """A branch is taken to show the count if it has every placeholder that any of them has."""
    names = {name: _placeholder_texts(pieces) for name, pieces in branches.items()}
    all_names = set().union(*names.values())
    return {branch: names[branch] == all_names for branch in branches}


def _placeholder_texts(pieces: Pieces) -> set[str]:
    spans = [piece for piece in pieces if isinstance(piece, Inline)]
    return {span.text for span in spans if span.role is Role.WORD}


def _results_by_line(translated: Translated) -> Mapping[int, VariantResults]:
    results: dict[int, dict[Hashable, UnitResult]] = defaultdict(dict)
    for unit, result in translated:
        source: Pieces = unit.context
        if isinstance(unit.text, str):
            result = verbatim.with_spans_found(result, source)
        results[unit.line][variant_key(source)] = result
    return results


def _results_by_rank(translated: Translated) -> list[Mapping[int, VariantResults]]:
    """The best come first. A unit with too few alternatives gives its last one again."""
    rankings = [(unit, unit.ranked(result)) for unit, result in translated]
    rank_count = max((len(ranking) for _, ranking in rankings), default=0)
    ranks = []
    for rank in range(rank_count):
        pairs = [(unit, ranking[min(rank, len(ranking) - 1)]) for unit, ranking in rankings]
        ranks.append(_results_by_line(pairs))
    return ranks
