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

from lenbeam import machine
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.length.policies import POLICIES, Policy, Predicted, choose_policy
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Pipeline
from lenbeam.results import FLAG_MEANINGS
from lenbeam.streaming import translate_stream
from lenbeam.text.files import LineError, read_lines, replacing
from lenbeam.translator import Translator

STANDARD_STREAM = "-"


@click.command()
@click.option("--model", required=True, help="A name on the Hugging Face hub, or a folder.")
@click.option("--from", "source", metavar="CODE", help="The source language.")
@click.option("--to", "target", metavar="CODE", help="The target language, such as de.")
@click.option("--prefix", help="A task prefix of your own, in place of --from and --to.")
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
@click.option("--beam", default=4, show_default=True, help="From 1 to 64.")
@click.option(
    "--length", metavar="POLICY", default="auto", help=f"auto (the default), {', '.join(POLICIES)}."
)
@click.option("--alpha", type=float, help="The weight of the predicted length.")
@click.option("--min-length", default=1, help="In tokens, with EOS.")
@click.option("--max-length", type=int, help="[default: 3 times the source's tokens, and 10]")
@click.option("--allow-unknown", is_flag=True, help="Let the model write <unk>.")
@click.option("--no-split", is_flag=True, help="Give each line to the model as it is.")
@click.option("--precision", metavar="NAME", help="int8 (the default) or float32.")
@click.option("--device", metavar="NAME", default="cpu", show_default=True)
@click.option("--threads", type=int, help="[default: the cores that this process may use]")
@click.option(
    "--backend", metavar="NAME", default="auto", help="auto (the default), native or reference."
)
def translate(
    *,
    input_path: str,
    output_path: str,
    beam: int,
    length: str,
    alpha: float | None,
    min_length: int,
    max_length: int | None,
    allow_unknown: bool,
    no_split: bool,
    **model_options: Any,
) -> None:
    """Translate UTF-8 text: one line out for each line in."""
    options = SearchOptions(
        policy=choose_policy(_with_alpha(length, alpha), lengths_given=False),
        beam=beam,
        min_length=min_length,
        max_length=max_length,
        allow_unknown=allow_unknown,
        split=not no_split,
    )
    name = "standard input" if input_path == STANDARD_STREAM else input_path
    file = _open_input(input_path, name)
    pipeline = Translator(**model_options)._pipeline
    options.check(pipeline.spec.max_target)
    threads = model_options["threads"] or machine.usable_cores()
    try:
        total = _check_ahead(file, name, pipeline, options)
        with _open_output(output_path) as output:
            # A bar would get in the way of someone who types, or who watches the lines arrive.
            quiet = file.isatty() or output.isatty() or not sys.stderr.isatty()
            translations = translate_stream(pipeline, read_lines(file, name), options, threads)
            for number, translation in enumerate(
                tqdm(translations, total=total, unit=" lines", disable=quiet), 1
            ):
                output.write(translation.text.encode() + b"\n")
                output.flush()
                for flag in sorted(translation.flags):
                    tqdm.write(
                        f"lenbeam: {name}, line {number}: {FLAG_MEANINGS[flag]} [{flag}]",
                        sys.stderr,
                    )
    except SentenceError as error:
        raise LineError(name, error.index + 1, error.cause) from None


def _with_alpha(length: str, alpha: float | None) -> str | Policy:
    if alpha is None:
        return length
    if length not in ("auto", "predicted"):
        raise OptionError(f"--alpha belongs to the length policy 'predicted', not to {length!r}")
    return Predicted(alpha)


def _open_input(path: str, name: str) -> BinaryIO:
    # Neither sys.stdin nor closed by us: at exit, both would wait for the thread that reads it.
    try:
        return open(0 if path == STANDARD_STREAM else path, "rb")  # noqa: PTH123
    except OSError as error:
        raise LenbeamError(f"cannot read {name}: {error.strerror}") from None


@contextmanager
def _open_output(path: str) -> Iterator[BinaryIO]:
    standard = path == STANDARD_STREAM
    try:
        with open(1, "wb", closefd=False) if standard else replacing(Path(path)) as output:
            yield output
    except BrokenPipeError:
        raise  # The reader has had enough, as in `| head`. click exits quietly.
    except OSError as error:
        raise LenbeamError(
            f"cannot write {'standard output' if standard else path}: {error.strerror}"
        ) from None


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
