"""lenbeam translate"""

import functools
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from lenbeam import OptionError, Sampling
from lenbeam._util.checks import require_extra
from lenbeam._util.progress import say
from lenbeam.cli import process, shared
from lenbeam.cli.shared import FILE, PLACE, open_translator, with_alpha
from lenbeam.formats import EXTENSIONS, FORMATS, UNSUPPORTED_EXTENSIONS
from lenbeam.formats.document import FormatOptions
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.report import Report
from lenbeam.jobs.run import run_job
from lenbeam.length.policies import POLICIES
from lenbeam.translator import plan_for


def _warn_of_misnamed_output(job: FileJob) -> None:
    """`-i film.srt -o film.vtt` converts nothing, and no player would open what it writes."""
    pair, written = next(iter(job.formats.items()))
    extension = Path(pair.output_name).suffix.lower()
    input_extension = Path(pair.input_name).suffix.lower()
    if job.describes or written == "text" or extension in (input_extension, ".xml"):
        return
    named = EXTENSIONS.get(extension, "text")
    if extension in UNSUPPORTED_EXTENSIONS or named not in (written, "text"):
        name = pair.output_name
        say(f"lenbeam: formats are not converted, so {name} will be in the format {written}")


@click.command()
@shared.translator_options
@click.option(
    "-i", "--input", "input_path", help="Or a folder.  [default: standard input]", **PLACE
)
@click.option("-o", "--output", "output_path", help="[default: standard output]", **PLACE)
@click.option(
    "--format", "kind", type=click.Choice(list(FORMATS)), help="[default: by the extension]"
)
@click.option(
    "--encoding", default="UTF-8", show_default=True, help="The input's. Output is UTF-8."
)
@click.option("--field", help="The field of JSON Lines, or the column of CSV, to translate.")
@click.option("--output-field", help="Where its translation goes.  [default: in its place]")
@click.option(
    "--output-format",
    type=click.Choice(["same", "jsonl"]),
    default="same",
    help="jsonl gives scores, lengths and flags.",
)
@click.option("--n-best", type=int, default=1, help="With --output-format jsonl: list so many.")
@shared.search_options
@click.option(
    "--length", metavar="POLICY", default="auto", help=f"auto (the default), {', '.join(POLICIES)}."
)
@click.option("--min-length", type=int, help="In tokens, with EOS.")
@click.option("--max-length", type=int, help="[default: 3 times the source's tokens, and 10]")
@click.option("--max-chars", type=int, help="For each line, entry or cue, with spaces.")
@click.option("--max-cps", type=float, help="For subtitles: the most characters a second.")
@click.option("--retime", is_flag=True, help="Lengthen a cue that is over --max-cps into silence.")
@click.option("--retranslate-fuzzy", is_flag=True, help="For gettext: redo the fuzzy entries too.")
@click.option("--isometric", is_flag=True, help="Stay within 10% of the source's characters.")
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@click.option("--replace-unknown", is_flag=True, help="Copy the source word in place of <unk>.")
@click.option("--dictionary", type=FILE, metavar="FILE", help="The same, but look it up first.")
@click.option(
    "--glossary", type=FILE, metavar="FILE", help="Terms and their translations: TSV or CSV."
)
@click.option("--sample", is_flag=True, help="Draw each token. The next four options imply it.")
@click.option("--temperature", type=float, help="[default: 1]")
@click.option("--top-k", type=int, help="Draw from so many of the likeliest tokens.")
@click.option("--top-p", type=float, help="Draw from the likeliest that have this share.")
@click.option("--seed", type=int, help="Draw the same samples each time.")
@click.option(
    "--no-split",
    "split",
    flag_value=False,
    default=True,
    help="Give each line to the model as it is.",
)
@click.option("--resume", is_flag=True, help="Carry on from where a stopped run got to.")
@click.option(
    "--ray", metavar="ADDRESS", help="Translate on a Ray cluster: HOST:PORT, auto or local."
)
def translate(
    *,
    input_path: str,
    output_path: str,
    kind: str | None,
    encoding: str,
    output_format: str,
    resume: bool,
    ray: str | None,
    **options: Any,
) -> None:
    """Translate text, documents, app strings or subtitles."""

    def given(kind: Any) -> dict[str, Any]:
        """Takes the values of a dataclass's fields out of the options."""
        values = {field.name: options.pop(field.name, None) for field in fields(kind)}
        return {name: value for name, value in values.items() if value is not None}

    describes, of_format = output_format == "jsonl", FormatOptions(**given(FormatOptions))
    if options["n_best"] > 1 and not describes:
        raise OptionError("--n-best needs --output-format jsonl, which has room for a list")
    job = FileJob.prepare(
        input_path, output_path, kind, of_format, encoding, describes=describes, resume=resume
    )
    _warn_of_misnamed_output(job)
    # A pipe's writer would die with the terminal, and its cut-off text would pass for whole.
    if job.is_resumable():
        process.outlive_terminal()
    if ray is not None:
        require_extra("--ray", "ray", extra="ray")
        if options["device"] != "cpu":
            raise OptionError("--ray translates on CPUs only")

    drawing = given(Sampling)
    options["sampling"] = Sampling(**drawing) if options.pop("sample") or drawing else None
    options["replace_unknown"] = options.pop("dictionary") or options["replace_unknown"]
    options["length"] = with_alpha(options["length"], options.pop("alpha"))
    translator, engine = open_translator(options), None
    if ray is not None:
        from lenbeam.jobs.ray import translate_on_ray

        engine = functools.partial(translate_on_ray, ray)
    run_job(job, plan_for(translator, **options), Report(names_files=job.is_folder), engine=engine)
