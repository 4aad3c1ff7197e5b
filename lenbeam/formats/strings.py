"""What the formats of a program's messages have in common."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import ClassVar

from lenbeam.formats import placeholders, plurals
from lenbeam.formats.document import (
    Document,
    Inline,
    Note,
    Piece,
    Result,
    Role,
    Translated,
    Unit,
    plain,
)
from lenbeam.formats.icu import MessageError
from lenbeam.formats.messages import Message, Pieces, key, with_spans
from lenbeam.formats.placeholders import Code, Syntax
from lenbeam.results import Flag

_SAME = {"no": "nb", "iw": "he", "in": "id", "tl": "fil"}


class Strings(Document):
    """`_read` asks for each message. `_write` then gets their translations from `_translated`."""

    _SIGN: ClassVar[bytes]  # A pattern. An output that lacks it is no earlier translation.

    @abstractmethod
    def _read(self) -> None: ...

    @abstractmethod
    def _write(self) -> Iterator[str | bytes]: ...

    def units(self) -> Iterator[Unit]:
        self._lines: dict[Message, int] = {}
        if self._earlier and not re.search(self._SIGN, self._earlier.data()):
            self._earlier = None
        self._read()
        texts = {(line, key(t)): t for each, line in self._lines.items() for t in each.texts()}
        for (line, _), text in texts.items():
            yield Unit(line, self._shown(text), self._options.max_chars, text)

    def render(self, translated: Translated, note: Note) -> Iterator[str | bytes]:
        self._results = defaultdict[int, dict[Hashable, Result]](dict)
        for unit, result in translated:
            own = _with_codes(result, unit.context) if isinstance(unit.text, str) else result
            self._results[unit.line][key(unit.context)] = own
        yield from self._write()
        flags = defaultdict[int, set[Flag]](set)
        for message, line in self._lines.items():
            flags[line] |= message.flags
        for line, found in flags.items():
            note(line, frozenset(found))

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
            raise self._error(line, str(error)) from None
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
        source, usual = (plurals.numbers(each, ordinal=ordinal) for each in self._languages)
        return {
            name: (
                branch,
                self._ask(
                    line, branches[branch], syntax, (count, n) if count and n is not None else None
                ),
            )
            for name, (branch, n) in plurals.plan(shows, source, target or usual).items()
        }

    def _translated(self, message: Message) -> Pieces:
        return message.translated(self._results[self._lines[message]])

    def _text(self, message: Message) -> str:
        return plain(self._translated(message))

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


def _with_codes(result: Result, source: Pieces) -> Result:
    """If the model lost a placeholder, the message stays as it was, and so still works."""
    codes = [(re.escape(each.data.text), each) for each in source if isinstance(each, Inline)]
    if (pieces := with_spans(result.pieces, codes)) is None:
        return result._replace(pieces=source, flags=result.flags | {Flag.UNTRANSLATED})
    return result._replace(pieces=pieces)
