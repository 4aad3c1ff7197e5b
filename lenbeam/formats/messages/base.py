"""What the catalogues of a program's messages have in common."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

from lenbeam.errors import LenbeamError
from lenbeam.formats.document import (
    Described,
    Document,
    Note,
    Source,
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

LEAST_COPY = 4  # In words. A shorter text that is its source again may be a name.

_WORD_START = re.compile(r"(?<!\S)[^\W\d_]{2}")
_MODERN_CODES = {"no": "nb", "iw": "he", "in": "id", "tl": "fil"}

Parsed = TypeVar("Parsed")


@dataclass(eq=False)
class CatalogueMessage:
    """A message that may be translated: a string, or one form of a plural."""

    line: int
    message: Message
    translation: Pieces = ()  # It is set before `_write`.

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
    """`_read` finds the messages, and asks for those that are not to be kept from the output."""

    _SIGNATURE: ClassVar[bytes]  # A pattern. An output that lacks it is no earlier translation.
    _EXPECTS_ICU: ClassVar = True  # If so, a malformed ICU message makes a malformed file.

    _asked: list[CatalogueMessage]

    @abstractmethod
    def _read(self) -> None: ...

    @abstractmethod
    def _write(self) -> str:
        """Returns the new file. Each message that was asked for now has its translation."""

    def units(self) -> Iterator[Unit]:
        self._asked = []
        self._read()
        texts = {}  # The forms of a plural often have a text in common.
        for asked in self._asked:
            for text in asked.message.texts():
                texts[asked.line, variant_key(text)] = text
        for (line, _), text in texts.items():
            unit_text = verbatim.as_unit_text(text, is_verbatim=self.is_verbatim)
            yield Unit(line, unit_text, self._options.max_chars, context=text)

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

    def _ask(self, asked: CatalogueMessage) -> None:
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

    def _read_earlier(self, parse: Callable[[Source], Parsed]) -> Parsed | None:
        """Parses the output, if it has this format. A damaged one may hold people's work."""
        if self._earlier is None:
            return None
        try:
            if not re.search(self._SIGNATURE, self._earlier.data()):
                return None
            return parse(self._earlier)
        except LenbeamError as error:
            raise LenbeamError(
                f"{error}. It is the output, and is read for the translations that it already has:"
                " mend it, or delete it to translate everything again"
            ) from None

    def _keeps(
        self, line: int, source: str, earlier: str, syntax: Syntax, *, is_form: bool
    ) -> bool:
        """Decides on an earlier translation, in a format that does not record its source.

        One whose placeholders show that it is stale is still a person's work, so it is only named.
        The form of a plural may leave its number out.
        """
        if earlier == source and len(_WORD_START.findall(source)) >= LEAST_COPY:
            return False
        kept = "kept; if a source has changed, delete its translation from the output"
        self._count(f"earlier translation was {kept}", f"earlier translations were {kept}")
        if is_form:
            return True
        if placeholders.names_in(earlier, syntax) != placeholders.names_in(source, syntax):
            fault = f"other placeholders than {self.name}, line {line}"
            self._count(f"kept translation has {fault}", f"kept translations have {fault}")
        return True

    def _is_target(self, code: str) -> bool:
        """Tells whether a file's code, such as de_AT, may be that of the target language."""
        target = self._languages.target
        language = re.split(r"[-_@.]", code.lower())[0]
        return not target or target in (language, _MODERN_CODES.get(language))

    def _count_kept(self) -> None:
        self._count("earlier translation was kept", "earlier translations were kept")

    def _count_dropped(self, number: int) -> None:
        self._count(
            "earlier translation was dropped, since the source no longer has it",
            "earlier translations were dropped, since the source no longer has them",
            number,
        )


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
