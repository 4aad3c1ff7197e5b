"""Tells what a gettext catalogue's msgstrs are, and so which of its texts are to be translated."""

import re
from enum import Enum, auto
from pathlib import PurePath

from lenbeam.formats.document import FileLanguages
from lenbeam.formats.messages.po.source import PoEntry

_LOCALE = re.compile(r"(?i)(?P<language>[a-z]{2,3})(?:[-_@.].*)?")


class CatalogueKind(Enum):
    TEMPLATE = auto()  # It has no msgstr.
    TARGET = auto()  # It has translations into the target language.
    FOREIGN = auto()  # It has translations into a third one.
    SOURCE = auto()  # Its msgstrs are in the source language, and mostly repeat their msgids.
    KEYED = auto()  # Its msgstrs are in the source language, and its msgids are keys.

    def has_source_msgstrs(self) -> bool:
        return self in (CatalogueKind.SOURCE, CatalogueKind.KEYED)


def kind_of(
    entries: list[PoEntry], header_language: str, file_name: str, languages: FileLanguages
) -> CatalogueKind:
    """If the header names no locale, a name such as en.po shows the source language."""
    filled = [entry for entry in entries if entry.has_translation]
    if not filled:
        return CatalogueKind.TEMPLATE
    in_header = _LOCALE.fullmatch(header_language)
    locale = in_header or _LOCALE.fullmatch(PurePath(file_name).stem)
    if not locale or languages.is_target(locale[0]):
        return CatalogueKind.TARGET
    if locale["language"].lower() != languages.source:
        return CatalogueKind.FOREIGN if in_header else CatalogueKind.TARGET
    sure = [entry for entry in filled if not entry.is_fuzzy] or filled
    copies = sum(entry.strings["msgid"] in entry.translations.values() for entry in sure)
    return CatalogueKind.SOURCE if 2 * copies >= len(sure) else CatalogueKind.KEYED


def source_texts(entry: PoEntry, kind: CatalogueKind) -> tuple[str, str]:
    """Returns its singular and its plural. A fuzzy msgstr may be stale, but beats a key."""
    singular = entry.strings["msgid"]
    plural = entry.strings.get("msgid_plural") or singular
    if kind is CatalogueKind.KEYED or (kind is CatalogueKind.SOURCE and not entry.is_fuzzy):
        forms = list(entry.translations.values())
        return forms[0] or singular, forms[-1] or plural
    return singular, plural
