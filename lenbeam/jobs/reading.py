"""Parses each file of a job, and finds its faults before hours are spent on the good ones.

What the check has parsed is held for the translation, within a bound on memory. A file beyond that
bound is read again when its turn comes, and only the verdicts on its texts are held.
"""

import io
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import xxhash

from lenbeam._util import shutdown
from lenbeam._util.files import EncodingError, LineError
from lenbeam.errors import LenbeamError, SentenceError
from lenbeam.formats import FORMATS
from lenbeam.formats.document import Source, Unit
from lenbeam.formats.messages import choices
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.rerun.models import JobModels
from lenbeam.jobs.rerun.output import Output, RefusalError
from lenbeam.jobs.rerun.planning import SourceFile, UpdatePlanner, keeps_record
from lenbeam.jobs.rerun.updates import MergeInto, Refuse, Update
from lenbeam.jobs.snapshot import Snapshot
from lenbeam.options import Input
from lenbeam.translate.call import Checked
from lenbeam.translate.language_id.foreign import ForeignTally

if TYPE_CHECKING:
    from lenbeam.translate.memory.entries import Entry

MOST_HELD_BYTES = 4 << 20  # Of the files. Once parsed, they take about 50 times as much.


class CheckedUnit(NamedTuple):
    """A unit that is to be translated."""

    unit: Unit
    input: Input
    checked: Checked


class PlannedFile(NamedTuple):
    update: Update
    texts: Iterable[CheckedUnit]


class JobFile:
    """One file of a job, from its check until it has been written.

    Attributes:
        output: It is None for a stream, and for an output that cannot be read.
        characters: Of the texts that are to be translated, once it has been checked.
        writes: Whether its output or its record may change, once it has been checked.
        may_merge: A run clears it if a merge has failed, and the output may be written anew.
    """

    def __init__(
        self, job: FileJob, pair: FilePair, models: JobModels, linked_anchors: frozenset[str]
    ) -> None:
        self._job = job
        self._linked_anchors = linked_anchors
        self._models = models
        self.pair = pair
        self.snapshot = Snapshot(pair.open_input) if pair.can_reread_input() else None
        self.output: Output | None = None
        self.characters = 0
        self.may_merge = True
        self.writes = True

        self._piped: SourceFile | None = None
        self._planner: UpdatePlanner | None = None
        self._planned: PlannedFile | None = None
        self._awaits_turn = False
        self._verdicts = _Verdicts()
        self._lock = threading.Lock()

    @property
    def unpacked_size(self) -> int:
        compression = FORMATS[self._job.formats[self.pair]].compression
        return self.snapshot.version.size * compression if self.snapshot else 0

    def streams(self) -> bool:
        return FORMATS[self._job.formats[self.pair]].load().streams

    def is_recorded(self) -> bool:
        return self.output is not None and keeps_record(self._job, self.pair, self.output)

    def reads_page_as_lines(self) -> bool:
        return self._planner is not None and self._planner.reads_page_as_lines()

    def check(self, *, hold: bool) -> int:
        """Plans its update and checks each text. Returns how many there are to translate."""
        update, texts = self._plan_update()
        self.writes = update.writes
        self._awaits_turn = True
        if self._is_pipe():
            self._planned = PlannedFile(update, texts)
            return 0
        held = []
        count = 0
        for text in texts:
            count += 1
            self.characters += len(text.input.text)
            if hold:
                held.append(text)
            else:
                self._verdicts.add(text)
        if not update.writes:
            self._planned = PlannedFile(update.settled(), ())
        elif hold:
            self._planned = PlannedFile(update, held)
        return count

    def pending_update(self) -> Update:
        """Returns what a run would do, for --check."""
        return self._plan_update().update

    def planned(self) -> PlannedFile:
        """Returns the same to the thread that reads the units and to the one that writes."""
        with self._lock:
            if self._awaits_turn and self._is_plan_stale():
                self._planned = None
                self._verdicts = _Verdicts()
            self._awaits_turn = False
            if self._planned is None:
                self._planned = self._plan_update()
            return self._planned

    def corrections(self) -> "list[Entry]":
        """Returns what people have translated or corrected in its output, as a memory's entries."""
        output = self.output
        if not (output and output.digest and self.is_recorded()) or output.is_unedited:
            return []
        update = self._planned.update if self._planned else None
        if isinstance(update, Refuse):
            return []
        from lenbeam.jobs.rerun.corrections import corrections_in  # It needs all of the memory.

        try:
            if not isinstance(update, MergeInto):
                planner = UpdatePlanner(self._job, self.pair, self._models, self._source())
                update = planner.merge_into(output)
            return list(corrections_in(update, output)) if update else []
        except LenbeamError:  # Its own turn will tell of that, if it matters.
            return []

    def release(self) -> None:
        self._planned = None
        self._verdicts = _Verdicts()

    def check_unchanged(self) -> None:
        if self.snapshot and self.snapshot.has_changed():
            raise LenbeamError(f"{self.pair.name} changed while it was being translated")

    def _is_pipe(self) -> bool:
        """Tells whether its input can be read only once, as its translation goes on."""
        return self.snapshot is None and self._piped is None

    def _is_plan_stale(self) -> bool:
        """A person may have edited the output meanwhile, or the languages may be known now."""
        if self._is_pipe() or not self.writes or self._planner is None:
            return False
        if self.is_recorded() and self.output and self.output.has_changed():
            self.output = None
            return True
        return self._planner.has_guessed_wrong()

    def _plan_update(self) -> PlannedFile:
        try:
            if self.output is None and self.pair.can_replace_output():
                self.output = Output(self.pair)
        except LenbeamError as error:
            return PlannedFile(Refuse(RefusalError(str(error))), ())
        self._planner = UpdatePlanner(self._job, self.pair, self._models, self._source())
        with _advising_encoding(self.pair.name):
            if self.output and self.is_recorded():
                update = self._planner.with_record(self.output, may_merge=self.may_merge)
            else:
                update = self._planner.without_record(self.output)
        return PlannedFile(update, self._texts(update))

    def _source(self) -> SourceFile:
        """A pipe is read into memory if its output has a record, since it is needed twice."""
        source = self.pair.source(self._job.encoding)
        if self.snapshot:
            size = self.snapshot.version.size
            return SourceFile(source, self.snapshot.digest, size, self._linked_anchors)
        if self._piped is None and self.is_recorded():
            data = source.data()
            source = Source(source.name, lambda: io.BytesIO(data), source.encoding)
            self._piped = SourceFile(source, xxhash.xxh3_128_hexdigest(data), len(data))
        return self._piped or SourceFile(source, None, 0)

    def _texts(self, update: Update) -> Iterator[CheckedUnit]:
        """Yields each that passes. A file's language is judged at its end, a pipe's at once."""
        if update.document is None:
            return
        verdicts = iter(self._verdicts.taken())
        tally = ForeignTally()
        tally.add(0, update.kept_characters, None)
        note = tally.add_and_check if self._is_pipe() else tally.add
        try:
            with _advising_encoding(self.pair.name):
                for unit in choices.expanded(update.document, update.units()):
                    unit_input = unit.input()
                    checked = self._check(unit, unit_input, next(verdicts, None))
                    note(unit.line, checked.size, checked.foreign)
                    yield CheckedUnit(unit, unit_input, checked)
            if not self._is_pipe():
                tally.check()
        except SentenceError as error:
            raise LineError(self.pair.name, error.index, error.cause) from None

    def _check(self, unit: Unit, unit_input: Input, verdict: Checked | None) -> Checked:
        if verdict:
            return verdict._replace(input=unit_input._replace(source=verdict.input.source))
        call = self._models.call
        with shutdown.postponed():
            return call.check(unit.line, unit_input)


