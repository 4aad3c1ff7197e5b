"""A gettext catalogue as entries to edit in place. One whose source is gone gets #~."""

import re
from typing import Self

from lenbeam.formats.catalogue import Catalogue, Node
from lenbeam.formats.messages.po import header
from lenbeam.formats.messages.po.source import PoEntry, PoSource
from lenbeam.formats.outline import Block, MergedBlock, Part
from lenbeam.formats.splice import Edit

_TRANSLATORS_COMMENT = re.compile(r"\s*#(?![.:,|])")
_REFERENCE = re.compile(r"\s*#[.:]")  # These come from the program's code.
_KEYWORD = re.compile(r"(?m)^[ \t]*(?:msgctxt|msgid)\b")
_AFTER_KEY = re.compile(r"(?m)^[ \t]*(?:msgid_plural|msgstr)")


class PoOutline(Catalogue):
    """An entry's parts are each comment of its translators, its references, and all the rest."""

    keeps_obsolete = True
    least_indent = "\n\n"

    def __init__(
        self, po: PoSource, bom: str = "", *, is_source: bool = False, redoes_fuzzy: bool = False
    ) -> None:
        self._po = po
        self._is_source = is_source
        self._redoes_fuzzy = redoes_fuzzy
        self.header = po.header.strings["msgstr"] if po.header else ""
        entries = [entry for entry in po.entries if entry.strings["msgid"]]
        self.has_translations = any(entry.has_translation for entry in entries)
        if self.has_translations:  # A template may name the language of its source.
            self.language = header.field(self.header, "Language")
        keys = {entry.key[:2] for entry in entries} | {(None, "")}
        obsolete = [] if is_source else po.obsolete_entries()
        entries += [entry for entry in obsolete if entry.key[:2] not in keys]
        entries.sort(key=lambda entry: entry.msgid_line)
        first = po.range_of(po.header)[1] if po.header else 0
        root = Node("", 1, 0, len(po.text), children=list(map(self._node, entries)))
        root.inner_start = first
        super().__init__(po.text, root, bom)

    def _node(self, entry: PoEntry) -> Node:
        start, end = self._po.range_of(entry)
        block = Block(entry.msgid_line + 1, self._parts(entry), origin=repr(entry.key[1:]))
        block.label = entry.strings["msgid"]
        block.has_target = entry.has_translation
        block.is_obsolete = entry.is_obsolete
        block.is_stale = entry.is_fuzzy and self._redoes_fuzzy
        before = self._po.text[max(start - 200, 0) : start]
        indent = before[len(before.rstrip()) :]
        return Node(entry.key[:2], block.line, start, end, indent, block)

    def _parts(self, entry: PoEntry) -> list[Part]:
        parts = []
        references = ""
        rest = ""
        for line in self._po.lines_of(entry):
            if _TRANSLATORS_COMMENT.match(line):
                parts.append(Part(0, 0, line, line.strip()))
            elif _REFERENCE.match(line):
                references += line
            else:
                rest += line
        # References change with every edit of the code, and would swamp a diff.
        parts.append(Part(0, 0, references, "", words=""))

        words = "\n".join(filter(None, entry.translations.values()))
        content = repr((entry.is_fuzzy, list(entry.translations.values()))) if words else ""
        if self._is_source:
            content += repr(entry.key[1:])
        place = entry.msgid_line + 1
        parts.append(
            Part(place, place + 1, rest.rstrip("\r\n"), content, is_text=True, words=words)
        )
        return parts

    def entry_text(self, entry: MergedBlock) -> str:
        text = super().entry_text(entry)
        if entry.old is None or entry.new is None or entry.old.key == entry.new.key:
            return text
        fresh = entry.new.parts[-1].raw
        start, end = _range_of_key(text)
        return text[:start] + fresh[slice(*_range_of_key(fresh))] + text[end:]

    def obsolete_text(self, block: Block) -> str:
        """As msgmerge writes it."""
        *comments, _, rest = block.parts
        lines = re.sub(r"(?m)^(?=[ \t]*[^#\s])", "#~ ", rest.raw)
        return "".join(part.raw for part in comments) + re.sub(r"(?m)^#\|", "#~|", lines)

    def _other_edits(self, fresh: Self) -> list[Edit]:
        """The fresh header is this one, with any language, encoding or rule that it lacked."""
        if fresh.header == self.header or not fresh.header:
            return []
        return [self._po.set_header(fresh.header)]


def _range_of_key(text: str) -> tuple[int, int]:
    start = _KEYWORD.search(text)
    end = _AFTER_KEY.search(text)
    assert start and end  # Every entry has both.
    return start.start(), end.start()
