"""YAML as a tree whose values know their ranges, and the ways to write a text as a scalar.

It is built from the parser's events. So no tag makes an object, and no alias is expanded.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import yaml

from lenbeam._util.files import LineError
from lenbeam.formats.outline import LINE_END

MOST_DEPTH = 100
MOST_ALIASED = 1_000_000  # The values that all of a file's aliases stand for.
LEAST_WIDTH = 60  # To which a folded scalar is wrapped.

# libyaml reads as Ruby does. PyYAML's own parser refuses a tab before a comment.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_STRING_TAG = _RESOLVER.DEFAULT_SCALAR_TAG
_FORBIDDEN = re.compile(r"[\0-\x08\v\f\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_NEEDS_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NEEDS_DOUBLE_QUOTES = re.compile(rf"[\0-\x1f]|{_NEEDS_ESCAPE.pattern}")
_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*+(?:\s++|#[^\r\n]*+)*+)*+")  # An anchor and a tag.
# In some version of YAML, or to Ruby, such a bare word is no string.
_MAY_BE_NO_STRING = re.compile(
    r"(?i)(?![\xa1\xab\xbf]|<\w)[\W\d_]|(?:y|n|yes|no|on|off|true|false|null)\Z"
)
_ENDS_BARE_SCALAR = re.compile(r":\s|\s#|[\s:]\Z")
_TOO_DEEP = f"it nests deeper than the limit of {MOST_DEPTH} levels"
_TAB = "it is indented with a tab, and only spaces may indent"


class YamlKind(Enum):
    SCALAR = auto()
    ALIAS = auto()
    MAPPING = auto()
    SEQUENCE = auto()


@dataclass(slots=True, eq=False)
class YamlValue:
    """Its range has no white space at its end.

    Attributes:
        start: With any anchor and tag.
        text: Of a scalar, or the name of an alias.
        style: A scalar's quotation mark, | or >. It is empty for a bare one.
        is_flow: Whether it is a collection in brackets, or lies in one.
        key: The one that it has in a mapping.
    """

    kind: YamlKind
    line: int
    start: int
    end: int
    text: str = ""
    is_string: bool = False
    style: str = ""
    is_flow: bool = False
    has_anchor: bool = False
    key: "YamlValue | None" = None
    children: "list[YamlValue]" = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.key.text if self.key else ""

    def members(self) -> "dict[str, YamlValue]":
        return {child.name: child for child in self.children if child.key}

    def walk(self) -> "Iterator[YamlValue]":
        yield self
        for child in self.children:
            yield from child.walk()


class YamlError(LineError):
    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(file, line, f"cannot be read as YAML: {cause}")
        self.line = line
        self.cause = cause


class YamlSource:
    """Raises YamlError for a text that is malformed, or is past a limit."""

    def __init__(self, name: str, text: str) -> None:
        self.text = text
        self.documents = _TreeBuilder(name, text).documents()

    def raw(self, value: YamlValue) -> str:
        return self.text[value.start : value.end]

    def column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def written_like(self, text: str, scalar: YamlValue) -> str:
        """Returns the text with the scalar's anchor and tag, and in its style if that can be."""
        raw = self.raw(scalar)
        if text == scalar.text:
            return raw
        properties = _PROPERTIES.match(raw)
        assert properties  # It may be empty.
        if scalar.style in ("|", ">"):
            return properties[0] + _as_block(text, raw[properties.end() :])
        if scalar.style == "'" and not _NEEDS_DOUBLE_QUOTES.search(text):
            return properties[0] + "'" + text.replace("'", "''") + "'"
        is_bare = not scalar.style and can_be_bare(text, is_flow=scalar.is_flow)
        return properties[0] + (text if is_bare else quoted(text))


