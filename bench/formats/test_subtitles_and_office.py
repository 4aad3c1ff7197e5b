"""Subtitles, Word and CSV against the same sentences as plain lines. `make documents` runs it."""

from pathlib import Path

import pytest

from bench.formats.test_documents import ratio
from tests.support import samples
from tests.support.word import BOLD, r, with_paragraphs

LINES = (Path(__file__).parents[1] / "support/everyday.en").read_text().splitlines()[:100]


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


@pytest.mark.parametrize(("suffix", "make"), [("srt", subrip), ("docx", word), ("csv", table)])
def test_the_time_of_a_file(suffix, make, translator, tmp_path, request):
    small, large, plain = (tmp_path / name for name in (f"1.{suffix}", f"10.{suffix}", "1.txt"))
    small.write_bytes(make(LINES))
    plain.write_text("\n".join(LINES))
    assert ratio(request, translator, small, plain) <= 1.4
    # A sentence that comes again is translated only once, so each copy has its own number.
    copies = [f"On day {day}, {line}" for day in range(10, 20) for line in LINES[:20]]
    small.write_bytes(make(copies[: len(copies) // 10]))
    large.write_bytes(make(copies))
    assert ratio(request, translator, large, small) <= 11
