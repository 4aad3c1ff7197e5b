"""Translates the texts of all a job's files as one stream, so that small files fill a batch too."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lenbeam._util.files import LineError
from lenbeam.errors import SentenceError
from lenbeam.formats.document import Unit, UnitResult
from lenbeam.jobs import portable
from lenbeam.jobs.dependencies import stamp_of
from lenbeam.jobs.journal import Journal, key_of
from lenbeam.jobs.reading import CheckedUnit, JobFile
from lenbeam.jobs.rerun.models import JobModels
from lenbeam.jobs.workers.shares import Translate
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translate.call import Checked
from lenbeam.translate.plan import Route

if TYPE_CHECKING:
    from lenbeam.translate.memory.entries import Entry
    from lenbeam.translate.memory.recall import Recall

Recaller = Callable[[Input, Route], "Recall | None"]  # It looks a text up in the memories.

# It holds the place of a known answer on its way through the model's stream, at no cost.
_NOTHING = CheckedUnit(Unit(0, ""), Input(""), Checked(Input("")))
_END_OF_FILE = Translation("", 0)


class _Entry(NamedTuple):
    file: JobFile
    text: CheckedUnit  # After each file's own comes _NOTHING.
    known: Translation | None  # Its translation, if the model need not be asked.
    key: int | None = None  # For the journal.
    recalled: "Recall | None" = None  # If memories have a part of it. `text` is then the rest.


_Answers = Generator[tuple[_Entry, Translation]]


def recaller(models: JobModels, corrections: "list[Entry]") -> Recaller:
    from lenbeam.translate.memory.index import Memory

    own = Memory(models.call.languages()[1])
    own.add(corrections)
    return functools.partial(models.memories().recall, further=own)


class UnitStream:
    """A unit's translation comes from a memory, the journal of a stopped job, or the model."""

    def __init__(
        self,
        files: Sequence[JobFile],
        models: JobModels,
        translate: Translate,
        lines: int | None,
        journal: Journal | None,
        recall: Recaller | None,
    ) -> None:
        """`lines` is how many lines' worth the files have to translate, or None for a pipe."""
        self._files = files
        self._models = models
        self._translate = translate
        self._lines = lines
        self._journal = journal
        self._recall = recall
        self._stamps: dict[str | None, str] = {}  # By the source language.
        self._answers = self._answer_all()

    def next_file(self, count_unit: Callable[[], object]) -> Iterator[tuple[Unit, UnitResult]]:
        """Yields each unit of the next file, with its result."""
        for entry, translation in self._answers:
            if entry.text is _NOTHING:
                return
            count_unit()
            if entry.recalled:
                translation = entry.recalled.translation(translation)
            yield entry.text.unit, entry.text.unit.result(translation)

    def finish(self) -> None:
        """Lets the translator end in good order, after the last file."""
        next(self._answers, None)

    def close(self) -> None:
        self._answers.close()

    def _entries(self) -> Iterator[_Entry]:
        for file in self._files:
            for text in file.planned().texts:
                yield self._entry(file, text)
            yield _Entry(file, _NOTHING, _END_OF_FILE)

    def _entry(self, file: JobFile, text: CheckedUnit) -> _Entry:
        route = self._models.call.route_of(text.checked) if self._recall else None
        recalled = None
        if self._recall and route and not text.checked.document:
            recalled = self._recall(text.checked.input, route)
        if recalled and recalled.rest is None:
            return _Entry(file, text, recalled.translation())
        if recalled and recalled.rest:
            rest = recalled.rest._replace(source=text.input.source)
            text = CheckedUnit(text.unit, rest, text.checked._replace(input=recalled.rest))
        key = self._journal_key(text) if self._journal else None
        stored = self._journal.take(key) if self._journal and key is not None else None
        return _Entry(file, text, stored and portable.attached(stored, text.input), key, recalled)

    def _journal_key(self, text: CheckedUnit) -> int | None:
        """A text that goes to no model has none."""
        source = text.checked.input.source
        if source not in self._stamps:
            route = self._models.call.route_of(text.checked)
            self._stamps[source] = stamp_of(route, self._models.plan.options) if route else ""
        stamp = self._stamps[source]
        return key_of(stamp, portable.detached_input(text.input)) if stamp else None

    def _answer_all(self) -> _Answers:
        """No model is asked, and no worker is started, before some text needs it."""
        entries = self._entries()
        for entry in entries:
            if entry.known is None:
                yield from self._ask_model(itertools.chain([entry], entries))
                return
            yield entry, entry.known

    def _ask_model(self, entries: Iterator[_Entry]) -> _Answers:
        waiting: deque[_Entry] = deque()

        def texts() -> Iterator[Checked]:
            for entry in entries:
                waiting.append(entry)
                yield _NOTHING.checked if entry.known else entry.text.checked

        try:
            for translation in self._translate(self._models.call, texts(), self._lines):
                entry = waiting.popleft()
                if self._journal and entry.key is not None and not entry.known:
                    self._journal.add(entry.key, portable.detached(translation, entry.text.input))
                yield entry, entry.known or translation
        except SentenceError as error:  # All that came before the bad unit have been answered.
            entry = waiting[0]
            raise LineError(entry.file.pair.name, entry.text.unit.line, error.cause) from None
