"""What text handling and budgets cost and gain, with t5-small on real text. `make text` runs it."""

import random
import statistics
import subprocess
import sys
import time

import pytest
import sacrebleu

from bench.contenders import MODEL
from bench.quality.test_accuracy import run_command
from lenbeam import Flag
from lenbeam._util.files import read_file
from lenbeam.translate.budget.windows import windows_for


def bleu(texts, references):
    return sacrebleu.corpus_bleu(texts, [references]).score


def timed(call, *arguments, **options):
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


@pytest.fixture(scope="module")
def by_line(translator, whole_test_set):
    """The translations and the seconds, with text handling and without, in alternating parts."""
    found, seconds = {True: [], False: []}, {True: 0, False: 0}
    for first in range(0, len(whole_test_set[0]), 501):
        for split in (True, False):
            part, taken = timed(
                translator.translate, whole_test_set[0][first : first + 501], split=split
            )
            found[split] += part
            seconds[split] += taken
    return found, seconds


def test_text_handling_loses_no_bleu(by_line, whole_test_set):
    found, seconds = by_line
    handled, plain = (
        bleu([t.text for t in found[each]], whole_test_set[1]) for each in (True, False)
    )
    flagged = sum(bool(each.flags) for each in found[True])
    print(f"BLEU {handled:.2f} against {plain:.2f}; {flagged} flagged; seconds {seconds}")
    assert handled >= plain


def test_five_lines_joined(translator, by_line, whole_test_set):
    def joined(lines):
        return [" ".join(lines[i : i + 5]) for i in range(0, len(lines), 5)]

    sources, references = map(joined, whole_test_set)
    whole = bleu([each.text for each in translator.translate(sources)], references)
    apart = bleu(joined([each.text for each in by_line[0][True]]), references)
    print(f"BLEU {whole:.2f} joined, and {apart:.2f} line by line")
    assert whole >= apart - 0.5


def test_isometric(translator, request):
    if not (folder := request.config.getoption("--isometric")):
        pytest.skip("--isometric names the folder with the IWSLT 2022 test.en and test.de")
    sources, references = (read_file(folder / f"test.{language}") for language in ("en", "de"))
    ratios = []
    for _ in range(request.config.getoption("--rounds")):
        (free, quick), (bound, slow) = (
            timed(translator.translate, sources, isometric=each) for each in (False, True)
        )
        ratios.append(slow / quick)
    shares = []
    for found in (free, bound):
        met = [
            not t.flags and all(window.holds(t.text) for window in windows_for(source, None, True))
            for t, source in zip(found, sources, strict=True)
        ]
        shares.append(statistics.mean(met))
        print(f"{shares[-1]:.1%} comply, BLEU {bleu([t.text for t in found], references):.2f}")
    missed = sum(Flag.BUDGET_MISSED in each.flags for each in bound)
    print(f"{missed} flagged; times the free search's seconds: {ratios}")
    assert shares[1] >= 0.85
    assert (
        bleu([t.text for t in bound], references) >= bleu([t.text for t in free], references) - 0.5
    )


def test_killed_at_twenty_random_moments(whole_test_set, tmp_path):
    wanted, _ = run_command(whole_test_set[0][::3], tmp_path)
    output, chance = tmp_path / "resumed.de", random.Random(0)
    command = [sys.executable, "-m", "lenbeam", "translate", "--model", MODEL, "--to", "de"]
    command += ["-i", tmp_path / "in.en", "-o", output, "--resume"]
    for _ in range(20):
        with pytest.raises(subprocess.TimeoutExpired):  # It kills the process.
            subprocess.run(command, timeout=chance.uniform(0.2, 7), capture_output=True)
    done = len((tmp_path / ".resumed.de.resume").read_bytes().splitlines()) - 1
    print(f"{done} of {len(wanted)} lines were done after the last kill")
    subprocess.run(command, check=True, capture_output=True)
    assert done
    assert read_file(output) == wanted
