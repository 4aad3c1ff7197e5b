"""Keeps two jobs from writing one output.

The lock is the file of the resume record, even if no record is kept. A folder's covers all that
lies in it. So each job tries the locks of the folders above its files, and a job on a folder tries
those of its files, which also shows that they can be written.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lenbeam._util.outputs import FOLDER_RECORD, RECORD, claim, hidden_file, writing

_PRIVATE = 0o600  # The record holds the user's text.


@contextmanager
def lock_file(path: Path) -> Iterator[BinaryIO]:
    """Opens the record of that output."""
    with claim(path, RECORD, _PRIVATE) as record:
        _try_folders(_folders_above([path]))
        yield record


@contextmanager
def lock_folder(folder: Path, files: list[Path]) -> Iterator[BinaryIO]:
    """Opens the record of that output, and makes the folders for its files."""
    folder.mkdir(parents=True, exist_ok=True)
    with claim(folder, FOLDER_RECORD, _PRIVATE) as record:
        _try_folders(_folders_above(files) - {folder.resolve()})
        for file in files:
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                with claim(file, RECORD):
                    pass
        yield record


def _folders_above(files: list[Path]) -> set[Path]:
    return {folder for file in files for folder in file.resolve().parents}


def _try_folders(folders: set[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # It may be another user's.
            record = hidden_file(folder, FOLDER_RECORD)
            if not record.exists():
                continue
            # Jobs take turns to try it, or one would take another for its holder.
            with claim(record, "lock", wait=True), claim(folder, FOLDER_RECORD):
                pass
