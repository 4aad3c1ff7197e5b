"""A content control may show a value of the package's custom XML, from which Word refills it."""

import re
from collections.abc import Iterable

from lenbeam.formats.word.atoms import attribute, is_list_control
from lenbeam.formats.xml_source import Element

_STEP = re.compile(r"(?:[\w.-]+:)?(?P<name>[\w.-]+)(?:\[(?P<number>[1-9]\d{0,8})\])?")
_DOCUMENT_PROPERTIES = re.compile(r"/[\w.-]+:(?:coreProperties|Properties)\b")
_NOT_TEXT = "date", "checkbox", "picture", "showingPlcHdr", "repeatingSection"


def text_binding(control: Element) -> Element | None:
    """Returns the binding of a control that shows a text of the custom XML."""
    properties = control.first("sdtPr")
    binding = properties.first("dataBinding") if properties else None
    if not properties or not binding or is_list_control(control):
        return None
    is_property = _DOCUMENT_PROPERTIES.match(attribute(binding, "xpath"))
    return None if is_property or any(map(properties.first, _NOT_TEXT)) else binding


def bound_element(binding: Element, root: Element) -> Element | None:
    """Follows a path such as /a:Page[1]/a:Abstract[1], which is the kind that Word writes."""
    if root.namespace not in attribute(binding, "prefixMappings"):
        return None
    element = None
    candidates: Iterable[Element] = [root]
    for text in attribute(binding, "xpath").removeprefix("/").split("/"):
        step = _STEP.fullmatch(text)
        if not step:
            return None
        named = [each for each in candidates if each.name == step["name"]]
        index = int(step["number"] or 1) - 1
        if index >= len(named):
            return None
        element = named[index]
        candidates = element.elements()
    return element
