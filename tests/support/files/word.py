"""Makes Word documents from the XML of their paragraphs."""

import functools
import io
import zipfile

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

BOLD, ITALIC = "<w:b/>", "<w:i/>"


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def opened(data):
    return docx.Document(io.BytesIO(data))


@functools.cache
def small():
    """Without the template's styles, which are slow to read."""
    document = docx.Document()
    document.styles.element.clear()
    document.core_properties.comments = ""
    for key, link in [*document.part.rels.items()]:
        if not link.reltype.endswith("/styles"):
            del document.part.rels[key]
    return saved(document)


def with_paragraphs(*contents):
    document = opened(small())
    for content in contents:
        document.element.body[-1].addprevious(parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    return saved(document)


def r(text, look=""):
    content = text if text.startswith("<") else f'<w:t xml:space="preserve">{text}</w:t>'
    return f"<w:r><w:rPr>{look}</w:rPr>{content}</w:r>" if look else f"<w:r>{content}</w:r>"


BODY = "word/document.xml"


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()
