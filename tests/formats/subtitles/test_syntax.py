"""Each format's own syntax. srt, webvtt-py and pysubs2 read what is written."""

import html
import re

import pysubs2
import pytest
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import LenbeamError
from lenbeam.formats.subtitles.base import WORD_JOINER
from lenbeam.formats.subtitles.breaks import LINE_WIDTH
from tests.support.files.documents import run
from tests.support.files.samples import SRT, VTT, subrip
from tests.support.files.subtitles import HEAD, cues_of, shouted, substation, texts_of

ONE_CUE = "1\n00:00:01,000 --> 00:00:02,000\nHello.\n"
ASS = (
    HEAD
    + r"""Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,Check this
Dialogue: 0,0:00:01.50,0:00:03.80,Default,Ann,0,0,0,,{\an8}The train, I think,\Nis {\i1}very{\i0}
Dialogue: 0,0:00:02.00,0:00:09.00,Sign,,0,0,0,,{\pos(1,2)}to the trains\N\Nplatform\h2{a note}
Dialogue: 1,0:00:02.00,0:00:09.00,Sign,,0,0,0,,{\p1}m 0 0 l 9 0 9 9{\p0}
Dialogue: 0,0:00:03.80,0:00:05.00,Default,Ann,0,0,0,,late again, so
Dialogue: 0,0:00:05.00,0:00:06.00,Default,Tom,0,0,0,,we walk.
"""
)
SIGNS = ["-->", "--", ">", "\\", "\\N", "\\h", "<b>", "&", "&lt;", "{", "}", "{\\an8}", "\n\n"]
NASTY = st.lists(st.sampled_from([*SIGNS, "a", " ", "1", "long" * 4]), min_size=1).map(
    lambda parts: "w" + "".join(parts) + "w"
)


def test_webvtt_keeps_all_but_its_words():
    ran = run("vtt", VTT, lambda text: text.replace("Salt", "Salz"))
    assert texts_of(ran) == ["Salt & pepper are <b>."]
    assert ran.written == VTT.replace("Salt", "Salz")


def test_substation_keeps_all_but_its_words():
    ran = run("ass", ASS)
    assert texts_of(ran) == [
        "The train, I think, is very late again, so",
        "to the trains",
        "platform\xa02",
        "we walk.",
    ]
    wanted = re.sub(r"(?m)^(Dialogue: 0.*0,,)(.*)", lambda m: m[1] + shouted(m[2]), ASS)
    assert ran.written == wanted.replace(r", I THINK,\NIS", r", I\NTHINK, IS")


def test_the_older_substation_as_another_program_writes_it():
    content = pysubs2.SSAFile.from_string(ASS).to_string("ssa")
    found, wanted = (
        [(event.start, event.name, event.type, event.text) for event in events]
        for events in map(
            pysubs2.SSAFile.from_string, [run("ssa", content).written, run("ass", ASS).written]
        )
    )
    assert "Marked=0" in content
    assert found == wanted


def test_a_written_line_break_is_one():
    ran = run("srt", subrip(r"The mountain road is closed\Nbecause of the snow."))
    assert texts_of(ran) == ["The mountain road is closed because of the snow."]
    assert cues_of(ran.written) == [r"THE MOUNTAIN ROAD IS CLOSED\NBECAUSE OF THE SNOW."]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: text.replace("00:00:09,000 --> 00:00:10,000", "0.0.9-->00:00:10.0"),
        lambda text: "\n" + text.replace("\n\n", "\n\n \n\n") + "\n\n",
        lambda text: text.replace("</i>\n\n", "</i>\n"),
        lambda text: text.replace("05.000\n", "05.000\n \n"),
        lambda text: text.replace("05.000\n", "05.000\n\n"),
    ],
)
@pytest.mark.parametrize(("kind", "content"), [("srt", SRT), ("vtt", VTT), ("ass", ASS)], ids=len)
def test_however_a_file_was_saved(kind, content, save):
    assert run(kind, save(content)).written == save(run(kind, content).written)
    assert run(kind, save(content), str).written == save(content)


def test_a_blank_line_inside_a_cue():
    assert run("srt", SRT.replace("home\n", "home\n\n")).written == run("srt", SRT).written


