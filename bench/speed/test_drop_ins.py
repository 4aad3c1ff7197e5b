"""The drop-in replacements against their originals: the same answers, and how much sooner."""

import pytest
import sacrebleu
from transformers import AutoTokenizer

from bench.contenders import MODEL, PREFIX, Contender, fastest, with_ctranslate2
from bench.support.shapes import converted
from lenbeam import Translator
from lenbeam._util.machine import usable_cores

LOOK_ALIKE = "lenbeam.compat.ctranslate2"
NEAR_TIE = 1e-3
SUMMARISER = "facebook/bart-large-cnn"


def race_generate(race, model, lines, **settings):
    """Gives the texts of each, and how many lines have the original's ids in float32."""
    precisions = {"generate": None, "accelerate": "float32", "accelerate, int8": "int8"}
    outputs = race(
        {
            k: Contender("generate", model, accelerated=v, warm_up=1, **settings)
            for k, v in precisions.items()
        },
        lines,
    )
    pairs = zip(lines, outputs["accelerate"], outputs["generate"], strict=True)
    others = [line for line, ours, theirs in pairs if ours[1] != theirs[1]]
    same = len(lines) - len(others)
    print(f"The same ids on {same} of {len(lines)}")
    if others:  # Scores are asked for only now, because keeping them slows the original.
        settings["options"] |= {"return_dict_in_generate": True, "output_scores": True}
        scored = (
            Contender("generate", model, accelerated=each, warm_up=1, **settings).translate(others)
            for each in (None, "float32")
        )
        assert max(abs(a[2] - b[2]) for a, b in zip(*scored, strict=True)) < NEAR_TIE
    return {name: [each[0] for each in found] for name, found in outputs.items()}, same


@pytest.mark.parametrize("model", [MODEL, "google/flan-t5-small"])
def test_accelerate(race, workload, model):
    options = {"num_beams": 4, "max_new_tokens": 200, "early_stopping": True}
    texts, same = race_generate(race, model, workload[0], prefix=PREFIX, batch=32, options=options)
    for name, found in texts.items():
        print(f"{name}: BLEU {sacrebleu.corpus_bleu(found, [workload[1]]).score:.2f}")
    assert same >= 0.99 * len(workload[0])


def test_summaries(race, whole_test_set):
    """The test set keeps its articles in order, so a run of its lines is a real passage."""
    passages = [" ".join(whole_test_set[0][i : i + 20]) for i in range(0, 3000, 300)]
    texts, same = race_generate(race, SUMMARISER, passages, prefix="", batch=10, options={})
    found = Translator(SUMMARISER, precision="float32").translate(passages, split=False)
    alike = sum(a.text == b.strip() for a, b in zip(found, texts["generate"], strict=True))
    print(f"Translator gives the same text for {alike} of {len(passages)}")
    assert same == len(passages)


def test_translate_batch(race, workload, tmp_path):
    with_ctranslate2.convert(MODEL, tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    lines = [" ".join([*tokenizer.tokenize(PREFIX + line), "</s>"]) for line in workload[0]]
    settings = {
        "options": {"beam_size": 4},
        "inter_threads": usable_cores(),
        "intra_threads": 1,
        "batch": 16,
    }
    contenders = {
        name: Contender("translate_batch", str(tmp_path), library=name, **settings)
        for name in ("ctranslate2", LOOK_ALIKE)
    }
    same = sum(a == b for a, b in zip(*race(contenders, lines).values(), strict=True))
    print(f"The same tokens on {same} of {len(lines)} lines")
    assert same >= 0.99 * len(lines)


@pytest.mark.parametrize("name", converted.SHAPES)
def test_shapes(race, workload, tmp_path, name):
    """Every output has 30 tokens."""
    converted.save(shape := converted.SHAPES[name], tmp_path)
    lines, cores = list(map(" ".join, converted.sources(shape, workload[0]))), usable_cores()
    fixed = {"options": converted.SEARCH, "compute_type": "int8", "warm_up": 2}
    threads = [{"inter_threads": a, "intra_threads": b} for a, b in [(cores, 1), (1, cores)]]
    choices = [threads, [{"batch": size} for size in (32, 16, 64)]]
    contenders = {
        "ctranslate2": fastest(
            "translate_batch", str(tmp_path), lines, fixed | {"library": "ctranslate2"}, choices
        ),
        LOOK_ALIKE: Contender("translate_batch", str(tmp_path), library=LOOK_ALIKE, **fixed),
    }
    for found in race(contenders, lines).values():
        assert {len(line.split(" ")) for line in found} == {30}


def test_int8_keeps_the_bleu_of_flan_t5_base(whole_test_set):
    sources, references = (lines[::5] for lines in whole_test_set)
    scores = {}
    for precision in ("int8", "float32"):
        translator = Translator("google/flan-t5-base", target="de", precision=precision)
        found = [each.text for each in translator.translate(sources, split=False)]
        scores[precision] = sacrebleu.corpus_bleu(found, [references]).score
    print(f"BLEU on {len(sources)} lines: {scores}")
    assert abs(scores["int8"] - scores["float32"]) <= 0.5
