"""What the formats of a program's messages have in common."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import ClassVar, TypeVar

from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Described, Document, Note, Source, Translated, Unit, UnitResult
from lenbeam.formats.messages import placeholders, plurals
from lenbeam.formats.messages.icu import MessageError
from lenbeam.formats.messages.message import Message, Pieces, variant_key
from lenbeam.formats.messages.placeholders import Code, Syntax
from lenbeam.pieces import Inline, Piece, Role, merged
from lenbeam.results import Flag

_SAME = {"no": "nb", "iw": "he", "in": "id", "tl": "fil"}
LEAST_COPY = 4  # In words. A shorter text that is its source again may be a name.

Parsed = TypeVar("Parsed")


class AppStrings(Document):
    """`_read` asks for each message. `_write` then gets their translations from `_translated`."""

    _SIGN: ClassVar[bytes]  # A pattern. An output that lacks it is no earlier translation.

    @abstractmethod
    def _read(self) -> None: ...

    @abstractmethod
    def _write(self) -> Iterator[str | bytes]: ...

    _EXPECTS_ICU: ClassVar = True  # If so, a malformed ICU message makes a malformed file.

    def units(self) -> Iterator[Unit]:
        self._lines: dict[Message, int] = {}
        self._read()
        texts = {
            (line, variant_key(t)): t for each, line in self._lines.items() for t in each.texts()
        }
        for (line, _), text in texts.items():
            yield Unit(line, self._shown(text), self._options.max_chars, text)

    def render(self, translated: Translated, note: Note) -> Iterator[str | bytes]:
        self._results = _by_line(translated)
        yield from self._write()
        flags = defaultdict[int, set[Flag]](set)
        for message, line in self._lines.items():
            flags[line] |= message.flags
        for line, found in flags.items():
            note(line, frozenset(found))

    def described(self, translated: Translated) -> Iterator[Described]:
        """Each message, or each form of a plural, and not the texts that it was cut into."""
        lists = [(unit, unit.ranked(result)) for unit, result in translated]
        ranks = [
            _by_line((unit, own[min(rank, len(own) - 1)]) for unit, own in lists)
            for rank in range(max((len(own) for _, own in lists), default=0))
        ]
        for message, line in self._lines.items():
            results = (message.result(rank[line]) for rank in ranks)
            own: dict[str, UnitResult] = {}
            for each in results:
                text = self._spelled_as(message, each.pieces)
                own.setdefault(text, each._replace(text=text))
            yield Described(line, self._spelled_as(message, message.source), [*own.values()])

    def _spelled_as(self, message: Message, pieces: Pieces) -> str:
        return "".join(each if isinstance(each, str) else each.data for each in pieces)

    def _read_earlier(self, parse: Callable[[Source], Parsed]) -> Parsed | None:
        """A damaged one is not replaced, for it may hold people's work."""
        try:
            if self._earlier and re.search(self._SIGN, self._earlier.data()):
                return parse(self._earlier)
        except LenbeamError as error:
            raise LenbeamError(
                f"{error}. It is the output, and is read for the translations that it already has:"
                " mend it, or delete it to translate everything again"
            ) from None
        return None

    def _keeps(self, line: int, source: str, old: str, syntax: Syntax, *, is_form: bool) -> bool:
        """For the formats that do not record the source of a translation.

        One whose placeholders show that it is stale is still a person's work, so it is only named.
        The form of a plural may leave its number out.
        """
        if old == source and len(re.findall(r"(?<!\S)[^\W\d_]{2}", source)) >= LEAST_COPY:
            return False
        stale = "kept; if a source has changed, delete its translation from the output"
        self._count(f"earlier translation was {stale}", f"earlier translations were {stale}")
        wanted, found = (placeholders.names_in(each, syntax) for each in (source, old))
        if found != wanted and not is_form:
            what = f"other placeholders than {self.name}, line {line}"
            self._count(f"kept translation has {what}", f"kept translations have {what}")
        return True

    def _shown(self, text: Pieces) -> str | Pieces:
        """A model that is given each text as it is gets the placeholders too."""
        spans = [each for each in text if isinstance(each, Inline)]
        if not spans or (self.is_verbatim and all(isinstance(s.data, Code) for s in spans)):
            return "".join(each if isinstance(each, str) else each.data.text for each in text)
        return text

    def _ask(
        self,
        line: int,
        pieces: Sequence[Piece],
        syntax: Syntax,
        count: tuple[str, int] | None = None,
    ) -> Message:
        try:
            message = Message(pieces, syntax, self._languages, count)
        except MessageError as error:
            if self._EXPECTS_ICU:
                raise self._error(line, str(error)) from None
            message = Message(pieces, syntax, self._languages, count, is_sound=False)
        self._lines[message] = line
        return message

    def _ask_plural(
        self,
        line: int,
        branches: Mapping[str, Sequence[Piece]],
        syntax: Syntax,
        target: plurals.Numbers | None = None,
        *,
        ordinal: bool = False,
    ) -> dict[str, tuple[str, Message]]:
        """For each form of the target: the branch that it comes from, and its message."""
        marked = {name: placeholders.marked(each, syntax) for name, each in branches.items()}
        count = placeholders.count_in(marked.get("other") or list(marked.values())[-1])
        words = {
            name: {p.text for p in each if isinstance(p, Inline) and p.role is Role.WORD}
            for name, each in marked.items()
        }
        shows = {name: own >= set().union(*words.values()) for name, own in words.items()}
        source, usual = (plurals.numbers(each, ordinal=ordinal) for each in self._languages[:2])
        forms = {}
        for name, (branch, number) in plurals.plan(shows, source, target or usual).items():
            shown = (count, number) if count and number is not None else None
            forms[name] = branch, self._ask(line, branches[branch], syntax, shown)
        return forms

    def _translated(self, message: Message) -> Pieces:
        return message.translated(self._results[self._lines[message]])

    def _is_target(self, code: str) -> bool:
        """Whether a file's code, such as de_AT, may be that of the target language."""
        language, target = re.split(r"[-_@.]", code.lower())[0], self._languages.target
        return not target or target in (language, _SAME.get(language))

    def _count_kept(self) -> None:
        self._count("earlier translation was kept", "earlier translations were kept")

    def _count_dropped(self, number: int) -> None:
        what = "dropped, since the source no longer has"
        self._count(
            f"earlier translation was {what} it", f"earlier translations were {what} them", number
        )


