"""The standard workload: t5-small, English to German, newstest2014, text in to text out."""

import functools
from typing import NamedTuple

import pytest
from cpuinfo import get_cpu_info

from bench.contenders import MODEL, Contender, fastest
from bench.support.chart import Point, draw_speeds
from bench.support.figures import by_cpu
from bench.support.metrics import bleu
from bench.support.tables import table
from lenbeam._util.machine import usable_cores
from lenbeam.benchmark import with_ctranslate2
from lenbeam.benchmark.timing import race, with_range
from lenbeam.models.loading import load_checkpoint
from tests.support.paths import ROOT

PICTURE = ROOT / "build/speed.png"
BEAMS = 4, 2, 1
# The adapter of each, and its settings.
DECODERS = {
    "lenbeam int8": ("lenbeam", {"precision": "int8"}),
    "lenbeam, the default call": ("lenbeam", {"precision": "int8", "split": True}),
    "lenbeam fast": ("lenbeam", {"precision": "int8", "preset": "fast"}),
    "lenbeam fast, no predictor": (
        "lenbeam",
        {"precision": "int8", "preset": "fast", "fitted": False},
    ),
    "lenbeam fast, text handling": (
        "lenbeam",
        {"precision": "int8", "preset": "fast", "split": True},
    ),
    "lenbeam float32": ("lenbeam", {"precision": "float32"}),
    "CTranslate2 int8": ("ctranslate2", {"precision": "int8"}),
    "CTranslate2 float32": ("ctranslate2", {"precision": "float32"}),
    "transformers float32": ("transformers", {"threads": usable_cores(), "batch": 32}),
}


class Entrant(NamedTuple):
    decoder: str
    beam: int = 4

    def __str__(self):
        return f"{self.decoder}, beam {self.beam}"


def rival(beam):
    return Entrant("CTranslate2 int8", beam)


class Claim(NamedTuple):
    """How many times as fast. Each pair is for a CPU with VNNI, and for one without."""

    ours: Entrant
    theirs: Entrant
    floors: tuple[float, float]
    goals: tuple[float, float] | None = None

    def judge(self, figures, times):
        speed = times.speed_of(self.ours, against=self.theirs)
        floor = by_cpu(vnni=self.floors[0], without=self.floors[1])
        goal = self.goals and by_cpu(vnni=self.goals[0], without=self.goals[1])
        figures.at_least(f"{self.ours}, against {self.theirs}", speed, floor, goal=goal)


HEADLINE_CLAIMS = [
    Claim(Entrant("lenbeam, the default call"), rival(4), floors=(2.2, 1.5), goals=(3, 2.2)),
    Claim(Entrant("lenbeam fast, text handling"), rival(4), floors=(5, 3.6), goals=(7.5, 5.8)),
    Claim(Entrant("lenbeam int8"), rival(4), floors=(2.2, 1.8), goals=(3.2, 2.4)),
]
INT8_CLAIMS = [
    Claim(Entrant("lenbeam int8", 2), rival(2), floors=(2.1, 1.7)),
    Claim(Entrant("lenbeam int8", 1), rival(1), floors=(1.8, 1.6), goals=(2.6, 2.2)),
    Claim(Entrant("lenbeam fast"), rival(4), floors=(5.2, 4.8), goals=(6, 4.5)),
    # That is the rival's fastest setting within 0.2 BLEU.
    Claim(Entrant("lenbeam fast"), rival(2), floors=(3, 2.6)),
    Claim(Entrant("lenbeam fast, no predictor"), rival(4), floors=(3.6, 3.4)),
]
FLOAT32_CLAIM = Claim(
    Entrant("lenbeam float32"), Entrant("CTranslate2 float32"), floors=(1.2, 1), goals=(1.3, 1.1)
)
TRANSFORMERS_CLAIM = Claim(Entrant("lenbeam int8"), Entrant("transformers float32"), floors=(8, 4))


@pytest.fixture(scope="module")
def contender_for(workload, t5_for_ctranslate2, quick):
    """Starts each entrant once. CTranslate2 gets the settings that are fastest on the workload."""
    choices = with_ctranslate2.choices(usable_cores())
    started = []

    @functools.cache
    def get(entrant):
        adapter, settings = DECODERS[entrant.decoder]
        settings = settings | {"beam": entrant.beam}
        if adapter == "ctranslate2":
            tuned = fastest(
                adapter, t5_for_ctranslate2, workload[0], settings, choices, quick=quick
            )
            started.append(tuned)
        else:
            started.append(Contender(adapter, MODEL, **settings))
        return started[-1]

    yield get
    for contender in started:
        contender.close()


@pytest.fixture(scope="module")
def points():
    """For the chart, which is drawn at the end. An entrant has that of its first race."""
    by_entrant = {}
    yield by_entrant
    if by_entrant:
        cpu = get_cpu_info().get("brand_raw", "a CPU")
        title = f"t5-small, English to German, {usable_cores()} cores of {cpu}"
        draw_speeds(list(by_entrant.values()), title, PICTURE)


@pytest.fixture(scope="module")
def run(contender_for, workload, points):
    """Races those entrants beside CTranslate2 in int8, prints the table, and returns the times."""
    sources, references = workload
    tokenizer = load_checkpoint(MODEL).tokenizer

    def row_of(entrant, times):
        texts = times.outputs[entrant]
        assert len(texts) == len(sources)
        tokens = sum(len(tokenizer.encode(text)) + 1 for text in texts)
        point = Point(*entrant, tokens / times.median(entrant), bleu(texts, references))
        points.setdefault(entrant, point)
        contender = contender_for(entrant)
        return [
            *entrant,
            f"{point.tokens_a_second:,.0f}",
            with_range(times.speed_of(entrant, against=rival(entrant.beam))),
            f"{point.bleu:.2f}",
            f"{contender.peak_megabytes():,.0f}",
            contender.settings.get("batch", ""),
        ]

    def run_and_print(entrants, rounds):
        entrants = [*entrants, *(rival(entrant.beam) for entrant in entrants)]
        calls = {
            each: functools.partial(contender_for(each).translate, sources) for each in entrants
        }
        times = race(calls, rounds)
        against = "Against CTranslate2 int8 at that beam"
        header = ["", "Beam", "Target tokens/s", against, "BLEU", "Peak MB", "Batch"]
        print()
        table(header, [row_of(entrant, times) for entrant in calls])
        return times

    return run_and_print


@pytest.mark.parametrize("claims", [HEADLINE_CLAIMS, INT8_CLAIMS], ids=["headline", "the rest"])
def test_int8(figures, run, rounds, claims):
    times = run([claim.ours for claim in claims], rounds)
    for claim in claims:
        claim.judge(figures, times)


def test_float32(figures, run, rounds):
    times = run([FLOAT32_CLAIM.ours, FLOAT32_CLAIM.theirs], rounds)
    FLOAT32_CLAIM.judge(figures, times)


def test_transformers(figures, run):
    """One round takes minutes, and is enough for so wide a gap."""
    each_beam = [Entrant("transformers float32", beam) for beam in BEAMS]
    times = run([TRANSFORMERS_CLAIM.ours, *each_beam], rounds=1)
    TRANSFORMERS_CLAIM.judge(figures, times)
