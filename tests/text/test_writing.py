"""Text as people write it: in capitals, in Title Case, as labels and with placeholders."""

import random
import re
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from lenbeam import Translator
from lenbeam.pieces import spans_of
from lenbeam.text.casing import Truecased, without_opening_capital
from lenbeam.text.edge_marks import mend_edges
from lenbeam.text.inline.grammar import PLAIN_TEXT
from lenbeam.text.inline.scanning import protect
from lenbeam.text.readable import Reader
from lenbeam.tokenizers.tokenizer import JsonTokenizer
from lenbeam.tokenizers.words import SPECIALS, WordTokenizer, cut_words


@pytest.fixture(scope="module")
def translator():
    return Translator("google-t5/t5-small", target="de")


@pytest.fixture(scope="module")
def t5():
    return JsonTokenizer(Path(hf_hub_download("google-t5/t5-small", "tokenizer.json")))


def vocabulary(text):
    """Of these words, the commonest first."""
    words = (*SPECIALS, *cut_words(text))
    return WordTokenizer(words, words)


@pytest.mark.parametrize(
    ("line", "placeholders"),
    [
        ("The user $1 has sent you $2 messages.", ["$1", "$2"]),
        ("$3 was moved by $1.", ["$3", "$1"]),
        ("$2 is gone", ["$2"]),
        ("$1Click here$2 to go on", ["$1", "$2"]),
        ("$1 paid $5.99, or $8 with tax.", ["$1"]),
        ("It cost $1 million, $2bn, $1m, $1.50, $1,000, $1 000, US$1, $15 or $5.", []),
        ("A $1-billion deal, or $2 Milliarden.", []),
        ("Hello [[name]], see [[ user.id ]] now.", ["[[name]]", "[[ user.id ]]"]),
        ("It was [[as they all said]] late [sic].", []),
        ("%@ sent %2$@ to %#@people@.", ["%@", "%2$@", "%#@people@"]),
        (":Attribute must be over :min (or :max).", [":Attribute", ":min", ":max"]),
        ('Open ":name" now :smile:', [":name", ":smile:"]),
        ("Note:this is at 10:30, or 3 :1, :D :p :-) :DD and so : on.", []),
        ('See "Title":here, (this):there and std::vector.', ["std::vector"]),
    ],
)
def test_placeholders_and_what_only_looks_like_them(line, placeholders):
    spans = spans_of(protect((line,), PLAIN_TEXT, Reader(lambda character: True)))
    assert [span.text for span in spans] == placeholders


def test_placeholders_come_out_of_a_translation(translator):
    texts = ["The user $1 has sent you $2 messages.", "Dear [[name]], %@ has read :count books."]
    first, second = (each.text for each in translator.translate(texts))
    assert re.search(r"\$1 .*\$2 Nachrichten", first)
    assert re.search(r"\[\[name\]\].*%@.*:count Bücher", second)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("I'M SORRY, I DON'T HAVE A CAR", "I'm sorry, I don't have a car"),
        ("NATO MET OBAMA IN PARIS", "NATO met Obama in Paris"),
        ("X1 SENT X2 THE 3RD MP3", "X1 sent X2 the 3rd MP3"),
        ("U.S. TROOPS LEAVE", "U.S. troops leave"),
        ("Terms and Conditions", "Terms and conditions"),
        ("Police Arrest Two Men In London", "Police arrest two men in London"),
        ("WARNING: the floor is wet.", "Warning: the floor is wet."),
        ("Please DO NOT FEED the animals.", "Please do not feed the animals."),
    ],
)
def test_the_model_sees_ordinary_case(t5, given, shown):
    assert Truecased(given, t5, "en").text == shown


@pytest.mark.parametrize(
    "text",
    [
        "PDF",
        "NATO and EU",
        "Bill Gates",
        "New York Times",
        "He is from Salt Lake City.",
        "Click on Save Changes.",
        "Use ORDER BY to sort.",
        "Set ENVIRONMENT VARIABLES",
        "NATO: the talks have failed.",
        "请点击 SAVE CHANGES 按钮",
    ],
)
def test_names_acronyms_and_code_keep_their_case(t5, text):
    truecased = Truecased(text, t5, "en")
    assert (truecased.text, truecased.recase("Ein Wort", "de")) == (text, "Ein Wort")


def test_an_ordinary_sentence_does_not_ask_the_tokenizer():
    for text in "The EU opened talks with Norway.", "Сегодня холодно.", "東京は大きい。":
        assert Truecased(text, None, "en").text == text


@pytest.mark.parametrize(
    ("given", "language", "written", "finished"),
    [
        ("THE STREET", "de", "Die Straße <unk>l X1", "DIE STRASSE <unk>L X1"),
        ("THE STREET", "tr", "bir sokak ılık", "BİR SOKAK ILIK"),  # noqa: RUF001
        ("THE STREET", "el", "ο δρόμος", "Ο ΔΡΟΜΟΣ"),  # noqa: RUF001
        ("THE STREET", "ka", "ქუჩა", "ქუჩა"),
        ("THE STREET", "zh", "街道", "街道"),
        ("THE iPhone WALKS 5 km DAILY", "de", "Das iPhone geht 5 km", "DAS iPhone GEHT 5 km"),
        ("Change Your Table Options", "fr", "Options de votre table", "Options de votre table"),
        ("Buy Tickets For Open Water", "fr", "Billets pour open water", "Billets pour Open Water"),
        ("Terms and Conditions", "en", "the user's terms of use", "The User's Terms of Use"),
        ("WARNING: it is wet.", "fr", "Attention : mouillé.", "ATTENTION : mouillé."),
    ],
)
def test_a_translation_gets_the_case_back(t5, given, language, written, finished):
    assert Truecased(given, t5, "en").recase(written, language) == finished


