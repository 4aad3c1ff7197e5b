"""What the Python clients do not send: lists, our own fields, files and bad input."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from lenbeam import ModelError, Translator
from lenbeam.server import libretranslate
from lenbeam.server.languages import ServedLanguages
from lenbeam.server.refusal import Refusal
from tests.support.serving import FRENCH, GERMAN, HAUS, HOUSE, KEY, OTHER_KEY, until

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
EN_DE = {"source": "en", "target": "de"}
DEEPL = {"text": [HOUSE], "source_lang": "EN", "target_lang": "DE"}
TERMS = {"name": "A", "source_lang": "en", "target_lang": "de"}


def test_the_answer_has_the_shape_of_the_question(server):
    assert server.translate().json() == {"translatedText": HAUS, "flags": []}
    assert server.translate([]).json()["translatedText"] == []
    found = server.translate([HOUSE, "", GERMAN], source="auto", alternatives=2).json()
    assert found["translatedText"] == [HAUS, "", GERMAN]
    assert [each["language"] for each in found["detectedLanguage"]] == ["en", "en", "de"]
    assert 90 < found["detectedLanguage"][2]["confidence"] <= 100
    assert list(map(len, found["alternatives"])) == [2, 0, 0]
    assert HAUS not in found["alternatives"][0]
    # As Mastodon sends it.
    page = server.translate([f"<p>{HOUSE}</p>"], format="html", api_key=None).json()
    assert page["translatedText"] == [f"<p>{HAUS}</p>"]


def test_forms_as_curl_and_php_send_them(server):
    raw = f"q={GERMAN} Grüße&source=de&target=de&api_key={KEY}&format=".encode()
    found = server("POST", "/translate", None, FORM, data=raw).json()
    assert found["translatedText"] == f"{GERMAN} Grüße"
    form = {"text[0]": HOUSE, "text[1]": "", "target_lang": "de", "auth_key": KEY}
    for body in {"data": form}, {"files": {name: (None, each) for name, each in form.items()}}:
        found = server("POST", "/v2/translate", None, **body).json()
        assert [each["text"] for each in found["translations"]] == [HAUS, ""]


def test_json_under_the_type_of_a_form_is_told_its_mistake(server):
    found = server("POST", "/translate", headers=FORM, data=json.dumps(EN_DE | {"q": HOUSE}))
    assert found.status_code == 400
    assert "Content-Type: application/json" in found.json()["error"]


def test_no_wording_comes_twice(server):
    found = server.translate("Hello", target="fr", alternatives=3).json()
    wordings = [found["translatedText"], *found["alternatives"]]
    assert len(set(wordings)) == len(wordings) > 1


def test_alternatives_are_sound_and_have_their_own_flags_and_alignment(server):
    source = "Do not open the door."
    found = server.translate(source, alternatives=3, alignment=True, max_chars=21).json()
    assert len(found["alternatives"]) > 1
    parts = found["alternatives"], found["alternativeFlags"], found["alternativeAlignments"]
    for text, flags, links in zip(*parts, strict=True):
        assert "nicht" in text or "kein" in text
        assert flags == (["budget_missed"] if len(text) > 21 else [])
        assert ("door", "Tür") in {(source[slice(*a)], text[slice(*b)]) for a, b in links}


def test_what_weblate_sends(server):
    """It escapes each string, and puts an element in the place of each placeholder."""
    listed = server("GET", "/v3/languages?resource=translate_text").json()
    assert not any("formality" in each["features"] for each in listed)
    fields = {"formality": "default", "tag_handling": "xml", "ignore_tags": ["x"]}
    fields |= {"context": "An app", "model_type": "prefer_quality_optimized"}
    texts = ['The house\nThe dog <x id="18"></x> is big.\n\n  The car &amp; the bus\n']
    (found,) = server("POST", "/v2/translate", json=DEEPL | fields | {"text": texts}).json()[
        "translations"
    ]
    wanted = 'Das Haus\nDer Hund <x id="18"></x> ist groß.\n\n  Das Auto &amp; der Bus\n'
    assert found["text"] == wanted


def test_libretranslates_callers_find_their_own_codes():
    model = type("Model", (), {"pairs": [("en", "he"), ("en", "nb"), ("nb", "en")]})
    known = ServedLanguages({"a": model()})
    call = SimpleNamespace(service=SimpleNamespace(languages=known))
    listed = {each.code: each for each in libretranslate.languages(call)}
    assert set(listed["en"].targets) == {"he", "iw", "nb", "no"} == set(listed) - {"en"}
    assert (listed["no"].targets, listed["no"].same_as) == (["en"], "nb")
    assert [known.resolve("en", code)[1] for code in ("iw", "no")] == ["he", "nb"]


def test_what_deepls_client_for_node_sends(server):
    """The requests are those of deepl-node 1.29."""

    def dictionary(index, target, entries):
        parts = {"source_lang": "en", "target_lang": target, "entries": entries}
        return {f"dictionaries[{index}].{name}": each for name, each in parts.items()}

    form = {"name": "A"} | dictionary(0, "de", "a\tb") | dictionary(1, "fr", "a\tc")
    path = "/v3/glossaries/" + server("POST", "/v3/glossaries", data=form).json()["glossary_id"]
    found = server("PATCH", path, data=dictionary(0, "de", "d\te")).json()["dictionaries"]
    assert {each["target_lang"]: each["entry_count"] for each in found} == {"de": 2, "fr": 1}

    def codes(resource, side):
        found = server("GET", f"/v3/languages?resource={resource}").json()
        return [each["lang"] for each in found if each[f"usable_as_{side}"]]

    assert codes("translate_text", "source") == ["de", "en", "fr"]
    assert codes("translate_text", "target") == ["de", "en-GB", "en-US", "fr", "ro"]
    assert codes("glossary", "target") == ["de", "en", "fr", "ro"]


def test_budgets_presets_flags_and_alignment(server):
    ours = {"max_chars": 3, "preset": "fast"}
    assert server.translate(**ours).json()["flags"] == ["budget_missed"]
    (found,) = server("POST", "/v2/translate", json=DEEPL | ours).json()["translations"]
    assert found["flags"] == ["budget_missed"]
    assert [[4, 9], [4, 8]] in server.translate(alignment=True).json()["alignment"]


def test_many_clients_get_the_librarys_text(server, students):
    texts = [" ".join(GERMAN.split()[:count]) for count in range(1, 12)] * 3
    with ThreadPoolExecutor(len(texts)) as pool:
        found = pool.map(lambda text: server.translate(text, source="de", target="en"), texts)
    wanted = Translator(students).translate(texts, source="de", target="en")
    assert [each.json()["translatedText"] for each in found] == [each.text for each in wanted]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/translate", b'{"q": ', 400, "Invalid JSON"),
        ("/translate", b"[1]", 400, "Invalid JSON"),
        ("/translate", b'{"q": "\\ud800"}', 400, "Invalid JSON"),
        ("/translate", b'{"q": "\xff"}', 400, "Invalid JSON"),
        pytest.param("/translate", b'{"q":' + b"[" * 100_000, 400, "Invalid JSON", id="deep"),
        ("/translate?q=%ff", b"", 400, "UTF-8"),
        ("/translate", EN_DE, 400, "`q`"),
        ("/translate", EN_DE | {"q": [1]}, 400, "Expected `str`"),
        ("/translate", EN_DE | {"q": [""] * 1001}, 400, "1,000 texts"),
        ("/translate", EN_DE | {"q": "<b>" * 200 + "</b>" * 200, "format": "html"}, 400, "nest"),
        ("/translate", EN_DE | {"q": "a", "target": "../x"}, 400, "writes de, en, fr, ro"),
        ("/translate", EN_DE | {"q": "a", "source": "ro"}, 400, "translates it from en"),
        ("/translate", EN_DE | {"q": "a", "max_chars": -1}, 400, "max_chars"),
        ("/translate_file", EN_DE | {"file": "notes.txt"}, 400, "UploadFile"),
        ("/v2/translate", DEEPL | {"text": {}}, 400, "Expected `array`"),
        ("/v2/translate", DEEPL | {"target_lang": "XX"}, 400, "'XX' is not supported"),
        ("/v2/translate", DEEPL | {"target_lang": "XX"}, 400, "'target_lang' not supported"),
        ("/v2/translate", DEEPL | {"source_lang": "RO"}, 400, "'source_lang' not supported"),
        ("/v2/glossaries", TERMS | {"entries": "a", "target_lang": "x"}, 400, "'target_lang' not"),
        ("/v2/translate", DEEPL | {"formality": "more"}, 400, "Leave it out"),
        ("/v2/translate", DEEPL | {"glossary_id": "terms.tsv"}, 404, "no such glossary"),
        ("/v2/translate", DEEPL | {"glossary_id": "a", "source_lang": None}, 400, "source"),
        ("/v2/glossaries", TERMS | {"entries": "a"}, 400, "Entry 1"),
        ("/v2/glossaries", TERMS | {"entries": "a\tb\na\tc"}, 400, "Entry 2"),
        ("/v2/glossaries", TERMS | {"entries": "a " * 40 + "\tb"}, 400, "32 words"),
        (
            "/v2/glossaries",
            TERMS | {"entries": f"a\tb\n\n{'c ' * 40}\td\ne\tf"},
            400,
            "Entry 3 has",
        ),
        ("/v2/glossaries", TERMS | {"entries": '"a,b', "entries_format": "csv"}, 400, "CSV"),
        ("/v2/write/rephrase", {}, 404, "Not Found"),
        ("/health", {}, 405, "Not Allowed"),
    ],
)
def test_bad_input_gets_its_protocols_error(server, path, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    found = server("POST", path, headers=JSON, data=content)
    ((name, message),) = found.json().items()
    assert (found.status_code, name) == (status, "message" if "/v2/" in path else "error")
    assert cause in message


def test_an_editor_who_names_a_version_erases_nobody_elses_terms(server):
    def replace(entries, version):
        body = TERMS | {"entries": entries}
        return server("PUT", f"{path}/dictionaries", headers={"If-Match": version}, json=body)

    made = server("POST", "/v2/glossaries", json=TERMS | {"entries": "a\tb"}).json()
    path = f"/v3/glossaries/{made['glossary_id']}"
    read = server("GET", f"{path}/entries", params=TERMS).headers["ETag"]
    first, second = replace("a\tb\nc\td", read), replace("a\tb\ne\tf", read)
    assert (first.status_code, second.status_code) == (200, 412)
    kept = server("GET", f"/v2/glossaries/{made['glossary_id']}/entries")
    assert (kept.text, kept.headers["ETag"]) == ("a\tb\nc\td", first.headers["ETag"])
    assert replace("g\th", f'"other", W/{kept.headers["ETag"]}').ok


def test_an_oversize_body_is_refused_before_it_is_read(server):
    for path, limit in ("/translate", 1_000_000), ("/v2/document", 20_000_000):
        with server.send(path, "", limit + 1) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
    with_no_length = (b" " * 100_000 for _ in range(11))
    assert server("POST", "/translate", headers=JSON, data=with_no_length).status_code == 413


def test_a_head_without_end_is_refused(server):
    with server.send("/" + "a" * 1000, "") as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 404")
        connection.sendall(b"GET /health HTTP/1.1\r\nName: ".ljust(100_001, b"a"))
        assert b"headers are too long" in connection.makefile("rb").read()


def test_every_route_that_is_not_open_needs_a_key(server):
    paths = server("GET", "/openapi.json").json()["paths"]
    is_open = {
        path
        for path, methods in paths.items()
        for method in methods
        for key in (None, KEY[:-1], "\xe4")
        if server(method, path, key).status_code != (401 if "audio" in path else 403)
    }
    wanted = {"/health", "/languages", "/frontend/settings", "/download_file/{id}"}
    assert is_open == wanted


def test_a_file_comes_back_as_a_download_for_its_owner(server):
    files = {"file": ('../../"é\\ä;.HTML', f"<p>{HOUSE}</p><script>go()</script>")}
    link = server("POST", "/translate_file", data=EN_DE, files=files).json()["translatedFileUrl"]
    found = server("GET", path := link.removeprefix(server.url), None)
    assert found.content.decode() == f"<p>{HAUS}</p><script>go()</script>"
    assert (
        unquote(found.headers["Content-Disposition"]) == "attachment; filename*=utf-8''ä;_de.html"
    )
    assert found.headers["Content-Type"] == "application/octet-stream"
    assert server("GET", path, OTHER_KEY).status_code == 404
    assert {each.stem for each in server.data.glob("documents/*/*")} == {"result"}

    server.ended(handle := server.upload("a.txt", HOUSE, filename="a\r\nB: c.txt").json())
    assert server.document(handle, "/result").headers["Content-Disposition"].endswith("c_de.txt")
    for action in "", "/result":
        assert server.document(handle, action, OTHER_KEY).status_code == 404
        assert server.document(handle | {"document_key": "x"}, action).status_code == 404
    assert server("GET", f"/download_file/{handle['document_id']}", None).status_code == 404


def test_a_language_with_no_model_is_refused_by_name(server):
    refused = server("POST", "/v2/translate", json={"text": [HOUSE, FRENCH], "target_lang": "DE"})
    assert refused.status_code == 400
    assert re.search("source_lang.* Text 2 seems to be in French", refused.json()["message"])
    assert server.translate("Bonjour", source="auto").ok
    assert server.translate(FRENCH).json()["flags"] == ["wrong_language"]

    status = server.ended(server.upload("a.txt", f"\n{FRENCH}", source_lang="").json())
    assert re.match(r"a\.txt, line 2: seems to be in French.* name the", status["error_message"])
    spanish = "Ayer leí el libro y me gustó mucho, pero no lo terminé."
    assert server("POST", "/detect", json={"q": spanish}).json()[0]["language"] == "es"


@pytest.mark.parametrize("has_glossary", [False, True])
def test_a_files_language_is_detected(server, students, has_glossary):
    fields = {"source_lang": "", "target_lang": "EN-GB"}
    if has_glossary:
        terms = {"name": "A", "source_lang": "de", "target_lang": "en", "entries": "Haus\thome"}
        id = server("POST", "/v2/glossaries", json=terms).json()["glossary_id"]
        fields |= {"glossary_id": id, "glossary_source_lang": "DE"}
    handle = server.upload("a.txt", FRENCH, **fields).json()
    assert server.ended(handle)["status"] == "done"
    if has_glossary:
        server("DELETE", f"/v2/glossaries/{id}")
    (wanted,) = Translator(students).translate([FRENCH], source="fr", target="en")
    assert server.document(handle, "/result").content.decode().strip() == wanted.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_files_mark_says_its_encoding(server, encoding):
    server.ended(handle := server.upload("a.txt", f"\ufeff{HOUSE}\r\n".encode(encoding)).json())
    assert server.document(handle, "/result").content.decode("utf-8-sig").strip() == HAUS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_text_ends_as_it_did(server, encoding, end):
    """One byte of the last character is that of a line feed, in UTF-16."""
    content = f"\ufeff{HOUSE}\n\u010a{end}".encode(encoding)
    status = server.ended(handle := server.upload("README", content).json())
    assert (status["filename"], status["billed_characters"]) == ("README_de", len(HOUSE) + 1)
    assert server.document(handle, "/result").content.decode() == f"{HAUS}\n\u010a{end}"


def test_a_damaged_upload(server):
    def refusal(**body):
        found = server("POST", "/translate_file", params=EN_DE, **body)
        assert found.status_code == 400
        return found.json()["error"]

    assert refusal(files={"file": ("cut.srt", "1\n00:00 -> x\nHi")}).startswith("cut.srt")
    for name, content in {"a.xml": "<a/>", "a.jsonl": "{}", "a.json": "{}\n{}"}.items():
        assert (cause := refusal(files={"file": (name, content)})).startswith(name)
        assert "--" not in cause  # A client has no flags.
    assert "format is not supported" in refusal(files={"file": ("a.exe", "MZ")})
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    assert "damaged" in refusal(headers=kind, data=b"no boundary")


@pytest.mark.slow
def test_a_client_that_hangs_up_frees_its_place(server):
    texts = [" ".join(f"House {n}-{m} is small." for m in range(30)) for n in range(1000)]
    with server.send("/translate", json.dumps(EN_DE | {"q": texts})):
        until(lambda: server.metric("lenbeam_queue") == 1)
        assert server.translate().json()["translatedText"] == HAUS
    until(lambda: server.metric("lenbeam_requests_total", route="/translate", status="499"))
    assert server.metric("lenbeam_queue") == 0

    def is_idle():
        """With the work still in the batches, it would use all that it can get of a core."""
        before = server.metric("process_cpu_seconds_total")
        time.sleep(1)
        return server.metric("process_cpu_seconds_total") - before < 0.1

    until(is_idle, 20)


def test_cors_is_for_the_named_origins(server):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        found = server("OPTIONS", "/translate", None, headers)
        return found.headers.get("Access-Control-Allow-Origin")

    assert allowed("https://app.example") == "https://app.example"
    assert allowed("https://other.example") is None


def test_the_log_and_the_metrics_have_no_text_and_no_key(server):
    server("POST", "/translate", None, params=EN_DE | {"q": "Zebra", "api_key": KEY})
    server.translate(target="Zebra")
    server("GET", "/v2/glossaries/Zebra")
    assert "GET /v2/glossaries/{id} 404" in server.log()
    told = server.log() + server("GET", "/metrics").text
    assert "Zebra" not in told and KEY not in told


def test_a_models_own_codes_become_ordinary_ones():
    own = ["deu_Latn", "pt_XX", "zho_Hans", "zho_Hant", "nob_Latn", "dan_Latn", "fr_FR"]
    model = type("Model", (), {"pairs": [("hbs", "eng_Latn"), *(("en_XX", code) for code in own)]})
    known = ServedLanguages({"a": model()})
    assert known.targets == ["da", "de", "en", "fr", "nb", "pt", "zh", "zh-Hant"]
    assert known.pairs["zh-Hant"]["en"][1:] == ("en_XX", "zho_Hant")
    asked = {"PT-BR": "pt", "ZH-HANS": "zh", "zh-TW": "zh-Hant", "zt": "zh-Hant", "no": "nb"}
    assert {code: known.resolve("EN", code)[1] for code in asked} == asked
    assert known.resolve("HR", "en-GB") == ("hr", "en")
    for near in "nn", "gsw", "de-Cyrl", "":
        with pytest.raises(Refusal):
            known.resolve("en", near)
    with pytest.raises(ModelError, match="does not name its languages"):
        ServedLanguages({"a": SimpleNamespace(pairs=[(None, "de")])})


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_fuzzing_every_route(server, mode):
    """No answer is a server error, and each is as the OpenAPI description says."""
    schema = schemathesis.openapi.from_dict(server("GET", "/openapi.json").json())
    schema.validate()
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    languages = {"source": "de", "target": "en", "source_lang": "de", "target_lang": "en"}
    statuses = set()
    for operation in (each.ok() for each in schema.get_all_operations()):

        @settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode), st.booleans())
        def check(case, is_random):
            if isinstance(case.body, dict) and not is_random:  # Or few would get past the codes.
                case.body |= {name: languages[name] for name in languages if name in case.body}
            headers = {"Authorization": f"Bearer {KEY}"}
            found = case.call_and_validate(server.url, headers=headers, checks=wanted)
            statuses.add(found.status_code)

        if mode.is_positive or (operation.body and operation.path != "/v2/languages"):
            check()
    assert {400, 404} <= statuses


def test_a_file_with_a_glossary_is_detected_by_the_translator_of_the_glossarys_source():
    narrow = type("Model", (), {"pairs": [("it", "en")]})()
    wide = type("Model", (), {"pairs": [("de", "en"), ("fr", "en")]})()
    languages = ServedLanguages({"narrow": narrow, "wide": wide})
    assert languages.for_document(None, "en").sources == ["de", "fr"]
    assert languages.for_document(None, "en", "IT").pair == (narrow, "auto", "en")
