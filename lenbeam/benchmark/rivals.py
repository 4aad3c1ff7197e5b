"""Starts each rival at its best, or says why it cannot take part."""

import importlib.metadata
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from lenbeam._util import machine
from lenbeam.benchmark import conversion, with_ctranslate2, with_transformers
from lenbeam.benchmark.contender import Contender, Settings, fastest_settings
from lenbeam.benchmark.timing import timed
from lenbeam.benchmark.workload import TaskModel
from lenbeam.models.loading import NETWORKS
from lenbeam.models.spec import ModelSpec
from lenbeam.models.storage.hub import ModelFiles

BYTES_FOR_A_WEIGHT = 6  # Four in float32, one in lenbeam's int8, and one for all else.


class Field(NamedTuple):
    """What the rivals are to run."""

    model: TaskModel
    lines: list[str]
    threads: int
    precision: str
    cleanup: ExitStack  # Takes what must last until the race is over.


class Rival(NamedTuple):
    name: str
    packages: tuple[str, ...]  # The first gives its version.
    obstacle: Callable[[TaskModel], str | None]
    start: Callable[[Field], tuple[Contender, str]]  # Also gives its settings, in words.
    rounds: int

    def missing_package(self) -> str | None:
        return next((package for package in self.packages if not find_spec(package)), None)

    def version(self) -> str:
        return importlib.metadata.version(self.packages[0])


def _ctranslate2_obstacle(model: TaskModel) -> str | None:
    return conversion.obstacle(model.checkpoint().spec)


def _start_ctranslate2(field: Field) -> tuple[Contender, str]:
    model = field.model
    folder = field.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lenbeam-bench-"))
    conversion.convert(model.checkpoint(), model.start(), Path(folder), field.precision)

    def start(settings: Settings) -> Contender:
        adapter = with_ctranslate2.__name__
        return Contender(adapter, model, folder=folder, precision=field.precision, **settings)

    def seconds_with(settings: Settings) -> float:
        with start(settings) as contender:
            return timed(contender.translate, field.lines)[1]

    best = fastest_settings(with_ctranslate2.choices(field.threads), seconds_with)
    in_words = "{inter_threads} x {intra_threads} threads, batches of {batch}".format(**best)
    return start(best), f"{field.precision}, {in_words}"


def _transformers_obstacle(model: TaskModel) -> str | None:
    is_package = Path(model.name).is_file()
    config = {} if is_package else ModelFiles(model.name).optional_json("config.json")
    if config.get("model_type") not in NETWORKS:
        return "the model is not in its format"
    spec = model.checkpoint().spec
    assert isinstance(spec, ModelSpec)
    if BYTES_FOR_A_WEIGHT * spec.parameters() > machine.usable_memory():
        return "in float32, it would not fit into this machine's memory beside lenbeam"
    return None


def _start_transformers(field: Field) -> tuple[Contender, str]:
    adapter = with_transformers.__name__
    contender = Contender(adapter, field.model, warm_up=2, threads=field.threads)
    return contender, f"float32, batches of {with_transformers.BATCH_SIZE}"


RIVALS = (
    Rival("CTranslate2", ("ctranslate2",), _ctranslate2_obstacle, _start_ctranslate2, rounds=3),
    # It is so slow that one round is enough, and more would take minutes.
    Rival(
        "transformers",
        ("transformers", "torch"),
        _transformers_obstacle,
        _start_transformers,
        rounds=1,
    ),
)
