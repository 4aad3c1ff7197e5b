"""Decides what an output needs. It loads no model unless that is plainly something to translate."""

import re
from typing import NamedTuple

import xxhash

from lenbeam.errors import LenbeamError, OptionError
from lenbeam.formats import EXTENSIONS, FORMATS
from lenbeam.formats.document import Document, Source
from lenbeam.formats.outline import MergeError, Outline
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.pair import FilePair
from lenbeam.jobs.rerun.models import JobModels, Reading, is_same_language
from lenbeam.jobs.rerun.output import Output, RefusalError
from lenbeam.jobs.rerun.record import Record
from lenbeam.jobs.rerun.updates import MergeInto, Refuse, Update, Write, WriteAndRecord
from lenbeam.languages import name_of, short_code
from lenbeam.translate.language_id.common_words import other_languages

MOST_MERGED_LINES_BYTES = 16 << 20  # A larger file of lines is streamed, and so is not merged.
DESCRIBED = "described"  # The format, in a record, of --output-format jsonl.

_CONFLICT = re.compile(r"(?m)^<{7} (?s:.*?)^>{7} ")


class _ForeignOutputError(LenbeamError):
    """An output is no translation of this source into this language, whoever wrote it."""


class SourceFile(NamedTuple):
    """A job's input. One that is a pipe has no digest, unless it has been read into memory."""

    source: Source
    digest: str | None
    size: int
    linked_anchors: frozenset[str] = frozenset()

    @property
    def version(self) -> str | None:
        """A hash of all that its translation is made from."""
        if not (self.digest and self.linked_anchors):
            return self.digest
        words = " ".join([self.digest, *sorted(self.linked_anchors)])
        return xxhash.xxh3_128_hexdigest(words.encode(errors="replace"))


def keeps_record(job: FileJob, pair: FilePair, output: Output) -> bool:
    """A single file of lines is simply replaced, unless its name says that it is something else."""
    if pair.is_in_place():
        return False
    if job.is_folder or output.has_record:
        return True
    if not job.describes and not FORMATS[job.formats[pair]].load().streams:
        return True
    named = EXTENSIONS.get(pair.output_extension(), "text")
    if named in ("text", "jsonl") or job.requested_format:
        return False
    return pair.can_reread_input() or output.digest is not None  # A pipe need not fit in memory.


