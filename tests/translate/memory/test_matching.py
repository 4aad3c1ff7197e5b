"""Which entry serves a text, and what it makes of the text's spans, case and final mark."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenbeam.pieces import plain
from lenbeam.translate.memory.entries import key_of, with_spans
from lenbeam.translate.memory.index import MOST_WITH_ONE_KEY, Memory
from lenbeam.translate.memory.matching import Matcher


def matched(text, *entries, language="de"):
    memory = Memory(language)
    memory.add(entries)
    translation = Matcher([memory], is_plain=True).translation((text,), is_whole=True)
    return translation and plain(translation)


@pytest.mark.parametrize(
    ("source", "target", "text", "wanted"),
    [
        ("Hello, {name}!", "{name}, hallo!", "Hello, {user}!", "{user}, hallo!"),
        ("Hello, {name}!", "{name}, hallo!", "Hello, %s!", "%s, hallo!"),
        ("{a} of {b}", "von {b}: {a}", "{{x}} of {{y}}", "von {{y}}: {{x}}"),
        ("Hi {a}", "{a}, hallo {a}", "Hi {b}", "{b}, hallo {b}"),
        ("%s in %d", "%2$d hat %1$s", "%s in %u", "%2$u hat %1$s"),
        ("%s to %s", "%2$s von %1$s", "%s to %s", "%2$s von %1$s"),
        ("Open <file>", "<Datei> öffnen", "Open <file>", "<Datei> öffnen"),
        ("One two", "Eins {a\nb}", "One two", "Eins {a b}"),
        ("%d file", "Eine Datei", "%d file", "Eine Datei"),
        ("Run `a` now", "Jetzt `a` starten", "Run `b c` now", "Jetzt `b c` starten"),
        ("Go <b>home</b>", "<b>Heim</b> gehen", "Go <i>home</i>", "<i>Heim</i> gehen"),
        ("Go <b>home</b>", "<b>Heim</b> gehen", "Go home", "Heim gehen"),
        ("Go home.", "Geh heim.", "<b>Go home</b>.", "<b>Geh heim</b>."),
        ("Go home.", "Geh heim.", "<b>Go home.</b><br>", "<b>Geh heim.</b><br>"),
        ("Go to Rome", "Nach Rome gehen", "Go to <b>Rome</b>", "Nach <b>Rome</b> gehen"),
        ("Hi {a} there", "Da, {a}", "Hi <b>{b}</b> there", "Da, <b>{b}</b>"),
        ("[A](1) or [b](2)", "[B](2) oder [a](1)", "[A](x) or [b](y)", "[B](y) oder [a](x)"),
        ("The 1st", "Le 1<sup>er</sup>", "The 1st", "Le 1<sup>er</sup>"),
        ("One\ntwo", "Eins\nzwei", "One two", "Eins zwei"),
        ("One two", "Eins\nzwei", "  One  two\n", "  Eins zwei\n"),
        ("It\u2019s \u201cso\u201d", "So", 'It\'s "so"', "So"),
        # A word more or less, another number, or a tag whose place would be a guess.
        ("Hello {name}", "Hallo {name}", "Hello", None),
        ("Hello", "Hallo", "Hello {name}", None),
        ("Hi {a} there", "Da {a}", "Hi there {a}", None),
        ("Open <file>", "<Datei> öffnen", "Open", None),
        ("Open <file>", "<Datei> öffnen", "Open <dir>", None),
        ("A part", "Ein Teil", "Apart", None),
        ("Wait 10 days", "10 Tage warten", "Wait 1 0 days", None),
        ("Go home now", "Geh jetzt heim", "Go <b>home</b> now", None),
        ("One two", "Eins zwei", "One\ntwo", None),
        ("Hello {name}", "Hallo", "Hello {name}", None),
        ("{a} of {b}", "von {b}: {a}", "%s of %d", None),  # Each would get the other's value.
        ("%d of %s", "Eins von %s", "%d of %s", None),
    ],
)
def test_spans_are_carried_over(source, target, text, wanted):
    assert matched(text, (source, target)) == wanted


@pytest.mark.parametrize(
    ("language", "source", "target", "text", "wanted"),
    [
        ("de", "Save {a}.", "{a} schließen.", "SAVE {a}", "{a} SCHLIESSEN"),
        ("de", "Open file", "Datei öffnen", "open file:", "Datei öffnen:"),
        ("de", "Open file", "Datei öffnen", "Open File...", "Datei öffnen..."),
        ("de", "open", "öffnen", "Open", "Öffnen"),
        ("de", "CANCEL", "ABBRECHEN", "Cancel", "Abbrechen"),
        ("de", "<b>Stop.</b>", "<b>Halt.</b>", "<b>Stop!</b>", "<b>Halt!</b>"),
        ("de", "Apples and so on.", "Äpfel usw.", "Apples and so on", "Äpfel usw."),
        ("de", "No.", "Nr.", "No", None),
        ("de", "US", "USA", "us", None),
        ("de", "OK", "OK", "Ok", "Ok"),
        ("fr", "Open", "Ouvrir", "open?", "ouvrir\xa0?"),
        ("fr", "Open?", "Ouvrir ?", "Open", "Ouvrir"),
        ("fr", "GO TO PARIS", "ALLER À PARIS", "Go to Paris", "Aller à Paris"),
        ("es", "Delete", "Borrar", "Delete?", "¿Borrar?"),
        ("es", "Delete?", "¿Borrar?", "Delete.", "Borrar."),
        ("zh", "Save.", "保存。", "Save?", "保存\uff1f"),
        ("el", "Save?", "Αποθήκευση;", "Save", "Αποθήκευση"),
        ("tr", "Cancel", "iptal", "CANCEL", "İPTAL"),
    ],
)
def test_the_case_and_the_final_mark_follow_the_text(language, source, target, text, wanted):
    assert matched(text, (source, target), language=language) == wanted


def test_the_nearest_entry_serves():
    entries = [("May", "Mai"), ("may", "darf"), ("May?", "Im Mai?"), ("MAY", "MAI")]
    assert [matched(source, *entries) for source, _ in entries] == [each for _, each in entries]


def test_each_of_many_entries_with_one_key_serves_its_own_text():
    entries = [(f"See {{a{n}}}", f"{n}: {{a{n}}}") for n in range(3 * MOST_WITH_ONE_KEY)]
    assert [matched(source, *entries) for source, _ in entries] == [each for _, each in entries]
    memory = Memory("de")
    memory.add(entries)
    assert len(memory.entries_like("see", "See {b}")) == MOST_WITH_ONE_KEY


WORDS = "Go|home|ß|5|%|.|?|{|*|<|%s|%d|%1$s|{a}|<b>|</b>|<br>|**|[|](u)|`c`|\n| | "
TEXTS = st.lists(st.sampled_from(WORDS.split("|")), min_size=1, max_size=8).map("".join)


@given(TEXTS)
def test_the_quick_key_leaves_out_what_the_grammar_finds(text):
    prose = [piece for piece in with_spans(text) if isinstance(piece, str)]
    assert key_of(text) == "".join("".join(prose).casefold().split()).rstrip(".?")


@given(TEXTS)
def test_an_entry_serves_its_own_source(text):
    source = f"Well {text} then"
    assert matched(source, (source, f"Nun {text} denn")) == f"Nun {text} denn"
