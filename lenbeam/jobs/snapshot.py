"""Notices that a file has changed under a job."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

import xxhash

from lenbeam._util.files import BLOCK_BYTES

# FAT keeps a file's times to 2 seconds. A second write within that may leave them as they are.
COARSEST_TICK_NS = 2_000_000_000


class FileVersion(NamedTuple):
    """What the system changes when a file is written or replaced."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int  # No program can set it back.

    @classmethod
    def of(cls, state: os.stat_result) -> "FileVersion":
        return cls(state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


class Snapshot:
    """A file as it was before it was parsed. It must be one that can be read again."""

    def __init__(self, open_file: Callable[[], AbstractContextManager[BinaryIO]]) -> None:
        self._open = open_file
        self.version = self._read_version()
        last_write_ns = max(self.version.modified_ns, self.version.changed_ns)
        self._is_settled = time.time_ns() - last_write_ns > COARSEST_TICK_NS
        self.digest = self._read_digest()

    def has_changed(self) -> bool:
        """It is hashed again only if its version leaves a doubt, as after `touch`."""
        if self._is_settled and self._read_version() == self.version:
            return False
        return self._read_digest() != self.digest

    def _read_version(self) -> FileVersion:
        with self._open() as file:  # On a network, only opening it asks the server.
            return FileVersion.of(os.fstat(file.fileno()))

    def _read_digest(self) -> str:
        digest = xxhash.xxh3_128()
        with self._open() as file:
            while block := file.read(BLOCK_BYTES):
                digest.update(block)
        return digest.hexdigest()
