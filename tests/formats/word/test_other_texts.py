"""The texts of a Word document that lie across paragraphs, or outside their runs.

The documents in fixtures/word are model-written. The stand-in for the model writes capitals.
"""

import re

import pytest

from lenbeam.pieces import plain
from tests.support.files.documents import run
from tests.support.files.word import BODY, opened, parts_of, r, with_paragraphs, zipped
from tests.support.paths import FIXTURES


def fixture(name):
    return (FIXTURES / "word" / f"{name}.docx").read_bytes()


def paragraphs(data):
    return [paragraph.text for paragraph in opened(data).paragraphs]


@pytest.mark.parametrize(
    ("name", "part", "wanted"),
    [
        ("alt-chunk", "word/chunk.html", ["<p>THE HOUSE IS SMALL.</p>"]),
        ("bound-control", "customXml/item1.xml", [">THIS REPORT DESCRIBES THE NEW GARDEN.<"]),
        ("drop-down", BODY, ['="DARK GREEN" w:value="g"', 'w:val="MONDAY"', 'name w:val="Day"']),
        (
            "field-text",
            BODY,
            [' XE "GARDEN" ', "MERGEFIELD Paid", 'tooltip="GO TO THE FIRST PAGE"'],
        ),
        ("field-text", BODY, [' = "1" "THANK YOU FOR YOUR PAYMENT." "PLEASE PAY THE BILL TODAY."']),
        ("field-text", BODY, [">THANK YOU FOR YOUR PAYMENT.<", "NoMacro [CLICK HERE AND TYPE"]),
        ("numbering-words", "word/numbering.xml", ['"CHAPTER %1:"']),
        ("style-name", BODY, ["ENTER THE POSTAL CODE", "WE TREAT EVERY"]),
        ("watermark", "word/header.xml", ['string="DO NOT COPY!"']),
    ],
)
def test_each_is_translated(name, part, wanted):
    assert run("docx", fixture(name), str).written == fixture(name)
    ran = run("docx", fixture(name), lambda text: text + "!" if text.isupper() else text.upper())
    written = parts_of(ran.written)[part].decode()
    assert [each for each in wanted if each not in written] == []
    assert ran.counts == {}


def test_a_drop_cap_gets_the_first_letter_of_the_translation():
    ran = run("docx", fixture("drop-cap"), lambda text: f"\u201cDas {text.split()[0]}")
    assert paragraphs(ran.written) == ["\u201cD", "as The", "\u201cD", "as Winter"]
    assert opened(ran.written).paragraphs[0].runs[0].font.size.pt == 55


def test_a_deleted_paragraph_mark_ends_no_sentence():
    ran = run("docx", fixture("deleted-paragraph-mark"))
    assert [plain(unit.text) for unit in ran.units] == [
        "The children play in the garden every day."
    ]
    assert paragraphs(ran.written) == ["THE CHILDREN PLAY IN", " THE GARDEN EVERY DAY."]
    assert b"<w:del " in parts_of(ran.written)[BODY]


def test_the_choice_that_a_list_shows_is_translated_as_its_item_is():
    assert [plain(unit.text) for unit in run("docx", fixture("drop-down")).units].count(
        "Dark green"
    ) == 2


def with_instruction(*texts):
    begin, end = (r(f'<w:fldChar w:fldCharType="{kind}"/>') for kind in ("begin", "end"))
    runs = [r(f"<w:instrText>{text}</w:instrText>") if text else begin + end for text in texts]
    return with_paragraphs(begin + "".join(runs) + end)


def test_an_instruction_may_lie_in_several_runs_and_stays_one():
    source = with_instruction('XE "', "fru", "it:", 'apple" \\b')
    written = run("docx", source, lambda text: f'{text}: "a" \\t').written
    instruction = "".join(re.findall(r"<w:instrText.*?>(.*?)<", parts_of(written)[BODY].decode()))
    assert instruction == 'XE "fruit\\: \u201da\u201d /t:apple\\: \u201da\u201d /t" \\b'


@pytest.mark.parametrize(
    ("name", "part", "content", "left"),
    [
        ("alt-chunk", "word/chunk.html", b"<p>caf\xe9", "imported files"),
        ("bound-control", "customXml/item1.xml", b"<other/>", "values of content controls"),
    ],
)
def test_what_cannot_be_translated_is_counted(name, part, content, left):
    ran = run("docx", zipped(parts_of(fixture(name)) | {part: content}))
    assert parts_of(ran.written)[part] == content
    assert ran.counts == {f"{left} were left as they are": 1}


def test_so_is_a_text_that_holds_a_field():
    ran = run("docx", with_instruction('IF 1 = 1 "Dear ', "", '" "Hello"'))
    assert [unit.text for unit in ran.units] == ["Hello"]
    assert ran.counts == {"texts within fields were left as they are": 1}


def test_a_style_of_any_name_with_code_in_it_is_for_code_if_its_font_is():
    parts = parts_of(fixture("style-name"))
    name = b'<w:name w:val="Conduct Code"/>'
    font = b'<w:rPr><w:rFonts w:ascii="Consolas"/></w:rPr>'
    parts["word/styles.xml"] = parts["word/styles.xml"].replace(name, name + font)
    assert len(run("docx", zipped(parts)).units) == 2
