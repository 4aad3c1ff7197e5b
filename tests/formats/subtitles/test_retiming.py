"""Reading speeds, and cues that are lengthened to meet them."""

import itertools

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import Flag
from tests.support.files.documents import run
from tests.support.files.samples import SRT, subrip
from tests.support.files.subtitles import HEAD


def test_a_reading_speed_gives_each_sentence_its_cues_room():
    _, units, flags, counts = run("srt", SRT, max_cps=15)
    assert units[0].max_chars + 1 + units[1].max_chars in range(59, 62)
    assert [line for line, found in flags.items() if Flag.BUDGET_MISSED in found] == [6, 11]
    assert counts == {"cues are still over the limit": 2}


def test_a_cue_is_lengthened_into_the_silence_beside_it():
    texts = ["It has twenty signs."] * 4
    content = subrip(*texts, times=[(0, 1000), (5000, 6000), (6700, 7700), (7700, 8700)])
    ran = run("srt", content, str, max_cps=10, retime=True)
    times = [(0, 2000), (4620, 6620), (6700, 7700), (7700, 9700)]
    assert ran.written == subrip(*texts, times=times)
    assert ran.counts == {"cues were lengthened": 3, "cues are still over the limit": 1}


@given(
    st.sampled_from(["srt", "vtt", "ass"]),
    st.lists(st.tuples(st.integers(0, 999), st.integers(1, 200), st.integers(1, 40)), max_size=8),
)
def test_retiming_makes_no_overlap_and_its_count_is_true(kind, cues):
    old = pysubs2.SSAFile()
    for start, duration, size in sorted(cues):
        old.append(pysubs2.SSAEvent(10 * start, 10 * (start + duration), "A" * size + "."))
    ran = run(kind, old.to_string(kind), str, max_cps=17, retime=True)
    new = pysubs2.SSAFile.from_string(ran.written, kind)
    for (a, b), (c, d) in itertools.combinations(zip(old, new, strict=True), 2):
        assert (a.end <= c.start) == (b.end <= d.start)
    for a, b in zip(old, new, strict=True):
        assert a.start - 500 <= b.start <= a.start < a.end <= b.end <= a.end + 2000
        assert a == b or 1000 * len(a.text) > 17 * a.duration
    over = sum(1000 * len(each.text) > 17 * each.duration for each in new)
    assert ran.counts.get("cues are still over the limit", 0) == over


@pytest.mark.parametrize(
    ("tag", "start", "end"),
    [("", 4500, 7500), (r"{\k10}", 5000, 7500), (r"{\pos(1,2)}", 5000, 5500)],
)
def test_retiming_moves_no_sign_and_no_start_of_karaoke(tag, start, end):
    text = f"{tag}It has {tag}twenty signs."
    content = HEAD + f"Dialogue: 0,0:00:05.00,0:00:05.50,Default,,0,0,0,,{text}\n"
    written = run("ass", content, str, max_cps=5, retime=True).written
    (event,) = pysubs2.SSAFile.from_string(written)
    assert (event.start, event.end) == (start, end)
