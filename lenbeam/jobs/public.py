"""Files from Python. `import lenbeam` reads this module, so the job is imported by the call."""

import os
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from lenbeam._util.checks import check_path
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.results import Flag
from lenbeam.translator import Translator, plan_for


def translate_file(
    translator: Translator,
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str = "UTF-8",
    resume: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> dict[Flag, int]:
    """Translates a file or a folder as the command does, but prints nothing. See docs/files.md.

    Args:
        format: By default, the extension tells.
        progress: Is called with the number of texts done and their total, first with none done.
            If it raises, the job stops, and the output stays as it was.
        options: Those of `Translator.translate`, and those of the formats, such as `max_cps`.

    Returns:
        How many lines, entries or cues have each flag.

    Raises:
        LenbeamError: The file is malformed or refused, or cannot be read or written.
    """
    from lenbeam._util.progress import say_nothing
    from lenbeam.formats.document import FormatOptions
    from lenbeam.jobs.paths import STANDARD_STREAM
    from lenbeam.jobs.report import Report
    from lenbeam.jobs.run import FileJob

    if "target_lengths" in options:
        raise OptionError("target_lengths is for a list of strings, and not for a file")
    names = (str(check_path(*each)) for each in [("path", path), ("output", output)])
    source, target = (f"./{name}" if name == STANDARD_STREAM else name for name in names)
    own = {
        each.name: options.pop(each.name) for each in fields(FormatOptions) if each.name in options
    }
    job = FileJob.prepare(source, target, format, FormatOptions(**own), encoding, resume=resume)
    report = Report(job.places[0].in_folder, say_nothing)
    raised: list[OSError] = []  # The job would take one for a failure to write.

    def tell(done: int, total: int) -> None:
        try:
            if progress:
                progress(done, total)
        except OSError as error:
            raised.append(error)
            raise

    try:
        job.run(plan_for(translator, **options), report, tell)
    except LenbeamError:
        if raised:
            raise raised[0] from None
        raise
    return dict(report.flags)


def file_extensions() -> dict[str, str]:
    """The format of each extension that `translate_file` knows, such as {".md": "markdown"}."""
    from lenbeam.formats import EXTENSIONS

    return dict(EXTENSIONS)
