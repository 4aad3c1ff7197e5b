"""lenbeam translate"""

import functools
import io
import math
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
from lenbeam.errors import OptionError
from lenbeam.jobs.files import Engine, FileJob
from lenbeam.jobs.places import STANDARD_STREAM, find_places
from lenbeam.jobs.streaming import translate_stream
from lenbeam.length.policies import POLICIES
from lenbeam.opening import load_pipeline
from lenbeam.options import MAX_CHARS, Sampling, check_count
from lenbeam.placement import require_extra
from lenbeam.text.dictionary import read_dictionary
from lenbeam.text.formats import FORMATS, format_of
from lenbeam.text.formats.document import Settings

# The formats to which an option belongs.
BELONGS = {"--field": {"jsonl"}, "--output-field": {"jsonl"}, "--max-cps": {"srt", "vtt"}}
SAMPLING = ("temperature", "top_k", "top_p", "seed")


@click.command()
@models_options
@task_options
@click.option(
    "-i",
    "--input",
    "input_path",
    metavar="FILE",
    default=STANDARD_STREAM,
    help="Or a folder.  [default: standard input]",
)
@click.option(
    "-o",
    "--output",
    "output_path",
    metavar="FILE",
    default=STANDARD_STREAM,
    help="[default: standard output]",
)
@click.option(
    "--format", "kind", type=click.Choice(list(FORMATS)), help="[default: by the extension]"
)
@click.option(
    "--encoding", default="UTF-8", show_default=True, help="The input's. Output is UTF-8."
)
@click.option("--field", help="In JSON Lines, the one to translate.  [default: text]")
@click.option("--output-field", help="Where its translation goes.  [default: in its place]")
@click.option(
    "--output-format",
    type=click.Choice(["same", "jsonl"]),
    default="same",
    help="jsonl gives scores, lengths and flags.",
)
@search_options
@click.option(
    "--length", metavar="POLICY", default="auto", help=f"auto (the default), {', '.join(POLICIES)}."
)
@click.option("--min-length", type=int, help="In tokens, with EOS.")
@click.option("--max-length", type=int, help="[default: 3 times the source's tokens, and 10]")
@click.option("--max-chars", type=int, help="For each line, entry or cue, with spaces.")
@click.option("--max-cps", type=float, help="For subtitles: the most characters a second.")
@click.option("--isometric", is_flag=True, help="Stay within 10% of the source's characters.")
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@click.option("--replace-unknown", is_flag=True, help="Copy the source word in place of <unk>.")
@click.option("--dictionary", type=FILE, metavar="FILE", help="The same, but look it up first.")
@click.option("--sample", is_flag=True, help="Draw each token. The next four options imply it.")
@click.option("--temperature", type=float, help="[default: 1]")
@click.option("--top-k", type=int, help="Draw from so many of the likeliest tokens.")
@click.option("--top-p", type=float, help="Draw from the likeliest that have this share.")
@click.option("--seed", type=int, help="Draw the same samples each time.")
@click.option("--no-split", is_flag=True, help="Give each line to the model as it is.")
@click.option("--resume", is_flag=True, help="Carry on from where a stopped run got to.")
@click.option(
    "--ray", metavar="ADDRESS", help="Translate on a Ray cluster: HOST:PORT, auto or local."
)
@engine_options
def translate(
    *,
    input_path: str,
    output_path: str,
    kind: str | None,
    encoding: str,
    field: str | None,
    output_field: str | None,
    output_format: str,
    beam: int,
    length: str,
    preset: str,
    alpha: float | None,
    min_length: int | None,
    max_length: int | None,
    max_chars: int | None,
    max_cps: float | None,
    isometric: bool,
    allow_unknown: bool,
    replace_unknown: bool,
    dictionary: Path | None,
    sample: bool,
    no_split: bool,
    resume: bool,
    ray: str | None,
    **model: Any,
) -> None:
    """Translate text, JSON Lines, subtitles or gettext catalogues."""
    places = find_places(input_path, output_path)
    kinds = {kind or format_of(place.source) for place in places}
    for name, value in zip(BELONGS, (field, output_field, max_cps), strict=True):
        if value is not None and not kinds & BELONGS[name]:
            raise OptionError(f"{name} is for --format {' or '.join(sorted(BELONGS[name]))}")
    _check_values(encoding, max_chars, max_cps)
    if ray is not None:
        require_extra("--ray", "ray", extra="ray")
        if model["device"] != "cpu":
            raise OptionError("--ray translates on CPUs only")

    drawing = {key: value for key in SAMPLING if (value := model.pop(key)) is not None}
    sampling = Sampling(**drawing) if sample or drawing else None
    words = read_dictionary(dictionary) if dictionary else {} if replace_unknown else None

    pipeline = load_pipeline(**model)
    options = pipeline.options(
        with_alpha(length, alpha),
        beam=beam,
        preset=preset,
        min_length=min_length,
        max_length=max_length,
        allow_unknown=allow_unknown,
        split=not no_split,
        isometric=isometric,
        sampling=sampling,
        dictionary=words,
    )
    engine: Engine = functools.partial(translate_stream, pipeline, options=options)
    if ray is not None:
        from lenbeam.jobs.cluster import translate_on_ray

        engine = functools.partial(translate_on_ray, ray, model, options)
    settings = Settings(
        language=pipeline.language,
        field="text" if field is None else field,
        output_field=output_field,
        max_chars=max_chars,
        max_cps=max_cps,
    )
    FileJob(
        places=places,
        output=output_path,
        pipeline=pipeline,
        options=options,
        settings=settings,
        format=kind,
        encoding=encoding,
        describes=output_format == "jsonl",
    ).run(engine, resume=resume)


def _check_values(encoding: str, max_chars: int | None, max_cps: float | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise OptionError(f"there is no text encoding {encoding!r}") from None
    if max_chars is not None:
        check_count("--max-chars", max_chars, MAX_CHARS)
    if max_cps is not None and not 0 < max_cps < math.inf:
        raise OptionError(f"--max-cps must be a number above 0, not {max_cps}")
