"""The name of an uploaded file, and that of its translation."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from lenbeam import match_language

LONGEST = 150  # Characters.
UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f"<>:|?*\u202a-\u202e\u2066-\u2069]')
# What may be a language's code in a stem, as in film.en, film.eng.forced, app_en_US and en.
CODE = re.compile(r"(?<![^._-])(?=([a-z]{2,3}(?:[-_](?:[A-Za-z]{2}|[A-Z][a-z]{3}))?)(?:\.|$))")


def safe_name(filename: str) -> str:
    """Returns it without any folders, and without the characters that could mislead."""
    return UNSAFE.sub("_", re.split(r"[/\\]", filename)[-1])[-LONGEST:]


def extension_of(name: str) -> str:
    """A file with none is plain text."""
    return PurePosixPath(name).suffix.lower() or ".txt"


def translated_name(name: str, sources: Collection[str], target: str) -> str:
    """Puts the target in the place of the source's code, or else after the stem.

    `sources` has all the languages that the file may be in.
    """
    path = PurePosixPath(name)
    stem = path.stem.lstrip(".")
    suffix = path.suffix.lower()
    for code in reversed(list(CODE.finditer(stem))):
        before, after = stem[: code.start(1)], stem[code.end(1) :]
        # Among many languages, the "it" of read_it is likelier to be a word.
        stands_apart = before.endswith(".") or not (before or after)
        if (len(sources) == 1 or stands_apart) and match_language(code[1], sources, reading=True):
            return f"{before}{target}{after}{suffix}"
    return f"{stem}_{target}{suffix}"
