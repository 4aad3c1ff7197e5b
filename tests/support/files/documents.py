"""Runs a format with a fake model."""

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
from lenbeam.pieces import Role, merged, partners, plain


class Ran(NamedTuple):
    written: str | bytes  # As the content was given.
    units: list
    flags: dict  # By line.
    counts: dict  # By each count's plural phrase.


_EVENTS = "[Script Info]\n[Events]\nFormat: Start, End, Text\nDialogue: 0:00:01.00,0:00:03.00,%s\n"
AROUND = {  # A file of each format but Word's, around one text.
    "a.json": '{"a": "%s"}\n',
    "b.MD": "# %s\n",
    "b.mdx": "<Note>%s</Note>\n",
    "c.html": "<p>%s</p>",
    "d.txt": "%s\n",
    "e.jsonl": '{"text":"%s"}\n',
    "f.csv": "1;%s\n",
    "g.tsv": "1\t%s\n",
    "h.xml": '<resources><string name="a">%s</string></resources>',
    "i.xlf": '<xliff version="1.2"><file><body><trans-unit id="a"><source>%s</source></trans-unit>'
    "</body></file></xliff>",
    "j.pot": 'msgid "%s"\nmsgstr ""\n',
    "j.en.yml": "a: '%s'\n",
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


def translation_of(pieces, **fields):
    pieces = merged(pieces)
    return Translation(plain(pieces), 0, pieces=pieces, **fields)


def notation(pieces):
    """Spells pieces as XML, so that a test can write a translation as a string.

    A span is a tag with its index: a pair is <g1> and </g1>, a WORD <w2/>, and any other <m3/>.
    """
    return "".join(tag for tag, _ in _spelled(pieces))


def from_notation(text, source):
    """Returns the translation that is so spelled, with the spans of those pieces."""
    spans = dict(_spelled(source))
    parts = re.split(r"(<[^>]*>)", text)
    return translation_of(spans[p] if p.startswith("<") else html.unescape(p) for p in parts)


def _spelled(pieces):
    closers = partners(pieces)
    tags = {opener: f"<g{opener}>" for opener in closers}
    tags |= {closer: f"</g{opener}>" for opener, closer in closers.items()}
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            yield html.escape(piece, False), piece
        else:
            letter = "w" if piece.role is Role.WORD else "m"
            yield tags.get(index, f"<{letter}{index}/>"), piece


def fake(given, change):
    """Changes a string whole, or each text between spans that is not blank.

    The n-th word is aligned with the n-th.
    """
    source = given.pieces or (given.text,)
    if given.pieces:
        target = [change(p) if isinstance(p, str) and p.strip() else p for p in source]
    else:
        target = [change(given.text)]
    links = zip(_words(source), _words(target), strict=False) if given.aligned else ()
    return translation_of(target, alignment=tuple(links))


def _words(pieces):
    start = 0
    for piece in pieces:
        for word in re.finditer(r"\w+", piece) if isinstance(piece, str) else ():
            yield start + word.start(), start + word.end()
        start += len(plain([piece]))


def run(kind, content, change=str.upper, *, languages=("en", "de"), **options):
    document = FORMATS[kind].load()(
        source_of(content), FileLanguages(*languages), FormatOptions(**options)
    )
    units, flags = list(choices.expanded(document)), {}
    pairs = [(unit, unit.result(fake(unit.input(), change))) for unit in units]
    parts = document.render(choices.joined(pairs), flags.__setitem__)
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    counts = {many: number for (_, many), number in document.counts.items() if number}
    return Ran(data.decode() if isinstance(content, str) else data, units, flags, counts)
