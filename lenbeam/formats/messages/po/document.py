"""gettext catalogues. Only the header and the entries that are filled change, as a diff shows."""

from functools import cached_property

from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.messages.po import access_keys, header
from lenbeam.formats.messages.po.kinds import CatalogueKind, kind_of, source_texts
from lenbeam.formats.messages.po.outline import PoOutline
from lenbeam.formats.messages.po.source import PoEntry, PoSource
from lenbeam.formats.messages.po.wrapping import WrappedText
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, spliced
from lenbeam.pieces import Pieces, plain
from lenbeam.text.inline.grammar import Syntax


class _Label:
    """A msgid, whose `text` has no access key and no line breaks within a sentence."""

    def __init__(self, msgid: str, syntax: Syntax, usual_marker: str | None) -> None:
        self._msgid = msgid
        self._syntax = syntax
        self.text, self._access_key = access_keys.without_key(msgid, syntax, usual_marker)
        self._wrapped = None
        if "\n" in self.text and not icu.has_choice(self.text):
            self._wrapped = WrappedText(self.text)
            self.text = self._wrapped.unwrapped

    def msgstr(self, translation: str) -> str:
        """Gives a translation of its text the line breaks and the access key."""
        if translation == self.text:
            return self._msgid
        if self._wrapped:
            translation = self._wrapped.wrap(translation, self._syntax)
        if self._access_key:
            translation = self._access_key.put_into(translation, self._syntax)
        return translation


class Gettext(AppStrings):
    _EXPECTS_ICU = False

    _po: PoSource
    _kind: CatalogueKind
    _header: str  # Of the output.
    _usual_marker: str | None  # Of access keys.
    _targets: list[tuple[PoEntry, dict[str, CatalogueMessage]]]  # By the keyword of each msgstr.
    _labels: dict[CatalogueMessage, _Label]

    def _read(self) -> None:
        self._po = PoSource(self._source)
        entries = [entry for entry in self._po.entries if entry.strings["msgid"]]
        self._kind = self._checked_kind(entries)
        self._header = self._new_header(entries)
        singulars = [source_texts(entry, self._kind)[0] for entry in entries]
        self._usual_marker = access_keys.usual_marker(singulars)
        self._targets = []
        self._labels = {}

        for entry in entries:
            is_redone = entry.is_fuzzy and self._options.retranslate_fuzzy
            if self._kind.has_source_msgstrs() or not entry.has_translation or is_redone:
                self._add(entry)
            elif entry.is_fuzzy:
                self._count(
                    "fuzzy entry was skipped; --retranslate-fuzzy translates it",
                    "fuzzy entries were skipped; --retranslate-fuzzy translates them",
                )

    def _checked_kind(self, entries: list[PoEntry]) -> CatalogueKind:
        text = self._po.header.strings["msgstr"] if self._po.header else ""
        language = header.field(text, "Language")
        kind = kind_of(entries, language, self.name, self._languages)
        if kind is CatalogueKind.FOREIGN:
            cause = f"has translations into {language}, and this run is into"
            raise self._error(self._header_line, f"{cause} {self._languages.tag()}")
        if kind.has_source_msgstrs() and self.replaces_source:
            cause = "has msgstrs in the source language, which would be lost: name another output"
            raise self._error(self._header_line, cause)
        return kind

    @property
    def _header_line(self) -> int:
        return self._po.header.msgid_line + 1 if self._po.header else 1

    def outline(self) -> Outline:
        po = PoSource(self._source)
        return PoOutline(po, self._source.bom, redoes_fuzzy=self._options.retranslate_fuzzy)

    def source_outline(self) -> Outline:
        return PoOutline(self._po, is_source=True)

    def _new_header(self, entries: list[PoEntry]) -> str:
        """An output keeps its own header, whose rule says what forms a plural has there."""
        text = self._po.header.strings["msgstr"] if self._po.header else header.LEAST_HEADER
        is_new = self._kind is not CatalogueKind.TARGET
        if isinstance(self._earlier, PoOutline) and self._earlier.header:
            text = self._earlier.header
            is_new = not self._earlier.has_translations
        text = header.in_utf_8(text)
        if is_new and not self._languages.is_target(header.field(text, "Language")):
            text = header.with_language(text, self._languages)
        if is_new or any("msgid_plural" in entry.strings for entry in entries):
            text = header.with_plural_rule(text, self._languages)
        return text

    def _add(self, entry: PoEntry) -> None:
        syntax = placeholders.of_flags(entry.flags)
        line = entry.msgid_line + 1
        singular_text, plural_text = source_texts(entry, self._kind)
        singular = _Label(singular_text, syntax, self._usual_marker)
        messages = {}
        if "msgid_plural" in entry.strings:
            labels = {"one": singular, "other": _Label(plural_text, syntax, self._usual_marker)}
            branches = {name: [label.text] for name, label in labels.items()}
            forms = self._plural_messages(line, branches, syntax, self._plural_numbers)
            for keyword, (branch, message) in forms.items():
                messages[keyword] = message
                self._labels[message] = labels[branch]
        else:
            message = self._message(line, [singular.text], syntax)
            messages["msgstr"] = message
            self._labels[message] = singular
        for message in messages.values():
            self._ask(message, line)
        self._targets.append((entry, messages))

    @cached_property
    def _plural_numbers(self) -> plurals.Numbers:
        numbers = header.plural_numbers(self._header)
        if numbers is None:
            raise self._error(self._header_line, "has a Plural-Forms that cannot be read")
        return numbers

    def _write(self) -> str:
        edits = []
        if self._header_changes():
            edits.append(self._po.set_header(self._header))
        for entry, messages in self._targets:
            edits += self._entry_edits(entry, messages)
        if self._kind.has_source_msgstrs():  # Or one that came back would pass for a translation.
            edits += map(self._po.remove, self._po.obsolete_entries())
        return spliced(self._po.text, edits)  # With no BOM, which msgfmt refuses.

    def _header_changes(self) -> bool:
        if self._po.header is None:
            return bool(self._targets)
        return self._header != self._po.header.strings["msgstr"]

    def _entry_edits(self, entry: PoEntry, messages: dict[str, CatalogueMessage]) -> list[Edit]:
        translations = {
            keyword: self._spell(message, message.translation)
            for keyword, message in messages.items()
        }
        edits = [self._po.set_translations(entry, translations)]
        if entry.has_translation:  # The msgid that the stale one was for goes with it.
            edits += self._po.remove_previous_msgid(entry)
        if not entry.is_fuzzy:
            edits.append(self._po.mark_fuzzy(entry))
        return edits

    def _spell(self, asked: CatalogueMessage, pieces: Pieces) -> str:
        return self._labels[asked].msgstr(plain(pieces))
