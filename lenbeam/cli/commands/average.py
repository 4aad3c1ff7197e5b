"""lenbeam average"""

from pathlib import Path

import click

from lenbeam._util.progress import say
from lenbeam.cli.shared import FILE
from lenbeam.training import averaging

EXAMPLES = """\b
Examples:
  lenbeam average runs/multi30k/checkpoints/step-*.safetensors -o runs/averaged
"""


@click.command(epilog=EXAMPLES)
@click.argument("checkpoints", type=FILE, metavar="CHECKPOINT...", nargs=-1, required=True)
@click.option("-o", "--output", type=FILE, metavar="FOLDER", required=True, help="A new folder.")
def average(checkpoints: tuple[Path, ...], output: Path) -> None:
    """Average the weights of a run's checkpoints into a model."""
    averaging.average(checkpoints, output)
    say(f"wrote {output}")
