"""Subtitles, with a stand-in for the model. srt, webvtt-py and pysubs2 read what is written."""

import html
import itertools
import re

import pysubs2
import pytest
import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import Flag, LenbeamError, Translation, Translator, translate_file
from lenbeam.formats import FORMATS
from lenbeam.formats.document import FormatOptions, Languages, plain
from lenbeam.formats.subtitles.base import UNSEEN
from lenbeam.formats.subtitles.cue_text import LINE_WIDTH
from tests.support.documents import run, source_of
from tests.support.samples import SRT, VTT, subrip

ONE_CUE = "1\n00:00:01,000 --> 00:00:02,000\nHello.\n"
HEAD = """[Script Info]
; A comment
Title: The train
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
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
ROLLING = """WEBVTT

00:00.100 --> 00:02.000 align:start
\x20
today<00:00.500><c> we</c><00:01.000><c> look</c>

00:02.000 --> 00:02.010
today we look
\x20

00:02.010 --> 00:04.000
today we look
at<00:02.200><c> rockets</c>

00:04.000 --> 00:04.010
at rockets

00:04.010 --> 00:06.000
at rockets
again
"""
SIGNS = ["-->", "--", ">", "\\", "\\N", "\\h", "<b>", "&", "&lt;", "{", "}", "{\\an8}", "\n\n"]
NASTY = st.lists(st.sampled_from([*SIGNS, "a", " ", "1", "long" * 4]), min_size=1).map(
    lambda parts: "w" + "".join(parts) + "w"
)


def substation(*texts):
    return HEAD + "".join(
        f"Dialogue: 0,0:00:{index:02}.00,0:00:{index:02}.90,Default,,0,0,0,,{text}\n"
        for index, text in enumerate(texts)
    )


def texts_of(ran):
    return [plain(unit.text) for unit in ran.units]


def cues_of(written):
    return [cue.content for cue in srt.parse(written)]


def shouted(text):
    """As the stand-in leaves it: in capitals, but for its tags."""
    return re.sub(r"<.*?>|\{.*?\}|\\.|(\w)", lambda m: m[0].upper() if m[1] else m[0], text)


def shared(cues, words, **options):
    """The cues of one sentence. Each of its translation's words comes with the source's."""
    document = FORMATS["srt"].load()(
        source_of(subrip(*cues)), Languages("en", "th"), FormatOptions(**options)
    )
    (unit,), text, links = document.units(), "", []
    assert unit.aligned
    for word, source in words:
        start = plain(unit.text).index(source)
        links.append(((start, start + len(source)), (len(text), len(text + word.rstrip()))))
        text += word
    result = unit.result(Translation(text, 0, alignment=tuple(links)))
    return cues_of("".join(document.render([(unit, result)], lambda *_: None)))


def test_a_sentence_across_cues_is_translated_whole_and_shared_out():
    ran = run("srt", SRT)
    whole = "When the rain had stopped, we walked home together."
    assert texts_of(ran) == [whole, "It was late.", "Who is there?", "Me."]
    assert ran.written == shouted(SRT).replace("HOME\n", "HOME ")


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


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["Hamburg, 1962", "We have waited."], 2),
        (["Three years later", "Tom, wake up."], 2),
        (["Three years after the war ended", "We have waited."], 2),
        (["NO ENTRY", "and he went in."], 2),
        (['"Years later"\nWhatever, Tom.'], 2),
        (["We will travel to", "Paris by train."], 1),
        (["Yesterday in the park I met", "Anna and her brother."], 1),
        (["When it stopped,", "I went home."], 1),
        (["I was born in", "1962."], 1),
        (["WHEN THE RAIN STOPPED", "WE WENT HOME."], 1),
        (["Say hello for me,\nAnna."], 1),
        (["雨が止んでから", "家に帰った。"], 1),
        (["这是新树吗？", "相当新", "不过三百年"], 3),  # noqa: RUF001
        (["# Sing a song #", "and go."], 2),
        (["♪ Sing a song", "for me ♪"], 2),
        (["[door slams]", "and so on."], 2),
        (["I wanted to", "Nora: stop it."], 2),
        (['<font color="red">I wanted to</font>', '<font color="blue">stop it.</font>'], 2),
        (['<font color="red">I wanted to</font>', '<font color="red">stop it.</font>'], 1),
        (['I like\n<font color="red">red apples</font>.'], 1),
        (["go on", "go on"], 2),
    ],
)
def test_what_is_one_sentence(cues, sentences):
    assert len(run("srt", subrip(*cues)).units) == sentences


@pytest.mark.parametrize(
    "text",
    [
        '<font color="#ff0000">Is it ready?</font>\n<font color="#00ff00">Soon.</font>',
        "<c.yellow>Is it ready?</c>\nSoon.",
        "{\\c&HFF&}Is it ready?\n{\\c&HFF00&}Soon.",
        "<v Ann>Is it ready?\n<v Tom>Soon.",
        "Is it ready?\nMr Hall: Soon.",
        "- Is it ready?\\N- Soon.",
        "- Is it ready?<br>- Soon.",
        "# Sing a song #\n# For me #",
        "♪ Sing a song\n♪ for me",
        "(laughs)\nSoon.",
        "Soon...]",
        "{\\an8}- <i>Very</i> good, <b>Tom</b>",
    ],
)
def test_each_speaker_keeps_a_line_and_its_marks(text):
    assert run("srt", subrip(text)).written == subrip(shouted(text))


def test_names_lyrics_and_brackets_are_kept_from_the_model():
    cues = (
        "Bill: Go.\nRose: No.",
        "JOE: Why?",
        "Note: hot.",
        "#Sing it#",
        "[door slams]",
        "I use C#",
    )
    wanted = ["Go.", "No.", "Why?", "Note: hot.", "Sing it", "door slams", "I use C#"]
    assert texts_of(run("srt", subrip(*cues))) == wanted


def test_a_written_line_break_is_one():
    ran = run("srt", subrip(r"The mountain road is closed\Nbecause of the snow."))
    assert texts_of(ran) == ["The mountain road is closed because of the snow."]
    assert cues_of(ran.written) == [r"THE MOUNTAIN ROAD IS CLOSED\NBECAUSE OF THE SNOW."]


def test_a_style_on_each_line_is_one_style():
    written = run(
        "srt", subrip('<font face="A"><i>We go</i></font>\n<font face="A"><i>home.</i></font>')
    )
    assert cues_of(written.written) == ['<font face="A"><i>WE GO HOME.</i></font>']


def test_rolling_captions_are_translated_once():
    ran = run("vtt", ROLLING, max_cps=17)
    assert texts_of(ran) == ["today we look at rockets again"]
    found = webvtt.from_string(ran.written.replace(" \n", "")).captions
    assert [caption.text.split("\n") for caption in found] == [
        ["TODAY WE LOOK"],
        ["TODAY WE LOOK"],
        ["TODAY WE LOOK", "AT ROCKETS"],
        ["AT ROCKETS"],
        ["AT ROCKETS", "AGAIN"],
    ]
    assert re.findall("<.*?>", ran.written) == re.findall("<.*?>", ROLLING)
    assert not ran.counts


def test_karaoke_is_read_as_words_and_keeps_its_times():
    ran = run("ass", substation(r"{\k10}Twin{\k20}kle {\k30}little {\k40}star"), lambda _: "a b c")
    assert texts_of(ran) == ["Twinkle little star"]
    assert ran.written == substation(r"{\k10}a {\k20}{\k30}b {\k40}c")


def test_a_sentence_is_shared_out_by_its_alignment():
    cues = "The whole government", "has not yet decided."
    words = [("Alle ", "whole"), ("sind ", "has"), ("bislang ", "yet"), ("uneins.", "decided")]
    assert shared(cues, words) == ["Alle", "sind bislang uneins."]
    assert shared(cues, words, max_chars=16) == ["Alle sind", "bislang uneins."]


def test_thai_is_cut_between_its_words():
    words = [("ฉัน", "We"), ("อยาก", "want"), ("กิน", "eat"), ("ข้าวผัด", "rice"), ("วันนี้", "today")]
    assert shared(["We want to eat", "rice today."], words) == ["ฉันอยากกิน", "ข้าวผัดวันนี้"]
    (cue,) = shared(["We want to eat rice today."], words * 3)
    word = "|".join(word for word, _ in words)
    assert re.fullmatch(f"({word})+\n({word})+", cue)


@pytest.mark.parametrize(
    ("text", "barred"),
    [
        ("เขาไม่ได้ไปโรงเรียนเพราะฝนตกหนักมาก", "[เ-ไ]\n|\n[ะ-ฺ็-๎]"),
        ("「えっ、ちょっと」と言った。", "「\n|\n[っょ、。」]"),
    ],
)
def test_a_script_with_no_spaces_is_not_cut_within_a_syllable(text, barred):
    for times in range(2, 6):
        cues = cues_of(
            run("srt", subrip("we go", "far away", "today."), lambda _, t=text * times: t).written
        )
        assert "\n".join(cues).replace("\n", "") == text * times
        assert not re.search(barred, "\n".join(cues))


def test_a_pair_of_tags_that_is_cut_is_closed_in_each_cue():
    content = subrip("we <i>go</i> on", "far away from here today.")
    written = run(
        "srt",
        content,
        lambda text: {"go": "one two three four five six"}.get(text, text.strip() and "."),
    )
    assert all(cue.count("<i>") == cue.count("</i>") == 1 for cue in cues_of(written.written))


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


def test_a_sentence_does_not_run_on_to_another_voice():
    ran = run("vtt", VTT.replace("...are", "<v Ann>...are"))
    assert texts_of(ran) == ["Salt & pepper...", "are <b>."]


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
    seen = "".join(found).translate(str.maketrans("\uff5b\uff5d", "{}", UNSEEN))
    assert "".join(seen.split()) == "".join(f"{text}w{text}".split())
    for line in "\n".join(found).split("\n") if kind != "ass" else ():
        assert len(line.replace(UNSEEN, "")) <= LINE_WIDTH or " " not in line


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


def test_a_real_model_puts_each_word_into_its_own_cue(tmp_path):
    content = subrip("Hamburg, 1962", "My brother and his wife", "live in a <i>small</i> house.")
    (source := tmp_path / "in.SRT").write_text(content)
    translate_file(Translator("google-t5/t5-small", target="de"), source, source)
    assert cues_of(source.read_text()) == [
        "Hamburg, 1962",
        "Mein Bruder und seine Frau",
        "leben in einem <i>kleinen</i> Haus.",
    ]


def test_a_model_that_takes_no_spans(tiny_t5, tmp_path):
    (source := tmp_path / "in.srt").write_text(subrip("We live in", "a <i>small</i> house."))
    translate_file(Translator(tiny_t5, target="de"), source, source, split=False, max_length=9)
    assert re.search("(?s)<i>.*</i>", source.read_text())
    assert "house" not in source.read_text()
