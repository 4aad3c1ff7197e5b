"""What text handling and budgets cost and gain, with t5-small on real text. `make text` runs it."""

import random
import subprocess
import sys
import time
from functools import partial

import pytest

from bench.contenders import MODEL
from bench.contenders.command import run_command
from bench.support.metrics import bleu, percent, texts_of
from bench.support.timing import race_in_parts
from lenbeam import Flag
from lenbeam._util.files import read_file
from lenbeam.benchmark.timing import race
from lenbeam.translate.budget.windows import windows_for


@pytest.fixture(scope="module")
def by_line(translator, whole_test_set):
    calls = {"handled": translator.translate, "bare": partial(translator.translate, split=False)}
    return race_in_parts(calls, whole_test_set[0])


def test_text_handling_loses_no_bleu(figures, by_line, whole_test_set):
    references = whole_test_set[1]
    handled = bleu(texts_of(by_line.outputs["handled"]), references)
    bare = bleu(texts_of(by_line.outputs["bare"]), references)
    flagged = sum(bool(each.flags) for each in by_line.outputs["handled"])
    print(f"\nBLEU {handled:.2f} against {bare:.2f}; {flagged} of {len(references)} lines flagged")
    figures.at_least("BLEU gained by text handling", handled - bare, 0)
    ratios = by_line.time_of("handled", against="bare")
    figures.at_most("Processor time against split=False", ratios, 1.25, goal=1.1)


def test_five_lines_joined(figures, translator, by_line, whole_test_set):
    def joined(lines):
        return [" ".join(lines[first : first + 5]) for first in range(0, len(lines), 5)]

    sources, references = map(joined, whole_test_set)
    whole = bleu(texts_of(translator.translate(sources)), references)
    apart = bleu(joined(texts_of(by_line.outputs["handled"])), references)
    print(f"\nBLEU {whole:.2f} joined, and {apart:.2f} line by line")
    figures.at_most("BLEU lost by joining", apart - whole, 0.3, goal=0.5)


def complies(source, translation):
    windows = windows_for(source, None, True)
    return not translation.flags and all(window.holds(translation.text) for window in windows)


def test_isometric(figures, translator, given, thinned, rounds):
    folder = given("--isometric")
    sources = thinned(read_file(folder / "test.en"))
    references = thinned(read_file(folder / "test.de"))
    translate = partial(translator.translate, sources)
    times = race({"free": translate, "isometric": partial(translate, isometric=True)}, rounds)
    shares, scores = {}, {}
    for name, found in times.outputs.items():
        shares[name] = percent(map(complies, sources, found))
        scores[name] = bleu(texts_of(found), references)
        missed = sum(Flag.BUDGET_MISSED in each.flags for each in found)
        print(f"\n{name}: {shares[name]:.1f}% comply, BLEU {scores[name]:.2f}, {missed} missed")
    figures.at_least("Lines that comply, %", shares["isometric"], 71, goal=85)
    figures.at_most("BLEU lost", scores["free"] - scores["isometric"], 0.5)
    ratios = times.time_of("isometric", against="free")
    figures.at_most("Time against the free search", ratios, 6, goal=3)


def test_killed_at_random_moments(all_news, tmp_path, quick):
    """A kill comes soon after some progress, so that it suits a machine of any speed."""
    wanted, _ = run_command(all_news[0][:: 10 if quick else 1], tmp_path)
    output, journal = tmp_path / "resumed.de", tmp_path / ".resumed.de.resume"
    command = [sys.executable, "-m", "lenbeam", "translate", "--model", MODEL, "--to", "de"]
    command += ["-i", tmp_path / "in.en", "-o", output]

    def lines_done():
        return journal.read_bytes().count(b"\n") - 1 if journal.exists() else 0

    chance, kills = random.Random(0), 0
    while kills < 20 and lines_done() < len(wanted) / 2:
        before = lines_done()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            if kills % 2:  # The others are killed while they start.
                while lines_done() <= before and process.poll() is None:
                    time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.3))
            process.kill()
        if process.returncode == 0:
            break
        kills += 1
    print(f"\n{kills} kills, after which {lines_done()} of {len(wanted)} lines were done")
    assert lines_done() > 0, "the file was finished before a kill"
    subprocess.run(command, check=True, capture_output=True)
    assert read_file(output) == wanted
