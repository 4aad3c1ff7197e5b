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
    """A row of FORMATS.

    Attributes:
        location: Its module and its class. Only a job that needs it imports it.
        options: Those of FormatOptions that only some formats take.
        compression: About how many times larger a file is once it is unpacked.
    """

    location: str
    extensions: list[str]
    options: tuple[str, ...] = ()
    compression: int = 1
    is_binary: bool = False

    def load(self) -> "type[Document]":
        document_class: type[Document] = pkgutil.resolve_name(f"{__name__}.{self.location}")
        return document_class


_FIELD_OPTIONS = "field", "output_field"
_SUBTITLE_OPTIONS = "max_cps", "retime"
FORMATS = {
    "text": Format("lines:PlainText", [".txt"]),
    "jsonl": Format("lines:JsonLines", [".jsonl", ".ndjson"], _FIELD_OPTIONS),
    "html": Format("markup.html:Html", [".html", ".htm", ".xhtml"], ("tags",)),
    "xml": Format("markup.html:Xml", [], ("tags",)),
    "markdown": Format(
        "markup.markdown:Markdown",
        [".md", ".markdown", ".mdown", ".mkd", ".qmd", ".rmd"],
        ("tags",),
    ),
    "mdx": Format("markup.markdown:Mdx", [".mdx"], ("tags",)),
    "csv": Format("tables:Csv", [".csv"], _FIELD_OPTIONS),
    "tsv": Format("tables:Tsv", [".tsv"], _FIELD_OPTIONS),
    "docx": Format(
        "word.document:Word", [".docx", ".docm", ".dotx", ".dotm"], compression=5, is_binary=True
    ),
    "srt": Format("subtitles.subrip:SubRip", [".srt"], _SUBTITLE_OPTIONS),
    "vtt": Format("subtitles.webvtt:WebVtt", [".vtt"], _SUBTITLE_OPTIONS),
    "ass": Format("subtitles.substation:SubStation", [".ass"], _SUBTITLE_OPTIONS),
    "ssa": Format("subtitles.substation:SubStation", [".ssa"], _SUBTITLE_OPTIONS),
    "po": Format("messages.po.document:Gettext", [".po", ".pot"], ("retranslate_fuzzy",)),
    "json": Format("messages.json.document:JsonStrings", [".json", ".arb"]),
    "android": Format("messages.android:AndroidStrings", [".xml"]),
    "xliff": Format(
        "messages.xliff:Xliff", [".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".txlf"]
    ),
    "yaml": Format("messages.yaml.document:YamlStrings", [".yaml", ".yml"]),
}
EXTENSIONS = {extension: name for name, row in FORMATS.items() for extension in row.extensions}

# Reading these as lines would ruin them.
_STRUCTURED = """
    .adoc .asciidoc .bib .dita .dtd .ftl .ini .ipynb .json5 .jsonc .latex .lrc .plist
    .properties .resw .resx .rst .rtf .sbv .sgml .smi .strings .stringsdict .sty .sub .tbx .tex
    .texi .tmx .toml .ttml .dfxp .typ .xcstrings
    .css .scss .less .js .mjs .cjs .jsx .tsx .vue .php .java .cpp .hpp .py .rb .svg
"""
_BINARY = """
    .doc .epub .odp .ods .odt .pdf .ppt .pptx .xls .xlsx .mo .qm .pyc .wasm .exe .dll
    .7z .bz2 .gz .rar .tar .tgz .xz .zip .zst .eot .otf .ttf .woff .woff2
    .avif .bmp .gif .heic .ico .jpeg .jpg .png .psd .tif .tiff .webp .icns .cur
    .avi .flac .m4a .mkv .mov .mp3 .mp4 .ogg .wav .webm .db .sqlite .jar .whl .class
"""
_BINARY_EXTENSIONS = frozenset(_BINARY.split())
UNSUPPORTED_EXTENSIONS = _BINARY_EXTENSIONS.union(_STRUCTURED.split())

_FORMAT_BY_XML_ROOT = {b"resources": "android", b"xliff": "xliff"}
_XML_HEAD_BYTES = 1 << 16
_LOCALE = re.compile(r"[a-z]{2}(?:[-_][A-Z][A-Za-z]{1,3})*")
_FOLDER_OF_MESSAGES = re.compile(r"(?i)locales?|i18n|l10n|lang(?:uage)?s?|translations?|messages")


def format_of(name: str, requested: str | None = None, *, in_folder: bool = False) -> str | None:
    """Returns the name of a file's format, or None if the file is not supported.

    A format that is requested for a folder is not meant for its pictures. With none requested, a
    file of an unknown kind in a folder, such as a Makefile, is not taken for text.
    """
    path = Path(name)
    extension = path.suffix.lower()
    if requested:
        return None if in_folder and extension in _BINARY_EXTENSIONS else requested
    if extension in UNSUPPORTED_EXTENSIONS:
        return None
    if extension == ".xml" and path.is_file():
        return _format_of_xml(path)
    if in_folder and EXTENSIONS.get(extension) == "yaml" and not _is_yaml_catalogue(path):
        return None
    return EXTENSIONS.get(extension, None if in_folder else "text")


def _is_yaml_catalogue(path: Path) -> bool:
    """Most YAML holds settings. A catalogue has a language in its name, or is in such a folder."""
    import langcodes

    name = path.stem.rpartition(".")[2]  # As in en.yml and messages.en.yml.
    if _LOCALE.fullmatch(name) and langcodes.tag_is_valid(name):
        return True
    return any(map(_FOLDER_OF_MESSAGES.fullmatch, path.parent.parts[-2:]))


def _format_of_xml(path: Path) -> str | None:
    """Goes by the root. Most XML, such as an app's layouts, holds no messages."""
    with open_input(path, str(path)) as file:
        head = file.read(_XML_HEAD_BYTES)
    head = head.replace(b"\0", b"")  # It may be UTF-16.
    head = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", head)
    root = re.search(rb"<(?:\w+:)?(\w+)", head)
    if root is None:
        return EXTENSIONS[".xml"]  # Its reader will say what is wrong with it.
    return _FORMAT_BY_XML_ROOT.get(root[1])
