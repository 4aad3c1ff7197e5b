"""t5-small on the kinds of line that other decoders get wrong, and under budgets.

The lines and their checks are model-written. `same`: the output is the input. `keep`: strings that
stay as they are. `words`: patterns that show a part was translated. `max_ratio`: of the lengths.
"""

import json
import re

import pytest

from lenbeam import Flag, OptionError, Sampling, Translator
from lenbeam.translate.budget.faithfulness import is_whole
from lenbeam.translate.budget.windows import without_spaces
from tests.support.networks.models import SENTENCES
from tests.support.paths import FIXTURES

CASES = list(map(json.loads, (FIXTURES / "hard_lines.jsonl").read_bytes().splitlines()))


@pytest.fixture(scope="module")
def translator():
    return Translator("google-t5/t5-small", target="de")


@pytest.fixture(scope="module")
def found(translator):
    return translator.translate([case["text"] for case in CASES])


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case["kind"] for case in CASES])
def test_a_hard_line(found, index):
    case, text = CASES[index], found[index].text
    assert not case.get("same") or text == case["text"]
    for kept in case.get("keep", ()):
        assert kept in text
    for pattern in case.get("words", ()):
        assert re.search(pattern, text, re.IGNORECASE)
    assert len(text) <= case.get("max_ratio", 2) * len(case["text"])
    assert "<unk>" not in text
    assert (Flag.LONG_SENTENCE in found[index].flags) == (case["kind"] == "long sentence")


def test_text_in_a_script_that_the_model_lacks_is_kept_and_flagged(translator):
    (found,) = translator.translate(["東京は大きい。"])
    assert (found.text, found.flags) == ("東京は大きい。", {Flag.UNKNOWN_SOURCE})


def test_a_capital_that_the_vocabulary_lacks_is_spelt(translator):
    texts = ["Doctors in Austria buy oil from Egypt.", "Oil is not the only reason."]
    first, second = translator.translate(texts, n_best=4)
    assert {"Ärzte", "Österreich", "Öl", "Ägypten"} <= set(re.findall(r"\w+", first.text))
    assert second.text.startswith("Öl ")
    assert not any("<unk>" in each.text for each in (*first.alternatives, *second.alternatives))
    (drawn,) = translator.translate(["Oil is expensive."], sampling=Sampling(top_k=1))
    assert drawn.text.startswith("Öl ")
    assert "<unk>l" in translator.translate(texts, allow_unknown=True)[1].text
    assert not re.search("<unk>|Ö", translator.translate(texts, split=False)[0].text)


@pytest.mark.parametrize(
    ("target", "text", "word"),
    [
        ("de", "Egypt and Austria signed an oil agreement.", "Ölabkommen"),
        ("fr", "We must implement the directive.", "en œuvre"),
        ("fr", "Are you sure?", "Êtes-vous"),
        ("fr", "Christmas is near.", "Noël"),
        ("ro", "The school is closed.", "[ŞȘ]coala"),
    ],
)
def test_each_language_is_spelt_with_its_own_letters(target, text, word):
    assert re.search(
        word, Translator("google-t5/t5-small", target=target).translate([text])[0].text
    )


@pytest.mark.slow
def test_every_output_is_within_its_budget_or_is_the_free_one_and_flagged(translator):
    texts = [*SENTENCES, " ".join(SENTENCES[1:3]), "You have {count} new messages in your mailbox."]
    free = translator.translate(texts)
    for share, some_met in [(1, True), (0.9, True), (0.3, False)]:
        limits = [int(share * len(each.text)) for each in free]
        found = translator.translate(texts, max_chars=limits)
        for one, other, limit in zip(found, free, limits, strict=True):
            missed = Flag.BUDGET_MISSED in one.flags
            assert missed == (len(one.text) > limit)
            assert (one.text == other.text) == (missed or share == 1)
        assert some_met == any(not each.flags for each in found)
        assert found[-1].text.count("{count}") == 1


@pytest.mark.slow
def test_isometric(translator):
    def complying(**options):
        pairs = zip(translator.translate(SENTENCES, **options), SENTENCES, strict=True)
        return [
            abs(without_spaces(t.text) / without_spaces(source) - 1) <= 0.1 for t, source in pairs
        ]

    assert sum(complying(isometric=True)) > sum(complying())


def test_a_budget_keeps_a_spelt_word(translator):
    text = "At the present time, it is necessary for Austria to import a large amount of oil."
    (free,) = translator.translate([text])
    (found,) = translator.translate([text], max_chars=len(free.text) - 6)
    assert not found.flags
    assert "Österreich" in found.text


@pytest.mark.parametrize(
    ("text", "honest"),
    [
        ("Wir kauften heute 12 Äpfel. Sie waren sehr gut.", True),
        ("Wir haben 12 Äpfel gekauft. Sie waren gut.", False),
        ("Wir haben heute Äpfel gekauft. Sie waren sehr gut.", False),
        ("Wir haben heute 12 Äpfel gekauft.", False),
        ("Wir haben heute 12 Äpfel gekauft. Sie waren.", False),
        ("Heute 12 Äpfel gekauft. Sie waren sehr gut.", False),
    ],
)
def test_what_counts_as_cheating(text, honest):
    free, source = (
        "Wir haben heute 12 Äpfel gekauft. Sie waren sehr gut.",
        "We bought 12 apples today. They were very good.",
    )
    assert is_whole(text, free, source) == honest


def test_a_minus_sign_must_stay():
    full, source = "Es ist hier unter -5 Grad.", "It is below -5 degrees here."
    assert is_whole("Es hat unter -5 Grad.", full, source)
    assert not is_whole("Es hat unter 5 Grad.", full, source)


@pytest.mark.slow
def test_a_budget_loses_no_negation_and_no_part_and_invents_nothing(translator):
    cases = {
        "The nurse said that it would not hurt.": "nicht",
        "Breakfast was not included in the price.": "nicht",
        "There are no tour guides or gift shops.": "oder",
        "We played cards at Laura's until midnight.": "Laura",
        "The pool in Miami was a bit too cold for the children.": "Miami",
        "It would be much better if you stayed in Paris for another week.": "Paris",
    }
    limits = [int(0.8 * len(each.text)) for each in translator.translate(cases)]
    for word, found in zip(
        cases.values(), translator.translate(cases, max_chars=limits), strict=True
    ):
        assert word in found.text


@pytest.mark.parametrize("limit", [-1, 2.5, "9", [5, 6]])
def test_a_bad_budget(translator, limit):
    with pytest.raises(OptionError, match="max_chars"):
        translator.translate(["The house."], max_chars=limit)


def test_a_longer_wording_that_says_a_thing_twice_is_not_whole():
    full, source = "A girl walks alone in a park.", "Ein Mädchen geht allein im Park."
    assert is_whole("A girl is walking alone in a park.", full, source)
    assert not is_whole("A girl walks alone in a park alone.", full, source)
    assert not is_whole("A girl in a park walks alone in a park.", full, source)
