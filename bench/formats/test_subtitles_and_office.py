"""Subtitles, Word and CSV against the same sentences as plain lines. `make documents` runs it."""

import pytest

from lenbeam.benchmark.workload import sample
from tests.support.files import samples
from tests.support.files.word import BOLD, r, with_paragraphs

LINES = sample("everyday")[:100]


def halves(line):
    words = line.split(" ")
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


def subrip(lines):
    """Every third sentence runs over two cues."""
    cues = (halves(line) if index % 3 == 0 else [line] for index, line in enumerate(lines))
    return samples.subrip(*(text for texts in cues for text in texts if text)).encode()


def word(lines):
    """Half of each sentence is bold."""
    pairs = map(halves, lines)
    return with_paragraphs(*(r(f"{a} ") + r(b, BOLD) for a, b in pairs))


def table(lines):
    return samples.saved(enumerate(lines), {}).encode()


each_format = pytest.mark.parametrize(
    ("suffix", "make"), [("srt", subrip), ("docx", word), ("csv", table)]
)


@each_format
def test_against_plain_lines(suffix, make, judge_against_lines, thinned, tmp_path):
    document, plain = tmp_path / f"a.{suffix}", tmp_path / "a.txt"
    document.write_bytes(make(thinned(LINES)))
    plain.write_text("\n".join(thinned(LINES)))
    judge_against_lines(document, plain)


@each_format
def test_ten_times_the_file(suffix, make, judge_ten_times, quick, tmp_path):
    lines = LINES[: 3 if quick else 20]
    # A sentence that comes again is translated only once, so each copy has its own number.
    copies = [f"On day {day}, {line}" for day in range(10, 20) for line in lines]
    large, small = tmp_path / f"10.{suffix}", tmp_path / f"1.{suffix}"
    large.write_bytes(make(copies))
    small.write_bytes(make(copies[: len(lines)]))
    judge_ten_times(large, small)
