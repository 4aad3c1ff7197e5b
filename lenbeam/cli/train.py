"""lenbeam train"""

from pathlib import Path

import click

from lenbeam._util.checks import require_extra
from lenbeam.cli.shared import FILE
from lenbeam.training.config import read_config


@click.command(short_help="Train a translation model, or resume a run.")
@click.argument("config", type=FILE, metavar="CONFIG.toml")
def train(config: Path) -> None:
    """Train a translation model, or go on with a run that was stopped."""
    settings = read_config(config)
    require_extra("train", "torch", "sacrebleu", "tensorboard")
    from lenbeam.training import run

    run.train(settings)
