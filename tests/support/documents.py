"""Runs a format with a stand-in for the model."""

import html
import io
import re
import zipfile
from typing import NamedTuple

import docx

from lenbeam import Translation
from lenbeam.formats import FORMATS
from lenbeam.formats.document import FileLanguages, FormatOptions, Source
from lenbeam.formats.messages import choices
from lenbeam.text.inline import pieces as inline


class Ran(NamedTuple):
    written: str | bytes  # As the content was given.
    units: list
    flags: dict  # By line.
    counts: dict  # By each count's plural phrase.


_EVENTS = "[Script Info]\n[Events]\nFormat: Start, End, Text\nDialogue: 0:00:01.00,0:00:03.00,%s\n"
AROUND = {  # A file of each format but Word's, around one text.
    "a.json": '{"a": "%s"}\n',
    "b.MD": "# %s\n",
    "c.html": "<p>%s</p>",
    "d.txt": "%s\n",
    "e.jsonl": '{"text":"%s"}\n',
    "f.csv": "1;%s\n",
    "g.tsv": "1\t%s\n",
    "h.xml": '<resources><string name="a">%s</string></resources>',
    "i.xlf": '<xliff version="1.2"><file><body><trans-unit id="a"><source>%s</source></trans-unit>'
    "</body></file></xliff>",
    "j.pot": 'msgid "%s"\nmsgstr ""\n',
    "k.srt": "1\n00:00:01,000 --> 00:00:03,000\n%s\n",
    "l.vtt": "WEBVTT\n\n00:01.000 --> 00:03.000\n%s\n",
    "m.ass": _EVENTS,
    "n.ssa": _EVENTS,
}


def write_every_format(folder, text):
    folder.mkdir(exist_ok=True)
    for name, around in AROUND.items():
        (folder / name).write_text(around % text)
    document = docx.Document()
    document.core_properties.title = document.core_properties.comments = ""
    document.add_paragraph(text)
    document.save(folder / "o.docx")
    return folder


def text_of(path):
    if path.suffix != ".docx":
        return path.read_text()
    with zipfile.ZipFile(path) as archive:
        return archive.read("word/document.xml").decode()


def source_of(content, name="file"):
    return Source(
        name, lambda: io.BytesIO(content.encode() if isinstance(content, str) else content)
    )


def fake(given, change):
    """Changes a string whole, or each text between the spans of a list that is not blank.

    The n-th word is aligned with the n-th.
    """

    def changed(run):
        return (
            html.escape(change(html.unescape(run[1])), False) if (run[1] or "").strip() else run[0]
        )

    if given.format == inline.SPANS:
        text = re.sub(r"<[^>]*>|([^<]+)", changed, given.text)
        words = (re.finditer(r"<[^>]*>|&\w+;|(\w+)", each) for each in (given.text, text))
    else:
        text = change(given.text)
        words = (re.finditer(r"(\w+)", each) for each in (given.text, text))
    ranges = ([word.span() for word in each if word[1]] for each in words)
    return Translation(
        text, 0, alignment=tuple(zip(*ranges, strict=False)) if given.aligned else ()
    )


def run(kind, content, change=str.upper, *, earlier=None, languages=("en", "de"), **options):
    before = None if earlier is None else source_of(earlier, "earlier")
    document = FORMATS[kind].load()(
        source_of(content), FileLanguages(*languages), FormatOptions(**options), before
    )
    units, flags = list(choices.expanded(document)), {}
    pairs = [(unit, unit.result(fake(unit.input(), change))) for unit in units]
    parts = document.render(choices.joined(pairs), flags.__setitem__)
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    counts = {many: number for (_, many), number in document.counts.items() if number}
    return Ran(data.decode() if isinstance(content, str) else data, units, flags, counts)
