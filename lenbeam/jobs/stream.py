"""Translates the units of all a job's files as one stream, so that small files fill a batch too."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.errors import SentenceError
from lenbeam.formats.document import Unit, UnitResult
from lenbeam.jobs import portable
from lenbeam.jobs.journal import Journal
from lenbeam.jobs.reading import JobFile
from lenbeam.options import Input
from lenbeam.results import Translation

Translate = Callable[[Iterator[Input]], Iterator[Translation]]  # It may read in another thread.

_END_OF_FILE = Unit(0, "")  # It follows each file's units through the stream, at no cost.


class _Entry(NamedTuple):
    file_index: int
    unit: Unit
    input: Input

    @property
    def ends_file(self) -> bool:
        return self.unit is _END_OF_FILE

    def journal_key(self) -> object:
        pieces = portable.detached_input(self.input).pieces
        return self.file_index, self.unit.line, self.input.text, pieces


_Answers = Generator[tuple[_Entry, Translation]]


class UnitStream:
    """A unit's translation comes from the journal of a stopped job, or else from the model."""

    def __init__(
        self,
        files: Sequence[JobFile],
        translate: Translate,
        journal: Journal | None,
        count_unit: Callable[[], object],
    ) -> None:
        self._files = files
        self._translate = translate
        self._journal = journal
        self._count_unit = count_unit
        self._answers = self._answer_all()

    def next_file(self) -> Iterator[tuple[Unit, UnitResult]]:
        """Yields each unit of the next file, with its result."""
        for entry, translation in self._answers:
            if entry.ends_file:
                return
            self._count_unit()
            yield entry.unit, entry.unit.result(translation)

    def finish(self) -> None:
        """Lets the translator end in good order, after the last file."""
        next(self._answers, None)

    def close(self) -> None:
        self._answers.close()

    def _entries(self) -> Iterator[_Entry]:
        for index, file in enumerate(self._files):
            for unit, unit_input in file.parsed().units:
                yield _Entry(index, unit, unit_input)
            yield _Entry(index, _END_OF_FILE, _END_OF_FILE.input())

    def _answer_all(self) -> _Answers:
        entries = self._entries()
        if self._journal:
            for entry in entries:
                translation = _replay(entry, self._journal)
                if translation is None:
                    entries = itertools.chain([entry], entries)
                    break
                yield entry, translation
        yield from self._ask_model(entries)

    def _ask_model(self, entries: Iterator[_Entry]) -> _Answers:
        waiting: deque[_Entry] = deque()

        def inputs() -> Iterator[Input]:
            for entry in entries:
                waiting.append(entry)
                yield entry.input

        try:
            for translation in self._translate(inputs()):
                entry = waiting.popleft()
                if self._journal and not entry.ends_file:
                    stored = portable.detached(translation, entry.input)
                    self._journal.add(entry.journal_key(), stored)
                yield entry, translation
        except SentenceError as error:  # All that came before the bad unit have been answered.
            entry = waiting[0]
            name = self._files[entry.file_index].pair.name
            raise LineError(name, entry.unit.line, error.cause) from None


def _replay(entry: _Entry, journal: Journal) -> Translation | None:
    if entry.ends_file:
        return Translation("", 0)
    stored = journal.replay(entry.journal_key())
    return portable.attached(stored, entry.input) if stored else None