def test_the_source_is_read_by_its_own_language():
    turkish = vocabulary("Bir ılık içecek")  # noqa: RUF001
    assert Truecased("BİR ILIK İÇECEK", turkish, "tr").text == "Bir ılık içecek"  # noqa: RUF001
    german = vocabulary("Die Straße ist lang töten Das")
    assert Truecased("DIE STRAßE IST LANG", german, "de").text == "Die Straße ist lang"
    assert Truecased("Das Töten", german, "de").text == "Das Töten"


def test_each_character_keeps_its_place_and_each_stand_in_its_form(t5):
    parts = [*"İßẞǅŉΣΐ\u0301 '.:-\"1東", " ", " THE ", " Changes ", " HOUSE", "'S", " X1 "]
    draw = random.Random(0)
    for _ in range(1000):
        given = "".join(draw.choices(parts, k=draw.randrange(8)))
        language = draw.choice(["en", "tr", "de", "el"])
        truecased = Truecased(given, t5, language)
        assert len(truecased.text) == len(given)
        assert truecased.recase(truecased.text, language).count("X1") == given.count("X1")


def test_capitals_and_title_case_translate_as_ordinary_case_does(translator):
    text = "Please do not feed the animals in <b>the park</b> before {time}"
    capitals = "PLEASE DO NOT FEED THE ANIMALS IN <b>THE PARK</b> BEFORE {time}"
    title = "Please Do Not Feed the Animals in <b>the Park</b> Before {time}"
    plain, loud, titled = (each.text for each in translator.translate([text, capitals, title]))
    assert "Tiere" in plain
    assert loud == re.sub("</?B>|{TIME}", lambda span: span[0].lower(), plain.upper())
    assert titled.lower() == plain.lower()


@pytest.mark.parametrize(
    ("source", "written", "finished"),
    [
        ("hour", "- Stunde", "Stunde"),
        ("items", "-Elemente -", "Elemente"),
        ("course", "-Kurs", "Kurs"),
        ("writing", "schriftlich. -", "schriftlich"),
        ("Yes.", "- Ja.", "Ja."),
        ("minus five", "-5", "-5"),
        ('"Yes"', "\u2014 Ja", "\u2014 Ja"),
        ("wait -", "warte -", "warte -"),
        ("Not found", "Nicht gefunden.", "Nicht gefunden"),
        ("Not found", "未找到。", "未找到"),
        ('Open "it"', 'Öffne "es."', 'Öffne "es"'),
        ("Error:", "Fehler.", "Fehler:"),
        ("Page 3", "Seite 3.", "Seite 3"),
        ("May 3rd", "Mai, der 3.", "Mai, der 3."),
        ("approx", "ca.", "ca."),
        ("for example", "z. B.", "z. B."),
        ("Loading", "Lädt...", "Lädt..."),
        ('He said "no."', 'Er sagte "nein".', 'Er sagte "nein".'),
        ("好。", "Gut.", "Gut."),
        ("ฉันหิว", "Ich habe Hunger.", "Ich habe Hunger."),
    ],
)
def test_a_label_gains_no_dash_or_full_stop(source, written, finished):
    assert mend_edges(source, written, "de") == finished


@pytest.mark.parametrize(
    ("text", "options", "raw"),
    [
        ("hour", {"min_length": 4}, "- Stunde"),
        (
            "No vouchers were used in this period",
            {},
            "In diesem Zeitraum wurden keine Gutscheine verwendet.",
        ),
    ],
)
def test_labels_from_the_model(translator, text, options, raw):
    assert translator.translate([text], split=False, **options)[0].text == raw
    assert translator.translate([text], **options)[0].text == raw.strip("- .")


@pytest.mark.parametrize(
    ("source", "written", "language", "added"),
    [
        ('"It is late."', "« Il est tard.", "fr", " »"),
        ('We must go."', "Nous devons partir.", "fr", " »"),
        ('"Go," he said, "now!"', "«Vete, dijo, ya!", "es", "»"),
        ("“It is late.”", "„Es ist spät.", "de", "“"),
        ('"It is late."', '"Es ist spät.', "de", '"'),
        ('"It is late."', "« Il est tard ».", "fr", ""),
        ('He said: "Go."', "« Partez », a-t-il dit.", "fr", ""),
        ('He said: "Go."', "Il a dit de partir.", "fr", ""),
        ('"It is late.', "« Il est tard.", "fr", ""),
        ('It is 15"', "Il fait 15 pouces", "fr", ""),
    ],
)
def test_a_quotation_is_closed(source, written, language, added):
    assert mend_edges(source, written, language) == written + added


@pytest.mark.parametrize(
    ("source", "written", "finished"),
    [
        ("within the rules", "Dans le cadre", "dans le cadre"),
        ("the products", "Die Produkte", "die Produkte"),
        ("companies", "Unternehmen", "Unternehmen"),
        ("in Paris", "Paris", "Paris"),
        ("The products,", "Die Produkte,", "Die Produkte,"),
    ],
)
def test_a_later_part_of_a_sentence_gains_no_capital(t5, source, written, finished):
    assert without_opening_capital(source, written, t5) == finished
