"""Speed against llama.cpp, and memory, on news. Only a model's shape sets them."""

import os
import statistics
import subprocess
import sys
from functools import partial

import pytest

from bench.decoders import llama_cpp, shapes
from bench.support.figures import by_cpu
from bench.support.metrics import bleu, texts_of
from bench.support.tables import table
from lenbeam import Translator
from lenbeam._util import cache
from lenbeam.benchmark.timing import timed
from lenbeam.models.loading import load_checkpoint
from lenbeam.translator import plan_for
from tests.support.paths import ROOT

OUTPUT = 32  # The tokens of a German sentence of news. Random weights never end one.
FIXED = {"split": False, "min_length": OUTPUT, "max_length": OUTPUT}
LINES = 128
RIVALS_BATCHES = 16, 32, 64  # In each round, the fastest counts.
LARGEST_BATCHES = {"Hy-MT2-1.8B": 32}  # With 64, a round would take several minutes.


@pytest.fixture
def lines(all_news, quick):
    return all_news[0][::23][: 4 if quick else LINES]


def own_tokens(translator, lines):
    """Returns the mean size of the prompts, less the start that a prompt cache would keep."""
    codec = plan_for(translator).pipeline().codec
    return round(statistics.fmean(len(each) - codec.shared(each) for each in codec.sources(lines)))


def warm(folder, source="en", target="de"):
    translator = Translator(folder, source=source, target=target)
    translator.translate(["It reads the weights."], beam=1, split=False, max_length=2)
    return translator


def race(rounds, ours, theirs):
    """Prints and returns each one's seconds a sentence, in each round."""
    seconds = {name: [] for name in ours | theirs}
    for _ in range(rounds):
        for name, call in ours.items():
            results, taken = timed(call)
            seconds[name].append(taken / len(results))
        for name, call in theirs.items():
            seconds[name].append(call())
    print()
    rows = [[name, f"{1000 * statistics.median(each):,.0f}"] for name, each in seconds.items()]
    table(["", "Milliseconds a sentence"], rows)
    return seconds


def at_its_best(model, prompt, output, largest):
    """Returns llama.cpp's seconds a sentence, in batches of at most that size."""
    batches = {min(batch, largest) for batch in RIVALS_BATCHES}
    return min(llama_cpp.seconds_a_sentence(model, prompt, output, batch) for batch in batches)


def speed(seconds, ours, theirs):
    return [other / own for own, other in zip(seconds[ours], seconds[theirs], strict=True)]


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_a_file(figures, rival, lines, rounds, quick, name):
    model = shapes.named(name, quick=quick)
    translator = warm(shapes.saved(*model))
    batch = min(LARGEST_BATCHES.get(name, max(RIVALS_BATCHES)), len(lines))
    lines = lines[: 2 * batch]
    sizes = own_tokens(translator, lines), OUTPUT, batch
    theirs = {
        kind: partial(at_its_best, llama_cpp.saved(*model, kind), *sizes)
        for kind in ("Q8_0", "Q4_0")
    }
    seconds = race(
        rounds, {"greedy": partial(translator.translate, lines, beam=1, **FIXED)}, theirs
    )
    against_q8, against_q4 = (speed(seconds, "greedy", kind) for kind in theirs)
    figures.at_least(
        "Against Q8_0", against_q8, by_cpu(vnni=3, without=1.8), goal=by_cpu(vnni=3, without=1.8)
    )
    figures.at_least(
        "Against Q4_0",
        against_q4,
        by_cpu(vnni=2.2, without=1.5),
        goal=by_cpu(vnni=1.8, without=1.2),
    )


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_one_sentence(figures, rival, lines, rounds, quick, name):
    model = shapes.named(name, quick=quick)
    translator = warm(shapes.saved(*model))
    line = [sorted(lines, key=len)[len(lines) // 2]]
    sizes = llama_cpp.saved(*model, "Q8_0"), own_tokens(translator, line), OUTPUT, 1
    ours = {
        f"beam {beam}": partial(translator.translate, line, beam=beam, **FIXED) for beam in (1, 4)
    }
    seconds = race(rounds, ours, {"Q8_0": partial(llama_cpp.seconds_a_sentence, *sizes)})
    goal = by_cpu(vnni=1, without=0.8)
    figures.at_least("Beam 4 against greedy Q8_0", speed(seconds, "beam 4", "Q8_0"), 1.2, goal=goal)


def test_the_fast_preset(figures, rival, german_news, rounds, quick):
    """Pruning needs real probabilities, so this is SmolLM2-360M, which ends its own sentences."""
    sources, references = (each[: 4 if quick else LINES] for each in german_news)
    translator = warm(shapes.SMOL.format("360M"), "de", "en")
    results = {}

    def translate(name, **options):
        results[name] = translator.translate(sources, split=False, **options)
        return results[name]

    def by_rival():
        output = round(statistics.fmean(each.length for each in results["greedy"]))
        model = llama_cpp.saved("SmolLM2-360M", shapes.SMOL_360M, "Q8_0")
        return at_its_best(model, own_tokens(translator, sources), output, len(sources))

    ours = {
        "greedy": partial(translate, "greedy", beam=1),
        "fast": partial(translate, "fast", preset="fast"),
    }
    seconds = race(rounds, ours, {"Q8_0": by_rival})
    print({name: f"BLEU {bleu(texts_of(each), references):.1f}" for name, each in results.items()})
    goal = by_cpu(vnni=2, without=1.2)
    floor = by_cpu(vnni=3, without=1.2)
    figures.at_least("Fast against greedy Q8_0", speed(seconds, "fast", "Q8_0"), floor, goal=goal)


PEAK = """
import sys
from bench.contenders import peak_bytes
from lenbeam import Translator
lines = sys.stdin.read().splitlines()
Translator(sys.argv[1], source="en", target="de").translate(lines, beam=1, **{})
print(peak_bytes())
"""


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_the_memory_of_a_first_start(figures, lines, tmp_path, quick, name):
    folder = shapes.saved(*shapes.named(name, quick=quick))
    peak = subprocess.check_output(
        [sys.executable, "-c", PEAK.format(FIXED), folder],
        input="\n".join(lines),
        env=os.environ | {cache.FOLDER_VARIABLE: str(tmp_path)},
        cwd=ROOT,
        text=True,
    )
    weights = load_checkpoint(folder).spec.parameters()
    print(f"\nThe peak is {int(peak) / 1e6:,.0f} MB, and the weights take {weights / 1e6:,.0f} MB.")
    figures.at_most("MB beside the int8 weights", (int(peak) - weights) / 1e6, 500, goal=600)
