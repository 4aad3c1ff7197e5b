"""Finds the outputs whose source is gone. They may hold people's work, so they are only named."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lenbeam._util.outputs import RECORD, hidden_file
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.report import Report

_RECORD_NAME = re.compile(rf"\.(.+\.\w+)\.{RECORD}")


class Orphan(NamedTuple):
    """A record whose source is gone. If the output was renamed or deleted, that is gone too."""

    output: Path
    source: Path

    def tell(self, report: Report) -> None:
        record = self.output.with_name(hidden_file(self.output, RECORD).name)
        if not self.output.exists():
            report.tell(
                f"lenbeam: the record {record} has no output. If you have renamed {self.output},"
                " move this record over that of the new name. Otherwise delete it"
            )
            return
        report.tell(
            f"lenbeam: {self.output} is kept, though its source {self.source} is gone. If that was"
            f" renamed, move this output and {record.name} to the new name, to keep its corrections"
        )
        report.counts["output has no source", "outputs have no source"] += 1

    def list_pending(self, report: Report) -> None:
        if self.output.exists():
            report.list_pending(str(self.output), "gone from the source", str(self.source))


def orphans(job: FileJob) -> Iterator[Orphan]:
    """A file with no record is none of lenbeam's."""
    if not job.is_folder:
        return
    current = {os.path.normpath(pair.output_name) for pair in job.all_pairs}
    for folder, subfolders, names in os.walk(job.output_name):
        relative = Path(folder).relative_to(job.output_name)
        subfolders[:] = [name for name in sorted(subfolders) if _counts(job, relative, f"{name}/")]
        for name in sorted(set(map(_output_name, names))):
            output = Path(folder, name)
            if os.path.normpath(output) in current or not _counts(job, relative, name):
                continue
            source = Path(job.input_name, relative, name)
            if hidden_file(output, RECORD).exists() and not os.path.lexists(source):
                yield Orphan(output, source)


def _output_name(name: str) -> str:
    """Returns that of a record's output. Any other name stays, as does the hash of a long one."""
    match = _RECORD_NAME.fullmatch(name)
    return match[1] if match else name


def _counts(job: FileJob, folder: Path, name: str) -> bool:
    is_folder = name.endswith("/")
    return not name.startswith(".") and not job.selection.excludes(folder / name, is_folder)
