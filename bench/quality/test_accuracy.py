"""What speed may not cost, checked on t5-small and real text. `make accuracy` runs it."""

import re

import polib
import pytest

from bench.contenders import MODEL, Contender
from bench.contenders.command import run_command
from bench.support.metrics import bleu, chrf, percent, percent_same, texts_of
from lenbeam import Translator
from lenbeam._util.files import read_file
from lenbeam._util.machine import usable_cores

NEAR_TIE = 1e-4
MOST_WORDS = 4  # Of a short entry.
PLAIN = ["--length", "norm", "--no-split"]
PRESETS = "exact", "fast"


@pytest.fixture(scope="module")
def whole_run(whole_test_set, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    run_command(whole_test_set[0][:1], folder, *PLAIN)  # Packing the weights takes more memory.
    return run_command(whole_test_set[0], folder, *PLAIN)


def test_int8_keeps_the_bleu_of_float32(figures, whole_test_set, whole_run, tmp_path):
    sources, references = whole_test_set
    exact, _ = run_command(sources, tmp_path, *PLAIN, "--precision", "float32")
    int8, float32 = bleu(whole_run[0], references), bleu(exact, references)
    print(f"\nBLEU on {len(sources)} lines: int8 {int8:.2f}, float32 {float32:.2f}")
    figures.at_most("BLEU between the two", abs(int8 - float32), 0.3)


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_int8_keeps_up_with_ctranslate2(figures, whole_test_set, t5_for_ctranslate2, beam):
    """The tenths show how far chance moves BLEU on a workload's lines."""
    sources, references = whole_test_set
    search = {"precision": "int8", "beam": beam}
    threads = {"inter_threads": usable_cores(), "intra_threads": 1, "batch": 32}
    with Contender("lenbeam", MODEL, **search) as contender:
        ours = contender.translate(sources)
    with Contender("ctranslate2", t5_for_ctranslate2, **search, **threads) as contender:
        theirs = contender.translate(sources)

    def lead(part):
        return bleu(ours[part], references[part]) - bleu(theirs[part], references[part])

    tenths = [lead(slice(first, None, 10)) for first in range(10)]
    print(
        f"\nBLEU at beam {beam}: lenbeam {bleu(ours, references):.2f}, "
        f"CTranslate2 {bleu(theirs, references):.2f}. "
        f"On a tenth, the lead is from {min(tenths):.2f} to {max(tenths):.2f}"
    )
    figures.at_least("BLEU ahead of CTranslate2", lead(slice(None)), -0.2, goal=0)


def entries_of(catalogue, words, thinned):
    """Returns the sources and translations of the entries that have so many words."""
    entries = [
        entry
        for entry in polib.pofile(str(catalogue)).translated_entries()
        if not entry.msgid_plural and len(entry.msgid.split()) in words
    ]
    entries = thinned(entries)
    return [entry.msgid for entry in entries], [entry.msgstr for entry in entries]


@pytest.fixture(scope="module")
def short_entries(given, thinned):
    return entries_of(given("--catalogue"), range(MOST_WORDS + 1), thinned)


@pytest.fixture(scope="module")
def french_entries(given, thinned):
    return entries_of(given("--french-catalogue"), range(MOST_WORDS + 1, 100), thinned)


@pytest.fixture(scope="module")
def captions(given, thinned):
    folder = given("--multi30k")
    return [thinned(read_file(folder / f"test2016.{language}")) for language in ("en", "de")]


@pytest.mark.parametrize("text", ["whole_test_set", "short_entries"])
def test_the_predicted_length_costs_no_quality(figures, translator, request, text):
    sources, references = request.getfixturevalue(text)
    bleus, chrfs = {}, {}
    for policy in "norm", "auto", "predicted":
        texts = texts_of(translator.translate(sources, length=policy))
        bleus[policy] = bleu(texts, references)
        chrfs[policy] = chrf(texts, references)
        print(
            f"\n{policy}: BLEU {bleus[policy]:.2f}, chrF {chrfs[policy]:.2f}, "
            f"{percent_same(texts, references):.1f}% as the reference"
        )
    figures.at_most("BLEU that auto loses against norm", bleus["norm"] - bleus["auto"], 0.1)
    figures.at_most("chrF that auto loses against norm", chrfs["norm"] - chrfs["auto"], 0.1)


@pytest.mark.parametrize(
    ("predictor", "goal"), [(None, 0.2), (False, 0.3)], ids=["its predictor", "no predictor"]
)
def test_the_fast_preset_keeps_the_bleu_of_the_exact_one(figures, whole_test_set, predictor, goal):
    sources, references = whole_test_set
    translator = Translator(MODEL, target="de", predictor=predictor)
    exact, fast = (
        bleu(texts_of(translator.translate(sources, preset=preset, split=False)), references)
        for preset in PRESETS
    )
    print(f"\nBLEU: exact {exact:.2f}, fast {fast:.2f}")
    figures.at_most("BLEU that fast loses", exact - fast, 0.3, goal=goal)


@pytest.mark.parametrize(
    ("text", "target", "limit", "goal"),
    [
        ("captions", "de", 0.5, 0.5),
        ("short_entries", "de", 0.3, 0.3),
        ("french_entries", "fr", 1, 0.5),
    ],
)
def test_the_fast_preset_keeps_the_quality_of_other_text(
    figures, translator, request, text, target, limit, goal
):
    sources, references = request.getfixturevalue(text)
    scores = {}
    for preset in PRESETS:
        texts = texts_of(translator.translate(sources, target=target, preset=preset))
        scores[preset] = chrf(texts, references)
        print(
            f"\n{text}, {len(texts)} lines, {preset}: "
            f"BLEU {bleu(texts, references):.2f}, chrF {scores[preset]:.2f}"
        )
    figures.at_most("chrF that fast loses", scores["exact"] - scores["fast"], limit, goal=goal)


@pytest.mark.parametrize("target", ["de", "fr", "ro"])
def test_the_fast_preset_keeps_names(figures, translator, workload, target):
    """A name is a source word with a capital that the exact search carries over."""
    sources = workload[0]
    exact, fast = (
        texts_of(translator.translate(sources, target=target, preset=preset)) for preset in PRESETS
    )
    kept = [
        name in by_fast
        for source, by_exact, by_fast in zip(sources, exact, fast, strict=True)
        for name in re.findall(r"(?<= )[A-Z]\w{2,}", source)
        if name in by_exact
    ]
    same = sum(map(str.__eq__, exact, fast))
    print(f"\n{target}: fast keeps {sum(kept)} of {len(kept)} names, and the text of {same} lines")
    figures.at_least("Names that fast keeps, %", percent(kept), 97)


def test_a_tenth_of_the_file_takes_the_same_memory_and_gives_the_same_text(
    figures, whole_test_set, whole_run, tmp_path
):
    all_texts, peak_for_all = whole_run
    texts, peak = run_command(whole_test_set[0][::10], tmp_path, *PLAIN)
    assert texts == all_texts[::10]
    figures.at_most("Peak MB for the whole file", peak_for_all, 300)
    figures.at_most("The same, against a tenth of the file", peak_for_all / peak, 1.1)


def test_a_further_thread_takes_little_memory(figures, whole_test_set, tmp_path):
    lines = whole_test_set[0][::3]  # Enough to fill every thread's batch.
    run_command(lines[:1], tmp_path)  # It fills the cache.
    texts_of_two, peak_of_two = run_command(lines, tmp_path, "--threads", "2")
    texts_of_eight, peak_of_eight = run_command(lines, tmp_path, "--threads", "8")
    assert texts_of_two == texts_of_eight
    figures.at_most("Peak MB on two threads, with text handling", peak_of_two, 300)
    figures.at_most("MB for each further thread", (peak_of_eight - peak_of_two) / 6, 24, goal=15)


def test_native_float32_gives_the_text_of_the_reference(figures, workload):
    native, reference = (
        Translator(MODEL, target="de", precision="float32", backend=backend).translate(
            workload[0], length="norm", split=False
        )
        for backend in ("native", "reference")
    )
    gap = max(abs(ours.score - right.score) for ours, right in zip(native, reference, strict=True))
    same = percent_same(texts_of(native), texts_of(reference))
    figures.at_least("Lines with the same text, %", same, 99)
    figures.at_most("The largest difference of a score", gap, NEAR_TIE)
