import io
import itertools
import json

import pytest
import srt
import webvtt

from lenbeam import Flag, SpeechSegment, SpokenWord, Transcript, format_transcript
from lenbeam.models.loading import load_speech_model
from lenbeam.speech.words import split_words, without_stretches
from lenbeam.speech.writing import refitted
from tests.support.networks.speech import TINY

LONG = (
    "When Dr. Brown came home from the station late that evening, he found that the door of the "
    "house was open and that somebody had lit a fire"
)


def transcript_of(*segments, language="en"):
    return Transcript("", language, tuple(SpeechSegment(*each) for each in segments), 4000)


TALK = transcript_of(
    (0, 0.8, "Yes. No."), (3, 12, LONG), (12, 13, "for him."), (3700, 3700.3, "Go!")
)


def test_cues_are_fit_to_read():
    cues = list(srt.parse(format_transcript(TALK, "srt")))
    assert " ".join(cue.content for cue in cues).split() == f"Yes. No. {LONG} for him. Go!".split()
    assert [cue.content for cue in cues[:2]] == [
        "Yes. No.",
        "When Dr. Brown came home from\nthe station late that evening,",
    ]
    for cue in cues:
        lines = cue.content.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        assert 1 <= (cue.end - cue.start).total_seconds() <= 7
    assert all(one.end < other.start for one, other in itertools.pairwise(cues))
    in_webvtt = webvtt.from_buffer(io.StringIO(format_transcript(TALK, "vtt")))
    assert [cue.text for cue in in_webvtt] == [cue.content for cue in cues]
    assert in_webvtt[-1].start == "01:01:40.000"


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_cue_that_grew_in_translation_is_cut_within_its_time(format):
    written = format_transcript(transcript_of((1, 7, "A & <b>B</b>."), (9, 15, "Long.")), format)
    assert refitted(written, format, "de") == written

    lines = [
        "Margaret sagte, Herr Hale, als",
        "er zurückkehrte, nachdem er",
        "seinen Gast nach unten brachte.",
    ]
    cut = refitted(written.replace("Long.", "\n".join(lines)), format, "de")
    assert cut.startswith(written.partition("00:00:09")[0])
    read = webvtt.from_buffer(io.StringIO(cut), format=format)
    assert [(cue.start, cue.end, cue.text) for cue in read[1:]] == [
        ("00:00:09.000", "00:00:12.120", "Margaret sagte, Herr Hale,\nals er zurückkehrte,"),
        ("00:00:12.200", "00:00:15.000", "nachdem er seinen Gast nach unten brachte."),
    ]


def test_a_script_without_spaces_gets_none():
    text = "今天早上我们很早就坐火车去了北京" * 4
    chinese = transcript_of((0, 6, text[:32]), (6, 12, text[32:]), language="zh")
    cues = list(srt.parse(format_transcript(chinese, "srt")))
    lines = [line for cue in cues for line in cue.content.split("\n")]
    assert "".join(lines) == text and max(map(len, lines)) <= 21
    assert format_transcript(chinese) == f"{text}\n"


def test_what_is_said_stays_text():
    said = transcript_of((0, 3, "<i>a</i> --> b & c"))
    assert "&lt;i&gt;a&lt;/i&gt; --&gt; b &amp; c" in format_transcript(said, "vtt")
    subrip = format_transcript(said, "srt")
    assert subrip.count("-->") == 1 and "<i>" not in subrip


def test_text_has_whole_sentences_and_json_has_the_segments():
    assert format_transcript(TALK).splitlines() == ["Yes. No.", f"{LONG} for him.", "Go!"]
    line = format_transcript(transcript_of((1, 2, "Go!", frozenset({Flag.LOOP}))), "jsonl")
    wanted = {"start": 1, "end": 2, "text": "Go!", "language": "en", "flags": ["loop"]}
    assert json.loads(line) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (' He said, "it\'s 3.5" (twice).', [" He", " said,", " \"it's", ' 3.5"', " (twice)."]),
        (" ¿Qué ? Sí", [" ¿Qué ?", " Sí"]),
        ("鬱鬱。OK", ["鬱", "鬱。OK"]),
    ],
)
def test_words_take_their_marks_and_whole_characters(text, wanted):
    tokenizer = load_speech_model(TINY).read_tokenizer()
    assert [word.text for word in split_words(tokenizer, tokenizer.encode(text))] == wanted


def test_a_word_does_not_last_through_the_music_beside_it():
    timed = [(0, 20, " Well"), (20, 30, " now."), (30, 40, " Go"), (40, 41.5, " home.")]
    words = without_stretches([SpokenWord(*each, 1.0) for each in timed])
    times = [(word.start, word.end) for word in words]
    assert times == [(19.5, 20), (20, 20.5), (39.7, 40), (40, 41.5)]
