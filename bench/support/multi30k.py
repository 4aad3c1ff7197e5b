"""Trains the example models on Multi30k."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from msgspec.structs import replace

from lenbeam._util.machine import usable_cores
from lenbeam.training.config import Config, read_config
from lenbeam.training.run import train

FOLDER = click.Path(path_type=Path, file_okay=False)


def config_for(variant: str, multi30k: Path, output: Path, example: str = "multi30k") -> Config:
    config = read_config(Path(__file__).parents[2] / "examples" / f"{example}.toml")
    files = replace(
        config.data,
        train_source=(multi30k / "train.de",),
        train_target=(multi30k / "train.en",),
        validation_source=multi30k / "val.de",
        validation_target=multi30k / "val.en",
    )
    # Runs side by side use the cores better than one run's threads do.
    training = replace(config.training, threads=1)
    return replace(config, variant=variant, output=output / variant, data=files, training=training)


def train_all(configs: list[Config]) -> None:
    """A run that is done is only looked at."""
    workers = min(usable_cores(), len(configs))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train, configs))
