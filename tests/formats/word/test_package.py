"""The parts of a Word document, and files that are none. python-docx makes and reads them."""

import zipfile

import docx
import pytest
from docx.oxml.ns import nsdecls

from lenbeam import LenbeamError
from lenbeam.formats.word import package as word
from tests.support.files.documents import run
from tests.support.files.word import BODY, opened, parts_of, r, saved, with_paragraphs, zipped


def test_every_story_is_translated_and_the_rest_keeps_its_bytes():
    document = docx.Document()
    document.core_properties.title = "A title"
    heading = document.add_heading("The heading")
    document.add_comment(heading.runs, "A remark")
    document.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = "A cell"
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Top", "Bottom"
    before = saved(document)
    after = run("docx", before).written
    found = opened(after)
    assert [(p.style.name, p.text) for p in found.paragraphs] == [("Heading 1", "THE HEADING")]
    assert found.tables[0].cell(0, 0).tables[0].cell(0, 0).text == "A CELL"
    assert found.sections[0].header.paragraphs[0].text == "TOP"
    assert found.sections[0].footer.paragraphs[0].text == "BOTTOM"
    assert [comment.text for comment in found.comments] == ["A REMARK"]
    assert found.core_properties.title == "A TITLE"
    old, new = parts_of(before), parts_of(after)
    assert list(old) == list(new)
    styles = old["word/styles.xml"].replace(b'<w:lang w:val="en-US"', b'<w:lang w:val="de-DE"')
    assert new["word/styles.xml"] == styles != old["word/styles.xml"]
    assert sum(old[name] != new[name] for name in old) == 6


def test_footnotes():
    parts = parts_of(with_paragraphs(r("Go") + r('<w:footnoteReference w:id="2"/>')))
    note = f'<w:footnote w:id="2"><w:p>{r("<w:footnoteRef/>")}{r(" A note.")}</w:p></w:footnote>'
    parts["word/notes.xml"] = f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>"
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    listed = f'<Override PartName="/word/notes.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        b"</Types>", listed.encode()
    )
    found = parts_of(run("docx", zipped(parts)).written)["word/notes.xml"].decode()
    assert found == parts["word/notes.xml"].replace("A note", "A NOTE")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda parts: b"plain text", "its zip cannot be read"),
        (lambda parts: zipped(parts)[:-200], "its zip cannot be read"),
        (lambda parts: zipped(parts, zipfile.ZIP_STORED).replace(b"Hello", b"Jello"), "Bad CRC"),
        (lambda parts: b"\xd0\xcf\x11\xe0" + bytes(99), "it has a password, or is a .doc"),
        (lambda parts: zipped(parts, zipfile.ZIP_BZIP2), "a method that Word lacks"),
        (lambda parts: zipped({"a.txt": "a"}), r"it has no \[Content_Types\]"),
        (lambda parts: zipped({k: v for k, v in parts.items() if k != BODY}), "no main part"),
        (lambda parts: zipped(parts | {BODY: parts[BODY][:-9]}), f"{BODY}, line 2: is not well"),
        (lambda parts: zipped(parts | {BODY: "<a>" * 999}), "nested more than 100 deep"),
        (lambda parts: zipped(parts | {"big": bytes(3 << 20)}), "more than the limit of 2 MiB"),
        (lambda parts: zipped(parts | {BODY: bytes(1 << 20)}), "more XML than the limit of 1 MiB"),
    ],
)
def test_a_damaged_document_is_refused(damage, message, monkeypatch):
    monkeypatch.setattr(word, "MOST_BYTES", 2 << 20)
    monkeypatch.setattr(word, "MOST_XML_BYTES", 1 << 20)
    with pytest.raises(LenbeamError, match=f"^file.*{message}"):
        run("docx", damage(parts_of(with_paragraphs(r("Hello")))))
