"""Finds the tags in a fragment of HTML or XML, and the attributes in a tag.

Nothing is scanned twice. An unclosed comment or script runs to the end, as it does in a browser,
and an unclosed tag is passed over as text. (html.parser takes quadratic time on those.)
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.markup.jsx import COMPONENT
from lenbeam.formats.markup.templates import CODE_AMONG_TAGS, CODE_IN_TAG
from lenbeam.pieces import Inline, Role, partners

_QUOTED = r""" "[^"]*+"|'[^']*+' """
_VALUE = rf""" "(?:[^"<{{]++|{CODE_IN_TAG}|[<{{])*+"|'[^']*+' """
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_XML_INSTRUCTION = r"<\?.*?(?:\?>|\Z)"
_HTML_INSTRUCTION = r"<\?(?:[^?<]++|\?(?!>)|<(?!\?))*+\?>"  # Word's end as a tag does, with no ?.
_RAW_ELEMENT = r"<(?P<raw>script|style|textarea)(?=[\s>])(?![^<>]*/>).*?(?:</(?P=raw)\s*+>|\Z)"
_INTERNAL_SUBSET = rf"\[(?:{_COMMENT}|{_XML_INSTRUCTION}|{_QUOTED}|[^\]])*+"
_ANY_TAG = rf"""
    {_COMMENT}|{_CDATA}
    |(?:<!\p{{L}}(?:{_QUOTED}|{_INTERNAL_SUBSET}|[^<>])*+  # A DOCTYPE.
       |</?[\p{{L}}_](?:[^<>={{@]++|=\s*+(?:{_VALUE})?|{CODE_IN_TAG}|[{{@])*+  # An element's tag.
       |<[!?][^<>]*+
    )(?:>|(?P<unclosed>))"""
_FLAGS = regex.DOTALL | regex.IGNORECASE | regex.VERBOSE
_PASSED_OVER = rf"(?:{CODE_AMONG_TAGS})(?P<unclosed>)"  # So i<n in a loop begins no tag.
_HTML_TAG = pattern(f"{_RAW_ELEMENT}|{_HTML_INSTRUCTION}|{_ANY_TAG}|{_PASSED_OVER}", _FLAGS)
_XML_TAG = pattern(f"{_XML_INSTRUCTION}|{_ANY_TAG}", _FLAGS)
_NAME = pattern(r"<(?P<closes>/?)(?P<name>[\p{L}_][\w:.-]*)")
_COMPONENT = pattern(COMPONENT)
_ATTRIBUTE = pattern(
    rf"(?P<code>{CODE_IN_TAG})"
    r"""|(?P<name>[^\s=/>"']++)"""
    r"""(?:\s*+=\s*+(?:(?P<quote>")(?P<value>[^"]*+)"|(?P<quote>')(?P<value>[^']*+)'"""
    r"|(?P<value>[^\s>]*+)))?"
    r"|(?P<end>>)",
    regex.DOTALL,
)


class Attribute(NamedTuple):
    value: str  # With any references as they are.
    start: int  # Of the value, in the text that has the tag.
    end: int
    quote: str


class Tag(NamedTuple):
    """A tag, a comment or a declaration. In HTML, a whole script, style or textarea is one too."""

    start: int
    end: int
    text: str
    role: Role
    name: str  # In lower case, unless it is a component's. It is empty if the tag is no element's.

    def is_component(self) -> bool:
        return self.name[:1].isupper()

    def written_name(self) -> str:
        """Returns its name in the file's own case."""
        return self.text.lstrip("</")[: len(self.name)]

    def span(self) -> Inline:
        return Inline(self.role, (self.start, self.end), name=self.name)

    def attributes(self) -> dict[str, Attribute]:
        """Returns them by name. As in a browser, the first of two with one name counts."""
        attributes: dict[str, Attribute] = {}
        if not self.name or self.role is Role.CLOSE:
            return attributes
        for match in _ATTRIBUTE.finditer(self.text, 1 + len(self.name)):
            if match["end"]:
                break
            if match["code"]:
                continue
            has_value = match["value"] is not None
            start, end = match.span("value") if has_value else (match.end(), match.end())
            attribute = Attribute(
                match["value"] or "", self.start + start, self.start + end, match["quote"] or ""
            )
            attributes.setdefault(match["name"].lower(), attribute)
        return attributes


def find_tags(
    text: str, *, is_html: bool, offset: int = 0, has_components: bool = False
) -> list[Tag]:
    """Returns the tags, with ranges that count from `offset`.

    Where there are components, as in MDX, <Link> is one of them and is not HTML's <link>.
    """
    matches = (_HTML_TAG if is_html else _XML_TAG).finditer(text)
    return [_tag(match, offset, has_components) for match in matches if match["unclosed"] is None]


def closing_tags(tags: Sequence[Tag]) -> dict[int, int]:
    """Returns the index of each element's closing tag, by the index of its opening tag."""
    return partners(tag.span() for tag in tags)


def forbids_translation(attributes: Mapping[str, Attribute]) -> bool:
    def words(name: str) -> list[str]:
        return attributes[name].value.lower().split() if name in attributes else []

    return words("translate") == ["no"] or "notranslate" in words("class")


def _tag(match: regex.Match[str], offset: int, has_components: bool) -> Tag:
    text = match[0]
    start = offset + match.start()
    end = offset + match.end()
    named = _NAME.match(text)
    if not named:
        role = Role.WORD if text.startswith("<![") else Role.ANCHOR  # CDATA is a word that stays.
        return Tag(start, end, text, role, "")
    if text.endswith("/>") or match.groupdict().get("raw"):
        role = Role.MARK
    elif named["closes"]:
        role = Role.CLOSE
    else:
        role = Role.OPEN
    name = named["name"]
    is_component = has_components and _COMPONENT.fullmatch(name)
    return Tag(start, end, text, role, name if is_component else name.lower())
