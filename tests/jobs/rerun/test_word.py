"""A Word document that a person has edited and saved, which numbers its references anew."""

import io
import zlib

import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from lenbeam import LenbeamError
from tests.support.files import word
from tests.support.files.reruns import asides_of
from tests.support.paths import FIXTURES


def picture(shade):
    """A PNG of one pixel."""

    def chunk(content):
        return (len(content) - 4).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    header = chunk(b"IHDR\0\0\0\1\0\0\0\1\x08\0\0\0\0")
    pixels = chunk(b"IDAT" + zlib.compress(bytes([0, shade])))
    return io.BytesIO(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND"))


def add_link(document, paragraph, address):
    key = document.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    link = f'<w:hyperlink {nsdecls("w", "r")} r:id="{key}">{word.r(" a link")}</w:hyperlink>'
    paragraph._p.append(parse_xml(link))


def changed(path, change):
    change(document := word.opened(path.read_bytes()))
    document.save(path)


def paragraphs(path):
    return word.opened(path.read_bytes()).paragraphs


@pytest.fixture
def files(rerun, tmp_path):
    source, output = tmp_path / "en.docx", tmp_path / "de.docx"
    source.write_bytes(word.with_paragraphs(*map(word.r, ["First one", "Second one", "Third"])))
    changed(source, lambda it: add_link(it, it.paragraphs[2], "https://example.com/3"))
    rerun(source, output)
    return source, output


def add_to_source(document):
    """The new link takes the number of the old one."""
    (old,) = document.paragraphs[2].hyperlinks
    del document.part.rels[old._hyperlink.rId]
    old._hyperlink.getparent().remove(old._hyperlink)
    new = document.paragraphs[1].insert_paragraph_before("New")
    new.style = document.styles.add_style("Warning", 1)
    add_link(document, new, "https://example.com/new")
    new.add_run().add_picture(picture(1))
    add_link(document, document.paragraphs[3], "https://example.com/3")


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_new_paragraph_brings_its_link_its_picture_and_its_style(rerun, files, is_edited):
    def correct(document):
        document.paragraphs[0].text = "Erstens"
        document.paragraphs[1].runs[0].text = "SECOND"  # Word cuts runs where it likes.
        document.paragraphs[1].add_run(" ONE")
        document.add_picture(picture(2))

    source, output = files
    if is_edited:
        changed(output, correct)
    changed(source, add_to_source)
    changed(source, lambda it: it.paragraphs[2].add_run(" more"))
    assert rerun(source, output).counts == {"new": 1, "changed": 1, "kept": 2}
    first, new, second, third, *_ = paragraphs(output)
    assert first.text == ("Erstens" if is_edited else "FIRST ONE")
    assert (new.text, new.style.name, second.text) == ("NEW A LINK", "Warning", "SECOND ONE MORE")
    links = [each.hyperlinks[0].address for each in (new, third)]
    assert links == ["https://example.com/new", "https://example.com/3"]
    document = word.opened(output.read_bytes())
    keys = [
        shape._inline.graphic.graphicData.pic.blipFill.blip.embed
        for shape in document.inline_shapes
    ]
    pictures = [document.part.related_parts[key].blob for key in keys]
    assert pictures == [picture(shade).getvalue() for shade in [1, 2][: 1 + is_edited]]


def test_a_correction_is_set_aside_unless_a_picture_would_go_with_it(rerun, files):
    source, output = files
    changed(output, lambda it: it.paragraphs[0].add_run(" bitte"))
    changed(output, lambda it: it.paragraphs[1].add_run("!").add_picture(picture(2)))
    changed(source, lambda it: it.paragraphs[0].add_run(" now"))
    rerun(source, output)
    assert (paragraphs(output)[0].text, asides_of(output)) == ("FIRST ONE NOW", ["FIRST ONE bitte"])
    changed(source, lambda it: it.paragraphs[1].add_run(" now"))
    with pytest.raises(LenbeamError, match=r"paragraph 2 has changed, and .* a picture"):
        rerun(source, output)


def test_a_new_header_reaches_only_an_output_that_nobody_has_edited(rerun, files):
    def add_header(document):
        document.sections[0].header.paragraphs[0].text = "At the top"

    source, output = files
    original = output.read_bytes()
    changed(source, add_header)
    changed(output, lambda it: it.paragraphs[0].add_run(" bitte"))
    with pytest.raises(LenbeamError, match=r"is left as it is, because .* header"):
        rerun(source, output)
    output.write_bytes(original)
    assert rerun(source, output).seen == ["At the top"]
    assert word.opened(output.read_bytes()).sections[0].header.paragraphs[0].text == "AT THE TOP"


def test_the_label_of_a_list_follows_its_source_until_the_output_is_edited(rerun, tmp_path):
    source, output = tmp_path / "en.docx", tmp_path / "de.docx"
    parts = word.parts_of((FIXTURES / "word/numbering-words.docx").read_bytes())
    numbering = "word/numbering.xml"

    def with_label(label):
        content = parts[numbering].replace(b"Chapter", label)
        source.write_bytes(word.zipped(parts | {numbering: content}))
        assert rerun(source, output, checks=True).pending == 1
        return rerun(source, output).said

    for label in b"Chapter", b"Section":
        assert "not updated" not in with_label(label)
        assert label.upper() in word.parts_of(output.read_bytes())[numbering]
    changed(output, lambda it: it.paragraphs[0].add_run(" bitte"))
    assert "were not updated. Compare them with the source's: \"Part" in with_label(b"Part")
    assert b"SECTION" in word.parts_of(output.read_bytes())[numbering]
    changed(source, lambda it: it.add_paragraph("The end"))
    assert "not updated" not in rerun(source, output).said
