"""Nested JSON, as i18next, Flutter (ARB), FormatJS and browser extensions keep their messages."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.messages.json.outline import JsonOutline
from lenbeam.formats.messages.json.source import JsonPath, JsonSource, JsonValue, quoted
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, spliced
from lenbeam.pieces import plain
from lenbeam.text.inline.grammar import Syntax

_PLURAL_KEY = re.compile(r"(?s)(?P<stem>.*_|)(?P<form>zero|one|two|few|many|other)")
# For catalogues in which each value is an object: the field that holds the message, and its syntax.
_MESSAGE_FIELDS = {
    "message": placeholders.EXTENSION,
    "defaultMessage": placeholders.I18NEXT,
    "string": placeholders.I18NEXT,
}
_NOTE_FIELDS = {"description", "placeholders", "context", "developer_comment", "comment", "meaning"}


class _String(NamedTuple):
    """A string of the source that holds a message."""

    path: JsonPath
    value: JsonValue
    syntax: Syntax


class _Plural(NamedTuple):
    """Members such as file_one and file_other."""

    parent: JsonPath
    stem: str  # Such as "file_".
    forms: dict[str, JsonValue]

    def path_of(self, form: str) -> JsonPath:
        return (*self.parent, self.stem + form)


class _Target(NamedTuple):
    """A string of the output."""

    source: JsonValue
    message: CatalogueMessage


class JsonStrings(AppStrings):
    _json: JsonSource
    _strings: list[_Target]
    _plurals: list[tuple[_Plural, dict[str, _Target]]]  # With the target's forms.

    def _read(self) -> None:
        self._json = JsonSource(self.name, self._source.text())
        self._strings = []
        self._plurals = []
        for entry in _entries(self._json.root, is_arb=self._is_arb()):
            if isinstance(entry, _Plural):
                self._add_plural(entry)
            else:
                self._add_string(entry)

    def outline(self) -> Outline:
        return JsonOutline(JsonSource(self.name, self._source.text()), self._source.bom)

    def source_outline(self) -> Outline:
        """A plural has the target's forms, each with the source's text that it is made from."""
        members: dict[JsonPath, dict[str, JsonValue]] = {}
        for plural, targets in self._plurals:
            if targets.keys() == plural.forms.keys():
                members |= {
                    plural.path_of(name): {plural.stem + name: target.source}
                    for name, target in targets.items()
                }
                continue
            first, *others = sorted(plural.forms, key=lambda name: plural.forms[name].start)
            forms = {plural.stem + name: target.source for name, target in targets.items()}
            members[plural.path_of(first)] = forms
            members |= {plural.path_of(name): {} for name in others}
        return JsonOutline(self._json, replaced=members, is_optional=self._optional_paths())

    def _is_arb(self) -> bool:
        return self.name.lower().endswith(".arb") or _has_arb_notes(self._json.root)

    def _optional_paths(self) -> Callable[[JsonPath], bool]:
        """Notes for translators need not be in a translation."""
        if self._is_arb():
            return lambda path: bool(path) and _is_note(path[0])
        if _message_field(self._json.root):
            return lambda path: path[1] in _NOTE_FIELDS - {"placeholders"}
        return lambda path: path == ("$schema",)

    def _foreign_locale(self, root: JsonValue) -> JsonValue | None:
        """Returns ARB's name of the language, if that is not the target."""
        locale = root.children.get("@@locale")
        if locale and not self._languages.is_target(locale.text or ""):
            return locale
        return None

    def _add_string(self, string: _String) -> None:
        _, value, syntax = string
        if value.text:
            message = self._message(value.line, [value.text], syntax)
            self._ask(message, value.start)
            self._strings.append(_Target(value, message))

    def _add_plural(self, plural: _Plural) -> None:
        syntax = placeholders.I18NEXT
        line = plural.forms["other"].line
        branches = {name: [value.text or ""] for name, value in plural.forms.items()}
        is_ordinal = plural.stem.endswith("_ordinal_")
        messages = self._plural_messages(line, branches, syntax, ordinal=is_ordinal)
        targets = {}
        for name, (branch, message) in messages.items():
            source = plural.forms[branch]
            self._ask(message, source.start)
            targets[name] = _Target(source, message)
        self._plurals.append((plural, targets))

    def _write(self) -> str:
        edits = [self._string_edit(target) for target in self._strings]
        for plural, targets in self._plurals:
            edits += self._plural_edits(plural, targets)
        locale = self._foreign_locale(self._json.root)
        if locale:
            name = self._languages.tag().replace("-", "_")
            edits.append(Edit(locale.start, locale.end, quoted(name)))
        return self._source.bom + spliced(self._json.text, edits)

    def _plural_edits(self, plural: _Plural, targets: dict[str, _Target]) -> list[Edit]:
        if targets.keys() == plural.forms.keys():  # Each form stays where it is.
            return [
                self._string_edit(_Target(value, targets[name].message))
                for name, value in plural.forms.items()
            ]
        members = {plural.stem + name: self._raw(target) for name, target in targets.items()}
        return self._json.replace_members(list(plural.forms.values()), members)

    def _string_edit(self, target: _Target) -> Edit:
        return Edit(target.source.start, target.source.end, self._raw(target))

    def _raw(self, target: _Target) -> str:
        source, message = target
        text = plain(message.translation)
        return self._json.raw(source) if text == source.text else quoted(text)


