"""A YAML catalogue. Its keys, comments, anchors and layout stay, and so do the scalars' styles."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.messages.po.wrapping import WrappedText
from lenbeam.formats.messages.yaml.outline import YamlOutline
from lenbeam.formats.outline import Outline
from lenbeam.formats.splice import Edit, spliced
from lenbeam.formats.yaml_source import YamlKind, YamlSource, YamlValue, can_be_bare, quoted
from lenbeam.pieces import plain

_LOCALE = re.compile(r"(?P<language>[a-z]{2,3})(?:[-_][A-Za-z\d]{2,8})*")
_HUGO_NOTES = frozenset(["id", "description", "hash", "leftDelim", "rightDelim"])
_HUGO_TEXTS = frozenset(["translation", *plurals.CATEGORIES])
# Rails reads these as settings, though they are words. Each is a key, after the key that holds it.
_RAILS_SETTINGS = frozenset([("date", "order"), ("format", "round_mode"), ("plural", "keys")])
_BETWEEN_MEMBERS = " \t\r\n,"
_BEFORE_COMMENT = re.compile(r"[ \t]+(?=#)")


class _Target(NamedTuple):
    """A string of the output."""

    source: YamlValue
    message: CatalogueMessage
    wrapped: WrappedText | None = None  # Of a block whose lines are broken within sentences.


class YamlStrings(AppStrings):
    _yaml: YamlSource
    _root: YamlValue | None  # What the name of the language holds, as Rails has it.
    _strings: list[_Target]
    _plurals: dict[YamlValue, dict[str, _Target]]  # By their mapping, with the target's forms.

    def _read(self) -> None:
        self._parse()
        self._strings = []
        self._plurals = {}
        for document in self._yaml.documents:
            self._add(document)

    def outline(self) -> Outline:
        self._parse()
        return YamlOutline(self._yaml, self._root, self._source.bom)

    def source_outline(self) -> Outline:
        forms = {
            mapping: {name: target.source for name, target in targets.items()}
            for mapping, targets in self._plurals.items()
        }
        return YamlOutline(self._yaml, self._root, forms=forms)

    def _parse(self) -> None:
        self._yaml = YamlSource(self.name, self._source.text())
        tops = [top for document in self._yaml.documents for top in document.children]
        roots = [top for top in tops if self._is_language(top)]
        if len(roots) < len(tops) or not roots:
            self._root = None
        elif len(roots) == 1:
            self._root = roots[0]
        else:
            cause = f"begins a second language, {roots[1].name}; give each a file of its own"
            raise self._error(roots[1].key.line if roots[1].key else 1, cause)

    def _is_language(self, top: YamlValue) -> bool:
        """Most words of three letters are some language's code, as "app" is."""
        import langcodes

        locale = _LOCALE.fullmatch(top.name)
        is_empty = top.kind is YamlKind.SCALAR and not top.text
        if not locale or not (top.kind is YamlKind.MAPPING or is_empty):
            return False
        language = locale["language"]
        if language in (self._languages.source, self._languages.target):
            return True
        return len(language) == 2 and langcodes.tag_is_valid(language)

    def _add(self, value: YamlValue) -> None:
        if value.is_string and placeholders.is_message(value.text):
            self._add_string(value)
            return
        members = value.members()
        children = value.children
        is_hugos = not self._root and members.keys() & {"other", "translation"}
        if is_hugos and members.keys() <= _HUGO_NOTES | _HUGO_TEXTS:
            children = [child for child in children if child.name not in _HUGO_NOTES]
        if _are_plural_forms(children):
            self._add_plural(value, {child.name: child for child in children})
            return
        for child in children:
            if (value.name, child.name) not in _RAILS_SETTINGS:
                self._add(child)

    def _add_string(self, value: YamlValue) -> None:
        wrapped = None
        if value.style == "|" and not icu.has_choice(value.text):
            wrapped = WrappedText(value.text)
        text = wrapped.unwrapped if wrapped else value.text
        message = self._message(value.line, [text], placeholders.YAML)
        self._ask(message, value.start)
        self._strings.append(_Target(value, message, wrapped))

    def _add_plural(self, mapping: YamlValue, forms: dict[str, YamlValue]) -> None:
        branches = {name: [value.text] for name, value in forms.items()}
        messages = self._plural_messages(forms["other"].line, branches, placeholders.YAML)
        self._plurals[mapping] = {}
        for name, (branch, message) in messages.items():
            self._ask(message, forms[branch].start)
            self._plurals[mapping][name] = _Target(forms[branch], message)

    def _write(self) -> str:
        edits = [
            Edit(target.source.start, target.source.end, self._raw(target))
            for target in self._strings
        ]
        for mapping, targets in self._plurals.items():
            edits += self._plural_edits(mapping, targets)
        written = spliced(self._yaml.text, edits)
        key = self._root.key if self._root else None
        if key and written != self._yaml.text and not self._languages.is_target(key.text):
            name = self._languages.tag()
            is_bare = not key.style and can_be_bare(name, is_flow=key.is_flow)
            edits.append(Edit(key.start, key.end, name if is_bare else quoted(name)))
            written = spliced(self._yaml.text, edits)
        return self._source.bom + written

    def _plural_edits(self, mapping: YamlValue, targets: dict[str, _Target]) -> Iterator[Edit]:
        """Each form that the target has too stays where it is. New ones come before "other"."""
        members = mapping.members()
        other = members["other"].key
        assert other
        joint = ", " if mapping.is_flow else self._source.newline + " " * self._column(other)
        for name, target in targets.items():
            if name in members:
                yield Edit(members[name].start, members[name].end, self._raw(target))
            else:
                yield Edit(other.start, other.start, f"{name}: {self._raw(target)}{joint}")
        for name, member in members.items():
            if name in plurals.CATEGORIES and name not in targets:
                yield self._removal(member, is_before_other=member.start < other.start)

    def _column(self, value: YamlValue) -> int:
        return self._yaml.column(value.start)

    def _removal(self, member: YamlValue, *, is_before_other: bool) -> Edit:
        """What parts it from its neighbour on the side of "other" goes with it."""
        assert member.key
        text = self._yaml.text
        start, end = member.key.start, member.end
        if not is_before_other and (gap := _BEFORE_COMMENT.match(text, end)):
            return Edit(start, gap.end(), "")  # On the line above, it might become text.
        while is_before_other and text[end] in _BETWEEN_MEMBERS:
            end += 1
        while not is_before_other and text[start - 1] in _BETWEEN_MEMBERS:
            start -= 1
        return Edit(start, end, "")

    def _raw(self, target: _Target) -> str:
        source, message, wrapped = target
        if not message.is_changed:
            return self._yaml.raw(source)
        text = plain(message.translation)
        if wrapped:
            text = wrapped.wrap(text, placeholders.YAML)
        return self._yaml.written_like(text, source)


def _are_plural_forms(values: list[YamlValue]) -> bool:
    """A form with an anchor cannot be copied or dropped, so then they are mere strings."""
    names = {value.name for value in values}
    if len(values) < 2 or "other" not in names or len(names) < len(values):
        return False
    are_texts = all(value.is_string and not value.has_anchor for value in values)
    return are_texts and names <= set(plurals.CATEGORIES)
