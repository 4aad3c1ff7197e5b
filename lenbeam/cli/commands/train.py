"""lenbeam train"""

from pathlib import Path

import click
from msgspec.structs import replace

from lenbeam._util.checks import require_extra
from lenbeam.cli.sections import OptionWithoutRange
from lenbeam.cli.shared import FILE
from lenbeam.training.config import MAX_COUNT, read_config

EXAMPLES = """\b
Examples:
  lenbeam train examples/multi30k.toml
  lenbeam train examples/multi30k.toml --steps 500
"""


@click.command(epilog=EXAMPLES, short_help="Train a translation model, or resume a run.")
@click.argument("config", type=FILE, metavar="CONFIG.toml")
@click.option(
    "--steps",
    cls=OptionWithoutRange,
    type=click.IntRange(1, MAX_COUNT),
    metavar="N",
    help="Train up to this step.  [default: the config's]",
)
def train(config: Path, steps: int | None) -> None:
    """Train a translation model, or go on with a run that was stopped.

    The config names the data and the model's shape. lenbeam's source has some in examples/, and
    docs/training.md lists the keys.
    """
    settings = read_config(config)
    if steps:
        settings = replace(settings, training=replace(settings.training, steps=steps))
    settings.data.check_present()
    require_extra("train", "torch", "sacrebleu", "tensorboard")
    from lenbeam.training import run

    run.train(settings)
