"""Each format of app strings, against its messages as plain lines. `make documents` runs it."""

import pytest

from bench.support.documents import write
from lenbeam.benchmark.workload import sample

SENTENCES = sample("everyday")[:100]
MESSAGES = [f"%1$s: {text}" if n % 4 == 0 else text for n, text in enumerate(SENTENCES)]


@pytest.mark.parametrize("suffix", [".json", ".xml", ".xlf", ".pot"])
def test_messages_take_little_more_time_than_lines(suffix, judge_against_lines, thinned, tmp_path):
    files = [write(tmp_path / f"a{each}", thinned(MESSAGES)) for each in (suffix, ".txt")]
    judge_against_lines(*files)


def test_so_do_plurals(judge_against_lines, tmp_path):
    things = ["file", "page", "photo", "message", "song", "user", "comment", "folder", "task"]
    frames = ["{} not found", "Delete {}?", "You have {} left.", "We moved {} to the archive."]
    pairs = [(frame, f"# {thing}") for frame in frames for thing in things]
    messages = [frame.format(f"{{n, plural, one {{{a}}} other {{{a}s}}}}") for frame, a in pairs]
    lines = [frame.format(a + end).replace("#", "%d") for frame, a in pairs for end in ("", "s")]
    files = write(tmp_path / "a.json", messages), write(tmp_path / "a.txt", lines)
    judge_against_lines(*files)
