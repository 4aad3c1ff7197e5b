"""lenbeam translate"""

import functools
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from lenbeam import OptionError, Sampling
from lenbeam._util import garbage
from lenbeam._util.checks import check_count, require_extra
from lenbeam._util.progress import say
from lenbeam.cli import process, shared
from lenbeam.cli.sections import CommandWithSections
from lenbeam.cli.shared import FILE, with_alpha
from lenbeam.formats import EXTENSIONS, FORMATS, UNSUPPORTED_EXTENSIONS
from lenbeam.formats.document import FormatOptions
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.pair import STANDARD_STREAM
from lenbeam.jobs.report import Report
from lenbeam.jobs.rerun.output import RefusalError
from lenbeam.jobs.run import remove_journal, run_job
from lenbeam.jobs.selection import Selection
from lenbeam.jobs.workers.local import translate_on_machine
from lenbeam.jobs.workers.shares import Translate
from lenbeam.length.policies import POLICIES
from lenbeam.opening.arguments import TranslatorArguments
from lenbeam.opening.models import Models
from lenbeam.options import MAX_THREADS, memory_paths

TARGET = "{to}"  # In the name of the output, or of a memory.
NEEDS_ATTENTION = 1  # The exit status of --check and --strict.
SECTIONS = {
    "Common options": "--to --from --input --output --model --glossary --memory --preset",
    "Reruns": "--check --strict --force --retranslate-fuzzy",
    "Files": "--format --encoding --field --output-field --output-format --n-best",
    "Folders": "--include --exclude --copy-others",
    "Limits on length": "--max-chars --isometric --max-cps --retime --min-length --max-length",
    "The search": "--beam --length --alpha --no-split",
    "Sampling": "--sample --temperature --top-k --top-p --seed",
    "Unknown words": "--allow-unknown --replace-unknown --dictionary",
    "The model": "--prefix --prompt --predictor --weight --ensemble",
    "The machine": "--threads --processes --precision --device --backend --ray",
}
EXAMPLES = """\b
Examples:
  echo "The house is small." | lenbeam translate --model google-t5/t5-small --to de
  lenbeam translate guide.md --from en --to de -o guide.de.md
  lenbeam translate locales/en.json --from en --to de,fr -o 'locales/{to}.json'
  lenbeam translate film.en.srt --from en --to de --max-cps 17 -o film.de.srt
"""


def _warn_of_misnamed_output(job: FileJob) -> None:
    """`-i film.srt -o film.vtt` converts nothing, and no player would open what it writes."""
    pair, written = next(iter(job.formats.items()))
    extension = pair.output_extension()
    input_extension = Path(pair.input_name).suffix.lower()
    if job.describes or written == "text" or extension in (input_extension, ".xml"):
        return
    named = EXTENSIONS.get(extension, "text")
    if extension in UNSUPPORTED_EXTENSIONS or named not in (written, "text"):
        name = pair.output_name
        say(f"lenbeam: formats are not converted, so {name} will be in the format {written}")


