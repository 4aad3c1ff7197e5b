"""What speed may not cost, checked on t5-small and real text. `make accuracy` runs it."""

import os
import re
import subprocess
import sys

import polib
import pytest
import sacrebleu

from bench.contenders import MODEL, Contender
from lenbeam import Translator
from lenbeam._util.files import read_file
from lenbeam._util.machine import usable_cores
from lenbeam.options import PRESETS

# Runs the command, and prints its peak memory from inside, where its parent's does not count.
MEASURED_COMMAND = """
import atexit, bench.contenders, lenbeam.cli
atexit.register(lambda: print(bench.contenders.peak_bytes()))
lenbeam.cli.main()
"""
NEAR_TIE = 1e-4
MOST_WORDS = 4  # Of a short entry.
PLAIN = ["--length", "norm", "--no-split"]


def run_command(lines, folder, *options):
    """The translations, and the peak memory in MB."""
    source, output = folder / "in.en", folder / "out.de"
    source.write_bytes("".join(f"{line}\n" for line in lines).encode())
    arguments = ["translate", "--model", MODEL, "--to", "de", "-i", source, "-o", output, *options]
    command = [sys.executable, "-c", MEASURED_COMMAND, *arguments]
    peak = subprocess.run(command, capture_output=True, check=True).stdout
    return read_file(output), int(peak) / 1e6


@pytest.fixture(scope="module")
def whole_run(whole_test_set, tmp_path_factory):
    return run_command(whole_test_set[0], tmp_path_factory.mktemp("int8"), *PLAIN)


def test_int8_keeps_the_bleu_of_float32(whole_test_set, whole_run, tmp_path):
    sources, references = whole_test_set
    exact, _ = run_command(sources, tmp_path, *PLAIN, "--precision", "float32")
    int8, float32 = (sacrebleu.corpus_bleu(x, [references]).score for x in (whole_run[0], exact))
    print(f"BLEU on {len(sources)} lines: int8 {int8:.2f}, float32 {float32:.2f}")
    assert abs(int8 - float32) <= 0.3


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_int8_keeps_up_with_ctranslate2(whole_test_set, converted, beam):
    """The tenths show how far chance moves BLEU on a workload's lines."""
    sources, references = whole_test_set
    settings = {"inter_threads": usable_cores(), "intra_threads": 1, "batch": 32}
    ours, theirs = (
        Contender(adapter, model, precision="int8", beam=beam, **more).translate(sources)
        for adapter, model, more in [("lenbeam", MODEL, {}), ("ctranslate2", converted, settings)]
    )
    whole, *tenths = (
        [sacrebleu.corpus_bleu(texts[part], [references[part]]).score for texts in (ours, theirs)]
        for part in [slice(None), *(slice(first, None, 10) for first in range(10))]
    )
    leads = sorted(a - b for a, b in tenths)
    print(f"BLEU at beam {beam}: lenbeam {whole[0]:.2f}, CTranslate2 {whole[1]:.2f}.", end=" ")
    print(f"On a tenth, the lead is from {leads[0]:.2f} to {leads[-1]:.2f}")
    assert whole[0] >= whole[1] - 0.2


def entries_of(variable, words):
    if not (path := os.environ.get(variable)):
        pytest.skip(f"{variable} must name a .po file")
    entries = [
        entry
        for entry in polib.pofile(path).translated_entries()
        if not entry.msgid_plural and len(entry.msgid.split()) in words
    ]
    return [entry.msgid for entry in entries], [entry.msgstr for entry in entries]


@pytest.fixture(scope="module")
def short_entries():
    return entries_of("CATALOGUE", range(MOST_WORDS + 1))


@pytest.fixture(scope="module")
def french_entries():
    return entries_of("FRENCH_CATALOGUE", range(MOST_WORDS + 1, 100))


@pytest.fixture(scope="module")
def captions(request):
    if not (folder := request.config.getoption("--multi30k")):
        pytest.skip("give --multi30k")
    return [read_file(folder / f"test2016.{language}") for language in ("en", "de")]


