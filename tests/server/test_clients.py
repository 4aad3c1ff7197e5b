"""The real clients, with only the address changed."""

import io

import deep_translator
import deepl
import docx
import libretranslatepy
import pytest
from deep_translator.constants import BASE_URLS
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Terms

from tests.support.serving import FRENCH, GERMAN, HAUS, HOUSE, KEY, OTHER_KEY

EN_DE = {"source_lang": "EN", "target_lang": "DE"}


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)
    return deepl.DeepLClient(KEY, server_url=server.url)


@pytest.mark.slow
def test_libretranslatepy(server):
    client = libretranslatepy.LibreTranslateAPI(server.url, KEY)
    assert client.translate(HOUSE, "en", "de") == client.translate(HOUSE, "auto", "de") == HAUS
    assert [client.detect(text)[0]["language"] for text in (GERMAN, FRENCH)] == ["de", "fr"]
    assert client.languages() == [
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": ["de", "fr", "ro"]},
        {"code": "fr", "name": "French", "targets": ["en"]},
        {"code": "ro", "name": "Romanian", "targets": []},
    ]


@pytest.mark.parametrize("kind", ["LibreTranslator", "DeeplTranslator"])
def test_deep_translator(server, kind, tmp_path, monkeypatch):
    monkeypatch.setitem(BASE_URLS, "DEEPL_FREE", f"{server.url}/v2/")  # It has no argument for it.
    address = {"custom_url": f"{server.url}/"} if kind == "LibreTranslator" else {}

    def client(source="en", key=KEY):
        return getattr(deep_translator, kind)(source, "de", key, **address)

    (tmp_path / "a.txt").write_text(HOUSE)
    assert client().translate(HOUSE) == client().translate_file(tmp_path / "a.txt") == HAUS
    assert client("auto").translate_batch([HOUSE, GERMAN]) == [HAUS, GERMAN]
    with pytest.raises(deep_translator.exceptions.AuthorizationException):
        client(key="wrong").translate(HOUSE)


def test_deepl_texts(client):
    before = client.get_usage().character.count
    found = client.translate_text(HOUSE, target_lang="de")
    assert (found.text, found.detected_source_lang, found.billed_characters) == (HAUS, "EN", 19)
    assert client.get_usage().character.count == before + 19
    assert not client.get_usage().any_limit_reached
    mixed = client.translate_text([GERMAN, FRENCH], target_lang="EN-US")
    assert [each.detected_source_lang for each in mixed] == ["DE", "FR"]
    assert found.model_type_used == "quality_optimized"
    quick = client.translate_text(HOUSE, **EN_DE, model_type="latency_optimized")
    assert (quick.text, quick.model_type_used) == (HAUS, "latency_optimized")
    with pytest.raises(deepl.DeepLException, match=r"target_lang.*not supported"):
        client.translate_text(HOUSE, target_lang="XX")
    hints = {"formality": "prefer_less", "context": "A letter", "model_type": "quality_optimized"}
    assert client.translate_text(HOUSE, **EN_DE, **hints, preserve_formatting=True).text == HAUS
    assert [each.code for each in client.get_source_languages()] == ["DE", "EN", "FR"]
    targets = [each.code for each in client.get_target_languages()]
    assert targets == ["DE", "EN-GB", "EN-US", "FR", "RO"]
    for name, demand in {"formality": "less", "custom_instructions": ["Be brief"]}.items():
        with pytest.raises(deepl.DeepLException, match=f"'{name}' is not supported"):
            client.translate_text(HOUSE, **EN_DE, **{name: demand})


@pytest.mark.parametrize("tag_handling", [None, "xml", "html"])
def test_deepl_splitting(client, tag_handling):
    def translate(how):
        options = {"split_sentences": how, "tag_handling": tag_handling}
        return client.translate_text("The house\nis small.", **EN_DE, **options).text

    assert (
        translate(deepl.SplitSentences.NO_NEWLINES) == translate(deepl.SplitSentences.OFF) == HAUS
    )
    assert translate(deepl.SplitSentences.ALL).startswith("Das Haus\n")
    assert ("\n" in translate(None)) == (tag_handling != "html")


@pytest.mark.parametrize(
    ("options", "text", "wanted"),
    [
        ({"tag_handling": "html"}, "The <b>house</b> is small.", "Das <b>Haus</b> ist klein."),
        ({}, f"<a><t>{HOUSE}</t><t>{HOUSE}</t></a>", f"<a><t>{HAUS}</t><t>{HAUS}</t></a>"),
        (
            {"ignore_tags": "x,y"},
            f'<p>{HOUSE}</p><x a=">">{HOUSE}</x><xx>{HOUSE}</xx><y/>',
            f'<p>{HAUS}</p><x a=">">{HOUSE}</x><xx>{HAUS}</xx><y/>',
        ),
        (
            {"non_splitting_tags": ["p"], "ignore_tags": ["x"]},
            f"<a><code>{HOUSE}</code><p>I have</p> <p>read the book.</p><x>{HOUSE}</x></a>",
            f"<a><code>{HAUS}</code><p>Ich habe</p> <p>das Buch gelesen.</p><x>{HOUSE}</x></a>",
        ),
        (
            {"splitting_tags": ["s"], "outline_detection": False},
            "The house<s/>The <p>house</p> is small.",
            "Das Haus<s/>Das <p>Haus</p> ist klein.",
        ),
    ],
)
def test_deepl_tags(client, options, text, wanted):
    assert client.translate_text(text, **EN_DE, **{"tag_handling": "xml"} | options).text == wanted


