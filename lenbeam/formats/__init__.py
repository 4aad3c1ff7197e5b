"""Each format finds the texts in a file, and writes the file again with their translations."""

from pathlib import Path

from lenbeam.formats.document import Document
from lenbeam.formats.lines import JsonLines, PlainText
from lenbeam.formats.po import Catalogue
from lenbeam.formats.subtitles import SubRip, WebVtt

FORMATS: dict[str, type[Document]] = {
    "text": PlainText,
    "jsonl": JsonLines,
    "srt": SubRip,
    "vtt": WebVtt,
    "po": Catalogue,
}
_OTHER_EXTENSIONS = {"ndjson": "jsonl", "pot": "po"}


def format_of(name: str) -> str:
    extension = Path(name).suffix[1:].lower()
    return extension if extension in FORMATS else _OTHER_EXTENSIONS.get(extension, "text")
