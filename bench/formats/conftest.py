import shutil
from functools import partial
from pathlib import Path

import pytest

from lenbeam import translate_file
from lenbeam.benchmark.timing import race


@pytest.fixture
def time_against(translator, rounds):
    """Returns how many times as long one file or folder takes as another, in each round.

    The translation of each lies beside it, with .out after its name.
    """

    def translate(path):
        output = Path(f"{path}.out")
        if output.is_dir():  # Or it would be a rerun, with nothing to do.
            shutil.rmtree(output)
        output.unlink(missing_ok=True)
        translate_file(translator, path, output)

    def compare(one, other):
        times = race({path: partial(translate, path) for path in (one, other)}, rounds)
        return times.time_of(one, against=other)

    return compare


@pytest.fixture
def judge_against_lines(figures, time_against):
    def judge(document, lines):
        figures.at_most("Time against plain lines", time_against(document, lines), 1.55, goal=1.4)

    return judge


@pytest.fixture
def judge_ten_times(figures, time_against):
    def judge(large, small):
        figures.at_most("Time for ten times the file", time_against(large, small), 11, goal=10)

    return judge
