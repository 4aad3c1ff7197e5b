"""Alignment, and what is built on it: tags in their place, markup, and the guard on meaning."""

import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from msgspec import structs

from lenbeam import Flag, OptionError, SentenceError, Translator
from lenbeam.text.alignment import locate
from lenbeam.translate import sentence
from lenbeam.translate.quality import repairs
from lenbeam.translator import plan_for
from tests.support.mock_catalogue import STUDENT

T5 = "google-t5/t5-small"
INVENTED = "We could hardly sleep in Istanbul because of the noise."


@pytest.fixture(scope="module")
def translator():
    return Translator(T5, target="de", precision="float32")  # Its text is the same on every CPU.


def linked(source, found):
    return {(source[a:b], found.text[c:d]) for (a, b), (c, d) in found.alignment}


def test_the_heads_are_found_with_no_labels_and_only_once(translator, monkeypatch):
    heads = plan_for(translator).pipeline().heads
    # Layer 0's heads 1 and 3 and layer 1's head 7 are also the best on labelled tags.
    assert heads.shift == 1 and {1, 3, 15} <= set(heads.numbers) and heads.are_trusted
    monkeypatch.setattr(
        "lenbeam.opening.single.find_heads", lambda *_: pytest.fail("it looked again")
    )
    assert plan_for(Translator(T5, target="de", precision="float32")).pipeline().heads == heads


def test_a_model_that_aligns_nothing_has_no_heads_and_still_keeps_tags(tiny_t5):
    translator = Translator(tiny_t5, target="de")
    (found,) = translator.translate(["The <b>house</b> is small."], max_length=9, alignment=True)
    assert plan_for(translator).pipeline().heads is None
    assert found.text.index("<b>") < found.text.index("</b>")


@pytest.mark.parametrize("split", [True, False])
def test_alignment_gives_the_characters_of_each_word(translator, split):
    source = "  I have already read the new book.\nThe café is closed."
    (found,) = translator.translate([source], alignment=True, split=split)
    wanted = {("read", "gelesen"), ("book", "Buch"), ("café", "Café"), ("closed", "geschlossen")}
    assert wanted <= linked(source, found)
    assert translator.translate([source], split=split) == [replace(found, alignment=())]


def test_alignment_sees_past_spans_entities_and_capitals(translator):
    source = "<i>THE CAF&Eacute; OF {name} IS <b>BIG</b></i>. 👍 We sell salt &amp; pepper."
    (found,) = translator.translate([source], alignment=True)
    wanted = {("{name}", "{name}"), ("BIG", "GROSS"), ("salt", "Salz"), ("pepper", "Pfeffer")}
    assert wanted <= linked(source, found)


def test_pieces_are_located_whatever_the_tokenizer_did_to_them():
    text, pieces = "Ö1  straße ﬁne, Ok", ["\0", "1", "", "stra", "sse", "fine", ",", "ok"]
    found = [text[start:end] for start, end in locate(pieces, text)]
    assert found == ["Ö", "1", "", "stra", "ße ﬁne", "ße ﬁne", ",", "Ok"]


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("Click <b>here</b> to open {name}.", "Klicken Sie <b>hier</b>, um {name} zu öffnen."),
        ("Open <b><i>{file}</i></b>.", "Öffnen Sie <b><i>{file}</i></b>."),
        ("Open <b>{file}.</b>", "Öffnen Sie <b>{file}.</b>"),
        ("Thanks, <b>{name}</b>, for the gift.", "Vielen Dank, <b>{name}</b>, für das Geschenk."),
        (
            "I have <i>already</i> <u>read</u> <a href='x'>the <b>new</b> book</a>.",
            "Ich habe <a href='x'>das <b>neue</b> Buch</a> <i>bereits</i> <u>gelesen</u>.",
        ),
        ("Cats &amp; dogs are welcome here.", "Katzen &amp; Hunde sind hier willkommen."),
        ("Terms & Conditions apply here.", "Hier gelten die Geschäftsbedingungen."),
        (r"I have {\i1}read{\i0} the book.", r"Ich habe das Buch {\i1}gelesen{\i0}."),
        ("I <i>read</i> the <b>book. Yes.</b>", "Ich habe das <b>Buch <i>gelesen</i>. Ja.</b>"),
        ("Prices rose by 5<b>1</b> percent.", "Die Preise stiegen um 5 <b>1</b> Prozent."),
        ("The cat 🐱 sits on the sofa.", "Die Katze 🐱 sitzt auf dem Sofa."),
        ("<b><i>The</b></i> house is </u> small.", "<b><i>Das</b></i> Haus ist </u> klein."),
        ("It is <b>small. The dog</b> is big.", "Es ist <b>klein. Der Hund</b> ist groß."),
    ],
)
def test_tags_go_onto_their_words(translator, source, wanted):
    assert translator.translate([source])[0].text == wanted