def _entries(root: JsonValue, *, is_arb: bool) -> Iterator[_String | _Plural]:
    """Finds the messages, by the kind of catalogue that the file shows itself to be."""
    if is_arb:
        for key, value in root.children.items():
            if not _is_note(key):
                yield _String((key,), value, placeholders.ICU)
        return
    field = _message_field(root)
    if field:
        for key, value in root.children.items():
            yield _String((key, field), value.children[field], _MESSAGE_FIELDS[field])
        return
    yield from _nested_entries(root)


def _is_note(key: str | int) -> bool:
    return isinstance(key, str) and key.startswith("@")


def _has_arb_notes(root: JsonValue) -> bool:
    """They are @@locale and its like, and @name beside name."""
    subjects = [str(key).removeprefix("@") for key in root.children if _is_note(key)]
    return any(_is_note(subject) or subject in root.children for subject in subjects)


def _message_field(root: JsonValue) -> str | None:
    """Returns its name, if each value is an object of one message and of notes for translators."""
    if not root.children:
        return None
    for field in _MESSAGE_FIELDS:
        if all(value.children.keys() - _NOTE_FIELDS == {field} for value in root.children.values()):
            return field
    return None


def _nested_entries(root: JsonValue) -> Iterator[_String | _Plural]:
    skipped: set[JsonPath] = {("$schema",)}
    for path, value in root.walk():
        for plural in _plurals_in(path, value):
            yield plural
            skipped.update(plural.path_of(name) for name in plural.forms)
        if value.text and path not in skipped and placeholders.is_message(value.text):
            yield _String(path, value, placeholders.I18NEXT)


def _plurals_in(path: JsonPath, parent: JsonValue) -> Iterator[_Plural]:
    forms_by_stem: dict[str, dict[str, JsonValue]] = defaultdict(dict)
    for key, child in parent.children.items():
        match = _PLURAL_KEY.fullmatch(str(key))
        if match and child.text is not None:
            forms_by_stem[match["stem"]][match["form"]] = child
    for stem, forms in forms_by_stem.items():
        if "other" not in forms:
            continue
        # Beside "one" and "other", a key such as "three" shows that they are mere names.
        if not stem and len(forms) < len(parent.children):
            continue
        if len(forms) > 1 or "{{count" in (forms["other"].text or ""):
            yield _Plural(path, stem, forms)
