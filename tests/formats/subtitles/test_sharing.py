"""How a translation is cut into cues and lines."""

import re

import pytest

from lenbeam import Translation, Translator, translate_file
from lenbeam.formats import FORMATS
from lenbeam.formats.document import FileLanguages, FormatOptions
from lenbeam.pieces import plain
from tests.support.files.documents import run, source_of
from tests.support.files.samples import SRT, subrip
from tests.support.files.subtitles import cues_of, shouted, substation, texts_of


def shared(cues, words, **options):
    """The cues of one sentence. Each of its translation's words comes with the source's."""
    document = FORMATS["srt"].load()(
        source_of(subrip(*cues)), FileLanguages("en", "th"), FormatOptions(**options)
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


@pytest.mark.slow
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


def test_the_last_word_stays_on_the_screen_if_there_are_more_cues_than_words():
    written = run("srt", subrip("we go,", "far away,", "today."), lambda _: "Nur weg.").written
    assert cues_of(written) == ["Nur", "weg.", "weg."]


def test_a_wide_character_counts_twice_in_a_line():
    (cue,) = cues_of(run("srt", subrip("We go."), lambda _: "雨" * 22).written)
    assert cue.splitlines() == ["雨" * 11] * 2