def quoted(text: str) -> str:
    """Returns the text in the quotation marks and escapes that YAML and TOML share."""
    written = json.dumps(text, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def can_be_bare(text: str, *, is_flow: bool) -> bool:
    if (
        not text
        or _NEEDS_DOUBLE_QUOTES.search(text)
        or (is_flow and re.search(r"[,:?\[\]{}]", text))
    ):
        return False
    return not _MAY_BE_NO_STRING.match(text) and not _ENDS_BARE_SCALAR.search(text)


def _as_block(text: str, raw: str) -> str:
    """Writes it below the header of that block scalar, or else in quotation marks."""
    header, *source_lines = LINE_END.split(raw)
    filled = [line for line in source_lines if line.strip()] or [""]
    indent = min((line[: len(line) - len(line.lstrip(" "))] for line in filled), key=len)
    lines = text.rstrip("\n").split("\n")
    if header.startswith(">"):
        width = max(LEAST_WIDTH, *map(len, filled)) - len(indent)
        lines = _folded(lines, max(width, LEAST_WIDTH // 2))
    body = [indent + line if line else "" for line in lines]
    if not _reads_as(text, "\n".join([f"a: {header[0]}-", *body])) or re.search(r"\d", header[:3]):
        return " ".join([quoted(text), *re.findall("#.*", header)])
    line_end = LINE_END.search(raw)
    return (line_end[0] if line_end else "\n").join([header, *body])


def _folded(lines: list[str], width: int) -> list[str]:
    """In a folded scalar, a line's end is a space, and it takes a blank line to end one."""
    folded: list[str] = []
    for line in lines:
        if line and folded:
            folded.append("")
        wrapped = textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
        folded += wrapped or [""]
    return folded


def _reads_as(text: str, mapping: str) -> bool:
    try:
        (root,) = YamlSource("", mapping).documents
    except YamlError:
        return False
    return [child.text for child in root.children] == [text.rstrip("\n")]


@dataclass(slots=True)
class _OpenCollection:
    value: YamlValue
    anchor: str | None
    size_before: int  # How many values came before it, with those that aliases stand for.
    key: YamlValue | None = None  # The one that awaits its value.


class _TreeBuilder:
    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._text = text
        self._root = YamlValue(YamlKind.SEQUENCE, 1, 0, 0)
        self._open = [_OpenCollection(self._root, None, 0)]
        self._sizes: dict[str, int] = {}  # By each anchor.
        self._size = 0
        self._aliased = 0

    def documents(self) -> list[YamlValue]:
        forbidden = _FORBIDDEN.search(self._text)
        if forbidden:
            line = self._text.count("\n", 0, forbidden.start()) + 1
            raise YamlError(self._name, line, f"it has the character U+{ord(forbidden[0]):04X}")
        try:
            for event in yaml.parse(self._text, _LOADER):
                if isinstance(event, yaml.NodeEvent):
                    self._start(event)
                elif isinstance(event, yaml.CollectionEndEvent):
                    self._end(event)
        except yaml.MarkedYAMLError as error:
            raise self._explained(error) from None
        return self._root.children

    def _explained(self, error: yaml.MarkedYAMLError) -> YamlError:
        # For a key with no colon or a quotation with no end, the fault is where that began.
        is_earlier = error.context and error.context.startswith("while scanning")
        mark = (error.context_mark if is_earlier else None) or error.problem_mark
        cause = str(error.problem)
        if "nesting" in cause:  # libyaml reads ahead, and may reach its own limit first.
            cause = _TOO_DEEP
        elif "tab character" in cause and error.problem_mark:
            mark, cause = error.problem_mark, _TAB
        elif "cannot start any token" in cause and mark:
            sign = self._text[mark.index]
            cause = _TAB if sign == "\t" else f"a text that begins with {sign} must be quoted"
        return YamlError(self._name, mark.line + 1 if mark else 1, cause)

    def _start(self, event: Any) -> None:
        start = event.start_mark.index
        end = start + len(self._text[start : event.end_mark.index].rstrip(" \t\r\n"))
        parent = self._open[-1]
        value = YamlValue(YamlKind.SCALAR, event.start_mark.line + 1, start, end)
        value.is_flow = parent.value.is_flow or bool(getattr(event, "flow_style", False))
        if parent.value.kind is YamlKind.MAPPING and parent.key is None:
            parent.key = value
        else:
            value.key = parent.key
            parent.key = None
            parent.value.children.append(value)

        if isinstance(event, yaml.AliasEvent):
            self._add_alias(value, event)
            return
        value.has_anchor = event.anchor is not None
        if value.has_anchor:
            self._sizes[event.anchor] = 1
        if isinstance(event, yaml.ScalarEvent):
            value.text = event.value
            value.style = event.style or ""
            value.is_string = _is_string(event)
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            value.kind = YamlKind.MAPPING if is_mapping else YamlKind.SEQUENCE
            self._open.append(_OpenCollection(value, event.anchor, self._size))
        self._size += 1
        if len(self._open) > MOST_DEPTH + 1:
            raise self._fault(value, _TOO_DEEP)

    def _add_alias(self, value: YamlValue, event: Any) -> None:
        value.kind = YamlKind.ALIAS
        value.text = event.anchor
        if value.text not in self._sizes:
            raise self._fault(value, f"the alias *{value.text} has no anchor before it")
        self._size += self._sizes[value.text]
        self._aliased += self._sizes[value.text]
        if self._aliased > MOST_ALIASED:
            cause = f"its aliases stand for more than the limit of {MOST_ALIASED:,} values"
            raise self._fault(value, cause)

    def _end(self, event: Any) -> None:
        closed = self._open.pop()
        value = closed.value
        has_bracket = event.end_mark.index > event.start_mark.index
        value.end = event.end_mark.index if has_bracket else value.children[-1].end
        if closed.anchor is not None:
            self._sizes[closed.anchor] = self._size - closed.size_before

    def _fault(self, value: YamlValue, cause: str) -> YamlError:
        return YamlError(self._name, value.line, cause)


def _is_string(scalar: yaml.ScalarEvent) -> bool:
    """To Ruby, :name is a symbol."""
    if scalar.tag is not None:
        return scalar.tag in ("!", _STRING_TAG)
    if scalar.style:
        return True
    resolve: Any = _RESOLVER.resolve
    is_symbol = re.fullmatch(r":\w+", scalar.value)
    return not is_symbol and resolve(yaml.ScalarNode, scalar.value, (True, False)) == _STRING_TAG
