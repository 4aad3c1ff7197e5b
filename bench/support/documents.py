"""A file of each format around the same sentences, so that their times can be compared."""

import html
import json
from pathlib import Path
from xml.sax.saxutils import escape

import pysubs2
import yaml

from lenbeam.formats.messages.po.source import quoted
from tests.support.files import samples
from tests.support.files.word import BOLD, r, with_paragraphs

MARKED_EVERY = 3  # One sentence in so many has inline markup, or runs over two cues.


def write(path: Path, lines: list[str]) -> Path:
    """Writes them in the format of the path's extension."""
    content = WRITERS[path.suffix](lines)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def _halves(line):
    words = line.split(" ")
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


def _marked(lines, opener, closer, spell):
    for index, line in enumerate(lines):
        first, second = map(spell, _halves(line))
        yield f"{first} {opener}{second}{closer}" if index % MARKED_EVERY == 0 else spell(line)


def _text(lines):
    return "".join(f"{line}\n" for line in lines)


def _json_lines(lines):
    return _text(json.dumps({"text": line}) for line in lines)


def _table(lines):
    return samples.saved(enumerate(lines), {})


def _html(lines):
    return _text(f"<p>{line}</p>" for line in _marked(lines, "<b>", "</b>", html.escape))


def _markdown(lines):
    return _text(f"{line}\n" for line in _marked(lines, "**", "**", str))


def _word(lines):
    """Half of each sentence is bold."""
    return with_paragraphs(
        *(r(f"{escape(a)} ") + r(escape(b), BOLD) for a, b in map(_halves, lines))
    )


def _subrip(lines):
    cues = (_halves(line) if n % MARKED_EVERY == 0 else [line] for n, line in enumerate(lines))
    return samples.subrip(*(text for texts in cues for text in texts if text))


def _subtitles(name):
    return lambda lines: pysubs2.SSAFile.from_string(_subrip(lines), "srt").to_string(name)


def _messages(lines):
    return {f"m{number}": line for number, line in enumerate(lines)}


def _android(lines):
    row = '<string name="{}">{}</string>'
    rows = (row.format(key, escape(quoted(text))) for key, text in _messages(lines).items())
    return f"<resources>{_text(rows)}</resources>"


def _xliff(lines):
    row = '<trans-unit id="{}"><source>{}</source></trans-unit>'
    rows = (row.format(key, escape(text)) for key, text in _messages(lines).items())
    return f'<xliff version="1.2"><file><body>{_text(rows)}</body></file></xliff>'


def _gettext(lines):
    row = 'msgctxt "{}"\nmsgid {}\nmsgstr ""'
    return _text(row.format(key, quoted(text)) for key, text in _messages(lines).items())


WRITERS = {
    ".txt": _text,
    ".jsonl": _json_lines,
    ".csv": _table,
    ".html": _html,
    ".md": _markdown,
    ".mdx": _markdown,
    ".docx": _word,
    ".srt": _subrip,
    ".vtt": _subtitles("vtt"),
    ".ass": _subtitles("ass"),
    ".json": lambda lines: json.dumps(_messages(lines), indent=2),
    ".yml": lambda lines: yaml.safe_dump({"en": _messages(lines)}, sort_keys=False, width=1000),
    ".xml": _android,
    ".xlf": _xliff,
    ".pot": _gettext,
}
