"""Which text of which cues is one sentence, and what the model sees of it."""

import re

import pytest
import webvtt

from tests.support.files.documents import run
from tests.support.files.samples import VTT, subrip
from tests.support.files.subtitles import cues_of, shouted, texts_of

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


def test_a_sentence_does_not_run_on_to_another_voice():
    ran = run("vtt", VTT.replace("...are", "<v Ann>...are"))
    assert texts_of(ran) == ["Salt & pepper...", "are <b>."]


def test_a_sentence_runs_over_at_most_five_cues():
    ran = run("srt", subrip(*(f"and {letter}," for letter in "abcdefg")))
    assert texts_of(ran) == ["and a, and b, and c, and d, and e,", "and f, and g,"]


@pytest.mark.parametrize(("pause", "sentences"), [(3000, 1), (3001, 2)])
def test_a_pause_of_over_three_seconds_ends_a_sentence(pause, sentences):
    content = subrip("we go,", "far away.", times=[(0, 1000), (1000 + pause, 9000)])
    assert len(run("srt", content).units) == sentences
