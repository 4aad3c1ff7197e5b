"""lenbeam attention"""

import itertools
from pathlib import Path
from typing import Any

import click

from lenbeam.cli.shared import (
    FILE,
    engine_options,
    models_options,
    search_options,
    task_options,
    with_alpha,
)
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.jobs.places import STANDARD_STREAM
from lenbeam.opening import load_pipeline
from lenbeam.placement import require_extra
from lenbeam.text.files import LineError, open_input, read_lines, write_file

MOST_SENTENCES = 10


@click.command()
@models_options
@task_options
@click.option(
    "-i",
    "--input",
    "path",
    metavar="FILE",
    default=STANDARD_STREAM,
    help="[default: standard input]",
)
@click.option("-o", "--output", type=FILE, metavar="PICTURE", required=True, help=".png or .svg")
@search_options
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@engine_options
def attention(
    *,
    path: str,
    output: Path,
    beam: int,
    preset: str,
    alpha: float | None,
    allow_unknown: bool,
    **model: Any,
) -> None:
    """Translate a few sentences, and draw where the model looked."""
    require_extra("attention", "matplotlib")
    if (kind := output.suffix[1:].lower()) not in ("png", "svg"):
        raise OptionError(f"the picture must be a .png or an .svg file, not {output}")
    name = "standard input" if path == STANDARD_STREAM else path
    with open_input(0 if path == STANDARD_STREAM else path, name) as file:
        numbered = (each for each in enumerate(read_lines(file, name), 1) if each[1].strip())
        lines = dict(itertools.islice(numbered, MOST_SENTENCES + 1))
    if len(lines) > MOST_SENTENCES:
        raise LenbeamError(f"a picture takes at most {MOST_SENTENCES} lines, and {name} has more")
    pipeline = load_pipeline(**model)
    options = pipeline.options(
        with_alpha("auto", alpha),
        beam=beam,
        preset=preset,
        allow_unknown=allow_unknown,
        split=True,
        attention=True,
    )
    try:
        prepared = (pipeline.prepare(*each, options)[1] for each in enumerate(lines.values()))
        count = sum(bool(each.source) for sentences in prepared for each in sentences)
        if not 1 <= count <= MOST_SENTENCES:
            found = "more" if count else "none"
            raise LenbeamError(
                f"a picture takes 1 to {MOST_SENTENCES} sentences, and {name} has {found}"
            )
        translations = pipeline.translate(lines.values(), options)
    except SentenceError as error:
        raise LineError(name, list(lines)[error.index], error.cause) from None
    from lenbeam.evaluation.attention import draw_attention

    write_file(output, draw_attention([a for each in translations for a in each.attention], kind))
    for each in translations:
        click.echo(each.text)
