"""Finds the settings at the top of a Markdown file, and those of their values that are prose."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import yaml

from lenbeam._util.files import LineError

PROSE = ("title", "subtitle", "description", "summary", "excerpt", "sidebar_label", "linktitle")
_YAML = re.compile(r"(?sm)---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?$")
_TOML = re.compile(r"(?sm)\+\+\+[ \t]*\r?\n(.*?)^\+\+\+[ \t]*\r?$")
_TOML_VALUE = re.compile(
    rf"""(?im)^(?:{"|".join(PROSE)})[ \t]*=[ \t]*("(?:[^"\\\n]|\\.)+"|'[^'\n]+')|^\["""
)


class Value(NamedTuple):
    start: int
    end: int
    text: str
    quoted: Callable[[str], str]


def front_matter(text: str, name: str) -> tuple[int, list[Value]]:
    """Where it ends, which is 0 if there is none."""
    if found := _TOML.match(text):
        return found.end(), list(_toml_values(text, *found.span(1)))
    if not (found := _YAML.match(text)):
        return 0, []
    try:
        root = yaml.compose(found[1], yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if not re.match(r"(?:#.*\n)*[\w-]+:", found[1]):
            return 0, []  # Prose between two rules.
        line = mark.line + 2 if (mark := getattr(error, "problem_mark", None)) else 1
        cause = getattr(error, "problem", None) or "it nests too deeply, or has a control character"
        raise LineError(name, line, f"has front matter that is not YAML: {cause}") from None
    if not isinstance(root, yaml.MappingNode):
        return found.end() if root is None else 0, []
    return found.end(), list(_yaml_values(root, found[1], found.start(1)))


def _yaml_values(root: yaml.MappingNode, text: str, offset: int) -> Iterator[Value]:
    for key, value in root.value:
        start = value.start_mark.index
        own = text[start : value.end_mark.index].rstrip()
        is_prose = isinstance(key.value, str) and key.value.lower() in PROSE
        # Other keys may share a value that has an anchor.
        if is_prose and value.tag.endswith(":str") and not own.startswith(("&", "!")):
            is_bare = value.style is None and not root.flow_style
            quoted = _bare_if_safe if is_bare else _quoted
            yield Value(offset + start, offset + start + len(own), value.value, quoted)


def _toml_values(text: str, start: int, end: int) -> Iterator[Value]:
    for match in _TOML_VALUE.finditer(text, start, end):
        if not match[1]:  # The keys that follow are a table's.
            return
        with suppress(tomllib.TOMLDecodeError):
            yield Value(*match.span(1), tomllib.loads(f"a={match[1]}")["a"], _quoted)


def _quoted(text: str) -> str:
    """In the form that YAML and TOML share."""
    unprintable = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
    return unprintable.sub(lambda c: f"\\u{ord(c[0]):04x}", json.dumps(text, ensure_ascii=False))


def _bare_if_safe(text: str) -> str:
    dumped = yaml.safe_dump({"a": text}, allow_unicode=True, width=1 << 30)
    return text if dumped == f"a: {text}\n" else _quoted(text)
