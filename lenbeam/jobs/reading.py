"""Parses the files of a job, and finds their faults before hours are spent on the good ones.

What the check has parsed is held for the translation, within a bound on memory. A file beyond
that bound, or of a format that streams, is read again when its turn comes.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lenbeam._util import shutdown
from lenbeam._util.files import EncodingError, LineError
from lenbeam.errors import LenbeamError, SentenceError
from lenbeam.formats import FORMATS
from lenbeam.formats.document import Document, FileLanguages, Unit
from lenbeam.formats.messages import choices
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.snapshot import FileVersion, InputSnapshot, output_version
from lenbeam.options import Input
from lenbeam.translate.call import Call
from lenbeam.translate.foreign import ForeignTally

MOST_HELD_BYTES = 4 << 20  # Of the files. Once parsed, they take about 50 times as much.
_Units = Iterable[tuple[Unit, Input]]  # Each with what the translator is given for it.


class _Circumstances(NamedTuple):
    """What the parsing of a file depends on, besides the file."""

    languages: FileLanguages  # A detected source is known only once all files have been checked.
    output: FileVersion | None  # A person may edit the earlier translation meanwhile.


class ParsedFile(NamedTuple):
    document: Document
    units: _Units


class JobFile:
    """One file of a job, from its check until it has been written."""

    def __init__(self, job: FileJob, pair: FilePair, call: Call) -> None:
        self._job = job
        self._call = call
        self.pair = pair
        format_name = job.formats[pair]
        # Without text handling nothing can place a page's markup, so its lines go as they are.
        is_page = format_name in ("html", "markdown")
        self.falls_back_to_lines = is_page and not call.handles_text and not job.requested_format
        self._format = FORMATS["text" if self.falls_back_to_lines else format_name]
        self.snapshot = InputSnapshot(pair) if pair.can_reread_input() else None
        self.characters = 0  # Of its texts, once it has been checked.

        self._parsed: ParsedFile | None = None
        self._parsed_under: _Circumstances | None = None  # Set while it awaits its turn.
        self._lock = threading.Lock()

    @property
    def streams(self) -> bool:
        return self._format.load().streams

    @property
    def unpacked_size(self) -> int:
        return self.snapshot.version.size * self._format.compression if self.snapshot else 0

    def check(self, *, hold: bool) -> int:
        """Parses the file and checks each unit. Returns how many there are."""
        circumstances = self._circumstances()
        document, units = self._parse()
        held = []
        count = 0
        for unit, unit_input in self._checked(document, units):
            count += 1
            self.characters += len(unit_input.text)
            if hold:
                held.append((unit, unit_input))
        if hold:
            self._parsed = ParsedFile(document, held)
            self._parsed_under = circumstances
        return count

    def parsed(self) -> ParsedFile:
        """Returns the same to the thread that reads the units and to the one that writes."""
        with self._lock:
            is_stale = self._parsed_under and self._parsed_under != self._circumstances()
            if self._parsed is None or is_stale:
                self._parsed = self._parse()
            self._parsed_under = None
            return self._parsed

    def release(self) -> None:
        self._parsed = None

    def _checked(self, document: Document, units: _Units) -> _Units:
        """Yields the units. A file's language is judged at its end, and a pipe's at once."""
        tally = ForeignTally()
        note = tally.add if self.snapshot else tally.add_and_check
        try:
            for unit, unit_input in units:
                with shutdown.postponed():
                    checked = self._call.check(unit.line, unit_input)
                note(unit.line, checked.size, checked.foreign)
                yield unit, unit_input
            if self.snapshot:
                tally.check()
        except SentenceError as error:
            raise LineError(document.name, error.index, error.cause) from None

    def _circumstances(self) -> _Circumstances:
        return _Circumstances(self._languages(), output_version(self.pair))

    def _languages(self) -> FileLanguages:
        source, target = self._call.languages()
        return FileLanguages(source, target, asked=self._call.plan.target or "")

    def _parse(self) -> ParsedFile:
        """Nothing is parsed until the units are asked for."""
        job = self._job
        source = self.pair.source(job.encoding)
        earlier = None if job.describes else self.pair.earlier()
        document = self._format.load()(source, self._languages(), job.format_options, earlier)
        document.is_verbatim = not self._call.handles_text
        units = _units_of(document)
        return ParsedFile(document, units if self.snapshot else self._checked(document, units))


def check_files(files: Sequence[JobFile]) -> int:
    """Checks all but a pipe, which can be read only once. Returns how many units they have."""
    unit_count = 0
    held_bytes = 0
    for file in files:
        if file.snapshot is None:
            continue
        # The first must be in memory at once in any case, however large it is.
        fits = file is files[0] or held_bytes + file.unpacked_size <= MOST_HELD_BYTES
        hold = fits and not file.streams
        if hold:
            held_bytes += file.unpacked_size
        shutdown.check()
        unit_count += file.check(hold=hold)
    return unit_count


def _units_of(document: Document) -> Iterator[tuple[Unit, Input]]:
    try:
        for unit in choices.expanded(document):
            yield unit, unit.input()
    except EncodingError as error:
        raise LenbeamError(f"{error}; --encoding names the file's encoding") from None