@pytest.mark.parametrize("text", ["whole_test_set", "short_entries"])
def test_the_predicted_length_costs_no_quality(text, request):
    sources, references = request.getfixturevalue(text)
    translator, scores = Translator(MODEL, target="de"), {}
    for name in "norm", "auto", "predicted":
        texts = [each.text for each in translator.translate(sources, length=name)]
        bleu, chrf = scores[name] = [
            measure(texts, [references]).score
            for measure in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
        ]
        same = sum(map(str.__eq__, texts, references))
        print(f"{name}: BLEU {bleu:.2f}, chrF {chrf:.2f}, {same} of {len(texts)} as the reference")
    assert all(
        auto >= norm - 0.1 for auto, norm in zip(scores["auto"], scores["norm"], strict=True)
    )


def test_the_fast_preset_keeps_the_bleu_of_the_exact_one(whole_test_set):
    sources, references = whole_test_set
    for name, predictor, allowed in ("its", None, 0.2), ("no", False, 0.3):
        translator = Translator(MODEL, target="de", predictor=predictor)
        found = [translator.translate(sources, preset=each, split=False) for each in PRESETS]
        exact, fast = (
            sacrebleu.corpus_bleu([t.text for t in each], [references]).score for each in found
        )
        print(f"BLEU with {name} predictor: exact {exact:.2f}, fast {fast:.2f}")
        assert fast >= exact - allowed


@pytest.mark.parametrize("text", ["captions", "short_entries", "french_entries"])
def test_the_fast_preset_keeps_the_quality_of_other_text(text, request):
    sources, references = request.getfixturevalue(text)
    translator, scores = Translator(MODEL, target="fr" if "french" in text else "de"), []
    for preset in PRESETS:
        texts = [each.text for each in translator.translate(sources, preset=preset)]
        scores.append(sacrebleu.corpus_chrf(texts, [references]).score)
        bleu = sacrebleu.corpus_bleu(texts, [references]).score
        print(f"{text}, {len(texts)} lines, {preset}: BLEU {bleu:.2f}, chrF {scores[-1]:.2f}")
    assert scores[1] >= scores[0] - 0.5


@pytest.mark.parametrize("target", ["de", "fr", "ro"])
def test_the_fast_preset_keeps_names(workload, target):
    """A name is a source word with a capital that the exact search carries over."""
    translator, sources = Translator(MODEL, target=target), workload[0]
    exact, fast = ([t.text for t in translator.translate(sources, preset=p)] for p in PRESETS)
    kept = [
        name in quick
        for source, careful, quick in zip(sources, exact, fast, strict=True)
        for name in re.findall(r"(?<= )[A-Z]\w{2,}", source)
        if name in careful
    ]
    same = sum(map(str.__eq__, exact, fast))
    print(f"{target}: fast keeps {sum(kept)} of {len(kept)} names, and the text of {same} lines")
    assert sum(kept) >= 0.97 * len(kept)


def test_a_tenth_of_the_file_takes_the_same_memory_and_gives_the_same_text(
    whole_test_set, whole_run, tmp_path
):
    texts, peak = run_command(whole_test_set[0][::10], tmp_path, *PLAIN)
    print(f"Peak MB: {peak:.0f} for a tenth of the file, {whole_run[1]:.0f} for all of it")
    assert texts == whole_run[0][::10]
    assert whole_run[1] < min(300, 1.1 * peak)


def test_a_further_thread_takes_little_memory(whole_test_set, tmp_path):
    lines = whole_test_set[0][::3]  # Enough to fill every thread's batch.
    few, many = (run_command(lines, tmp_path, "--threads", str(count)) for count in (2, 8))
    print(f"Peak MB, with text handling: {few[1]:.0f} on 2 threads, {many[1]:.0f} on 8")
    assert few[0] == many[0]
    assert few[1] < 300 and many[1] - few[1] <= 6 * 15


def test_native_float32_gives_the_text_of_the_reference(workload):
    native, reference = (
        Translator(MODEL, target="de", precision="float32", backend=backend).translate(
            workload[0], length="norm", split=False
        )
        for backend in ("native", "reference")
    )
    pairs = list(zip(native, reference, strict=True))
    same = sum(ours.text == right.text for ours, right in pairs)
    gap = max(abs(ours.score - right.score) for ours, right in pairs)
    print(f"The same text on {same} of {len(pairs)} lines; scores differ by at most {gap:.1e}")
    assert same >= 0.99 * len(pairs)
    assert gap < NEAR_TIE
