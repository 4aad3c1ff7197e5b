"""Nested JSON, as i18next, Flutter (ARB), FormatJS and browser extensions keep their messages."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import icu, placeholders
from lenbeam.formats.messages.base import AppStrings
from lenbeam.formats.messages.message import Message
from lenbeam.formats.messages.placeholders import Syntax
from lenbeam.formats.splice import Edit, spliced
from lenbeam.pieces import plain

MOST_DEPTH = 100
_TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?|[{}\[\]]|//.*|/\*(?s:.*?)(?:\*/|\Z)|[^\s,:"{}\[\]/]++'
)
_PLURAL = re.compile(r"(?s)(.*_|)(zero|one|two|few|many|other)")
# A name that a program looks up, such as icons/add.png, menu.file, #ff0000 or saveButton. Or the
# pattern of a date, such as MMM D, YYYY.
_NO_PROSE = re.compile(
    r"(?a)(?=[\w#./:@-]*\Z)(?:#|\.*/|.*\w[._]\w\w|.*/.*/|[a-z]+[A-Z])"
    r"|(?=.*(?:YY|yy|MM|mm|dd|DD))(?:(?:Do|([YyMDdEHhmsAaZz])\1*+)(?:[-\s,./:]++|\Z))++\Z"
)
_NOTES = {"description", "placeholders", "context", "developer_comment", "comment", "meaning"}

Path = tuple[str | int, ...]


@dataclass(slots=True)
class _Value:
    start: int
    end: int
    line: int
    name: tuple[int, int]  # The range of its key, if it has one.
    text: str | None = None  # Of a string.
    children: "dict[str | int, _Value]" = field(default_factory=dict)
    shadowed: "list[tuple[str | int, _Value]]" = field(default_factory=list)  # By a repeated key.

    def walk(self, path: Path = ()) -> "Iterator[tuple[Path, _Value]]":
        yield path, self
        for name, child in [*self.shadowed, *self.children.items()]:
            yield from child.walk((*path, name))


class JsonStrings(AppStrings):
    _SIGN = rb"\A(?:\xef\xbb\xbf)?\s*+[{\[/]"

    def _read(self) -> None:
        self._json = self._source.text()
        self._bare = _checked(self.name, self._json)
        root = _parse(self.name, self._bare)
        self._old = self._read_earlier(self._strings_of) or {}
        self._locale = root.children.get("@@locale")
        self._strings: list[tuple[_Value, Message | str]] = []
        self._plurals: list[tuple[list[_Value], dict[str, tuple[_Value, Message | str]]]] = []
        self._used: set[Path] = set()
        if self.name.lower().endswith(".arb") or _has_notes(root):
            for name, value in root.children.items():
                if not str(name).startswith("@"):
                    self._add((name,), value, placeholders.ICU)
        elif own := _message_field(root):
            syntax = placeholders.EXTENSION if own == "message" else placeholders.I18NEXT
            for name, value in root.children.items():
                self._add((name, own), value.children[own], syntax)
        else:
            self._add_all(root)
        paths = {path for path, _ in root.walk()} | self._used
        self._count_dropped(
            sum(p not in paths and not str(p[0]).startswith("@") for p in self._old)
        )

    def _strings_of(self, earlier: Source) -> dict[Path, str]:
        root = _parse(earlier.name, _checked(earlier.name, earlier.text()))
        locale = root.children.get("@@locale")
        if locale and not self._is_target(locale.text or ""):
            return {}
        return {path: each.text for path, each in root.walk() if path and each.text}

    def _add_all(self, root: _Value) -> None:
        done = set[Path]()
        for path, value in root.walk():
            groups = defaultdict[str, dict[str, _Value]](dict)
            for name, child in value.children.items():
                if child.text is not None and (found := _PLURAL.fullmatch(str(name))):
                    groups[found[1]][found[2]] = child
            for stem, forms in groups.items():
                # Beside "one" and "other", a key such as "three" shows that they are mere names.
                is_group = "other" in forms and (stem or len(forms) == len(value.children))
                if is_group and (len(forms) > 1 or "{{count" in (forms["other"].text or "")):
                    self._add_plural(path, stem, forms)
                    done |= {(*path, stem + name) for name in forms}
            if path not in done and path != ("$schema",) and not _NO_PROSE.match(value.text or ""):
                self._add(path, value, placeholders.I18NEXT)

    def _add(self, path: Path, value: _Value, syntax: Syntax) -> None:
        if value.text:
            kept = self._kept(path, value, syntax, is_form=bool(icu.has_choice(value.text)))
            self._strings.append((value, kept or self._ask(value.line, [value.text], syntax)))

    def _add_plural(self, path: Path, stem: str, forms: dict[str, _Value]) -> None:
        texts = {name: [each.text or ""] for name, each in forms.items()}
        line, is_ordinal = forms["other"].line, stem.endswith("_ordinal_")
        asked = self._ask_plural(line, texts, placeholders.I18NEXT, ordinal=is_ordinal)
        new: dict[str, tuple[_Value, Message | str]] = {}
        for name, (branch, message) in asked.items():
            own = (*path, stem + name)
            if kept := self._kept(own, forms[branch], placeholders.I18NEXT, is_form=True):
                del self._lines[message]
            new[stem + name] = forms[branch], kept or message
        if asked.keys() == forms.keys():
            self._strings += [(forms[name], new[stem + name][1]) for name in forms]
        else:
            self._plurals.append((list(forms.values()), new))

    def _kept(self, path: Path, source: _Value, syntax: Syntax, *, is_form: bool) -> str | None:
        self._used.add(path)
        old = self._old.get(path)
        keeps = old and self._keeps(source.line, source.text or "", old, syntax, is_form=is_form)
        return old if keeps else None

    def _write(self) -> Iterator[str]:
        edits = [Edit(old.start, old.end, self._written(old, new)) for old, new in self._strings]
        for olds, forms in self._plurals:
            first, *others = sorted(olds, key=lambda each: each.start)
            colon, gap = self._json[first.name[1] : first.start], self._gap(first.name[0])
            members = (_quoted(name) + colon + self._written(*each) for name, each in forms.items())
            edits.append(Edit(first.name[0], first.end, f",{gap}".join(members)))
            edits += [
                Edit(self._bare.rindex(",", 0, each.name[0]), each.end, "") for each in others
            ]
        if self._locale and self._languages.target and not self._is_target(self._locale.text or ""):
            locale = _quoted(self._languages.tag().replace("-", "_"))
            edits.append(Edit(self._locale.start, self._locale.end, locale))
        yield self._source.bom
        yield spliced(self._json, edits)

    def _written(self, old: _Value, new: Message | str) -> str:
        text = new if isinstance(new, str) else plain(self._translated(new))
        return self._json[old.start : old.end] if text == old.text else _quoted(text)

    def _gap(self, end: int) -> str:
        """The white space that ends there."""
        before = self._json[max(end - 200, 0) : end]
        return before[len(before.rstrip()) :] or " "


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _has_notes(root: _Value) -> bool:
    notes = (str(name)[1:] for name in root.children if str(name).startswith("@"))
    return any(name.startswith("@") or name in root.children for name in notes)


def _message_field(root: _Value) -> str | None:
    """If each value is an object of one message and of notes for translators."""
    for name in ("message", "defaultMessage", "string"):
        fields = [each.children.keys() for each in root.children.values()]
        if fields and all(name in each and each <= {name, *_NOTES} for each in fields):
            return name
    return None


def _checked(name: str, text: str) -> str:
    """With spaces in place of comments, which browsers allow."""
    comments, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth > MOST_DEPTH:
            line = text.count("\n", 0, token.start()) + 1
            raise LineError(name, line, f"is nested more than {MOST_DEPTH} deep")
        if token[0][0] == "/":
            comments.append(Edit(*token.span(), re.sub(".", " ", token[0])))
    try:
        json.loads(text := spliced(text, comments), parse_int=str)
    except json.JSONDecodeError as error:
        hint = "; --format jsonl reads an object on each line" * (error.msg == "Extra data")
        raise LineError(name, error.lineno, f"is not JSON: {error.msg}{hint}") from None
    return text


def _parse(name: str, text: str) -> _Value:
    """json does not tell where a value is."""
    opened, key, line, done = [_Value(0, 0, 1, (0, 0))], None, 1, 0
    for token in _TOKEN.finditer(text):
        parent = opened[-1]
        line, done = line + text.count("\n", done, token.start()), token.start()
        if token[0] in "}]":
            opened.pop().end = token.end()
        elif key is None and len(opened) > 1 and text[parent.start] == "{":
            key = token
        else:
            value = _Value(*token.span(), line, key.span() if key else (0, 0))
            value.text = json.loads(token[0]) if token[0][0] == '"' else None
            if value.text and re.search("[\ud800-\udfff]", value.text):
                raise LineError(name, line, "holds a lone surrogate, which is not text")
            own, key = json.loads(key[0]) if key else len(parent.children), None
            parent.shadowed += [(own, parent.children[own])] if own in parent.children else []
            parent.children[own] = value
            opened += [value] if token[0] in "{[" else []
    return opened[0].children[0]
