"""Keeps two jobs from writing one output.

The lock is the file of the journal, even if no journal is kept. A folder's covers all that
lies in it. So each job tries the locks of the folders above its files, and a job on a folder tries
those of its files, which also shows that they can be written.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lenbeam._util.outputs import FOLDER_JOURNAL, JOURNAL, claim, hidden_file, writing

_PRIVATE = 0o600  # The journal holds the user's text.


@contextmanager
def lock_file(path: Path) -> Iterator[BinaryIO]:
    """Opens the journal of that output."""
    with claim(path, JOURNAL, _PRIVATE) as journal:
        _try_folders(_folders_above([path]))
        yield journal


@contextmanager
def lock_folder(folder: Path, files: list[Path]) -> Iterator[BinaryIO]:
    """Opens the journal of that output, and makes the folders for its files."""
    folder.mkdir(parents=True, exist_ok=True)
    with claim(folder, FOLDER_JOURNAL, _PRIVATE) as journal:
        _try_folders(_folders_above(files) - {folder.resolve()})
        for file in files:
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                with claim(file, JOURNAL):
                    pass
        yield journal


def _folders_above(files: list[Path]) -> set[Path]:
    return {folder for file in files for folder in file.resolve().parents}


def _try_folders(folders: set[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # It may be another user's.
            journal = hidden_file(folder, FOLDER_JOURNAL)
            if not journal.exists():
                continue
            # Jobs take turns to try it, or one would take another for its holder.
            with claim(journal, "lock", wait=True), claim(folder, FOLDER_JOURNAL):
                pass
