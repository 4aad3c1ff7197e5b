"""Text in a language that the translator does not read."""

import sys

import pytest

from lenbeam import Flag, LenbeamError, SentenceError, Translator, detect_source, translate_file
from lenbeam.translate.language_id.common_words import other_languages
from tests.support.serving import FRENCH, GERMAN, HAUS, HOUSE, T5

BY_NAME = "seems to be in French, and not in English; --from"


@pytest.fixture(scope="module")
def translator():
    return Translator(T5, target="de", threads=1)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (FRENCH, ("fr",)),
        (HAUS, ("de",)),
        ("Ayer leí el libro y me gustó mucho.", ("es",)),
        ("Det er ikke så godt.", ("da", "nb")),
        ("Bonjour", ()),
        ("From Los Angeles To Las Vegas", ()),
        ("He said: c'est la vie, and that was the end of it.", ()),
        ("Tour de France winner Pedro de la Rosa", ()),
        (f"{FRENCH} It is all that she wrote to us, and we have not had more from her.", ()),
    ],
)
def test_common_words_give_a_language_away(text, wanted):
    assert other_languages(text, "en") == wanted
    assert other_languages(text, "gl") == ()  # It has no list.


@pytest.mark.parametrize("source", [None, "auto"])
def test_a_call_that_is_largely_foreign_is_refused_by_name(translator, source):
    texts = [HOUSE, FRENCH]
    for call in translator.translate, translator.stream, translator.submit:
        with pytest.raises(SentenceError, match=f"index 1.*{BY_NAME}"):
            found = call(texts, source=source)
            found.result(60) if hasattr(found, "result") else list(found)
    assert not translator.translate(["Bonjour"], source=source)[0].flags & {Flag.WRONG_LANGUAGE}


@pytest.mark.parametrize("source", [None, "auto"])
def test_a_few_foreign_strings_stay_and_are_flagged(translator, source, tmp_path):
    texts = [FRENCH, *[HOUSE] * 20]
    first, *others = translator.translate(texts, source=source)
    assert (first.text, first.flags, first.source_language) == (FRENCH, {Flag.WRONG_LANGUAGE}, "fr")
    assert {(each.text, each.flags) for each in others} == {(HAUS, frozenset())}

    path, output = tmp_path / "a.html", tmp_path / "b.html"
    path.write_text("".join(f"<p>{text}</p>\n" for text in texts))
    assert translate_file(translator, path, output, source=source) == {Flag.WRONG_LANGUAGE: 1}
    assert output.read_text().startswith(f"<p>{FRENCH}</p>\n<p>{HAUS}</p>")
    path.write_text(f"<p>{HOUSE}\n<p>{FRENCH}")
    with pytest.raises(LenbeamError, match=rf"a\.html, line 2: {BY_NAME}"):
        translate_file(translator, path, tmp_path / "c.html", source=source)


def test_a_foreign_paragraph_within_a_string_is_flagged(translator):
    own = f"{HOUSE} It is not the one that we saw with them.\n\n" * 3
    plain, mixed = translator.translate([own, own + FRENCH])
    assert (plain.flags, mixed.flags) == (set(), {Flag.WRONG_LANGUAGE})
    assert mixed.text.startswith(plain.text)


def test_the_target_language_is_not_reworded_and_needs_no_detector(translator, monkeypatch):
    monkeypatch.setattr("lenbeam.translate.language_id.detection._identifier", sys.exit)
    for text, format in (HAUS, "text"), (f"<b>{GERMAN}</b>", "html"):
        (result,) = translator.translate([text], format=format)
        assert (result.text, result.flags) == (text, {Flag.UNTRANSLATED})


def test_a_source_that_is_named_is_obeyed(translator):
    (result,) = translator.translate([FRENCH], source="en", n_best=2)
    assert result.text != FRENCH
    assert all(Flag.WRONG_LANGUAGE in each.flags for each in (result, *result.alternatives))
    assert not translator.translate([FRENCH], split=False)[0].flags


def test_detect_source_names_a_foreign_language_only_when_it_can_know():
    assert detect_source("这个问题很难回答。", ["en"], "de")[0] == "zh"
    assert detect_source("Jeg vet ikke hva han heter, men han bor her.", ["en"], "de")[0] == "nb"
    for unclear in "Merci beaucoup", "Ha ha ha ha ha!", "git stash drop [-q|--quiet] [<stash>]":
        assert detect_source(unclear, ["pl"], "de")[0] == "pl"
    assert detect_source(FRENCH, ["en", "tlh"], "de")[0] != "fr"


@pytest.mark.slow
def test_the_command_refuses_a_pipe(lenbeam):
    done = lenbeam("translate", "--model", T5, "--to", "de", stdin=f"{HOUSE}\n{FRENCH}\n".encode())
    assert (done.returncode, done.stdout) == (2, f"{HAUS}\n".encode())
    assert f"line 2: {BY_NAME}" in done.stderr


def test_a_text_is_foreign_though_close_kin_share_the_verdict():
    assert detect_source("Привет, как твои дела сегодня?", ["en"], "de")[0] == "ru"
    croatian = "Ja sam danas bio u gradu."
    assert detect_source(croatian, ["en"], "de")[0] in ("bs", "hr", "sr")
    assert detect_source(croatian, ["hr"], "de")[0] == "hr"
