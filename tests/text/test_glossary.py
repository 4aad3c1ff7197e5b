"""Glossaries: their matching, and their terms in a translation."""

import json

import pytest

from lenbeam import Flag, LenbeamError, OptionError, Translator
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.terms import missing
from lenbeam.translate.quality import repairs

T5 = "google-t5/t5-small"


@pytest.fixture(scope="module")
def translator():
    return Translator(T5, target="de", precision="float32")  # Its text is the same on every CPU.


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
        ("F&E", "das Forschungsteam", False),
        ("Fahrt", "der Fahrer", False),
        ("rotes Auto", "im <b>roten</b>&nbsp;Auto", True),
        ("Tor", "der Motor", False),
        ("Gebäude", "die Gebühr", False),
    ],
)
def test_a_term_may_be_inflected_or_compounded(target, text, used):
    assert (not missing([Term(0, 0, target, False)], [text])) == used


def test_terms_are_used_and_a_sentence_that_has_them_is_left_alone(translator, monkeypatch):
    glossary = {"trade": "Warenverkehr", "small cloud": "small cloud", "car": "Öko-Mobil"}
    texts = ["The <b>trade</b> with Small Cloud grows.", "My car is red.", "The house is small."]
    first, second, third = translator.translate(texts, glossary=glossary | {"house": "Haus"})
    assert first.text.startswith("Der <b>Warenverkehr</b> mit Small Cloud") and not first.flags
    assert second.text == "Mein Öko-Mobil ist rot." and not second.flags
    monkeypatch.setattr(repairs, "repair", None)
    assert translator.translate(texts[2:], glossary={"house": "Haus"}) == [third]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("MY CAR IS RED.", "MEIN KRAFTWAGEN IST ROT."),
        ("The <b>red</b> bus is here.", "Der <b>Doppeldecker</b> ist hier."),
        ("Read the Terms &amp; Conditions in Łódź.", "Lesen Sie die AGB in Lodsch."),
        ("The car is next to the vehicle.", "Der Kraftwagen befindet sich neben dem Kraftwagen."),
    ],
)
def test_terms_in_capitals_across_tags_and_entities_and_twice(translator, source, wanted):
    glossary = {"car": "Kraftwagen", "vehicle": "Kraftwagen", "red bus": "Doppeldecker"}
    glossary |= {"Terms & Conditions": "AGB", "Łódź": "Lodsch", "amp": "Verstärker"}
    (found,) = translator.translate([source], glossary=glossary)
    assert (found.text, found.flags) == (wanted, set())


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
