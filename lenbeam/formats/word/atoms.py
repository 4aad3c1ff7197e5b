"""Reads the content of a paragraph as a flat list of text and spans, which are its atoms."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.xml_source import Element
from lenbeam.pieces import Role

NO_BREAK_HYPHEN = "\u2011"  # Word has an element for it.
# The fields whose result is prose. Word works out the others, such as a page number or a citation.
PROSE_FIELD = pattern(
    r"(?i)\s*(?:HYPERLINK|TOC|FORMTEXT|STYLEREF|TITLE|SUBJECT|IF|REF(?!.*\\[nprw]))\b"
)

_NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_HOLDERS = "hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "fldSimple", "dir", "bdo"
_STALE = "proofErr", "lastRenderedPageBreak", "softHyphen"  # They belong to the old words.
_BREAKS = "br", "cr", "tab", "ptab"
_SYMBOLS = "sym", "oMath", "oMathPara", "object", "pgNum"  # They stand in a sentence as words do.
# The properties of a run that a reader does not see, or hardly sees.
_UNSEEN_PROPERTIES = "lang", "noProof", "spacing", "kern", "w", "bCs", "iCs", "szCs"
_HAS_WORD = pattern(r"\p{L}{3}|\p{L}\p{Ll}|\p{Lo}")
_BLANK_TO_FILL_IN = pattern(r"\s{3,}+")

Look = frozenset[tuple[str, ...]]  # It is equal for two runs that a reader cannot tell apart.


class WordRun(NamedTuple):
    element: Element
    head_end: int  # Of its opening tag and its properties.
    look: Look


class Excerpt(NamedTuple):
    """A range of the part's bytes. If it lay in a run, it is written in a copy of that run."""

    start: int
    end: int
    run: WordRun | None = None


@dataclass(eq=False)
class Atom:
    """Text, which has a run and no role, or else a span, which is written from its excerpts."""

    role: Role | None
    text: str = ""
    run: WordRun | None = None
    excerpts: list[Excerpt] = field(default_factory=list)
    element: Element | None = None  # Of a span that is one whole element.


def is_word_element(element: Element, name: str) -> bool:
    """Drawings and equations have elements of the same names as Word's own."""
    return element.name == name and element.namespace in _NAMESPACES


def attribute(element: Element, name: str = "val") -> str:
    """Returns an attribute of the element's own namespace, or else an empty string."""
    return element.attributes.get(f"{element.namespace} {name}", "")


def text_within(element: Element) -> str:
    if element.name in ("t", "instrText"):
        return element.own_text()
    if element.name == "noBreakHyphen":
        return NO_BREAK_HYPHEN
    return "".join(text_within(child) for child in element.elements())


def read_atoms(elements: list[Element], code_styles: Container[str]) -> Iterator[Atom]:
    for element in elements:
        whole = Excerpt(element.start, element.end)
        held = _held_elements(element)
        if is_word_element(element, "r"):
            yield from _read_run(element, code_styles)
        elif element.name == "fldSimple" and not PROSE_FIELD.match(attribute(element, "instr")):
            yield Atom(Role.WORD, text_within(element), excerpts=[whole])
        elif held:
            # The choice that a list shows is translated alone, as the same item of the list is.
            roles = (
                (Role.BREAK, Role.BREAK) if is_list_control(element) else (Role.OPEN, Role.CLOSE)
            )
            yield Atom(roles[0], excerpts=[Excerpt(element.start, held[0].start)])
            yield from read_atoms(held, code_styles)
            yield Atom(roles[1], excerpts=[Excerpt(held[-1].end, element.end)])
        elif element.name in _SYMBOLS:
            yield Atom(Role.WORD, excerpts=[whole], element=element)
        elif element.name not in _STALE:
            yield Atom(Role.MARK, excerpts=[whole], element=element)


def is_list_control(element: Element) -> bool:
    properties = element.first("sdtPr")
    return bool(properties and (properties.first("dropDownList") or properties.first("comboBox")))


def _held_elements(element: Element) -> list[Element]:
    """Returns the content of an element that holds runs, as a link does, without its properties."""
    if element.name not in _HOLDERS:
        return []
    content = element.first("sdtContent") or element
    return [child for child in content.elements() if not child.name.endswith("Pr")]


def _read_run(element: Element, code_styles: Container[str]) -> Iterator[Atom]:
    children = element.elements()
    head_end = element.inner_start
    properties = {}
    if children and children[0].name == "rPr":
        holder = children.pop(0)
        head_end = holder.end
        properties = {child.name: child for child in holder.elements()}
    run = WordRun(element, head_end, _look(properties))

    for child in children:
        excerpts = [Excerpt(child.start, child.end, run)]
        if child.name == "ruby":  # The reading above a word does not fit its translation.
            for base in child.elements("rubyBase"):
                yield from read_atoms(base.elements(), code_styles)
        elif child.name in ("t", "noBreakHyphen"):
            text = text_within(child)
            if text:
                role = _role_of_text(text, properties, code_styles)
                shown = "" if role in (Role.MARK, Role.BREAK) else text
                yield Atom(role, shown, run, excerpts)
        elif child.name in _BREAKS:
            yield Atom(Role.BREAK, excerpts=excerpts, element=child)
        elif child.name in _SYMBOLS:
            yield Atom(Role.WORD, excerpts=excerpts, element=child)
        elif child.name not in _STALE:
            yield Atom(Role.MARK, excerpts=excerpts, element=child)


def _look(properties: dict[str, Element]) -> Look:
    traits: set[tuple[str, ...]] = set()
    for name, element in properties.items():
        if name == "rFonts":  # Its other attributes are for other scripts.
            fonts = attribute(element, "ascii"), attribute(element, "asciiTheme")
            if any(fonts):
                traits.add((name, *fonts))
        elif name not in _UNSEEN_PROPERTIES:
            traits.add((name,))
            traits.update((name, key, value) for key, value in element.attributes.items())
    return frozenset(traits)


def _role_of_text(
    text: str, properties: dict[str, Element], code_styles: Container[str]
) -> Role | None:
    """Returns None for prose, and otherwise the role of the span that keeps the text as it is."""
    if _BLANK_TO_FILL_IN.fullmatch(text):
        return Role.BREAK
    values = {name: attribute(element) for name, element in properties.items()}
    is_hidden = values.get("vanish", "off") not in ("0", "false", "off")
    if is_hidden:
        return Role.MARK
    if "rStyle" in values and values["rStyle"] in code_styles:
        return Role.WORD
    if text.isspace() or _HAS_WORD.search(text):
        return None
    if values.get("vertAlign") == "superscript":  # As a note's number is.
        return Role.MARK
    if values.get("vertAlign") == "subscript":  # As in a formula.
        return Role.WORD
    return None
