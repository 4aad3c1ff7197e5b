"""Each format, with a stand-in for the model."""

import json
import subprocess

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import LenbeamError
from tests.support.files import documents
from tests.support.files.samples import PO

NASTY = st.lists(
    st.sampled_from(["-->", "--", ">", '"', "\\", "<b", "&", "%", "%n", "a", " ", "1", "long" * 4]),
    min_size=1,
).map(lambda parts: "w" + "".join(parts) + "w")


def run(kind, content, change=str.upper, **settings):
    """The new file, the units, and the flags by line."""
    return documents.run(kind, content, change, **settings)[:3]


@pytest.mark.parametrize(("kind", "content"), [("po", PO)])
def test_stray_blank_lines_change_no_text(kind, content):
    spaced = "\n" + content.replace("\n\n", "\n\n \n\n") + "\n\n"
    assert run(kind, spaced)[0].split() == run(kind, content)[0].split()


def test_control_characters_in_a_catalogue_keep_their_meaning():
    written = run("po", 'msgid "\\033[1ma\\a \\\\033"\nmsgstr ""\n', str)[0]
    assert written.endswith('msgstr "\\033[1ma\\007 \\\\033"\n')


def test_only_untranslated_entries_change():
    written = run("po", PO, lambda text: text.replace("e", "E"))[0]
    plural = "".join(f'msgstr[{form}] "%d filEs"\n' for form in range(3))
    assert written == (
        PO.replace("#, c-format", "#, fuzzy, c-format")
        .replace('%s\\n"\nmsgstr ""', '%s\\n"\nmsgstr "OpEn %s\\n"')
        .replace("#| msgid", "#, fuzzy\n#| msgid")
        .replace('no\\""\nmsgstr ""', 'no\\""\nmsgstr "Say \\"no\\""')
        .replace('msgstr[0] ""\nmsgstr[1] ""\n', plural)
    )


@given(NASTY)
def test_no_translation_breaks_a_catalogue(need_msgfmt, extra):
    written = run("po", PO, lambda text: extra + text)[0]
    assert polib.pofile(written).find('Say "no"').msgstr == f'{extra}Say "no"'
    sure = written.replace("fuzzy, ", "").replace("#, fuzzy\n", "")
    subprocess.run(
        ["msgfmt", "--check-format", "-o", "-", "-"],
        input=sure.encode(),
        check=True,
        stdout=subprocess.DEVNULL,
    )


@pytest.fixture(scope="module")
def need_msgfmt(need):
    need("msgfmt")


@pytest.mark.slow
@given(st.text(), st.dictionaries(st.sampled_from(["id", "é"]), st.integers() | st.text()))
def test_json_lines_keep_their_other_fields(text, others):
    line = json.dumps(others | {"en": text})
    written = run(
        "jsonl", f"{line}\n\n{line}\n", lambda text: f'"\\{text}', field="en", output_field="de"
    )[0]
    assert (
        list(map(json.loads, written.split("\n")[:-1]))
        == [others | {"en": text, "de": f'"\\{text}'}] * 2
    )


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("po", PO.replace('"Done"', '"Done'), "line 11: is neither a comment nor"),
        ("po", PO.replace('msgstr "Fertig\\a"', ""), "line 11: begins an entry that has no msgstr"),
        ("po", PO.replace('msgid "Done"', ""), "line 12: is out of place"),
        ("jsonl", '{"text": "a"}\n{"text": \n', "line 2: is not a JSON object"),
        ("jsonl", '{"other": "a"}\n', "line 1: has no field 'text'"),
        ("jsonl", '{"text": 5}\n', "line 1: has no text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_named_by_line(kind, content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run(kind, content)