@click.command(cls=CommandWithSections, sections=SECTIONS, epilog=EXAMPLES)
@shared.place_options
@shared.options_for_many_targets
@click.option(
    "--format",
    "kind",
    type=click.Choice(list(FORMATS)),
    metavar="NAME",
    help=f"{', '.join(FORMATS)}.  [default: by the extension]",
)
@click.option(
    "--encoding",
    default="UTF-8",
    show_default=True,
    help="The input's encoding. Output is always UTF-8.",
)
@click.option(
    "--include", metavar="GLOB", multiple=True, help="Translate only these files, as in '*.md'."
)
@click.option("--exclude", metavar="GLOB", multiple=True, help="Ignore these files and folders.")
@click.option("--copy-others", is_flag=True, help="Copy what is not translated, such as pictures.")
@click.option("--field", help="The field of JSON Lines, or the column of CSV, to translate.")
@click.option("--output-field", help="Where its translation goes.  [default: in its place]")
@click.option(
    "--output-format",
    type=click.Choice(["same", "jsonl"]),
    default="same",
    help="jsonl gives scores, lengths and flags.",
)
@click.option(
    "--n-best",
    type=int,
    default=1,
    help="How many translations to give of each line. It needs --output-format jsonl.",
)
@shared.search_options
@click.option(
    "--length",
    metavar="POLICY",
    default="auto",
    help=f"How the length counts in a score: auto (the default), {', '.join(POLICIES)}.",
)
@click.option("--min-length", type=int, help="The fewest tokens in a sentence, with its end token.")
@click.option(
    "--max-length",
    type=int,
    help="The most tokens in a sentence.  [default: 3 times the source's, plus 10]",
)
@click.option(
    "--max-chars", type=int, help="The most characters in each line, entry or cue, with spaces."
)
@shared.reading_speed_options
@click.option("--retranslate-fuzzy", is_flag=True, help="For gettext: redo the fuzzy entries too.")
@click.option("--isometric", is_flag=True, help="Stay within 10% of the source's characters.")
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@click.option("--replace-unknown", is_flag=True, help="Copy the source word in place of <unk>.")
@click.option(
    "--dictionary", type=FILE, metavar="FILE", help="Write the source word's entry for <unk>."
)
@shared.glossary_option
@click.option(
    "--memory",
    metavar="FILE",
    multiple=True,
    help="Translations to use where they match: TMX, PO, XLIFF or TSV. It may be repeated.",
)
@click.option(
    "--sample", is_flag=True, help="Draw each token at random. The next four options imply it."
)
@click.option("--temperature", type=float, help="Above 1, samples vary more.  [default: 1]")
@click.option("--top-k", type=int, help="Draw from so many of the likeliest tokens.")
@click.option(
    "--top-p",
    type=float,
    help="Draw from the likeliest tokens that have this share of the probability.",
)
@click.option("--seed", type=int, help="Draw the same samples each time.")
@click.option(
    "--no-split",
    "split",
    flag_value=False,
    default=True,
    help="Give each line to the model as it is.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing. List what is missing or stale, and exit with 1 if anything is.",
)
@click.option("--strict", is_flag=True, help="Exit with 1 if a line is flagged.")
@click.option(
    "--force",
    is_flag=True,
    help="Translate lenbeam's own texts again, and replace an output that cannot be merged.",
)
@click.option("--resume", is_flag=True, help="Not needed: a stopped run always carries on.")
@click.option(
    "--processes",
    type=int,
    help="How many share the threads.  [default: several for a large job on many cores, or else 1]",
)
@click.option(
    "--ray", metavar="ADDRESS", help="Translate on a Ray cluster: HOST:PORT, auto or local."
)
def translate(
    *,
    input_argument: str | None,
    input_path: str,
    output_path: str,
    kind: str | None,
    encoding: str,
    output_format: str,
    targets: tuple[str, ...],
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    copy_others: bool,
    check: bool,
    strict: bool,
    force: bool,
    resume: bool,
    processes: int | None,
    ray: str | None,
    **options: Any,
) -> None:
    """Translate text, documents, app strings or subtitles."""
    garbage.collect_rarely()
    _check_is_no_sentence(input_argument)
    input_path = shared.named_input(input_argument, input_path)
    describes = output_format == "jsonl"
    format_options = FormatOptions(**_take_fields(options, FormatOptions))
    if options["n_best"] > 1 and not describes:
        raise OptionError("--n-best needs --output-format jsonl, which has room for a list")
    outputs = _outputs(targets, output_path)
    prepare = functools.partial(
        FileJob.prepare,
        input_path,
        requested_format=kind,
        format_options=format_options,
        encoding=encoding,
        describes=describes,
        resume=resume,
        force=force,
        checks=check,
        selection=Selection(input_path, include, exclude, copies_others=copy_others),
        shared_memories=_shared_memories(options["memory"], outputs),
    )
    jobs = {target: prepare(name) for target, name in outputs.items()}
    first_job = next(iter(jobs.values()))
    if len(jobs) > 1 and not first_job.pairs[0].can_reread_input():
        raise OptionError("several targets need a file or a folder for -i")
    for target, job in jobs.items():
        if TARGET in output_path and job.pairs[0].is_in_place():
            raise OptionError(f"the output for {target} is the input: leave it out of --to")
    _warn_of_misnamed_output(first_job)
    # A pipe's writer would die with the terminal, and its cut-off text would pass for whole.
    if first_job.is_resumable():
        process.outlive_terminal()
    where = _where_to_translate(ray, processes, options["device"])
    plans = _plans(list(jobs), options, needs_model=not check)
    if input_path == STANDARD_STREAM and sys.stdin.isatty():
        _say_how_to_type()

    run = functools.partial(run_job, translate=where, loading=process.libraries_silenced)
    makes_folders = TARGET in output_path and not check
    reports = _run_each(list(jobs.values()), plans, run, makes_folders=makes_folders)
    if any(report.pending or (strict and report.flags) for report in reports):
        sys.exit(NEEDS_ATTENTION)


