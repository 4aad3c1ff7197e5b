"""The drop-in replacements against their originals: the same answers, and how much sooner."""

import pytest
from transformers import AutoTokenizer

from bench.contenders import MODEL, PREFIX, Contender, fastest, race_contenders
from bench.support.figures import by_cpu
from bench.support.metrics import bleu, percent_same, texts_of
from bench.support.shapes import converted
from lenbeam import Translator
from lenbeam._util.machine import usable_cores

LOOK_ALIKE = "lenbeam.compat.ctranslate2"
NEAR_TIE = 1e-3
# The precision that each gives to `accelerate`.
WAYS_TO_GENERATE = {"generate": None, "accelerate": "float32", "accelerate, int8": "int8"}


def generator(model, way, settings):
    return Contender("generate", model, accelerated=WAYS_TO_GENERATE[way], warm_up=1, **settings)


def race_generate(model, lines, rounds, **settings):
    """Returns the race, and the percentage of lines that have the original's ids in float32."""
    contenders = {way: generator(model, way, settings) for way in WAYS_TO_GENERATE}
    times = race_contenders(contenders, lines, rounds)
    pairs = zip(lines, times.outputs["accelerate"], times.outputs["generate"], strict=True)
    differing = [line for line, ours, theirs in pairs if ours.ids != theirs.ids]
    if differing:
        assert_near_ties(model, differing, settings)
    return times, 100 * (1 - len(differing) / len(lines))


def assert_near_ties(model, lines, settings):
    """Scores are asked for only here, because keeping them slows the original."""
    options = settings["options"] | {"return_dict_in_generate": True, "output_scores": True}
    scores = []
    for way in "generate", "accelerate":
        with generator(model, way, settings | {"options": options}) as contender:
            scores.append([each.score for each in contender.translate(lines)])
    assert scores[1] == pytest.approx(scores[0], abs=NEAR_TIE)


@pytest.mark.parametrize("model", [MODEL, "google/flan-t5-small"])
def test_accelerate(figures, workload, rounds, model):
    sources, references = workload
    options = {"num_beams": 4, "max_new_tokens": 200, "early_stopping": True}
    times, same = race_generate(model, sources, rounds, prefix=PREFIX, batch=32, options=options)
    for way, found in times.outputs.items():
        print(f"{way}: BLEU {bleu(texts_of(found), references):.2f}")
    figures.at_least("Lines with the same ids, %", same, 99)
    in_float32 = times.speed_of("accelerate", against="generate")
    figures.at_least("Speed in float32", in_float32, by_cpu(vnni=2.5, without=1.8), goal=3)
    figures.at_least(
        "Speed in int8",
        times.speed_of("accelerate, int8", against="generate"),
        by_cpu(vnni=7, without=3.5),
        goal=by_cpu(vnni=10, without=4.5),
    )


def test_summaries(all_news, rounds, quick):
    """The test set keeps its articles in order, so a run of its lines is a real passage."""
    model = "facebook/bart-large-cnn"
    firsts = [0] if quick else range(0, 3000, 300)
    passages = [" ".join(all_news[0][first : first + 20]) for first in firsts]
    times, same = race_generate(model, passages, rounds, prefix="", batch=10, options={})
    found = Translator(model, precision="float32").translate(passages, split=False)
    wanted = [each.text.strip() for each in times.outputs["generate"]]
    print(f"Translator gives the same text for {percent_same(texts_of(found), wanted):.0f}%")
    assert same == 100


def test_translate_batch(figures, workload, t5_for_ctranslate2, rounds):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    lines = [" ".join([*tokenizer.tokenize(PREFIX + line), "</s>"]) for line in workload[0]]
    settings = {
        "options": {"beam_size": 4},
        "inter_threads": usable_cores(),
        "intra_threads": 1,
        "batch": 16,
    }
    contenders = {
        library: Contender("translate_batch", t5_for_ctranslate2, library=library, **settings)
        for library in ("ctranslate2", LOOK_ALIKE)
    }
    times = race_contenders(contenders, lines, rounds)
    figures.at_least("Lines with the same tokens, %", percent_same(*times.outputs.values()), 99)
    figures.at_least(
        "Speed in float32",
        times.speed_of(LOOK_ALIKE, against="ctranslate2"),
        by_cpu(vnni=1.2, without=1),
        goal=by_cpu(vnni=1.3, without=1.1),
    )


@pytest.mark.parametrize("name", converted.SHAPES)
def test_shapes(figures, workload, tmp_path, rounds, quick, name):
    """Every output has 30 tokens."""
    shape = converted.named(name, quick=quick)
    converted.save(shape, tmp_path)
    folder = str(tmp_path)
    lines = [" ".join(tokens) for tokens in converted.sources(shape, workload[0])]
    fixed = {"options": converted.SEARCH, "compute_type": "int8", "warm_up": 2}
    threads = [
        {"inter_threads": usable_cores(), "intra_threads": 1},
        {"inter_threads": 1, "intra_threads": usable_cores()},
    ]
    choices = [threads, [{"batch": size} for size in (32, 16, 64)]]
    theirs = fixed | {"library": "ctranslate2"}
    contenders = {
        "ctranslate2": fastest("translate_batch", folder, lines, theirs, choices, quick=quick),
        LOOK_ALIKE: Contender("translate_batch", folder, library=LOOK_ALIKE, **fixed),
    }
    times = race_contenders(contenders, lines, rounds)
    for found in times.outputs.values():
        assert {len(line.split(" ")) for line in found} == {30}
    figures.at_least(
        "Speed in int8",
        times.speed_of(LOOK_ALIKE, against="ctranslate2"),
        by_cpu(vnni=2, without=1.6),
        goal=by_cpu(vnni=3, without=2.5),
    )


def test_int8_keeps_the_bleu_of_flan_t5_base(figures, whole_test_set):
    sources, references = (lines[::5] for lines in whole_test_set)
    scores = {}
    for precision in "int8", "float32":
        with Translator("google/flan-t5-base", target="de", precision=precision) as translator:
            found = translator.translate(sources, split=False)
        scores[precision] = bleu(texts_of(found), references)
    print(f"\nBLEU on {len(sources)} lines: {scores}")
    figures.at_most("BLEU between the two", abs(scores["int8"] - scores["float32"]), 0.5)