def _by_line(translated: Translated) -> dict[int, dict[Hashable, UnitResult]]:
    results = defaultdict[int, dict[Hashable, UnitResult]](dict)
    for unit, result in translated:
        own = _with_codes(result, unit.context) if isinstance(unit.text, str) else result
        results[unit.line][variant_key(unit.context)] = own
    return results


def _with_codes(result: UnitResult, source: Pieces) -> UnitResult:
    """If the model lost a placeholder, the message stays as it was, and so still works."""
    spans = [each for each in source if isinstance(each, Inline)]
    if not spans:
        return result
    if result.unchanged:
        return result._replace(pieces=source)
    gaps = [each for each in spans if each.data.text.isspace()]  # Few models can write them.
    pieces: list[Piece] = [result.text.strip()]
    for span in (each for each in spans if each not in gaps):
        found = [p for p in pieces if isinstance(p, str) and span.data.text in p]
        if not found:
            return result._replace(pieces=source, flags=result.flags | {Flag.UNTRANSLATED})
        index, (before, _, after) = pieces.index(found[0]), found[0].partition(span.data.text)
        pieces[index : index + 1] = before, span, after
    first, last = ([each] if each in gaps else [] for each in (source[0], source[-1]))
    return result._replace(pieces=merged([*first, *pieces, *last]))
