"""The name of an uploaded file, and that of its translation."""

import re
from collections.abc import Collection

from lenbeam import match_language

LONGEST = 150  # Characters.
UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f"<>:|?*\u202a-\u202e\u2066-\u2069]')
# What may be a language's code in a stem, as in film.en, film.eng.forced, app_en_US and en.
CODE = re.compile(r"(?<![^._-])(?=([a-z]{2,3}(?:[-_](?:[A-Za-z]{2}|[A-Z][a-z]{3}))?)(?:\.|$))")
CODE_IN_CAPITALS = re.compile(r"(?<=[._-])([A-Z]{2,3})(?=\.|$)")  # As in report_EN.
# The dots in "Dr. Smith" and "notes v1.2" start none.
EXTENSION = re.compile(r"(?<=.)\.[^.\d\s][^.]*$")


def safe_name(filename: str) -> str:
    """Returns it without any folders, and without the characters that could mislead."""
    return UNSAFE.sub("_", re.split(r"[/\\]", filename)[-1])[-LONGEST:]


def extension_of(name: str) -> str:
    """A file with none is plain text."""
    return _stem_and_extension(name)[1] or ".txt"


def translated_name(name: str, sources: Collection[str], target: str) -> str:
    """Puts the target in the place of the source's code, or else after the stem.

    `sources` has all the languages that the file may be in.
    """
    stem, suffix = _stem_and_extension(name)
    stem = stem.lstrip(".")
    # Capitals are tried last, since in app_de_DE they name a region.
    for code in reversed([*CODE_IN_CAPITALS.finditer(stem), *CODE.finditer(stem)]):
        before, after = stem[: code.start(1)], stem[code.end(1) :]
        # Among many languages, the "it" of read_it is likelier to be a word.
        stands_apart = before.endswith(".") or not (before or after)
        if (len(sources) == 1 or stands_apart) and match_language(code[1], sources, reading=True):
            return f"{before}{target}{after}{suffix}"
    return f"{stem}_{target}{suffix}"


def _stem_and_extension(name: str) -> tuple[str, str]:
    extension = EXTENSION.search(name)
    if extension is None:
        return name, ""
    return name[: extension.start()], extension[0].lower()
