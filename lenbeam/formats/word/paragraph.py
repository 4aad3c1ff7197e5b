"""A paragraph of a Word document, and its XML made again from the translations of its passages."""

from lenbeam._util.patterns import pattern
from lenbeam.formats.splice import Edit, Splicer
from lenbeam.formats.word.atoms import (
    CODE_STYLE,
    NO_BREAK_HYPHEN,
    Atom,
    WordRun,
    attribute,
    read_atoms,
)
from lenbeam.formats.word.fields import with_fields_as_spans
from lenbeam.formats.word.passage import WordPassage, split_into_passages
from lenbeam.formats.xml_source import Element, escaped

# Word wants a paragraph's properties in the order of its schema.
_BEFORE_BIDI = pattern(
    r"pStyle|keep\w+|pageBreakBefore|framePr|widowControl|numPr|suppress(?!Overlap)\w+|pBdr|shd|tabs"
    r"|kinsoku|wordWrap|\w+Punct|autoSpace\w+"
)


class WordParagraph:
    def __init__(self, element: Element) -> None:
        self.element = element
        children = element.elements()
        self._properties: Element | None = None
        if children and children[0].name == "pPr":
            self._properties = children.pop(0)
        self.passages: list[WordPassage] = []
        if not self._is_code():
            self.passages = split_into_passages(with_fields_as_spans(read_atoms(children)))

    def is_changed(self) -> bool:
        return any(passage.translation is not None for passage in self.passages)

    def edit(self, part: Splicer, *, right_to_left: bool) -> Edit:
        """Returns its new content. The part has the edits within it, such as a text box's."""
        content = []
        if right_to_left:
            content.append(self._properties_from_right(part))
        elif self._properties:
            content.append(part.copy(self._properties.start, self._properties.end))
        for passage in self.passages:
            content += [_write_atom(atom, part) for atom in passage.new_atoms()]
        return Edit(self.element.inner_start, self.element.inner_end, "".join(content))

    def _is_code(self) -> bool:
        styles = self._properties.elements("pStyle") if self._properties else []
        return any(CODE_STYLE.search(attribute(style)) for style in styles)

    def _properties_from_right(self, part: Splicer) -> str:
        prefix = self.element.prefix
        children = self._properties.elements() if self._properties else []
        kept = [child for child in children if child.name != "bidi"]
        earlier = [child for child in kept if _BEFORE_BIDI.fullmatch(child.name)]
        content = [part.copy(child.start, child.end) for child in kept]
        content.insert(len(earlier), f"<{prefix}bidi/>")
        return f"<{prefix}pPr>{''.join(content)}</{prefix}pPr>"


def _write_atom(atom: Atom, part: Splicer) -> str:
    if atom.role is None:
        assert atom.run  # Text is always in one.
        return _in_run(_write_text(atom.text, atom.run.element.prefix), atom.run, part)
    content = []
    for start, end, run in atom.excerpts:
        xml = part.copy(start, end)
        content.append(_in_run(xml, run, part) if run else xml)
    return "".join(content)


def _write_text(text: str, prefix: str) -> str:
    elements = [
        f'<{prefix}t xml:space="preserve">{escaped(words)}</{prefix}t>'
        for words in text.split(NO_BREAK_HYPHEN)
    ]
    return f"<{prefix}noBreakHyphen/>".join(elements)


def _in_run(content: str, run: WordRun, part: Splicer) -> str:
    head = part.copy(run.element.start, run.head_end)
    return f"{head}{content}</{run.element.prefix}r>"
