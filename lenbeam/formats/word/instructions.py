"""The prose within a field's instruction, such as the two texts of an IF and an index's entry."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lenbeam._util.patterns import pattern
from lenbeam.formats.splice import Edit, Splicer
from lenbeam.formats.word.atoms import attribute
from lenbeam.formats.xml_source import Element, XmlSource, escaped
from lenbeam.text.alignment import Range

NESTED = "\0"  # It stands for a field within the instruction.

_QUOTED = r'"(?P<prose>(?:[^"\\]|\\.)*+)"'
_OPERAND = r'(?:"[^"]*+"|[^\s"<=>]++)'
_PROSE = pattern(
    r"(?is)\s*+(?:"
    rf'IF\s*+{_OPERAND}\s*+[<=>]++\s*+{_OPERAND}(?:\s*+(?:{_QUOTED}|[^\s"\\]++)){{1,2}}'
    r"|(?:MACROBUTTON|GOTOBUTTON)\s++\S++\s++(?P<prose>.*\S)"
    r'|XE\s*+"(?:(?P<prose>(?:[^":;\\]|\\.)++):?)++'  # A colon begins a lower level.
    rf"|(?:TC|FILLIN|ASK\s++\S++)\s*+{_QUOTED}"
    rf"|HYPERLINK\b.*?\\o\s*+{_QUOTED})"
)


@dataclass(eq=False)
class Instruction:
    """Its text lies in the attribute of one element, or in several elements of its own.

    Attributes:
        elements: Each with its range in the text.
        edits: Of the text.
    """

    text: str = ""
    elements: list[tuple[Element, Range]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)

    def add(self, element: Element, text: str) -> None:
        self.elements.append((element, (len(self.text), len(self.text) + len(text))))
        self.text += text

    def prose(self) -> list[Range]:
        match = _PROSE.match(self.text)
        return match.spans("prose") if match else []

    def put(self, prose: Range, translation: str) -> None:
        """No translation can end its argument, or begin a switch or a level of the index."""
        text = translation.replace('"', "\u201d").replace("\\", "/")
        if self.text.lstrip()[:2].upper() == "XE":
            text = text.replace(":", "\\:").replace(";", "\\;")
        self.edits.append(Edit(*prose, text))

    def xml_edits(self, xml: XmlSource) -> Iterator[Edit]:
        """A translation goes into the element in which its source began."""
        splicer = Splicer(self.text, self.edits)
        for element, (start, end) in self.elements if self.edits else ():
            covering = [edit.end for edit in self.edits if edit.start < start < edit.end]
            text = splicer.copy(min(max(covering, default=start), end), end)
            if element.name == "fldSimple":
                yield xml.set_attribute(element, f"{element.prefix}instr", text)
            elif text != element.own_text():
                yield xml.set_attribute(element, "xml:space", "preserve")
                yield xml.set_content(element, escaped(text))


class InstructionReader:
    """Is given each element of a part in turn, and returns an instruction at its field's end."""

    def __init__(self) -> None:
        self._open: list[Instruction] = []

    def read(self, element: Element) -> Instruction | None:
        mark = attribute(element, "fldCharType") if element.name == "fldChar" else ""
        if self._open and (mark == "begin" or element.name == "fldSimple"):
            self._open[-1].text += NESTED
        if element.name == "fldSimple":
            instruction = Instruction()
            instruction.add(element, attribute(element, "instr"))
            return instruction
        if mark == "begin":
            self._open.append(Instruction())
        elif self._open and element.name == "instrText":
            self._open[-1].add(element, element.own_text())
        elif self._open and mark == "end":
            return self._open.pop()
        return None
