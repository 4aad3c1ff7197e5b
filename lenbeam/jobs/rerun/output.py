"""An output as a run finds it, with its record, and how the two are replaced as one.

Two files cannot be renamed at once. So the new output is written as a partial file, then the new
record as a next one, and then each is renamed. After a kill, a next record counts if the partial
file has gone, since that has then become the output.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from lenbeam._util import system
from lenbeam._util.files import file_state, open_input
from lenbeam._util.outputs import NEXT_RECORD, PARTIAL, RECORD, hidden_file, replacing, writing
from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Source
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.rerun.record import Record
from lenbeam.jobs.snapshot import Snapshot

DAMAGED_RECORD = f"{RECORD}.damaged"


class RefusalError(LenbeamError):
    """An output is left as it is. The job goes on with its other files."""

    @classmethod
    def of_all(cls, errors: "list[RefusalError]") -> "RefusalError":
        """Each has a line of its own, which begins as the command begins the first."""
        return cls("\nlenbeam: ".join(map(str, errors)))


class OutputChangedError(RefusalError):
    """Somebody has saved the output while it was being translated."""


class Output:
    """Raises LenbeamError if it cannot be read, or if its record is of a later version.

    Attributes:
        record: It is None if there is none, or if it is damaged.
    """

    def __init__(self, pair: FilePair) -> None:
        self._pair = pair
        self.name = pair.output_name
        self.record_path = hidden_file(self.name, RECORD)
        self._next_path = hidden_file(self.name, NEXT_RECORD)
        self._snapshot = Snapshot(self._open) if file_state(self.name) else None
        self._record_data = self._read_record()
        self.record = None
        if self._record_data is not None:
            self.record = Record.read(str(self.record_path), self._record_data)

    @property
    def digest(self) -> str | None:
        """It is None if there is no such file, or if it is empty."""
        return self._snapshot.digest if self._snapshot and self.size else None

    @property
    def size(self) -> int:
        return self._snapshot.version.size if self._snapshot else 0

    @property
    def has_record(self) -> bool:
        """Whether there is one, even a damaged one."""
        return self._record_data is not None

    @property
    def is_unedited(self) -> bool:
        return self.record is not None and self.record.output == (self.digest or "")

    @property
    def is_unedited_copy(self) -> bool:
        """Whether it is what --copy-others wrote."""
        if self.record is None or not self.record.is_of_copy:
            return False
        return self.record.output == self.digest

    def source(self) -> Source:
        return Source(self.name, self._open)

    def has_changed(self) -> bool:
        """Tells whether it, or its record, is no longer as it was found. A deletion is no loss."""
        if self._read_record() != self._record_data:
            return True
        if file_state(self.name) is None:
            return False
        return self._snapshot is None or self._snapshot.has_changed()

    def is_read_only(self) -> bool:
        """A rename would replace it all the same, and root may write anything."""
        state = file_state(self.name)
        if state is None:
            return False
        return not state.st_mode & stat.S_IWUSR or not os.access(self.name, os.W_OK)

    def has_leftovers(self) -> bool:
        return self._next_path.exists() or hidden_file(self.name, PARTIAL).exists()

    def clear_up(self) -> None:
        """Finishes or undoes the writing of a run that was killed. It needs the job's lock."""
        with writing(self.record_path):
            if self._is_next_record_valid():
                self._next_path.replace(self.record_path)
            self._next_path.unlink(missing_ok=True)
            hidden_file(self.name, PARTIAL).unlink(missing_ok=True)

    @contextmanager
    def replacing(self, new_record: Callable[[], Record | None]) -> Iterator[BinaryIO]:
        """Replaces the output if the block ends well, and with it any record that then comes."""
        new_file = None
        try:
            with self._pair.open_output() as file:
                new_file = os.fstat(file.fileno())
                yield file
                record = new_record()
                if record:
                    self._write_next(record, new_file.st_mode)
                if self._snapshot:  # This takes a while, so it comes before the last look.
                    file.flush()
                    os.fsync(file.fileno())
                self._check_unchanged()
        finally:
            state = file_state(self.name)
            if new_file and state and os.path.samestat(new_file, state):
                self.clear_up()
            elif new_file:
                self._next_path.unlink(missing_ok=True)

    def replace_record(self, record: Record) -> None:
        """For an output that stays as it is."""
        self._check_unchanged()
        self._keep_damaged_record()
        with writing(self.record_path), replacing(self.record_path, alone=True) as file:
            file.write(record.encoded())

    def _open(self) -> BinaryIO:
        return open_input(self.name, self.name)

    def _is_next_record_valid(self) -> bool:
        return self._next_path.exists() and not hidden_file(self.name, PARTIAL).exists()

    def _read_record(self) -> bytes | None:
        path = self._next_path if self._is_next_record_valid() else self.record_path
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise LenbeamError(f"cannot read {path}: {error.strerror}") from None

    def _check_unchanged(self) -> None:
        if self.has_changed():
            raise OutputChangedError(
                f"{self.name} was changed during the run, and is left as it is."
                " The same command carries on from here"
            )

    def _write_next(self, record: Record, mode: int) -> None:
        """It may hold a person's text, so it is as private as the output."""
        self._keep_damaged_record()
        with system.open_movable(self._next_path, mode & 0o666 | stat.S_IWUSR) as file:
            file.truncate(0)
            file.write(record.encoded())
            file.flush()
            # A first record holds nobody's work, and a new output need not wait for the disk twice.
            if self._snapshot or self.has_record:
                os.fsync(file.fileno())

    def _keep_damaged_record(self) -> None:
        """What was set aside in it must not go with it. It may have been saved as UTF-16."""
        data = self._record_data
        if self.record is None and data and b"aside" in data.replace(b"\0", b""):
            with hidden_file(self.name, DAMAGED_RECORD).open("ab") as file:
                file.write(data)
