"""The lenbeam command."""

import os
import sys
import warnings

import click

from lenbeam import __version__
from lenbeam._util.progress import say
from lenbeam.cli import process
from lenbeam.cli.commands.attention import attention
from lenbeam.cli.commands.average import average
from lenbeam.cli.commands.bench import bench
from lenbeam.cli.commands.evaluate import evaluate
from lenbeam.cli.commands.fit_length import fit_length
from lenbeam.cli.commands.info import info
from lenbeam.cli.commands.models import models
from lenbeam.cli.commands.score import score
from lenbeam.cli.commands.serve import serve
from lenbeam.cli.commands.train import train
from lenbeam.cli.commands.transcribe import transcribe
from lenbeam.cli.commands.translate import translate
from lenbeam.cli.sections import GroupWithSections
from lenbeam.errors import LenbeamError, is_out_of_memory

EXAMPLES = """\b
Examples:
  echo "The house is small." | lenbeam translate --model google-t5/t5-small --to de
  lenbeam translate guide.md --model google-t5/t5-small --to de -o guide.de.md
  lenbeam translate --help
"""


@click.group(
    cls=GroupWithSections,
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="lenbeam %(version)s")
@click.pass_context
def lenbeam(context: click.Context) -> None:
    """Translate text, documents, subtitles and app strings on your own machine."""
    context.with_resource(process.keeping_a_stop())


lenbeam.add_section("Translate", translate, transcribe, serve, models)
lenbeam.add_section("Measure and inspect", bench, info, evaluate, score, attention)
lenbeam.add_section("Fit and train", fit_length, train, average)


def main() -> None:
    process.prepare()
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.showwarning = lambda message, *_, **__: say(f"lenbeam: {message}")
    try:
        lenbeam(prog_name="lenbeam")
    except LenbeamError as error:
        _refuse(str(error))
    except OSError as error:
        cause = error.strerror or str(error)
        _refuse(f"cannot use {error.filename}: {cause}" if error.filename else cause)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        _refuse("there is not enough memory")


def _refuse(message: str) -> None:
    click.echo(f"lenbeam: {message}", err=True)
    process.drop_output()
    sys.exit(process.BAD_INPUT)
