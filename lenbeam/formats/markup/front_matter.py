"""Finds the settings at the top of a page, and those of their values that are prose."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import yaml

from lenbeam._util.files import LineError

PROSE_KEYS = (
    "title",
    "subtitle",
    "description",
    "summary",
    "excerpt",
    "sidebar_label",
    "linktitle",
)
_YAML = re.compile(r"(?sm)(?:\s*\n)?---[ \t]*\r?\n(?P<settings>.*?)^(?:---|\.\.\.)[ \t]*\r?$")
_TOML = re.compile(r"(?sm)(?:\s*\n)?\+\+\+[ \t]*\r?\n(?P<settings>.*?)^\+\+\+[ \t]*\r?$")
# JSON, as Hugo has it, or the language that follows the dashes, as Eleventy has it.
_OTHER = re.compile(
    r'(?sm)---[a-z]+[ \t]*\r?\n.*?^---[ \t]*\r?$|\{\s*\n\s*"[\w-]+"\s*:.*?^\}[ \t]*\r?$'
)
_TOML_VALUE_OR_TABLE = re.compile(
    rf"(?im)^(?:{'|'.join(PROSE_KEYS)})[ \t]*=[ \t]*"
    r"""(?P<value>"(?:[^"\\\n]|\\.)+"|'[^'\n]+')|^\["""
)
_STARTS_WITH_KEY = re.compile(r"(?:#.*\n)*[\w-]+:")
_UNPRINTABLE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class ProseValue(NamedTuple):
    start: int  # With any quotation marks.
    end: int
    text: str
    quote: Callable[[str], str]  # It writes another text for that range.


class FrontMatter(NamedTuple):
    end: int  # It is 0 if the file has none.
    values: list[ProseValue]


def front_matter(text: str, file_name: str) -> FrontMatter:
    toml = _TOML.match(text)
    if toml:
        return FrontMatter(toml.end(), list(_toml_values(text, *toml.span("settings"))))
    match = _YAML.match(text)
    if not match:
        other = _OTHER.match(text)
        return FrontMatter(other.end() if other else 0, [])
    settings = match["settings"]
    try:
        root = yaml.compose(settings, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if _STARTS_WITH_KEY.match(settings):
            raise _not_yaml(file_name, error) from None
        return FrontMatter(0, [])  # It is prose between two rules.
    if root is None:
        return FrontMatter(match.end(), [])
    if not isinstance(root, yaml.MappingNode):
        return FrontMatter(0, [])
    return FrontMatter(match.end(), list(_yaml_values(root, settings, match.start("settings"))))


def _not_yaml(file_name: str, error: Exception) -> LineError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 2 if mark else 1  # It counts from 0, and from the line after the dashes.
    cause = getattr(error, "problem", None) or "it nests too deeply, or has a control character"
    return LineError(file_name, line, f"has front matter that is not YAML: {cause}")


def _yaml_values(root: yaml.MappingNode, settings: str, offset: int) -> Iterator[ProseValue]:
    for key, value in root.value:
        is_prose = isinstance(key.value, str) and key.value.lower() in PROSE_KEYS
        if not is_prose or not value.tag.endswith(":str"):
            continue
        source = settings[value.start_mark.index : value.end_mark.index].rstrip()
        if source.startswith(("&", "!")):  # Other keys may share a value that has an anchor.
            continue
        start = offset + value.start_mark.index
        is_bare = value.style is None and not root.flow_style
        quote = _bare_if_safe if is_bare else _quoted
        yield ProseValue(start, start + len(source), value.value, quote)


def _toml_values(text: str, start: int, end: int) -> Iterator[ProseValue]:
    for match in _TOML_VALUE_OR_TABLE.finditer(text, start, end):
        if not match["value"]:  # The keys that follow are a table's.
            return
        try:
            value = tomllib.loads(f"key={match['value']}")["key"]
        except tomllib.TOMLDecodeError:
            continue
        yield ProseValue(*match.span("value"), value, _quoted)


def _quoted(text: str) -> str:
    """Returns the text in the quotation marks and escapes that YAML and TOML share."""
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _bare_if_safe(text: str) -> str:
    dumped = yaml.safe_dump({"key": text}, allow_unicode=True, width=1 << 30)
    return text if dumped == f"key: {text}\n" else _quoted(text)
