"""Runs whole jobs with a stand-in for the model, which writes each text in capitals."""

from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

from lenbeam.formats.document import FormatOptions
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.report import Report
from lenbeam.jobs.rerun.record import Record
from lenbeam.jobs.run import run_job
from lenbeam.jobs.selection import Selection
from lenbeam.translator import plan_for
from tests.support.files.documents import fake

JOB_KEYWORDS = "force", "checks", "describes"


class Rerun(NamedTuple):
    seen: list[str]  # What the model was given.
    counts: dict[str, int]  # Those that are not 0.
    said: str
    pending: int


def rerun(translator, source, output, /, change=str.upper, **options):
    """The translator only checks the texts, and names their languages."""
    seen, said = [], []

    def fake_model(call, texts, lines):
        for given in (checked.input for checked in texts):
            seen.extend([given.text] if given.text else [])
            yield fake(given, change)

    def taken(names):
        return {name: options.pop(name) for name in names if name in options}

    format_options = FormatOptions(**taken(field.name for field in fields(FormatOptions)))
    arguments = str(source), str(output), options.pop("format", None), format_options, "UTF-8"
    selection = Selection(str(source), **taken(["include", "exclude", "copies_others"]))
    job = FileJob.prepare(*arguments, selection=selection, **taken(JOB_KEYWORDS))
    report = Report(names_files=job.is_folder, tell=said.append)
    run_job(job, plan_for(translator, **options), report, translate=fake_model)
    counts = {str(outcome): count for outcome, count in report.outcomes.items() if count}
    return Rerun(seen, counts, "\n".join(said), report.pending)


def record_of(output):
    return Path(output).with_name(f".{Path(output).name}.lenbeam")


def asides_of(output):
    return Record.read("record", record_of(output).read_bytes()).asides


def edit(path, old, new):
    """Replaces a text that the file must have, and keeps its line ends."""
    content = path.read_bytes().decode()
    assert old in content, content
    path.write_bytes(content.replace(old, new).encode())