@pytest.mark.parametrize("backend", ["native", "torch", "reference"])
def test_tags_and_alignment_with_a_student_of_marians(backend):
    source, translator = (
        "mi <b>pe</b> lo",
        Translator(STUDENT, backend=backend, precision="float32"),
    )
    (found,) = translator.translate([source], alignment=True, min_length=2)
    assert found.text == "red <b>big old cat</b> two"
    assert {("mi", "red"), ("pe", "old"), ("lo", "two")} <= linked(source, found)


def test_tags_alignment_and_terms_through_english(tmp_path):
    model = shutil.copytree(STUDENT, tmp_path / "xx-en")
    (model / "metadata.json").write_text(
        json.dumps({"sourceLanguage": "xx", "targetLanguage": "en"})
    )
    (tmp_path / "t5").symlink_to(plan_for(Translator(T5, target="de")).pipeline().paths[0].parent)
    translator, source = Translator(tmp_path, source="xx", target="de"), "mi <b>nu</b>"
    (found,) = translator.translate([source], alignment=True, format="xml")
    assert found.text.lower() == "rote <b>sonne</b>"
    assert ("nu", "Sonne") in linked(source, found)
    (found,) = translator.translate([source], glossary={"nu": "Gestirn"})
    assert "<b>Gestirn</b>" in found.text and not found.flags


def test_html_keeps_what_is_no_prose_and_joins_wrapped_lines(translator):
    kept = "<script>if (a<b) say('a dog')</script>\n<p translate=no>Keep <b>it</b>.</p><!--x-->"
    source = f'<p id="a > b">The house\n  is <em>very</em> small.</p>{kept}Use <code>the x</code>.'
    (found,) = translator.translate([source], format="html")
    assert found.text.startswith(f'<p id="a > b">Das Haus ist <em>sehr</em> klein.</p>{kept}')
    assert "<code>the x</code>" in found.text and "Use" not in found.text


def test_xml_stays_well_formed_whatever_the_terms_hold(translator):
    source = "<a><i>The house</i>\n<i>The <b>small</b> dog &lt; <![CDATA[x < y]]> eats</i></a>"
    (found,) = translator.translate([source], format="xml", glossary={"house": "<H> & Co"})
    first, second = ElementTree.fromstring(found.text)
    assert "<H> & Co" in first.text and second[0].text == "kleine"
    assert "<![CDATA[x < y]]>" in found.text


def test_a_raised_mark_stays_on_its_word(translator):
    (found,) = translator.translate(["The room has 20 m<sup>2</sup> and a window."], format="html")
    assert found.text == "Das Zimmer hat 20 m<sup>2</sup> und ein Fenster."


def test_a_bare_sign_never_becomes_a_tag(translator):
    options = {"format": "html", "glossary": {"5 years": "img src=x"}}
    (found,) = translator.translate(["Children <5 years travel for free."], **options)
    assert "&lt;" in found.text and "<" not in found.text


def test_markup_past_the_limit_or_without_text_handling_is_refused(translator):
    with pytest.raises(SentenceError, match="nest deeper than the limit of 100"):
        translator.translate(["<b>" * 101 + "House" + "</b>" * 101], format="html")
    deep = "The " + "<b>" * 2000 + "house" + "</b>" * 2000 + " is small."
    assert translator.translate([deep])[0].text.count("b>") == 4000
    for options in {"format": "html", "split": False}, {"format": "pdf"}, {"alignment": "yes"}:
        with pytest.raises(OptionError, match="|".join(options)):
            translator.translate(["House"], **options)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_what_was_invented_left_out_or_copied_is_searched_for_again(translator, preset):
    cases = {
        INVENTED: "Istanbul",
        "The pool was closed during our stay.": "geschlossen",
        "Failed to remove %s: %s": "icht",
        "The lake was too cold for swimming.": "kalt",
        "Nice work 👍 talk to you on %s with %d others!": "anderen",
        "Marielos Porras, an English teacher with a degree in Education and Learning, believes "
        "that to guide children and teenagers, they should understand that the purpose of social "
        "media is to inform.": "Kinder",
    }
    for word, found in zip(cases.values(), translator.translate(cases, preset=preset), strict=True):
        assert word in found.text and not found.flags
    assert "Frühstück" in translator.translate([INVENTED], split=False)[0].text


def test_what_stays_wrong_is_flagged(translator, monkeypatch):
    german = "Das ist schon ein deutscher Satz, und er bleibt hoffentlich so."
    (copied,) = translator.translate([german])
    assert (copied.text, copied.flags) == (german, {Flag.UNTRANSLATED})
    monkeypatch.setattr(repairs, "REPAIRS", {})
    assert Flag.UNFAITHFUL in translator.translate([INVENTED])[0].flags


@pytest.mark.parametrize("side", ["omitted", "invented"])
def test_the_model_clears_a_sound_translation_that_is_suspected(translator, side, monkeypatch):
    texts, real = (
        ["The house is small.", "We have to follow our passions."],
        sentence.measure_coverage,
    )
    wanted = translator.translate(texts)
    monkeypatch.setattr(
        sentence, "measure_coverage", lambda *x: structs.replace(real(*x), **{side: range(1, 4)})
    )
    assert translator.translate(texts) == wanted
