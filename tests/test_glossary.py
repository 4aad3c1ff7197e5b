"""Glossaries: their files, their matching, and their terms in a translation."""

import json

import pytest

from lenbeam import Flag, LenbeamError, OptionError, Translator
from lenbeam.decoding import retries
from lenbeam.text.glossary import Glossary, Term, open_glossary

T5 = "google-t5/t5-small"
ENTRIES = {"trade": "Warenverkehr", "Acme, Inc.": "Acme, Inc.", 'the 5" disk': "Diskette"}


@pytest.fixture(scope="module")
def translator():
    return Translator(T5, target="de")


def read(tmp_path, content):
    (path := tmp_path / "terms.csv").write_bytes(content.encode())
    return open_glossary(path, ("en", "de")).entries


@pytest.mark.parametrize(
    "content",
    [
        'trade\tWarenverkehr\nAcme, Inc.\tAcme, Inc.\nthe 5" disk\tDiskette\n',
        "\ufeffen;de\r\n\r\ntrade ; Warenverkehr;;\r\nAcme, Inc.;Acme, Inc."
        '\r\n;\r\nthe 5" disk;Diskette',
        'Source,Target\ntrade,Warenverkehr\n"Acme, Inc.","Acme, Inc."\n"the 5"" disk",Diskette\n\n',
        "English\tGerman\ntrade\tWarenverkehr\ntrade\tWarenverkehr\n"
        'Acme, Inc.\tAcme, Inc.\nthe 5" disk\tDiskette',
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == ENTRIES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\n\ntrade\tX\nc\td\ntrade\tY\n", "line 5: gives 'trade' as 'Y', but line 3 as 'X'"),
        ("a\tb\nlonely\n", "line 2: must be a term and its translation"),
        ("a,b\nc,d,e\n", "line 2: .* has 3 cells"),
        ("a,b\n,d\n", "line 2: needs a term and its translation"),
        ('a,b\n"c,d\ne,f\n', "line 2: is not CSV"),
        ("de\ten\nHandel\ttrade\n", "line 1: .* the other way"),
        ("word " * 40 + "\tx", "line 1: has a term of over 32 words"),
        ("a\0b", "line 1: has a NUL"),
    ],
)
def test_a_bad_file_gets_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(LenbeamError, match=f"terms.csv, {message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("glossary", [{"a": ""}, {1: "b"}, ["a"], "no/such/file.tsv"])
def test_a_bad_glossary(translator, glossary):
    with pytest.raises(LenbeamError, match=r"glossary|cannot read no/such"):
        translator.translate(["A house."], glossary=glossary)
    with pytest.raises(OptionError, match="a glossary needs text handling"):
        translator.translate(["A house."], glossary={}, split=False)


def test_terms_match_whole_words_in_any_case_and_the_longest_first():
    entries = {"trade": "1", "free trade": "2", "trade union law": "3", "US": "4", "us": "5"}
    glossary = Glossary.of(entries | {"C++": "C++", "東京": "6"})
    text = "FREE  Trade; traders; free trade union law; us, US; c++ 東京都"
    assert [(text[a:b], target) for a, b, target, _ in glossary.find(text)] == [
        ("FREE  Trade", "2"),
        ("trade union law", "3"),
        ("us", "5"),
        ("US", "4"),
        ("c++", "c++"),
        ("東京", "6"),
    ]


@pytest.mark.parametrize(
    ("target", "text", "used"),
    [
        ("Handel", "des Außenhandels", True),
        ("freier Handel", "im freien Handel", True),
        ("freier Handel", "im Handel", False),
        ("Tor", "der Motor", False),
        ("Gebäude", "die Gebühr", False),
    ],
)
def test_a_term_may_be_inflected_or_compounded(target, text, used):
    assert Term(0, 0, target, False).is_in(text) == used


def test_terms_are_used_and_a_sentence_that_has_them_is_left_alone(translator, monkeypatch):
    glossary = {"trade": "Warenverkehr", "small cloud": "small cloud", "car": "Öko-Mobil"}
    texts = ["The <b>trade</b> with Small Cloud grows.", "My car is red.", "The house is small."]
    first, second, third = translator.translate(texts, glossary=glossary | {"house": "Haus"})
    assert first.text.startswith("Der <b>Warenverkehr</b> mit Small Cloud") and not first.flags
    assert second.text == "Mein Öko-Mobil ist rot." and not second.flags
    monkeypatch.setattr(retries._Retries, "improve", None)
    assert translator.translate(texts[2:], glossary={"house": "Haus"}) == [third]


def test_a_term_that_still_misses_is_flagged_and_never_appended(translator):
    (found,) = translator.translate(["It is the old car."], glossary={"car": "Karre"}, max_length=3)
    assert Flag.TERM_MISSED in found.flags and "Karre" not in found.text


def test_a_budget_keeps_the_terms(translator):
    options = {"glossary": {"station": "Haltestelle"}, "max_chars": 24}
    (found,) = translator.translate(["Where is the station?"], **options)
    assert (found.text, found.flags) == ("Wo ist die Haltestelle?", set())


def test_the_command_takes_a_glossary_and_does_not_overwrite_it(lenbeam, tmp_path):
    (path := tmp_path / "terms.tsv").write_text("car\tKraftwagen\n")
    command = "translate", "--model", T5, "--to", "de", "--glossary", path
    done = lenbeam(*command, "--output-format", "jsonl", stdin=b"My car is red.\n")
    assert json.loads(done.stdout)["text"] == "Mein Kraftwagen ist rot."
    assert lenbeam(*command, "-o", path, stdin=b"Hello\n").returncode == 2
    assert path.read_text() == "car\tKraftwagen\n"