def test_deepl_glossaries_of_version_2(client, server):
    entries = {"car": "Kraftwagen", 'the "A"': "das Ä"}
    made = client.create_glossary("Cars", "EN", "DE", entries)
    assert (made.name, made.ready, made.source_lang, made.entry_count) == ("Cars", True, "EN", 2)
    assert client.get_glossary(made.glossary_id).creation_time == made.creation_time
    assert client.get_glossary_entries(made) == entries
    assert made.glossary_id in [each.glossary_id for each in client.list_glossaries()]
    assert client.translate_text_with_glossary("My car is red.", made).text == (
        "Mein Kraftwagen ist rot."
    )
    csv = '\ufeffcar,"Wagen, rot",en,de\r\n\r\ncar,voiture,en,fr\r\n'
    other = client.create_glossary_from_csv("CSV", "EN", "DE", csv)
    assert client.get_glossary_entries(other) == {"car": "Wagen, rot"}
    both = client.translate_text("My car is red.", **EN_DE, glossary_ids=[made, other])
    assert both.text == "Mein Kraftwagen ist rot."
    pairs = [(each.source_lang, each.target_lang) for each in client.get_glossary_languages()]
    assert ("en", "de") in pairs and ("ro", "en") not in pairs

    stranger = deepl.DeepLClient(OTHER_KEY, server_url=server.url)
    assert stranger.list_glossaries() == stranger.list_multilingual_glossaries() == []
    for attempt in stranger.get_glossary, stranger.get_glossary_entries, stranger.delete_glossary:
        with pytest.raises(deepl.GlossaryNotFoundException):
            attempt(made.glossary_id)
    with pytest.raises(deepl.GlossaryNotFoundException):
        stranger.update_multilingual_glossary_name(made.glossary_id, "Mine")
    with pytest.raises(deepl.DeepLException, match="no such glossary"):
        stranger.translate_text(HOUSE, **EN_DE, glossary=made)
    client.delete_glossary(made)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(made.glossary_id)


def test_deepl_glossaries_of_version_3(client):
    def terms(target):
        found = client.get_multilingual_glossary_entries(made, "EN", target)
        return deepl.convert_tsv_to_dict(found.dictionaries[0].entries)

    parts = [Terms("EN", "DE", {"car": "Auto", "a": "b"}), Terms("EN", "FR", {"car": "bagnole"})]
    made = client.create_multilingual_glossary("Cars", parts)
    assert [(each.target_lang, each.entry_count) for each in made.dictionaries] == [
        ("DE", 2),
        ("FR", 1),
    ]
    assert client.update_multilingual_glossary_name(made, "Autos").name == "Autos"
    client.update_multilingual_glossary_dictionary(made, Terms("EN", "DE", {"car": "Kraftwagen"}))
    assert terms("DE") == {"car": "Kraftwagen", "a": "b"}
    assert "Kraftwagen" in client.translate_text("My car is red.", **EN_DE, glossary=made).text
    replaced = client.replace_multilingual_glossary_dictionary_from_csv(made, "EN", "DE", "c,d")
    assert (replaced.entry_count, terms("DE")) == (1, {"c": "d"})
    client.delete_multilingual_glossary_dictionary(made, made.dictionaries[0])
    assert len(client.get_multilingual_glossary(made.glossary_id).dictionaries) == 1
    assert terms("FR") == {"car": "bagnole"}
    with pytest.raises(deepl.DeepLException, match="no terms from en to de"):
        client.translate_text(HOUSE, **EN_DE, glossary=made)
    client.delete_multilingual_glossary(made)
    assert made.glossary_id not in [e.glossary_id for e in client.list_multilingual_glossaries()]


@pytest.mark.slow
def test_deepl_documents(client, tmp_path):
    cue = "1\n00:00:01,000 --> 00:00:03,000\n{}\n\n"
    (tmp_path / "a.srt").write_text(cue.format(HOUSE))
    before = client.get_usage().character.count
    status = client.translate_document_from_filepath(
        tmp_path / "a.srt", tmp_path / "b.srt", target_lang="DE"
    )
    assert status.done and (tmp_path / "b.srt").read_text() == cue.format(HAUS)
    assert status.billed_characters == client.get_usage().character.count - before == len(HOUSE)
    glossary, output = client.create_glossary("A", "EN", "DE", {"car": "Kraftwagen"}), io.BytesIO()
    client.translate_document(
        "My car is red.\n", output, **EN_DE, filename="a.txt", glossary=glossary
    )
    assert output.getvalue() == b"Mein Kraftwagen ist rot.\n"
    (word := docx.Document()).add_paragraph(HOUSE)
    word.save(tmp_path / "a.docx")
    client.translate_document_from_filepath(tmp_path / "a.docx", tmp_path / "b.docx", **EN_DE)
    assert [each.text for each in docx.Document(tmp_path / "b.docx").paragraphs] == [HAUS]
    with pytest.raises(deepl.DocumentTranslationException, match=r"document: bad\.txt"):
        client.translate_document(b"\xff\xfe\xfd", io.BytesIO(), **EN_DE, filename="bad.txt")
    with pytest.raises(deepl.DeepLException, match="output_format"):
        client.translate_document_from_filepath(tmp_path / "a.srt", tmp_path / "b.pdf", **EN_DE)
