"""JSON as a tree that knows where each value is, which the standard library does not tell."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lenbeam._util.files import LineError
from lenbeam.formats.splice import Edit, spliced

MOST_DEPTH = 100
LONGEST_INDENT = 200

_TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?'  # A string.
    r"|[{}\[\]]"
    r"|//.*|/\*(?s:.*?)(?:\*/|\Z)"  # A comment, which browsers allow.
    r'|[^\s,:"{}\[\]/]++'  # A number, a truth value or null.
)
_COMMA = re.compile(r"\s*+,")
_REST_OF_LINE = re.compile(r"[ \t\r]*+(?=\n)")
_OPENERS = "{", "["
_CLOSERS = "}", "]"
_SURROGATE = re.compile("[\ud800-\udfff]")

JsonPath = tuple[str | int, ...]  # The keys and indices that lead to a value.


@dataclass(slots=True)
class JsonValue:
    start: int
    end: int
    line: int
    key_start: int = 0  # If it is a member of an object.
    key_end: int = 0
    text: str | None = None  # If it is a string.
    children: "dict[str | int, JsonValue]" = field(default_factory=dict)
    shadowed: "list[tuple[str | int, JsonValue]]" = field(default_factory=list)  # By a later key.

    def walk(self, path: JsonPath = ()) -> "Iterator[tuple[JsonPath, JsonValue]]":
        """Yields this value, and then all that are within it."""
        yield path, self
        for key, child in [*self.shadowed, *self.children.items()]:
            yield from child.walk((*path, key))

    def add(self, key: str | int, child: "JsonValue") -> None:
        if key in self.children:
            self.shadowed.append((key, self.children[key]))
        self.children[key] = child


class JsonSource:
    """Raises LineError for a text that is not JSON."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self.text = text
        self._bare = self._without_comments()  # It has the same positions.
        self._check_syntax()
        self.root = self._parse()

    def raw(self, value: JsonValue) -> str:
        return self.text[value.start : value.end]

    def replace_members(self, members: list[JsonValue], raw_values: dict[str, str]) -> list[Edit]:
        """Removes those members of an object, and puts new ones in place of the first."""
        first, *others = sorted(members, key=lambda member: member.start)
        colon = self.text[first.key_end : first.start]
        comma = "," + (self.indent(first.key_start) or " ")
        new_members = [quoted(key) + colon + raw for key, raw in raw_values.items()]
        edits = [Edit(first.key_start, first.end, comma.join(new_members))]
        for member in others:
            comma_before = self._bare.rindex(",", 0, member.key_start)
            edits.append(Edit(comma_before, member.end, ""))
        return edits

    def comma_after(self, value: JsonValue) -> int | None:
        comma = _COMMA.match(self._bare, value.end)
        return comma.end() - 1 if comma else None

    def end_of_member(self, value: JsonValue) -> int:
        """Returns the place after its comma, and after a comment that ends its line."""
        comma = self.comma_after(value)
        end = value.end if comma is None else comma + 1
        rest = _REST_OF_LINE.match(self._bare, end)
        comment = self.text[end : rest.end()].rstrip() if rest else ""
        is_open = comment.count("/*") > comment.count("*/") and not comment.lstrip().startswith(
            "//"
        )
        return end if is_open else end + len(comment)

    def has_comment_between(self, start: int, end: int) -> bool:
        return self.text[start:end] != self._bare[start:end]

    def indent(self, position: int) -> str:
        """Returns the white space before a position, with any line ends."""
        before = self.text[max(position - LONGEST_INDENT, 0) : position]
        return before[len(before.rstrip()) :]

    def _without_comments(self) -> str:
        """It also bounds the depth, on which the standard library would exhaust the stack."""
        blanks = []
        depth = 0
        for token in _TOKEN.finditer(self.text):
            text = token[0]
            if text in _OPENERS:
                depth += 1
            elif text in _CLOSERS:
                depth -= 1
            elif text.startswith("/"):
                blanks.append(Edit(token.start(), token.end(), re.sub(".", " ", text)))
            if depth > MOST_DEPTH:
                line = self.text.count("\n", 0, token.start()) + 1
                raise LineError(self._name, line, f"is nested more than {MOST_DEPTH} deep")
        return spliced(self.text, blanks)

    def _check_syntax(self) -> None:
        try:
            json.loads(self._bare, parse_int=str)  # Python refuses a very long integer.
        except json.JSONDecodeError as error:
            cause = f"is not JSON: {error.msg}"
            if error.msg == "Extra data":
                cause += "; --format jsonl reads an object on each line"
            raise LineError(self._name, error.lineno, cause) from None

    def _parse(self) -> JsonValue:
        document = JsonValue(0, 0, 1)
        opened = [document]
        key = None  # The token of the key whose value comes next.
        line = 1
        position = 0
        for token in _TOKEN.finditer(self._bare):
            line += self._bare.count("\n", position, token.start())
            position = token.start()
            parent = opened[-1]
            if token[0] in _CLOSERS:
                parent.end = token.end()
                opened.pop()
                continue
            is_in_object = parent is not document and self._bare[parent.start] == "{"
            if is_in_object and key is None:
                key = token
                continue
            value = self._read_value(token, line)
            if key is None:
                parent.add(len(parent.children), value)
            else:
                value.key_start, value.key_end = key.span()
                parent.add(json.loads(key[0]), value)
                key = None
            if token[0] in _OPENERS:
                opened.append(value)
        return document.children[0]

    def _read_value(self, token: re.Match[str], line: int) -> JsonValue:
        if not token[0].startswith('"'):
            return JsonValue(token.start(), token.end(), line)
        text = json.loads(token[0])
        if _SURROGATE.search(text):
            raise LineError(self._name, line, "holds a lone surrogate, which is not text")
        return JsonValue(token.start(), token.end(), line, text=text)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
