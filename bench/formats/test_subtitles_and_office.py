"""Subtitles, Word and CSV against the same sentences as plain lines. `make documents` runs it."""

import pytest

from bench.support.documents import write
from lenbeam.benchmark.workload import sample

LINES = sample("everyday")[:100]

each_format = pytest.mark.parametrize("suffix", ["srt", "docx", "csv"])


@each_format
def test_against_plain_lines(suffix, judge_against_lines, thinned, tmp_path):
    files = [write(tmp_path / f"a.{each}", thinned(LINES)) for each in (suffix, "txt")]
    judge_against_lines(*files)


@each_format
def test_ten_times_the_file(suffix, judge_ten_times, quick, tmp_path):
    lines = LINES[: 3 if quick else 20]
    # A sentence that comes again is translated only once, so each copy has its own number.
    copies = [f"On day {day}, {line}" for day in range(10, 20) for line in lines]
    large = write(tmp_path / f"10.{suffix}", copies)
    judge_ten_times(large, write(tmp_path / f"1.{suffix}", copies[: len(lines)]))
