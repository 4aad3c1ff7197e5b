"""lenbeam translate"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click
from tqdm import tqdm

from lenbeam.cli.shared import engine_options, search_options, task_options, with_alpha
from lenbeam.errors import OptionError, SentenceError
from lenbeam.length.policies import POLICIES
from lenbeam.opening import load_pipeline
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Pipeline
from lenbeam.progress import say
from lenbeam.results import FLAG_MEANINGS
from lenbeam.streaming import translate_stream
from lenbeam.text.files import LineError, open_input, read_lines, replacing, writing

STANDARD_STREAM = "-"


@click.command()
@task_options
@click.option(
    "-i",
    "--input",
    "input_path",
    metavar="FILE",
    default=STANDARD_STREAM,
    help="[default: standard input]",
)
@click.option(
    "-o",
    "--output",
    "output_path",
    metavar="FILE",
    default=STANDARD_STREAM,
    help="[default: standard output]",
)
@search_options
@click.option(
    "--length", metavar="POLICY", default="auto", help=f"auto (the default), {', '.join(POLICIES)}."
)
@click.option("--min-length", type=int, help="In tokens, with EOS.")
@click.option("--max-length", type=int, help="[default: 3 times the source's tokens, and 10]")
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@click.option("--no-split", is_flag=True, help="Give each line to the model as it is.")
@engine_options
def translate(
    *,
    input_path: str,
    output_path: str,
    beam: int,
    length: str,
    alpha: float | None,
    min_length: int | None,
    max_length: int | None,
    allow_unknown: bool,
    no_split: bool,
    **model_options: Any,
) -> None:
    """Translate UTF-8 text: one line out for each line in."""
    name = "standard input" if input_path == STANDARD_STREAM else input_path
    # Neither sys.stdin nor closed by us: at exit, both would wait for the thread that reads it.
    file = open_input(0 if input_path == STANDARD_STREAM else input_path, name)
    pipeline = load_pipeline(**model_options)
    options = pipeline.options(
        with_alpha(length, alpha),
        beam=beam,
        min_length=min_length,
        max_length=max_length,
        allow_unknown=allow_unknown,
        split=not no_split,
    )
    try:
        total = _check_ahead(file, name, pipeline, options)
        with _open_output(output_path) as output:
            # A bar would get in the way of someone who types, or who watches the lines arrive.
            quiet = file.isatty() or output.isatty() or not sys.stderr.isatty()
            translations = translate_stream(pipeline, read_lines(file, name), options)
            for number, translation in enumerate(
                tqdm(translations, total=total, unit=" lines", disable=quiet), 1
            ):
                output.write(translation.text.encode() + b"\n")
                output.flush()
                for flag in sorted(translation.flags):
                    say(f"lenbeam: {name}, line {number}: {FLAG_MEANINGS[flag]} [{flag}]")
    except SentenceError as error:
        raise LineError(name, error.index + 1, error.cause) from None


@contextmanager
def _open_output(path: str) -> Iterator[BinaryIO]:
    standard = path == STANDARD_STREAM
    if path.endswith("/"):
        raise OptionError(f"cannot write {path}: it names a folder")
    with (
        writing("standard output" if standard else path),
        open(1, "wb", closefd=False) if standard else replacing(Path(path)) as output,
    ):
        yield output


def _check_ahead(
    file: BinaryIO, name: str, pipeline: Pipeline, options: SearchOptions
) -> int | None:
    """Finds a file's bad lines before hours are spent on its good ones, and counts them all.

    A pipe can be read only once, so it gives None.
    """
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        return None
    start, count = file.tell(), 0
    for count, line in enumerate(read_lines(file, name), 1):
        # Only a long line is worth tokenising twice. The rest are checked in their turn.
        if len(line) > pipeline.spec.max_source // 4:
            pipeline.prepare(count - 1, line, options)
    file.seek(start)
    return count
