"""Tells which of a document's styles are for a program's code."""

import functools
from collections.abc import Iterable

from lenbeam._util.patterns import pattern
from lenbeam.formats.word.atoms import attribute
from lenbeam.formats.xml_source import Element, XmlSource

_SURELY_CODE = pattern(r"(?i)verbatim|preformatted|html ?(?:keyboard|typewriter)")
# "Source Code" is for code. "Postcode" and "Conduct Code" are not.
_BESIDE_CODE = (
    r"[\W\d_]|source|program|computer|html|xml|sql|inline|in|block|char|character|paragraph|line"
    r"|listing|sample|example|snippet|text|style|numbered|small|indent|first|last|box"
)
_ONLY_CODE = pattern(rf"(?i)(?:{_BESIDE_CODE})*code(?:{_BESIDE_CODE})*")
_FIXED_WIDTH = pattern(r"(?i)courier|consol|mono|menlo|monaco|code|typewriter")


class CodeStyles:
    """It holds the ids of those styles."""

    def __init__(self, parts: Iterable[XmlSource]) -> None:
        styles = [style for xml in parts for style in xml.root.elements("style")]
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._is_for_code = functools.cache(self._judge)

    def __contains__(self, style_id: object) -> bool:
        return self._is_for_code(str(style_id))

    def _judge(self, style_id: str) -> bool:
        style = self._styles.get(style_id)
        name = _value_within(style, "name", "val") or style_id
        if _SURELY_CODE.search(name) or _ONLY_CODE.fullmatch(name):
            return True
        font = _value_within(style, "rFonts", "ascii")
        return "code" in name.lower() and bool(_FIXED_WIDTH.search(font))


def _value_within(style: Element | None, name: str, attribute_name: str) -> str:
    for element in style.descendants() if style else ():
        if element.name == name:
            return attribute(element, attribute_name)
    return ""
