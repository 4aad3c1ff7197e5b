"""Files from Python. `import lenbeam` reads this module, so the job is imported by the call."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from types import MappingProxyType
from typing import Any

from lenbeam._util.checks import check_count, check_path
from lenbeam.errors import OptionError
from lenbeam.options import MAX_THREADS
from lenbeam.results import Flag
from lenbeam.translator import Translator, plan_for


class _ProgressError(Exception):
    """Carries an OSError of the caller's past the job, which would take it for a failed write."""


class FileReport(dict[Flag, int]):
    """How many lines, entries or cues of a job have each flag.

    Attributes:
        characters: How many the job's texts had, without their markup.
        counts: How many texts were "new", "changed", "kept", "from memory" and "set aside".
    """

    characters: int = 0
    counts: Mapping[str, int] = MappingProxyType({})


def translate_file(
    translator: Translator,
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str = "UTF-8",
    resume: bool = False,
    force: bool = False,
    record: bool = True,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    copy_others: bool = False,
    processes: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> FileReport:
    """Translates a file or a folder as the command does, but prints nothing. See docs/files.md.

    Args:
        format: By default, the extension tells.
        resume: A stopped job always carries on. This only refuses a job that could not.
        force: As --force, which docs/reruns.md explains.
        record: False leaves no record beside a new output, so a later run cannot update it.
        include, exclude, copy_others: For a folder, as --include, --exclude and --copy-others.
        processes: How many share the translating. By default, a large job on many cores has some.
        progress: It is called with the number of texts done and their total, first with none done.
            If it raises, the job stops, and the output stays as it was.
        options: Those of `Translator.translate`, and those of the formats, such as `max_cps`.

    Raises:
        LenbeamError: The file is malformed or refused, or cannot be read or written.
    """
    from lenbeam._util.progress import say_nothing
    from lenbeam.formats.document import FormatOptions
    from lenbeam.jobs.job import FileJob
    from lenbeam.jobs.report import Outcome, Report
    from lenbeam.jobs.run import run_job
    from lenbeam.jobs.selection import Selection
    from lenbeam.jobs.workers.local import translate_on_machine

    if "target_lengths" in options:
        raise OptionError("target_lengths is for a list of strings, and not for a file")
    if processes is not None:
        check_count("processes", processes, MAX_THREADS)
    input_name = _file_name("path", path)
    output_name = _file_name("output", output)
    format_keywords = {field.name for field in fields(FormatOptions)} & options.keys()
    format_options = FormatOptions(**{name: options.pop(name) for name in format_keywords})
    job = FileJob.prepare(
        input_name,
        output_name,
        format,
        format_options,
        encoding,
        resume=resume,
        force=force,
        keeps_records=record,
        selection=Selection(input_name, include, exclude, copies_others=copy_others),
    )
    report = Report(names_files=job.is_folder, tell=say_nothing)

    def tell_progress(done: int, total: int) -> None:
        try:
            if progress:
                progress(done, total)
        except OSError as error:
            raise _ProgressError(error) from None

    translate = functools.partial(translate_on_machine, processes=processes)
    plan = plan_for(translator, **options)
    try:
        run_job(job, plan, report, progress=tell_progress, translate=translate)
    except _ProgressError as wrapper:
        raise wrapper.args[0] from None
    file_report = FileReport(report.flags)
    file_report.characters = report.characters
    file_report.counts = {str(outcome): report.outcomes[outcome] for outcome in Outcome}
    return file_report


def file_extensions() -> dict[str, str]:
    """Returns the format of each extension that `translate_file` knows, as {".md": "markdown"}."""
    from lenbeam.formats import EXTENSIONS

    return dict(EXTENSIONS)


def _file_name(argument: str, path: str | os.PathLike[str]) -> str:
    """Only the command takes "-" for a standard stream."""
    name = str(check_path(argument, path))
    return "./-" if name == "-" else name