class UpdatePlanner:
    """Chooses the Update of one output, and opens its input as a Document of its format.

    Attributes:
        reading: What it has assumed of the models.
    """

    reading: Reading | None = None
    _record: Record | None = None  # That by which it has read the file.

    def __init__(self, job: FileJob, pair: FilePair, models: JobModels, source: SourceFile) -> None:
        self._job = job
        self._pair = pair
        self._models = models
        self._source = source
        self._format_name = job.formats[pair]

    def reads_page_as_lines(self) -> bool:
        """Without text handling nothing can place a page's markup, so its lines go as they are."""
        is_page = self._format_name in ("html", "markdown") and not self._job.requested_format
        return is_page and self.reading is not None and not self.reading.handles_text

    def has_guessed_wrong(self) -> bool:
        """Tells whether the models, or the texts that have been checked since, say otherwise."""
        return self.reading != self._models.reading(self._record)

    def without_record(self, output: Output | None) -> Update:
        job = self._job
        if job.checks and not self._pair.is_in_place():
            raise OptionError(
                f"--check cannot tell whether {self._pair.output_name} is up to date: a stream, or"
                " a single file of lines, has no record. Name its folder with -i and -o"
            )
        self.reading = self._models.reading(is_sure=not job.checks)
        return self._if_writable(Write(self._document(), self._n_best()), output)

    def with_record(self, output: Output, *, may_merge: bool = True) -> Update:
        if output.is_unedited_copy:
            return self._if_writable(self._rewrite(output), output)
        if output.digest in (None, self._source.digest):  # People begin with a copy of the source.
            is_own_copy = output.digest is not None and output.is_unedited
            if not is_own_copy:
                return self._if_writable(self._rewrite(output), output)
        try:
            update = self._merge(output) if may_merge else self._rewrite(output)
        except (MergeError, _ForeignOutputError) as error:
            if not may_replace(self._job, output, error):
                return Refuse(refusal(output, error))
            update = self._rewrite(output)
        return self._if_writable(update, output)

    def merge_into(self, output: Output) -> MergeInto | None:
        """Pairs the output's parts with the source's, even if the source has not changed."""
        update = self._merge(output, may_skip=False)
        return update if isinstance(update, MergeInto) else None

    def _if_writable(self, update: Update, output: Output | None) -> Update:
        replaces = isinstance(update, Write) or (
            isinstance(update, MergeInto) and update.changes_output
        )
        if (
            replaces
            and output
            and output.is_read_only()
            and not (self._job.force or self._job.checks)
        ):
            return Refuse(refusal(output, "it is read-only"))
        return update

    def _rewrite(self, output: Output) -> Update:
        self._record = None
        self.reading = self._models.reading(is_sure=not self._job.checks)
        record = self._new_record(output, renews=True)
        document = self._document()
        if not self._job.keeps_records and not output.has_record:
            return Write(document, self._n_best())
        has_rows = not document.streams or self._source.size <= MOST_MERGED_LINES_BYTES
        return WriteAndRecord(document, self._n_best(), output, record, has_rows)

    def _merge(self, output: Output, *, may_skip: bool = True) -> Update:
        record = self._record = output.record
        self.reading = self._models.reading(record)
        renews = self._job.force
        if record:
            self._check_record(record)
            renews = renews or record.settings != self._models.settings_hash
            if record.source == self._source.version and not renews and may_skip:
                return self._keep(output, record)
        if self._job.describes or (output.size > MOST_MERGED_LINES_BYTES and self._streams()):
            raise MergeError(_no_record(output) if record is None else "its source has changed")

        old = self._read_output(output)
        if not old.has_keys:
            if record is None:
                raise MergeError(_no_record(output))
            if not record.rows or record.is_verbatim == self.reading.handles_text:
                raise MergeError("its source has changed, and its record cannot say where")
        if old.language and not self.reading.languages.is_target(old.language):
            raise _ForeignOutputError(self._other_language(old.language))
        new_record = self._new_record(output, renews=renews)
        document = self._document(old)
        update = MergeInto(document, output, old, new_record, renews=renews, forced=self._job.force)
        if update.writes and not output.is_unedited and not old.language:
            self._check_words(old)
        return update

    def _check_record(self, record: Record) -> None:
        if record.format != self._recorded_format():
            raise _ForeignOutputError(f"it is in another format, {record.format}")
        assert self.reading
        if not is_same_language(self.reading.languages.target, record.target_language):
            # Only the model knows for sure what it makes of a code.
            self.reading = self._models.reading(record, is_sure=not self._job.checks)
        if not is_same_language(self.reading.languages.target, record.target_language):
            raise _ForeignOutputError(self._other_language(record.target_language))

    def _keep(self, output: Output, record: Record) -> Update:
        """Nothing in the source has changed, so whatever is in the output stays."""
        if not output.is_unedited:
            if FORMATS[self._format_name].is_binary:
                self._read_output(output)
            elif output.size <= MOST_MERGED_LINES_BYTES:
                self._check_text(output)
        return Update(kept=record.text_count)

    def _read_output(self, output: Output) -> Outline:
        if not FORMATS[self._format_name].is_binary:
            self._check_text(output)
        try:
            return self._document(source=output.source()).outline()
        except MergeError:
            raise
        except LenbeamError as error:
            raise _ForeignOutputError(_unreadable(output, error)) from None

    def _check_text(self, output: Output) -> None:
        try:
            text = output.source().text()
        except LenbeamError as error:
            raise _ForeignOutputError(_unreadable(output, error)) from None
        conflict = _CONFLICT.search(text) if "<<<<<<<" in text else None
        # A page about git may show one.
        if conflict and b"<<<<<<<" not in self._source.source.data():
            line = text.count("\n", 0, conflict.start()) + 1
            raise _ForeignOutputError(f"it has a merge conflict in line {line}")

    def _check_words(self, old: Outline) -> None:
        """Refuses an output that names no language, and is plainly in a third one."""
        assert self.reading
        source, target, _ = self.reading.languages
        words = " ".join(part.readable() for block in old.blocks for part in block.texts())
        others = other_languages(words, target)
        if others and source not in others:
            raise _ForeignOutputError(self._other_language(others[0]))

    def _other_language(self, code: str) -> str:
        assert self.reading
        target = self.reading.languages.target
        names = [name_of(short_code(each.replace("@", "-"))) for each in (code, target)]
        return f"it is in {names[0]}, and this run is into {names[1]}"

    def _streams(self) -> bool:
        return FORMATS[self._format_name].load().streams

    def _n_best(self) -> int | None:
        return self._models.plan.options.n_best if self._job.describes else None

    def _recorded_format(self) -> str:
        return DESCRIBED if self._job.describes else self._format_name

    def _new_record(self, output: Output, *, renews: bool) -> Record:
        """It goes on naming the model that wrote the texts which stay."""
        assert self.reading
        old = output.record
        return Record(
            format=self._recorded_format(),
            is_verbatim=not self.reading.handles_text,
            source_language=self.reading.languages.source,
            target_language=self.reading.languages.target,
            settings=self._models.settings_hash,
            model=old.model if old and not renews else self._models.model_hash,
            source=self._source.version,
            asides=old.asides if old else [],
        )

    def _document(self, earlier: Outline | None = None, source: Source | None = None) -> Document:
        """Nothing is parsed until it is asked for."""
        assert self.reading
        kind = FORMATS["text" if self.reads_page_as_lines() else self._format_name].load()
        options = self._job.format_options
        document = kind(source or self._source.source, self.reading.languages, options, earlier)
        document.is_verbatim = not self.reading.handles_text
        document.replaces_source = self._pair.is_in_place()
        document.keeps_source = not document.replaces_source
        document.linked_anchors = self._source.linked_anchors
        return document


def may_replace(job: FileJob, output: Output, error: LenbeamError) -> bool:
    """Tells whether an output that cannot be merged may be written anew."""
    return job.force or (isinstance(error, MergeError) and output.is_unedited)


def refusal(output: Output, cause: object) -> RefusalError:
    return RefusalError(
        f"{output.name} is left as it is, because {cause}."
        " --force overrides this, and what it replaces is gone"
    )


def _no_record(output: Output) -> str:
    if not output.has_record:
        return (
            "it has no record, so all of it counts as a person's work."
            f" If you have renamed it, rename its record to {output.record_path.name}."
            " Otherwise, to keep it, move it away, run again, and move it back"
        )
    return (
        f"its record {output.record_path.name} is damaged or has a merge conflict."
        " Restore either version of the record, and run again"
    )


def _unreadable(output: Output, error: LenbeamError) -> str:
    return f"it cannot be read in this format ({str(error).removeprefix(output.name).lstrip(', ')})"
