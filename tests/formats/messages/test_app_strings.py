"""What holds for JSON, Android resources and XLIFF alike."""

import pytest

from lenbeam import LenbeamError
from lenbeam.formats import format_of
from tests.support.files.app_strings import ANDROID, ARB, EXTENSION, I18NEXT, XLIFF_1, XLIFF_2
from tests.support.files.documents import run

FILES = [("json", I18NEXT), ("json", EXTENSION), ("android", ANDROID)]


@pytest.mark.parametrize(("kind", "content"), FILES, ids=["i18next", "extension", "android"])
def test_a_file_keeps_its_bytes_however_it_was_saved(kind, content):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert run(kind, saved(content), str).written == saved(content)
    ran = [run(kind, each, languages=("en", "pl")).written for each in (saved(content), content)]
    assert ran[0] == saved(ran[1])


def test_xml_is_told_by_its_root(tmp_path):
    found = []
    for content in (ANDROID, XLIFF_2, "<!-- <resources> --><LinearLayout/>"):
        (tmp_path / "a.XML").write_text(content)
        found.append(format_of(str(tmp_path / "a.XML")))
    assert found == ["android", "xliff", None]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("json", I18NEXT.replace("null],", "null]"), "line 3: is not JSON"),
        ("json", "{}\n{}\n", "line 2: is not JSON: Extra data; --format jsonl"),
        ("json", "", "line 1: is not JSON"),
        ("json", "\n" + "[" * 100_000, "line 2: is nested more than 100 deep"),
        ("json", '[\n"\\ud800"]', "line 2: holds a lone surrogate"),
        ("json", ARB.replace("mails}}", "mails}"), "line 5: has an ICU plural that lacks"),
        ("android", ANDROID.replace("</b>", ""), "line 10: is not well-formed XML"),
        ("android", ANDROID.replace('"one"', '"single"'), "line 14: has the quantity 'single'"),
        ("android", XLIFF_1, "line 1: has the root <xliff>.*--format text"),
        ("xliff", ANDROID, "line 3: has the root <resources>"),
        ("xliff", XLIFF_1.replace("datatype", 'target-language="fr" d'), "line 2: .* into fr"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_malformed_file_is_named_by_line(kind, content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run(kind, content)
