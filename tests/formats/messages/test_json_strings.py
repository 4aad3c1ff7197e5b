"""The kinds of JSON catalogue, with a stand-in for the model."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files.app_strings import ARB, EXTENSION, I18NEXT
from tests.support.files.documents import run
from tests.support.files.samples import NASTY


def test_i18next_keeps_its_keys_placeholders_and_layout():
    assert run("json", I18NEXT).written == (
        I18NEXT.replace("Caf\\u00e9 for", "CAFÉ FOR")
        .replace("Open <0>the file", "OPEN <0>THE FILE")
        .replace("one file", "ONE FILE")
        .replace("Try $t(menu.open) again", "TRY $t(menu.open) AGAIN")
        .replace("files", "FILES")
    )


@pytest.mark.parametrize(
    ("language", "names"), [("ja", ["other"]), ("ru", ["one", "few", "many", "other"])]
)
def test_i18next_gets_the_plural_keys_of_the_target(language, names):
    found = json.loads(run("json", I18NEXT, languages=("en", language)).written)
    forms = {name: text for name, text in found.items() if name.startswith("file")}
    assert forms == {f"file_{name}": "{{count}} FILES" for name in names}


def test_forms_between_bars_are_translated_apart():
    written = run("json", '["no car | {n} cars"]', lambda text: f"{text} | x").written
    assert written == '["no car / x | {n} cars / x"]'


def test_arb_keeps_its_notes_and_names_its_language():
    assert json.loads(run("json", ARB).written) == json.loads(ARB) | {
        "@@locale": "de",
        "hello": "DELETE '{name}' NOW",
        "new": "{count, plural, =0 {NO MAIL} one {{count} MAILS} other {{count} MAILS}}",
    }


def test_an_extension_has_only_its_messages_translated():
    written = run("json", EXTENSION, lambda text: text.upper().replace("NOW", "$1")).written
    assert written == EXTENSION.replace("Pay $$5 to $USER$ now", "PAY $$5 TO $USER$ $$1")


JSON = st.recursive(
    st.text(st.sampled_from('ab \n"\\é😀<>/%{}'), max_size=12) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"é', max_size=2), inner),
    max_leaves=8,
)


@given(JSON, st.sampled_from([None, 0, 2, "\t"]), st.booleans(), NASTY)
def test_any_json_keeps_its_shape(value, indent, is_ascii, extra):
    def shape(text):
        return re.sub(r'"(?:[^"\\]|\\.)*"(:?)', lambda s: s[0] if s[1] else '""', text)

    content = json.dumps(value, indent=indent, ensure_ascii=is_ascii)
    assert run("json", content, str).written == content
    written = run("json", content, lambda text: extra + text).written
    assert shape(json.dumps(json.loads(written))) == shape(json.dumps(value))


@pytest.mark.parametrize("text", ["YYYY-MM-DD", "MMM D, YYYY", "HH:mm", "dd/MM/yyyy h:mm a"])
def test_the_pattern_of_a_date_is_no_prose(text):
    assert [unit.text for unit in run("json", json.dumps([text, "Add"])).units] == ["Add"]


def test_the_classes_of_an_icon_are_no_prose():
    content = '["fa-solid fa-house", "bi bi-x-lg"]'
    assert run("json", content).written == content


def test_a_name_and_a_linked_message_are_no_prose():
    written = run("json", '["saveButton", "see @:menu.open now"]').written
    assert written == '["saveButton", "SEE @:menu.open NOW"]'


@pytest.mark.parametrize("field", ["defaultMessage", "string"])
def test_formatjs_has_only_its_messages_translated(field):
    content = json.dumps({"a": {field: "go", "description": "a note"}})
    assert run("json", content).written == content.replace("go", "GO")


def test_an_object_of_one_and_other_is_a_plural():
    content = '{"files": {"one": "a file", "other": "{n} files"}}'
    found = json.loads(run("json", content, languages=("en", "pl")).written)
    assert list(found["files"]) == ["one", "few", "many", "other"]


def test_a_language_with_no_rules_keeps_the_forms_of_the_source():
    content = '{"file_one": "a file", "file_other": "some files"}'
    found = json.loads(run("json", content, languages=("en", "tlh")).written)
    assert found == {"file_one": "A FILE", "file_other": "SOME FILES"}
