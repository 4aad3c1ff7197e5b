"""Checks a job's files, translates what they need as one stream, and writes each file whole."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from lenbeam._util.outputs import FOLDER_JOURNAL, JOURNAL, hidden_file, writing
from lenbeam._util.progress import counting_lines
from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Translated
from lenbeam.formats.messages import choices
from lenbeam.formats.outline import MergeError
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.journal import Journal
from lenbeam.jobs.locks import lock_file, lock_folder
from lenbeam.jobs.pair import STANDARD_STREAM
from lenbeam.jobs.paths import check_job_apart
from lenbeam.jobs.reading import JobFile, check_files
from lenbeam.jobs.report import Report
from lenbeam.jobs.rerun.models import JobModels, Loading
from lenbeam.jobs.rerun.output import OutputChangedError, RefusalError
from lenbeam.jobs.rerun.planning import may_replace, refusal
from lenbeam.jobs.rerun.updates import Refuse
from lenbeam.jobs.site.copies import Copy
from lenbeam.jobs.site.links import linked_anchors
from lenbeam.jobs.site.orphans import orphans
from lenbeam.jobs.stream import Recaller, UnitStream, recaller
from lenbeam.jobs.workers.local import translate_on_machine
from lenbeam.jobs.workers.shares import Translate
from lenbeam.translate.plan import Plan

LINE_CHARACTERS = 128  # About those of a sentence of news.
MOST_LINES_OF_A_TEXT = 16  # A text is never shared out, so a few huge ones make no large job.

Progress = Callable[[int, int], object]  # It is told how many units are done, and of how many.


def run_job(
    job: FileJob,
    plan: Plan,
    report: Report,
    *,
    progress: Progress | None = None,
    translate: Translate = translate_on_machine,
    loading: Loading = nullcontext,
    keeps_journal: bool = False,
) -> None:
    """`progress` takes the place of the bar. A journal that is kept waits for `remove_journal`.

    An output that is refused stays as it is. RefusalError is raised once the others are done.
    """
    check_job_apart(job.written, job.output_name, [])
    models = JobModels(job, plan, loading)
    anchors = linked_anchors(job)
    files = [JobFile(job, pair, models, anchors.get(pair, frozenset())) for pair in job.pairs]
    run = _Run(job, models, report, progress, translate)
    if job.checks:
        run.list_pending(files)
    else:
        run.update(files, keeps_journal=keeps_journal)
    # Where an output is simply replaced, all its texts are new, and a filter should say nothing.
    report.close(tells_outcomes=models.names_memory or any(file.is_recorded() for file in files))
    if run.refusals:
        raise RefusalError.of_all(run.refusals)


def remove_journal(job: FileJob) -> None:
    """For a job on one file, which has kept it in case a later job of the same command stopped."""
    if not job.checks and hidden_file(job.output_name, JOURNAL).exists():
        with writing(job.output_name), lock_file(Path(job.output_name)) as journal:
            journal.truncate(0)


class _Run:
    def __init__(
        self,
        job: FileJob,
        models: JobModels,
        report: Report,
        progress: Progress | None,
        translate: Translate,
    ) -> None:
        self._job = job
        self._models = models
        self._report = report
        self._progress = progress
        self._translate = translate
        self._recaller: Recaller | None = None
        self.refusals: list[RefusalError] = []
        self._copies = list(self._planned_copies())

    def list_pending(self, files: Sequence[JobFile]) -> None:
        for file in files:
            update = file.pending_update()
            if isinstance(update, Refuse):
                self.refusals.append(update.error)
            update.list_pending(self._report)
        for copy in self._copies:
            copy.list_pending(self._report)
        for orphan in orphans(self._job):
            orphan.list_pending(self._report)

    def update(self, files: Sequence[JobFile], *, keeps_journal: bool) -> None:
        text_count = check_files(files)
        self._report.characters = sum(file.characters for file in files)
        self._tell_of_exceptions(files)
        with writing(self._job.output_name), self._locked_journal(files) as journal:
            unmerged = self._write_all(files, text_count, journal)
            if unmerged:
                self._write_all(unmerged, check_files(unmerged), journal)
            self._write_copies()
            # Only the journal spares an output with no record a second translation.
            is_needed = keeps_journal and not self._job.is_folder and not files[0].is_recorded()
            is_unwritten = any(isinstance(each, OutputChangedError) for each in self.refusals)
            if journal and not is_needed and not is_unwritten:
                journal.clear()
        for orphan in orphans(self._job):
            orphan.tell(self._report)

    def _planned_copies(self) -> Iterator[Copy]:
        for pair in self._job.copied:
            try:
                yield Copy(pair, keeps_record=self._job.keeps_records)
            except LenbeamError as error:
                self.refusals.append(RefusalError(str(error)))

    def _write_copies(self) -> None:
        for copy in self._copies:
            try:
                copy.write(self._report)
            except RefusalError as error:
                self.refusals.append(error)

    def _write_all(
        self, files: Sequence[JobFile], text_count: int, journal: Journal | None
    ) -> list[JobFile]:
        """Returns those whose merge has failed, and which may be written anew."""
        unmerged = []
        recall = self._recall(files) if text_count or self._is_piped() else None
        lines = None if self._is_piped() else _lines_worth(files, text_count)
        stream = UnitStream(files, self._models, self._translate, lines, journal, recall)
        with self._unit_counter(text_count) as count_unit, closing(stream):
            for file in files:
                translated = choices.joined(stream.next_file(count_unit))
                try:
                    self._write(file, translated)
                except RefusalError as error:
                    self.refusals.append(error)
                except MergeError as error:
                    assert file.output
                    if may_replace(self._job, file.output, error):
                        file.may_merge = False
                        unmerged.append(file)
                    else:
                        self.refusals.append(refusal(file.output, error))
                for _ in translated:  # The end of the file, if nothing has read up to it.
                    pass
                file.release()
            stream.finish()
        return unmerged

    def _recall(self, files: Sequence[JobFile]) -> Recaller | None:
        """What people have written in any of the outputs counts as the last of the memories."""
        if self._recaller is None:
            corrections = [entry for file in files for entry in file.corrections()]
            if corrections or self._models.names_memory:
                self._recaller = recaller(self._models, corrections)
        return self._recaller

    def _is_piped(self) -> bool:
        return not self._job.pairs[0].can_reread_input()

    def _write(self, file: JobFile, translated: Translated) -> None:
        update = file.planned().update
        if isinstance(update, Refuse):
            raise update.error
        parts = update.new_output(translated, self._report)
        output = file.output
        if parts is not None:
            opened = output.replacing(update.new_record) if output else file.pair.open_output()
            with opened as target:
                _write_parts(parts, target, flushes=output is None or file.snapshot is None)
                file.check_unchanged()
        elif output and update.writes:
            record = update.new_record()
            if record and record != output.record:
                output.replace_record(record)
        update.tell(self._report)

    def _tell_of_exceptions(self, files: Sequence[JobFile]) -> None:
        report = self._report
        skipped = [] if self._job.copied else self._job.unsupported
        for name in skipped:
            report.tell(f"lenbeam: skipping {name}, whose format is not supported")
        report.counts["file was skipped", "files were skipped"] += len(skipped)
        for file in files:
            if file.writes and file.reads_page_as_lines():
                name = file.pair.name
                report.tell(f"lenbeam: text handling is off, so {name} is read as plain lines")
            output = file.output
            if output and output.has_record and not output.record and file.writes:
                report.tell(f"lenbeam: {output.record_path} is damaged, and counts as absent")
            has_texts_to_keep = output and output.digest and not self._job.force
            record = output.record if output and has_texts_to_keep else None
            if record and not record.is_of_copy and record.model != self._models.model_hash:
                advice = "from another model, memory or search; --force translates them again"
                report.counts[f"file has texts {advice}", f"files have texts {advice}"] += 1

    @contextmanager
    def _locked_journal(self, files: Sequence[JobFile]) -> Iterator[Journal | None]:
        """Holds the lock on the output. Only a job that could be resumed has a journal."""
        if not self._has_work(files):
            yield None
            return
        with self._lock() as lock:
            for file in self._with_copies(files):
                if file.output:
                    file.output.clear_up()
            journal = Journal(lock) if lock and self._job.is_resumable() else None
            try:
                yield journal
            except (SystemExit, KeyboardInterrupt):
                if journal and not journal.is_empty:
                    self._report.tell("lenbeam: stopped; the same command carries on from here")
                raise

    def _has_work(self, files: Sequence[JobFile]) -> bool:
        """A run with none touches nothing, not even a folder's time."""
        for file in self._with_copies(files):
            if file.writes or (file.output and file.output.has_leftovers()):
                return True
        ending = FOLDER_JOURNAL if self._job.is_folder else JOURNAL
        is_refused = any(isinstance(file.planned().update, Refuse) for file in files)
        return not is_refused and hidden_file(self._job.output_name, ending).exists()

    def _with_copies(self, files: Sequence[JobFile]) -> list[JobFile | Copy]:
        return [*files, *self._copies]

    def _lock(self) -> AbstractContextManager[BinaryIO | None]:
        job = self._job
        outputs = [Path(pair.output_name) for pair in job.written if pair.can_replace_output()]
        if job.is_folder:
            return lock_folder(Path(job.output_name), outputs)
        if outputs:
            return lock_file(outputs[0])
        return nullcontext()

    @contextmanager
    def _unit_counter(self, total: int) -> Iterator[Callable[[], object]]:
        """Gives what to call after each unit."""
        job = self._job
        progress = self._progress
        if progress:
            done = itertools.count(1)
            progress(0, total)
            yield lambda: progress(next(done), total)
            return
        is_piped = self._is_piped()
        is_typed = is_piped and sys.stdin.isatty()
        is_watched = job.output_name == STANDARD_STREAM and sys.stdout.isatty()
        shows_bar = not is_typed and not is_watched and (total > 0 or is_piped)
        with counting_lines(total or None, is_shown=shows_bar) as count_line:
            yield count_line


def _lines_worth(files: Sequence[JobFile], text_count: int) -> int:
    """A paragraph costs as much as its sentences would, each on a line."""
    lines = sum(file.characters for file in files) // LINE_CHARACTERS
    return min(max(lines, text_count), MOST_LINES_OF_A_TEXT * text_count)


def _write_parts(parts: Iterable[bytes], target: BinaryIO, *, flushes: bool) -> None:
    for part in parts:
        target.write(part)
        if flushes:  # Somebody may be waiting for this very line.
            target.flush()
