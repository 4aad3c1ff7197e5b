"""Copies the files of a folder that are not translated, such as pictures and styles.

A copy has a record like any output. So lenbeam renews its own copies, and never replaces a file
that a person has put in their place, such as a screenshot in the target language.
"""

import shutil
import stat

from lenbeam._util.files import BLOCK_BYTES, file_state
from lenbeam._util.outputs import PARTIAL, hidden_file
from lenbeam.errors import LenbeamError
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.report import Report
from lenbeam.jobs.rerun.output import Output
from lenbeam.jobs.rerun.record import Record
from lenbeam.jobs.snapshot import Snapshot


class Copy:
    """Raises LenbeamError if the file or its output cannot be read.

    Attributes:
        writes: Whether the output, or only its record, is to be written.
    """

    def __init__(self, pair: FilePair, *, keeps_record: bool) -> None:
        self._pair = pair
        self._source = Snapshot(pair.open_input)
        self.output = output = Output(pair)
        self._digest = self._source.digest if self._source.version.size else None
        self._record = None
        if keeps_record or output.has_record:
            self._record = Record.of_copy(self._digest)

        self._exists = file_state(output.name) is not None
        self._is_same = self._exists and output.digest == self._digest
        is_own = output.is_unedited_copy and not output.is_read_only()
        self._copies = not self._is_same and (is_own or not self._exists)
        self._is_translation = output.record is not None and not output.record.is_of_copy
        lacks_record = self._is_same and output.record != self._record and not self._is_translation
        self.writes = self._copies or lacks_record

    def list_pending(self, report: Report) -> None:
        if self._copies:
            state = "stale" if self._exists else "missing"
            report.list_pending(self.output.name, state, f"a copy of {self._pair.name}")

    def write(self, report: Report) -> None:
        """Raises RefusalError if somebody has saved the output meanwhile."""
        if self._copies:
            self._copy()
            report.counts["file was copied", "files were copied"] += 1
        elif self.writes and self._record:
            self.output.replace_record(self._record)
        elif self._hides_a_change():
            report.tell(
                f"lenbeam: {self.output.name} is kept, since it is not lenbeam's copy of"
                f" {self._pair.name}. Delete it to get one"
            )

    def _hides_a_change(self) -> bool:
        """A person's file needs no mention while the source is the one that it has replaced."""
        record = self.output.record
        is_known = record is not None and record.output == self._digest
        return not (self._is_same or self._is_translation or is_known)

    def _copy(self) -> None:
        with self._pair.open_input() as source, self.output.replacing(lambda: self._record) as copy:
            state = file_state(self._pair.input_name)
            if state:  # A private file stays private, and a script can still be run.
                mode = state.st_mode & 0o777 | stat.S_IWUSR
                hidden_file(self.output.name, PARTIAL).chmod(mode)
            shutil.copyfileobj(source, copy, BLOCK_BYTES)
            if self._source.has_changed():
                raise LenbeamError(f"{self._pair.name} changed while it was being copied")