@given(NASTY, st.sampled_from(["srt", "vtt", "ass"]))
def test_whatever_the_model_writes_stays_text(text, kind):
    content = pysubs2.SSAFile.from_string(subrip("We go", "home.", "No.")).to_string(kind)
    written = run(kind, content, lambda source: text if source == "No." else f"{text} w").written
    if kind == "vtt":
        found = [html.unescape(cue.text) for cue in webvtt.from_string(written, strict=True)]
    elif kind == "srt":  # As players read it.
        found = [re.sub(r"</?[a-z].*?>|\{\\.*?\}|\\[Nh]", "", cue) for cue in cues_of(written)]
    else:
        found = [event.plaintext for event in pysubs2.SSAFile.from_string(written, kind)]
    assert len(found) == 3
    seen = "".join(found).translate(str.maketrans("\uff5b\uff5d", "{}", WORD_JOINER))
    assert "".join(seen.split()) == "".join(f"{text}w{text}".split())
    for line in "\n".join(found).split("\n") if kind != "ass" else ():
        assert len(line.replace(WORD_JOINER, "")) <= LINE_WIDTH or " " not in line


TOKENS = ["we ", "Go", " ", ". ", ",", "...", "- ", "♪", "#", "Ann: ", "[", "]", "雨", "。", "\\N"]
TOKENS += ["<i>", "</i>", "{\\i1}", "{\\i0}", "{\\k9}", "{\\c&HFF&}", "{\\r}", "<00:01.000>"]


@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join), max_size=6))
def test_any_cues_keep_their_bytes_or_else_their_letters(texts):
    def letters(content):
        events = pysubs2.SSAFile.from_string(content, kind)
        return len(events), set(
            re.findall(r"[^\W\d]", "".join(e.plaintext for e in events).upper())
        )

    for kind, content in ("srt", subrip(*texts)), ("ass", substation(*texts)):
        assert run(kind, content, str).written == content
        written = run(
            kind, content, lambda text: text.replace("we", "WE").replace("Go", "GO")
        ).written
        assert letters(written) == letters(content)
        assert "we" not in written


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("srt", SRT.replace("00:00:09,000", "00:xx:09"), "line 11: should be a timing"),
        ("srt", SRT.replace("00:00:09,000 -->", "00:00:09,000"), "line 11: should be a timing"),
        ("srt", SRT.replace("00:00:09,000 --> 00:00:10,000\n", ""), "line 11: should be a timing"),
        (
            "srt",
            SRT.replace("7\n00:00:09,000 -->", "00:00:09,000 ->"),
            "line 10: should be a timing",
        ),
        ("srt", "Plain text.\n", "line 1: should be a timing"),
        ("srt", ONE_CUE + "\n00:03 --> 00:04\nBye.", "line 5: should be a timing"),
        ("srt", ONE_CUE + "2\n00:00:03,000 -> 00:00:04,000\nBye.", "line 5: should be a timing"),
        ("srt", ONE_CUE + "\n2a\n00:00:03,000 --> 00:00:04,000\nBye.", "line 5: should be a cue's"),
        ("vtt", SRT, "line 1: should begin with WEBVTT"),
        ("vtt", VTT.replace("00:05.000", "soon"), "line 14: should be a timing"),
        ("vtt", VTT + "Stray text\n", "line 17: should be a timing"),
        ("srt", subrip("word " * 500), "line 2: begins a cue of over 2,000"),
        ("ass", SRT, "line 1: should begin a section"),
        ("ass", ASS.replace("0:00:01.50", "soon"), "line 13: should have a time"),
        ("ass", HEAD + "Dialogue: 0,0:00:01.00,0:00:02.00,Hi\n", "line 12: has 4 of the 10 fields"),
        ("ass", ASS.replace("Effect, Text", "Text, Effect"), "line 11: should name Start"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_named_by_line(kind, content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run(kind, content)


@pytest.mark.parametrize(("setting", "breaks"), [("", 0), ("WrapStyle: 2\n", 1)])
def test_substation_is_wrapped_only_if_the_player_will_not_wrap_it(setting, breaks):
    content = substation("word " * 12 + "end.").replace("ScriptType", f"{setting}ScriptType")
    assert run("ass", content).written.count(r"\N") == breaks


def test_generated_karaoke_effects_are_left_and_counted():
    content = substation("we go").replace(",,we go", ",fx,we go")
    ran = run("ass", content)
    assert ran.written == content
    assert ran.counts == {"karaoke effects were left as they are": 1}
