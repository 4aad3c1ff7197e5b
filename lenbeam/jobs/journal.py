"""The translations of a job that has not ended, from which the same command carries on.

An output's record says what the files that were finished hold. This hidden file has the texts of
those that were not. Each line is a key, a checksum and a translation. The key is a hash of the text
and of all that its translation depends on, so an edit to the input costs only what has changed.
"""

import os
import threading
import zlib
from array import array
from typing import BinaryIO

import msgspec
import numpy as np
import xxhash

from lenbeam.results import Translation

HEADER = b"lenbeam journal 4\n"
_KEY_BYTES = 16
_TRANSLATION_DECODER = msgspec.json.Decoder(Translation)


def key_of(*values: object) -> int:
    """The values are any that JSON can hold."""
    return xxhash.xxh3_64_intdigest(msgspec.json.encode(values))


class Journal:
    """One thread may take from it while another adds to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lock = threading.Lock()
        keys, offsets, self._end = _read_index(file)
        file.truncate(self._end)  # A kill may have cut its last line short.
        # A job may have millions of lines, which a dictionary would take gigabytes for.
        order = np.argsort(keys, kind="stable")
        self._keys = np.asarray(keys)[order]
        self._offsets = np.asarray(offsets)[order]
        self._taken = np.zeros(len(keys), np.uint32)  # At the first line of each key.
        self._is_at_end = False

    @property
    def is_empty(self) -> bool:
        return self._end == 0

    def take(self, key: int) -> Translation | None:
        """Each line serves once, so equal texts that were sampled keep their own translations."""
        if not len(self._keys):
            return None
        first = int(self._keys.searchsorted(np.uint64(key)))
        index = first + int(self._taken[first]) if first < len(self._keys) else first
        if index == len(self._keys) or self._keys[index] != key:
            return None
        self._taken[first] += 1
        with self._lock:
            self._is_at_end = False
            self._file.seek(int(self._offsets[index]))
            line = self._file.readline()
        return _TRANSLATION_DECODER.decode(line.split(b" ", 2)[2])

    def add(self, key: int, translation: Translation) -> None:
        line = _sealed(b"%016x" % key, msgspec.json.encode(translation))
        with self._lock:
            if not self._is_at_end:
                self._file.seek(self._end)
                self._is_at_end = True
            if self._end == 0:
                line = HEADER + line
            self._file.write(line)
            self._file.flush()
            self._end += len(line)

    def clear(self) -> None:
        """The file goes once it is empty."""
        os.ftruncate(self._file.fileno(), 0)
        self._end = 0


def _read_index(file: BinaryIO) -> tuple["array[int]", "array[int]", int]:
    """Returns the key and the offset of each sound line, and where the last one ends."""
    keys = array("Q")
    offsets = array("Q")
    if file.readline(len(HEADER)) != HEADER:  # Another version's texts might not be this one's.
        return keys, offsets, 0
    position = len(HEADER)
    end = 0
    for line in file:
        key, _, rest = line.partition(b" ")
        content = rest.partition(b" ")[2].removesuffix(b"\n")
        if len(key) == _KEY_BYTES and line == _sealed(key, content):
            keys.append(int(key, 16))
            offsets.append(position)
            end = position + len(line)
        position += len(line)
    return keys, offsets, end


def _sealed(key: bytes, content: bytes) -> bytes:
    return b"%s %08x %s\n" % (key, zlib.crc32(content, zlib.crc32(key)), content)
