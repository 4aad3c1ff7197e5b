"""The checks, as the pure functions that they are."""

import pytest
import regex

from lenbeam import Flag
from lenbeam.translate.quality import checks
from lenbeam.translate.quality.checks import Criteria, Expectation, breaks_off, check
from lenbeam.translate.quality.draft import Draft


def draft(text, length=10, **facts):
    return Draft(text, text, length=length, **facts)


@pytest.mark.parametrize(
    ("source", "written", "flags"),
    [
        ("It is late.", draft("Es ist spät."), set()),
        ("It is late.", draft("Es", 5), {Flag.TOO_SHORT}),
        ("It is late.", draft("..."), {Flag.TOO_SHORT}),
        ("It was in 1984.", draft("Es war damals."), {Flag.TOO_SHORT}),
        ("It is late.", draft("Es ist spät.", 22), {Flag.LOOP}),
        ("It is late.", draft("Es ist es ist es ist spät."), {Flag.LOOP}),
        ("No, no, no.", draft("Nein, nein, nein."), set()),
        ("", draft("Danke, danke, danke."), {Flag.LOOP}),
        ("It is late.", draft("It is late."), {Flag.UNTRANSLATED}),
        ("Ener/2017/nucl/SI2.", draft("Ener/2017/nucl/SI2."), set()),
        ("It is late.", draft("Es ist", capped=True), {Flag.LENGTH_CAP}),
        ("It is X1.", draft("Es ist so.", spans_are_sure=False), {Flag.SPAN_GUESSED}),
    ],
)
def test_each_fault_has_its_flag(source, written, flags):
    expected = Expectation.of(predicted=10, source_tokens=8)
    assert check(written, Criteria(source, expected=expected, judges_meaning=True)) == flags


@pytest.mark.parametrize(
    ("source", "text", "length", "wanted"),
    [
        ("It is.", "Es is", 48, True),
        ("It is.", "Es is", 47, False),
        ('"Is it?"', "Ist es,", 60, True),
        ("It is.", "„Es ist.“", 114, False),
        ("It is...", "Es ist…", 114, False),
        ("It is.", "是的。", 114, False),
        ("It is", "Es ist", 113, False),
        ("It is", "Es is", 114, True),
        ("said Mr. Lee.", "a dit M.", 114, True),
        ("on 3 May.", "am 3.", 114, True),
        ("Plan B.", "le plan B.", 114, False),
        ("as follows:", "comme suit :", 114, False),
        ("It is so.", "เป็นเช่นนั้น", 114, False),
        ("Is it?", "Είναι;", 48, False),
    ],
)
def test_what_has_broken_off(source, text, length, wanted):
    assert breaks_off(draft(text, length), Criteria(source, training_cutoff=114)) == wanted


def test_with_no_known_cutoff_only_a_lost_full_stop_counts():
    assert breaks_off(draft("Es is", 114), Criteria("It is."))
    assert not breaks_off(draft("Es is", 114), Criteria("It is"))
    assert not breaks_off(draft("a dit M.", 114), Criteria("said Mr. Lee."))


@pytest.mark.parametrize(
    "text",
    [
        "".join(map(chr, range(256))),
        "x".join(map(chr, range(256))),
        "„Größe“ \u2013 so\u2019s 10² €",
        "cafe\u0301 œuvre, दुनिया",
    ],
)
def test_the_quick_way_finds_the_same_words(text):
    assert checks._words_as_written(text) == regex.findall(r"\w+", text)
