"""Finds the outputs whose source is gone. They may hold people's work, so they are only named."""

import os
from collections.abc import Iterator
from pathlib import Path

from lenbeam._util.outputs import RECORD, hidden_file
from lenbeam.jobs.job import FileJob


def orphans(job: FileJob) -> Iterator[tuple[Path, Path]]:
    """Yields each with its missing source. A file with no record is none of lenbeam's."""
    if not job.is_folder:
        return
    current = {os.path.normpath(pair.output_name) for pair in job.all_pairs}
    for folder, subfolders, names in os.walk(job.output_name):
        relative = Path(folder).relative_to(job.output_name)
        subfolders[:] = [name for name in sorted(subfolders) if _counts(job, relative, f"{name}/")]
        for name in sorted(names):
            output = Path(folder, name)
            if os.path.normpath(output) in current or not _counts(job, relative, name):
                continue
            source = Path(job.input_name, relative, name)
            if hidden_file(output, RECORD).exists() and not os.path.lexists(source):
                yield output, source


def _counts(job: FileJob, folder: Path, name: str) -> bool:
    is_folder = name.endswith("/")
    return not name.startswith(".") and not job.selection.excludes(folder / name, is_folder)