def _run_each(
    jobs: list[FileJob], plans: list[Any], run: Callable[..., object], *, makes_folders: bool
) -> list[Report]:
    """Runs each target's job. An output that is refused does not stop the others."""
    are_several = len(jobs) > 1
    reports = []
    finished = []
    refusals = []
    for job, plan in zip(jobs, plans, strict=True):
        report = Report(names_files=job.is_folder, name=job.output_name if are_several else "")
        reports.append(report)
        if makes_folders:
            Path(job.output_name).parent.mkdir(parents=True, exist_ok=True)
        try:
            run(job, plan, report, keeps_journal=are_several)
            finished.append(job)
        except RefusalError as error:
            refusals.append(error)
    if are_several:
        for job in finished:
            remove_journal(job)
    if refusals:
        raise RefusalError.of_all(refusals)
    return reports


def _check_is_no_sentence(argument: str | None) -> None:
    """Other translators' commands take the text itself."""
    if argument and " " in argument and not os.path.lexists(argument):
        raise OptionError(
            f"there is no file {argument!r:.200}. To translate a text, pipe it in: "
            "echo TEXT | lenbeam translate ..."
        )


def _say_how_to_type() -> None:
    last_keys = "Ctrl-Z and Enter" if os.name == "nt" else "Ctrl-D"
    say(f"lenbeam: waiting for text. Type it and end with {last_keys}, or give a file's name.")


def _take_fields(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Takes the values of a dataclass's fields out of the options."""
    values = {field.name: options.pop(field.name, None) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}


def _outputs(targets: tuple[str, ...], output_path: str) -> dict[str | None, str]:
    """Returns the output of each target. With no --to, the model's own target is None."""
    codes = [code.strip() for value in targets for code in value.split(",")]
    if "" in codes and len(codes) > 1:
        raise OptionError("--to has an empty code: write the list as in de,fr")
    if TARGET in output_path and not codes:
        raise OptionError(f"-o has {TARGET}, so it needs --to")
    if TARGET not in output_path and len(set(codes)) > 1:
        raise OptionError(f"with several targets, -o needs {TARGET}, as in 'locales/{TARGET}.json'")
    if not codes:
        return {None: output_path}
    return {code: output_path.replace(TARGET, code) for code in codes}


def _shared_memories(names: tuple[str, ...], targets: Collection[str | None]) -> tuple[Path, ...]:
    if None in targets and any(TARGET in name for name in names):
        raise OptionError(f"--memory has {TARGET}, so it needs --to")
    return memory_paths([name for name in names if TARGET not in name and len(targets) > 1])


def _plans(targets: list[str | None], options: dict[str, Any], *, needs_model: bool) -> list[Any]:
    """Returns each target's plan. They share their models, and none is loaded yet."""
    drawing = _take_fields(options, Sampling)
    options["sampling"] = Sampling(**drawing) if options.pop("sample") or drawing else None
    options["replace_unknown"] = options.pop("dictionary") or options["replace_unknown"]
    options["length"] = with_alpha(options["length"], options.pop("alpha"))
    options["target"] = targets[0]
    if needs_model:
        shared.check_names_model(options)
    models = Models(TranslatorArguments(**shared.take_translator_arguments(options)))
    names = options.pop("memory")
    plans: list[Any] = []
    for target in targets:
        memory = [name.replace(TARGET, target or "") for name in names] or None
        plans.append(models.plan(target=target if plans else None, memory=memory, **options))
    return plans


def _where_to_translate(ray_address: str | None, processes: int | None, device: str) -> Translate:
    if ray_address is None:
        if processes is not None:
            check_count("--processes", processes, MAX_THREADS)
        return functools.partial(translate_on_machine, processes=processes)
    require_extra("--ray", "ray", extra="ray")
    if device != "cpu":
        raise OptionError("--ray translates on CPUs only")
    if processes is not None:
        raise OptionError("--processes is for this machine alone, and does not go with --ray")
    from lenbeam.jobs.workers.ray import translate_on_ray

    return functools.partial(translate_on_ray, ray_address)
