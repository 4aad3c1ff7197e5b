"""The folder of each document: who is at work in it, and how much space all of them take.

Nothing here writes a byte before it removes, so it works on a disk that is full.
"""

import os
import re
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from lenbeam.server.refusal import Refusal, busy, disk_full

ID = re.compile("[0-9A-F]{32}")
UPLOAD = "upload"  # The stem of that file in a folder.
BLOCK = 4096  # Bytes that even the shortest file takes.
SPARE = 1 << 18  # Bytes of the disk that documents leave to the database.


def new_id() -> str:
    return secrets.token_hex(16).upper()


class DocumentFolders:
    """Any thread may use it. Other servers may share the root, and `measure_all` sees theirs."""

    def __init__(self, root: Path, most_bytes: int) -> None:
        root.mkdir(0o700, exist_ok=True)
        self._root = root.absolute()
        self._most_bytes = most_bytes
        self._sizes: dict[str, int] = {}
        self._reserved: dict[str, int] = {}  # What each of this server's jobs is expected to need.
        self._lock = threading.RLock()

    def path(self, id: str) -> Path:
        return self._root / id

    def ids(self) -> set[str]:
        with suppress(FileNotFoundError):
            return {folder.name for folder in self._root.iterdir() if ID.fullmatch(folder.name)}
        return set()

    @contextmanager
    def working_in(self, id: str, size: int) -> Iterator[None]:
        """Makes the folder, reserves `size` bytes for it, and holds its lock.

        The lock ends with the process, however that ends. So a job that nobody holds is dead.
        """
        try:
            self._reserve(id, size)
            with self._lock_of(id):
                self.path(id).mkdir(parents=True)
                yield
        finally:
            self._remove_lock(id)
            with self._lock:
                self._reserved.pop(id, None)
                self._measure(id)

    def is_worked_in(self, id: str) -> bool:
        if not self._lock_path(id).exists():
            return False
        try:
            with self._lock_of(id).acquire(blocking=False):
                pass
        except filelock.Timeout:
            return True
        self._remove_lock(id)
        return False

    def remove(self, id: str) -> None:
        # A job that has failed may still have its upload open, which would keep the space.
        with suppress(OSError):
            for upload in self.path(id).glob(f"{UPLOAD}.*"):
                os.truncate(upload, 0)
        shutil.rmtree(self.path(id), ignore_errors=True)
        self._measure(id)

    def check_growth(self, id: str) -> None:
        """Stops a job that has outgrown its reserve, if there is no more room."""
        with self._lock:
            if self._measure(id) > self._reserved[id] and self._used() > self._most_bytes:
                raise Refusal("The server has no more room for files. Try again later.", 507)

    def measure_all(self) -> None:
        with self._lock:
            known = set(self._sizes)
        for id in known | self.ids():
            self._measure(id)

    def _reserve(self, id: str, size: int) -> None:
        size += BLOCK
        if size > self._most_bytes:
            raise Refusal(
                f"The file and its translation would exceed the server's --max-storage of "
                f"{self._most_bytes:,} bytes.",
                413,
            )
        with self._lock:
            if self._used() + size > self._most_bytes:
                raise busy("stored files", 30)
            promised = self._used() - sum(self._sizes.values())
            free = shutil.disk_usage(self._root.parent).free - promised
            if free < size + SPARE:
                raise disk_full(f"a file needs {size + SPARE:,} bytes, and {free:,} are free")
            self._reserved[id] = size

    def _used(self) -> int:
        unwritten = [size - self._sizes.get(id, 0) for id, size in self._reserved.items()]
        return sum(self._sizes.values()) + sum(max(size, 0) for size in unwritten)

    def _measure(self, id: str) -> int:
        size = 0
        with self._lock:
            with suppress(FileNotFoundError), os.scandir(self.path(id)) as files:
                for file in files:
                    with suppress(FileNotFoundError):
                        size += max(file.stat().st_size, BLOCK)
            if size:
                self._sizes[id] = size
            else:
                self._sizes.pop(id, None)
        return size

    def _lock_path(self, id: str) -> Path:
        return self._root / f"{id}.lock"

    def _lock_of(self, id: str) -> filelock.BaseFileLock:
        # One thread saves an upload, and another translates it.
        return filelock.FileLock(self._lock_path(id), thread_local=False)

    def _remove_lock(self, id: str) -> None:
        with suppress(OSError):
            self._lock_path(id).unlink()
