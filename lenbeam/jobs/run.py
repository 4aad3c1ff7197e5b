"""Checks a job's files, translates all their units as one stream, and writes each file whole."""

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tqdm import tqdm

from lenbeam._util.outputs import writing
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.formats.document import Translated
from lenbeam.formats.lines import describe
from lenbeam.formats.messages import choices
from lenbeam.jobs.dependencies import files_read, resume_facts
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.journal import Journal, open_journal
from lenbeam.jobs.locks import lock_file, lock_folder
from lenbeam.jobs.pair import STANDARD_STREAM
from lenbeam.jobs.paths import check_job_apart
from lenbeam.jobs.reading import JobFile, check_files
from lenbeam.jobs.report import Report
from lenbeam.jobs.stream import UnitStream
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Plan

Engine = Callable[[Plan, Iterator[Input]], Iterator[Translation]]
Progress = Callable[[int, int], object]  # It is told how many units are done, and of how many.


def translate_here(plan: Plan, inputs: Iterator[Input]) -> Iterator[Translation]:
    return Call(plan).stream(inputs)


def run_job(
    job: FileJob,
    plan: Plan,
    report: Report,
    progress: Progress | None = None,
    engine: Engine | None = None,
) -> None:
    """`progress` takes the place of the bar, and an `engine` that of this process's own models."""
    call = Call(plan)
    check_job_apart(job.pairs, job.output_name, files_read(call))
    files = [JobFile(job, pair, call) for pair in job.pairs]
    unit_count = check_files(files)
    report.characters = sum(file.characters for file in files)
    _tell_of_exceptions(job, files, report)

    translate = partial(engine or translate_here, plan)
    with (
        writing(job.output_name),
        _locked_journal(job, files, call, report) as journal,
        _unit_counter(job, unit_count, progress) as count_unit,
        closing(UnitStream(files, translate, journal, count_unit)) as stream,
    ):
        for file in files:
            translated = choices.joined(stream.next_file())
            _write(file, _output_parts(job, plan, file, translated, report))
            report.counts += file.parsed().document.counts
            file.release()
        stream.finish()
    report.close()


def _tell_of_exceptions(job: FileJob, files: Sequence[JobFile], report: Report) -> None:
    for name in job.unsupported:
        report.tell(f"lenbeam: skipping {name}, whose format is not supported")
    report.counts["file was skipped", "files were skipped"] += len(job.unsupported)
    for file in files:
        if file.falls_back_to_lines:
            name = file.pair.name
            report.tell(f"lenbeam: text handling is off, so {name} is read as plain lines")


@contextmanager
def _locked_journal(
    job: FileJob, files: Sequence[JobFile], call: Call, report: Report
) -> Iterator[Journal | None]:
    """Holds the lock on the output. Only a job that could be resumed has a journal."""
    is_resumable = job.is_resumable()
    if job.resume and not is_resumable:
        raise OptionError("--resume needs a file or a folder for both -i and -o")
    with _lock(job) as record:
        if record is None or not is_resumable:
            yield None
            return
        digests = [file.snapshot.digest for file in files if file.snapshot]
        facts = resume_facts(job, call, digests)
        name = job.output_name
        with open_journal(record, name, facts, report.tell, resume=job.resume) as journal:
            yield journal


def _lock(job: FileJob) -> AbstractContextManager[BinaryIO | None]:
    outputs = [Path(pair.output_name) for pair in job.pairs if pair.can_replace_output()]
    if job.is_folder:
        return lock_folder(Path(job.output_name), outputs)
    if outputs:
        return lock_file(outputs[0])
    return nullcontext()


@contextmanager
def _unit_counter(
    job: FileJob, total: int, progress: Progress | None
) -> Iterator[Callable[[], object]]:
    """Gives what to call after each unit."""
    if progress:
        done = itertools.count(1)
        progress(0, total)
        yield lambda: progress(next(done), total)
        return
    is_typed = not job.pairs[0].can_reread_input() and sys.stdin.isatty()
    is_watched = job.output_name == STANDARD_STREAM and sys.stdout.isatty()
    shows_bar = sys.stderr.isatty() and not is_typed and not is_watched
    with tqdm(total=total or None, unit=" lines", disable=not shows_bar) as bar:
        yield bar.update


def _output_parts(
    job: FileJob, plan: Plan, file: JobFile, translated: Translated, report: Report
) -> Iterator[str | bytes]:
    document = file.parsed().document
    note = partial(report.note, file.pair.name)
    if job.describes:
        return describe(document.described(translated), note, plan.options.n_best)
    if not document.streams:
        translated = iter(list(translated))
    return document.render(translated, note)


def _write(file: JobFile, parts: Iterator[str | bytes]) -> None:
    is_piped = file.snapshot is None or not file.pair.can_replace_output()
    with file.pair.open_output() as output:
        for part in parts:
            output.write(part.encode() if isinstance(part, str) else part)
            if is_piped:  # Somebody may be waiting for this very line.
                output.flush()
        if file.snapshot and file.snapshot.has_changed():
            raise LenbeamError(f"{file.pair.name} changed while it was being translated")
