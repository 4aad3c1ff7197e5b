"""Reruns of the command on a site of 200 Markdown pages, made from news."""

import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest

from bench.contenders import MODEL
from lenbeam import translate_file
from lenbeam.benchmark.timing import race, timed
from tests.support.files.jobs import read_folder
from tests.support.files.reruns import asides_of, edit

PAGES = 200
KILLS = 100
KILLED_PAGES = 8
PAGE = "# {}\n\n{} {}\n\n{} See [the first page](0.md).\n\n- {}\n- {}\n\n```sh\nmake\n```\n"


def write_site(folder, lines, pages):
    plain = iter(line for line in lines if re.fullmatch(r"[A-Z][\w ,.']{20,120}", line))
    folder.mkdir()
    for number in range(pages):
        sentences = [next(plain) for _ in range(PAGE.count("{}"))]
        (folder / f"{number}.md").write_text(PAGE.format(*sentences))
    return folder


def command(source, output):
    options = "--model", MODEL, "--to", "de", "-i", source, "-o", output
    return [sys.executable, "-m", "lenbeam", "translate", *options]


def counts_of(source, output):
    done = subprocess.run(command(source, output), capture_output=True, text=True, check=True)
    return done.stderr.splitlines()[-1].removeprefix("lenbeam: ")


def test_a_rerun_costs_only_what_has_changed(figures, all_news, rounds, quick, tmp_path):
    english = write_site(tmp_path / "en", all_news[0], 20 if quick else PAGES)
    german = tmp_path / "de"
    counts, seconds = timed(counts_of, english, german)
    print(f"The first run takes {seconds:.1f} s: {counts}")
    before = read_folder(german)
    times = race({"unchanged": lambda: counts_of(english, german)}, rounds)
    assert read_folder(german) == before
    figures.at_most("Seconds with nothing changed", times.seconds["unchanged"], 2)

    edit(english / "7.md", "the first page", "the index")
    counts, seconds = timed(counts_of, english, german)
    assert counts.startswith("0 new, 1 changed")
    figures.at_most("Seconds with one paragraph changed", seconds, 3)


def test_a_record_costs_a_first_run_little(figures, translator, all_news, rounds, tmp_path):
    english = write_site(tmp_path / "en", all_news[0], 40)

    def translate(*, record):
        shutil.rmtree(tmp_path / "de", ignore_errors=True)
        translate_file(translator, english, tmp_path / "de", record=record)

    times = race({each: lambda each=each: translate(record=each) for each in (True, False)}, rounds)
    figures.at_most("Time against no records", times.time_of(True, against=False), 1.1, goal=1.03)


@pytest.fixture
def corrected_site(translator, all_news, tmp_path):
    """Each page has two corrections. The source has since changed under one of them."""
    start = tmp_path / "start"
    start.mkdir()
    translate_file(translator, write_site(start / "en", all_news[0], KILLED_PAGES), start / "de")
    for source in (start / "en").iterdir():
        edit(source, "the first page", "the index")
        output = start / "de" / source.name
        edit(output, "(0.md)", "(0.md) Verworfen")
        output.write_text(output.read_text().replace("# ", "# Behalten ", 1))
    return start


def pages_written(folder):
    return sum("Verworfen" not in page.read_text() for page in folder.glob("de/*.md"))


def was_killed(folder, pages, seconds):
    """Kills a run so long after it has taken its lock and has written so many pages."""
    journal = folder / "de/.lenbeam-resume"
    arguments = command(folder / "en", folder / "de")
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (journal.exists() and pages_written(folder) >= pages):
            time.sleep(0.001)
        time.sleep(seconds)
        process.kill()
    return journal.exists()


def test_killed_again_and_again(translator, corrected_site, quick, tmp_path):
    """Writing takes only a moment, so most kills are aimed at it."""
    unbroken = shutil.copytree(corrected_site, tmp_path / "unbroken")
    _, seconds = timed(translate_file, translator, unbroken / "en", unbroken / "de")
    for output in unbroken.glob("de/*.md"):
        assert "Behalten" in output.read_text() and "Verworfen" in asides_of(output)[0]

    chance = random.Random(0)
    kills = Counter()
    while kills.total() < (3 if quick else KILLS):
        folder = shutil.copytree(corrected_site, tmp_path / "killed")
        pages = chance.randrange(KILLED_PAGES // 2)
        if was_killed(folder, pages, chance.uniform(0, 0.005 if pages else seconds)):
            kills[pages_written(folder)] += 1
        translate_file(translator, folder / "en", folder / "de")
        assert read_folder(folder) == read_folder(unbroken)
        shutil.rmtree(folder)
    print(f"{kills.total()} kills, by the pages that were written: {sorted(kills.items())}")
