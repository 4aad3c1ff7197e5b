"""The measurement of `lenbeam bench`."""

import random
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from lenbeam.benchmark.contender import BEAM
from lenbeam.benchmark.rivals import RIVALS, Field, Rival
from lenbeam.benchmark.timing import race, timed
from lenbeam.benchmark.workload import TaskModel, sample
from lenbeam.errors import ModelError, OptionError
from lenbeam.models.loading import load_checkpoint
from lenbeam.translator import Translator, plan_for

SAME_SEARCH = "the rivals' search"
# lenbeam's ways to translate, and the options of each.
CALLS: dict[str, dict[str, Any]] = {
    "the default call": {},
    "--preset fast": {"preset": "fast"},
    SAME_SEARCH: {"beam": BEAM, "length": "norm", "preset": "exact", "split": False},
}
ROUNDS = 3
# A pass of lenbeam's is cut to about this time. With both rivals, all then takes about two minutes.
SECONDS_A_PASS = 1.5
FEWEST_LINES = 32
FEWEST_PROMPTS = 8  # A decoder-only model may take a second for each, and transformers ten.


class RivalResult(NamedTuple):
    name: str
    description: str  # Its version and settings.
    lines_a_second: float
    same_text: float  # The share of lines for which it wrote what lenbeam's same search did.
    speedups: dict[str, float]  # How many times as fast each of CALLS was.


class Comparison(NamedTuple):
    task: str
    lines: int
    words: int
    lines_a_second: dict[str, float]  # For each of CALLS.
    rivals: list[RivalResult]
    absent: dict[str, str]  # Why each other rival took no part.


def compare(
    translator: Translator,
    model_name: str | None,
    lines: list[str] | None,
    *,
    threads: int,
    precision: str,
    say: Callable[[str], None],
) -> Comparison:
    """Without `lines`, it takes its own. Without `model_name`, the model is the catalogue's."""
    pipeline = plan_for(translator).pipeline("bench")
    model = TaskModel(model_name, pipeline.task) if model_name and _is_one(model_name) else None
    if lines is None:
        lines = _own_lines(pipeline.source_language)

    def translate(options: dict[str, Any], part: list[str]) -> list[str]:
        return [each.text for each in translator.translate(part, **options)]

    say("timing lenbeam")
    fewest = FEWEST_PROMPTS if pipeline.spec.is_decoder_only() else FEWEST_LINES
    for options in CALLS.values():  # The first call of each kind prepares its tables.
        translate(options, lines[:fewest])
    lines = _enough(lines, fewest, partial(translate, CALLS[SAME_SEARCH]))
    calls = {name: partial(translate, options, lines) for name, options in CALLS.items()}
    times = race(calls, ROUNDS)

    results = []
    absent = {}
    for rival in RIVALS:
        if package := rival.missing_package():
            absent[rival.name] = f"{package} is not installed"
        elif model is None:
            absent[rival.name] = "it needs --model to name one model"
        elif obstacle := rival.obstacle(model):
            absent[rival.name] = obstacle
        else:
            say(f"timing {rival.name}")
            with ExitStack() as cleanup:
                field = Field(model, lines, threads, precision, cleanup)
                results.append(_race_against(rival, field, calls))
    return Comparison(
        task=str(pipeline.task),
        lines=len(lines),
        words=sum(len(line.split()) for line in lines),
        lines_a_second={name: len(lines) / times.median(name) for name in CALLS},
        rivals=results,
        absent=absent,
    )


def _is_one(model_name: str) -> bool:
    """Tells a model from a folder of models."""
    try:
        load_checkpoint(model_name)
    except ModelError:
        return False
    return True


def _own_lines(language: str) -> list[str]:
    if language != "en":
        raise OptionError(
            f"the sentences that come with lenbeam are English, and this model reads {language!r}: "
            "give a few hundred of your own with -i, one on each line"
        )
    lines = sample("news") + sample("everyday")
    random.Random(0).shuffle(lines)
    return lines


def _enough(lines: list[str], fewest: int, translate: Callable[[list[str]], object]) -> list[str]:
    """Returns the first lines, as many as take about SECONDS_A_PASS."""
    # lenbeam translates a repeated line once, and its rivals would not.
    lines = list(dict.fromkeys(lines))
    count = fewest
    while True:
        seconds = timed(translate, lines[:count])[1]
        if count >= len(lines) or 2 * seconds > SECONDS_A_PASS:
            return lines[: max(round(count * SECONDS_A_PASS / seconds), fewest)]
        count *= 2


def _race_against(rival: Rival, field: Field, calls: dict[str, Any]) -> RivalResult:
    contender, settings = rival.start(field)
    with contender:
        times = race(calls | {rival.name: partial(contender.translate, field.lines)}, rival.rounds)
    pairs = zip(times.outputs[SAME_SEARCH], times.outputs[rival.name], strict=True)
    return RivalResult(
        name=rival.name,
        description=f"{rival.version()}, {settings}",
        lines_a_second=len(field.lines) / times.median(rival.name),
        same_text=statistics.fmean(ours == theirs for ours, theirs in pairs),
        speedups={
            name: statistics.median(times.speed_of(name, against=rival.name)) for name in calls
        },
    )
