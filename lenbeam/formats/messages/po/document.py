"""gettext catalogues. Only the header and the entries that are filled change, as a diff shows."""

import gettext
import re
from collections.abc import Iterator
from typing import NamedTuple

from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.messages.base import AppStrings
from lenbeam.formats.messages.message import Message, Pieces
from lenbeam.formats.messages.placeholders import Syntax
from lenbeam.formats.messages.po import access_keys
from lenbeam.formats.messages.po import source as po_source
from lenbeam.formats.messages.po.access_keys import AccessKey
from lenbeam.formats.messages.po.source import Entry, quoted
from lenbeam.formats.messages.po.wrapping import Wrapped
from lenbeam.pieces import plain

_RULE = re.compile(r"nplurals\s*=\s*([1-9]\d?)\s*;\s*plural\s*=([^;]+)")
_CHARSET = re.compile(r"(?i)(charset=)(?!utf-8)[\w-]+")
_ENGLISH = "nplurals=2; plural=(n != 1);"
_LEAST_HEADER = (
    "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"
)


class _Label(NamedTuple):
    source: str
    key: AccessKey | None
    lines: Wrapped | None
    text: str  # With neither.


class Gettext(AppStrings):
    _SIGN = rb"(?m)^msgid "
    _EXPECTS_ICU = False

    def _read(self) -> None:
        self._rows = re.findall(r".*\n|.+", self._source.text())
        entries = po_source.parse(self.name, self._rows)
        self._header = next((each for each in entries if each.is_header), None)
        entries = [each for each in entries if each.strings["msgid"]]
        self._asked: list[tuple[Entry, dict[str, Message]]] = []
        self._labels: dict[Message, tuple[_Label, Syntax]] = {}
        self._kept: list[tuple[Entry, Entry]] = []
        is_template = not any(any(each.translations.values()) for each in entries)
        header, old = self._reviewed() if is_template else (None, {})
        self._count_dropped(len(old.keys() - {each.key for each in entries}))
        own = self._header.strings["msgstr"] if self._header else _LEAST_HEADER
        has_plurals = any("msgid_plural" in each.strings for each in entries)
        self._fields = self._completed(header or own, is_template and not header, has_plurals)
        self._marker = access_keys.usual_marker([each.strings["msgid"] for each in entries])
        self._forms: plurals.Numbers = {}
        for entry in entries:
            is_fuzzy = "fuzzy" in entry.flags
            if entry.key in old:
                self._count_kept()
                self._kept.append((entry, old[entry.key]))
            elif not any(entry.translations.values()) or (
                is_fuzzy and self._options.retranslate_fuzzy
            ):
                self._add(entry)
            elif is_fuzzy:
                hint = "skipped; --retranslate-fuzzy translates"
                self._count(f"fuzzy entry was {hint} it", f"fuzzy entries were {hint} them")

    def _reviewed(self) -> tuple[str | None, dict[tuple[str | None, ...], Entry]]:
        """The header of an earlier translation, and the entries that a person has accepted."""
        entries = self._read_earlier(lambda old: po_source.parse(old.name, old.text().split("\n")))
        if not entries:
            return None, {}
        header = next((each.strings["msgstr"] for each in entries if each.is_header), "")
        done = {
            each.key: each
            for each in entries
            if all(each.translations.values()) and "fuzzy" not in each.flags and not each.is_header
        }
        language = _field(header, "Language")
        return (
            (header, done) if done and (not language or self._is_target(language)) else (None, {})
        )

    def _completed(self, header: str, is_template: bool, has_plurals: bool) -> str:
        """A template may come with the source language's own Language and Plural-Forms."""
        source, target = self._languages.source, _locale(self._languages.tag())
        header, language = _CHARSET.sub(r"\1UTF-8", header), _field(header, "Language")
        is_new = is_template and not self._is_target(language)
        if is_new and target:
            header = _with_field(header, "Language", target)
        rule, wanted = _RULE.search(_field(header, "Plural-Forms")), plurals.header(target)
        is_sources = rule and f"nplurals={rule[1]};" in (plurals.header(source) or _ENGLISH)
        is_needed = has_plurals or is_template
        if (is_needed and not rule) or (is_new and wanted and (is_sources or language)):
            header = _with_field(header, "Plural-Forms", wanted or _ENGLISH)
        return header

    def _add(self, entry: Entry) -> None:
        syntax, line = placeholders.of_flags(entry.flags), entry.line + 1
        texts = {"one": self._label(entry.strings["msgid"], syntax)}
        if "msgid_plural" not in entry.strings:
            forms = {"msgstr": (texts["one"], self._ask(line, [texts["one"].text], syntax))}
        else:
            plural = entry.strings["msgid_plural"] or entry.strings["msgid"]
            texts["other"] = self._label(plural, syntax)
            branches = {name: [each.text] for name, each in texts.items()}
            asked = self._ask_plural(line, branches, syntax, self._plural_forms())
            forms = {name: (texts[branch], message) for name, (branch, message) in asked.items()}
        self._labels |= {message: (label, syntax) for label, message in forms.values()}
        self._asked.append((entry, {name: message for name, (_, message) in forms.items()}))

    def _label(self, source: str, syntax: Syntax) -> _Label:
        text, key = access_keys.without_key(source, syntax, self._marker)
        lines = Wrapped(text) if "\n" in text and not icu.has_choice(text) else None
        return _Label(source, key, lines, lines.text if lines else text)

    def _plural_forms(self) -> plurals.Numbers:
        if not self._forms:
            rule = _RULE.search(_field(self._fields, "Plural-Forms"))
            assert rule  # `_completed` has seen to it.
            names = [f"msgstr[{form}]" for form in range(int(rule[1]))]
            try:
                self._forms = plurals.by_form(names, gettext.c2py(rule[2]))
            except (ValueError, ZeroDivisionError):
                line = self._header.line + 1 if self._header else 1
                raise self._error(line, "has a Plural-Forms that cannot be read") from None
        return self._forms

    def _write(self) -> Iterator[str]:
        """With no BOM, which msgfmt refuses."""
        for entry, forms in self._asked:
            texts = {name: self._spelled_as(m, self._translated(m)) for name, m in forms.items()}
            self._fill(entry, texts)
            if any(entry.translations.values()):  # The msgid that the stale one was for goes too.
                for index in range(entry.start, entry.line):
                    self._rows[index] *= not self._rows[index].lstrip().startswith("#|")
            elif "fuzzy" not in entry.flags and entry.flag_lines:
                row = self._rows[index := entry.flag_lines[-1]]
                self._rows[index] = row.replace(
                    "#,", "#, fuzzy," if row.strip()[2:] else "#, fuzzy", 1
                )
            elif "fuzzy" not in entry.flags:
                self._rows[entry.start] = self._ended("#, fuzzy") + self._rows[entry.start]
        for entry, old in self._kept:
            self._fill(entry, old.translations)
        fields = [quoted(each) for each in re.findall(r".*\n|.+", self._fields)]
        if not self._header and (self._asked or self._kept):
            yield self._ended('msgid ""', 'msgstr ""', *fields, "")
        elif self._header and self._fields != self._header.strings["msgstr"]:
            self._replace(self._header, ['msgstr ""', *fields])
        yield "".join(self._rows)

    def _spelled_as(self, message: Message, pieces: Pieces) -> str:
        label, syntax = self._labels[message]
        if (text := plain(pieces)) == label.text:
            return label.source
        text = label.lines.wrapped(text, syntax) if label.lines else text
        return label.key.put(text, syntax) if label.key else text

    def _fill(self, entry: Entry, forms: dict[str, str]) -> None:
        """msgfmt wants a line break at either end only where the msgid has one."""
        source, rows = entry.strings["msgid"], []
        for name, text in forms.items():
            text = text if source.startswith("\n") else text.lstrip("\n")
            text = text if source.endswith("\n") else text.rstrip("\n")
            rows.append(f"{name} {quoted(text)}")
        self._replace(entry, rows)

    def _replace(self, entry: Entry, rows: list[str]) -> None:
        new, size = self._ended(*rows), entry.end - entry.answer
        new = new if self._rows[entry.end - 1].endswith("\n") else new.rstrip("\r\n")
        self._rows[entry.answer : entry.end] = [new, *[""] * (size - 1)]

    def _ended(self, *rows: str) -> str:
        return "".join(row + self._source.newline for row in rows)


def _locale(tag: str) -> str:
    """gettext has pt_BR for pt-BR, and its own names for some scripts."""
    language, *rest = tag.split("-")
    script = rest.pop(0) if rest and len(rest[0]) == 4 else ""
    regions = rest or {"Hans": ["CN"], "Hant": ["TW"]}.get(script, [])
    return "_".join([language, *regions]) + {"Latn": "@latin", "Cyrl": "@cyrillic"}.get(script, "")


def _field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def _with_field(header: str, name: str, value: str) -> str:
    header, count = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}", header)
    return header if count else re.sub(r"(?<=.)\Z", "\n", header) + f"{name}: {value}\n"
