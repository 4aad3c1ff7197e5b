"""Finds the settings at the top of a page, and those of their values that are prose."""

import functools
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.yaml_source import YamlError, YamlKind, YamlSource, YamlValue, quoted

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
    offset = match.start("settings")
    try:
        source = YamlSource(file_name, match["settings"])
    except YamlError as error:
        if not _STARTS_WITH_KEY.match(match["settings"]):
            return FrontMatter(0, [])  # It is prose between two rules.
        line = text.count("\n", 0, offset) + error.line
        cause = f"has front matter that is not YAML: {error.cause}"
        raise LineError(file_name, line, cause) from None
    if not source.documents:
        return FrontMatter(match.end(), [])
    root = source.documents[0]
    if root.kind is not YamlKind.MAPPING:
        return FrontMatter(0, [])
    return FrontMatter(match.end(), list(_yaml_values(source, root, offset)))


def _yaml_values(source: YamlSource, root: YamlValue, offset: int) -> Iterator[ProseValue]:
    for value in root.children:
        is_prose = value.is_string and value.name.lower() in PROSE_KEYS
        if is_prose and not value.has_anchor:  # Other keys may share a value that has an anchor.
            quote = functools.partial(source.written_like, scalar=value)
            yield ProseValue(offset + value.start, offset + value.end, value.text, quote)


def _toml_values(text: str, start: int, end: int) -> Iterator[ProseValue]:
    for match in _TOML_VALUE_OR_TABLE.finditer(text, start, end):
        if not match["value"]:  # The keys that follow are a table's.
            return
        try:
            value = tomllib.loads(f"key={match['value']}")["key"]
        except tomllib.TOMLDecodeError:
            continue
        yield ProseValue(*match.span("value"), value, quoted)
