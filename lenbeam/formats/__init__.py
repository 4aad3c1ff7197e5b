"""Each format finds the texts in a file, and writes the file again with their translations.

document.py says how to add one.
"""

import pkgutil
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lenbeam._util.files import open_input

if TYPE_CHECKING:
    from lenbeam.formats.document import Document


class Format(NamedTuple):
    where: str  # Its module and its class. Only a job that needs it imports it.
    extensions: str
    options: str = ""  # Those of FormatOptions that only some formats take.

    def load(self) -> "type[Document]":
        found: type[Document] = pkgutil.resolve_name(f"{__name__}.{self.where}")
        return found


FORMATS = {
    "text": Format("lines:PlainText", ".txt"),
    "jsonl": Format("lines:JsonLines", ".jsonl .ndjson", "field output_field"),
    "html": Format("markup.html:Page", ".html .htm .xhtml"),
    "markdown": Format("markup.markdown:Markdown", ".md .markdown .mdown .mkd .qmd .rmd"),
    "csv": Format("tables:Csv", ".csv", "field output_field"),
    "tsv": Format("tables:Tsv", ".tsv", "field output_field"),
    "docx": Format("word.document:Word", ".docx .docm .dotx .dotm"),
    "srt": Format("subtitles.subrip:SubRip", ".srt", "max_cps retime"),
    "vtt": Format("subtitles.webvtt:WebVtt", ".vtt", "max_cps retime"),
    "ass": Format("subtitles.substation:SubStation", ".ass", "max_cps retime"),
    "ssa": Format("subtitles.substation:SubStation", ".ssa", "max_cps retime"),
    "po": Format("messages.po.document:Gettext", ".po .pot", "retranslate_fuzzy"),
    "json": Format("messages.json_strings:JsonStrings", ".json .arb"),
    "android": Format("messages.android:AndroidStrings", ".xml"),
    "xliff": Format("messages.xliff:Xliff", ".xlf .xliff"),
}
EXTENSIONS = {each: name for name, row in FORMATS.items() for each in row.extensions.split()}

# Reading these as lines would ruin them.
_STRUCTURED = """
    .adoc .asciidoc .bib .dita .dtd .ftl .ini .ipynb .json5 .jsonc .latex .lrc .mdx .plist
    .properties .resw .resx .rst .rtf .sbv .sgml .smi .strings .stringsdict .sty .sub .tbx .tex
    .texi .tmx .toml .ttml .dfxp .typ .xcstrings .yaml .yml
    .css .scss .less .js .mjs .cjs .jsx .tsx .vue .php .java .cpp .hpp .py .rb .svg
"""
_BINARY = """
    .doc .epub .odp .ods .odt .pdf .ppt .pptx .xls .xlsx .mo .qm .pyc .wasm .exe .dll
    .7z .bz2 .gz .rar .tar .tgz .xz .zip .zst .eot .otf .ttf .woff .woff2
    .avif .bmp .gif .heic .ico .jpeg .jpg .png .psd .tif .tiff .webp .icns .cur
    .avi .flac .m4a .mkv .mov .mp3 .mp4 .ogg .wav .webm .db .sqlite .jar .whl .class
"""
REFUSED = frozenset((_STRUCTURED + _BINARY).split())


def format_of(name: str, given: str | None = None, *, in_folder: bool = False) -> str | None:
    """None if lenbeam cannot keep such a file whole. No format is meant for a folder's pictures."""
    extension = Path(name).suffix.lower()
    if given:
        return None if in_folder and extension in _BINARY.split() else given
    if extension == ".xml" and Path(name).is_file():
        return _by_root(Path(name))
    return None if extension in REFUSED else EXTENSIONS.get(extension, "text")


def _by_root(path: Path) -> str | None:
    """Most XML, such as an app's layouts, holds no messages. The format names any other fault."""
    with open_input(path, str(path)) as file:
        start = file.read(1 << 16).replace(b"\0", b"")  # It may be UTF-16.
    root = re.search(rb"<(?:\w+:)?(\w+)", re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", start))
    return {b"resources": "android", b"xliff": "xliff"}.get(root[1]) if root else "android"