class _Verdicts:
    """What the check made of each text of a file, without the texts. Most are as the one before."""

    def __init__(self) -> None:
        self._verdicts: list[Checked | None] = []
        self._counts: list[int] = []

    def add(self, text: CheckedUnit) -> None:
        """A text that the check has read as a message must be checked again."""
        checked = text.checked
        verdict = checked._replace(input=Input("", source=checked.input.source))
        if checked.document:
            self._verdicts.append(None)
        elif self._verdicts and self._verdicts[-1] == verdict:
            self._counts[-1] += 1
            return
        else:
            self._verdicts.append(verdict)
        self._counts.append(1)

    def taken(self) -> Iterator[Checked | None]:
        """Gives those that there are by now."""
        runs = list(zip(self._verdicts, self._counts, strict=True))
        return itertools.chain.from_iterable(itertools.starmap(itertools.repeat, runs))


def check_files(files: Sequence[JobFile]) -> int:
    """Returns how many texts they have to translate. Those of a pipe are not known yet."""
    text_count = 0
    held_bytes = 0
    for file in files:
        shutdown.check()
        fits = held_bytes + file.unpacked_size <= MOST_HELD_BYTES
        # The first must be in memory at once in any case, unless it streams.
        hold = fits or (file is files[0] and not file.streams())
        text_count += file.check(hold=hold)
        if hold and file.writes:
            held_bytes += file.unpacked_size
    return text_count


@contextmanager
def _advising_encoding(input_name: str) -> Iterator[None]:
    """--encoding is for the input alone, and not for a glossary that is read meanwhile."""
    try:
        yield
    except EncodingError as error:
        if error.file != input_name:
            raise
        raise LenbeamError(f"{error}; --encoding names the file's encoding") from None
