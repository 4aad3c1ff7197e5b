"""A paragraph of a Word document, and its XML made again from the translations of its passages."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace

from lenbeam._util.patterns import pattern
from lenbeam.formats.splice import Edit, Splicer
from lenbeam.formats.word.atoms import (
    NO_BREAK_HYPHEN,
    Atom,
    WordRun,
    attribute,
    read_atoms,
    text_within,
)
from lenbeam.formats.word.fields import with_fields_as_spans
from lenbeam.formats.word.passage import WordPassage, split_into_passages
from lenbeam.formats.xml_source import Element, escaped
from lenbeam.pieces import Role

# Word wants a paragraph's properties in the order of its schema.
_BEFORE_BIDI = pattern(
    r"pStyle|keep\w+|pageBreakBefore|framePr|widowControl|numPr|suppress(?!Overlap)\w+|pBdr|shd|tabs"
    r"|kinsoku|wordWrap|\w+Punct|autoSpace\w+"
)
_BETWEEN_PARAGRAPHS = re.compile(rb"(?:\s|<[\w:]+(?:Start|End)\b[^<>]*>)*")  # As bookmarks are.
_INITIAL = pattern(r"\W*+\X")


class WordParagraph:
    """What a reader sees as a paragraph. It may be several elements: see `grouped`."""

    def __init__(self, elements: list[Element], code_styles: Container[str]) -> None:
        self.elements = elements
        self.passages: list[WordPassage] = []
        self._initial: Atom | None = None  # A drop cap.
        styles = [attribute(each) for each in _properties(elements[-1]) if each.name == "pStyle"]
        if any(style in code_styles for style in styles):
            return
        contents = [list(read_atoms(_content(element), code_styles)) for element in elements]
        if len(elements) > 1 and _is_drop_cap(elements[0]):
            self._initial = _move_initial(*contents[:2])
        atoms = contents[0]
        for content in contents[1:]:
            atoms += [Atom(Role.ANCHOR), *content]  # It is the only atom with that role.
        self.passages = split_into_passages(with_fields_as_spans(atoms))

    def is_changed(self) -> bool:
        return any(passage.translation is not None for passage in self.passages)

    def edits(self, part: Splicer, *, right_to_left: bool) -> Iterator[Edit]:
        """Yields its new content. The part has the edits within it, such as a text box's."""
        contents = self._new_contents()
        for element, atoms in zip(self.elements, contents, strict=True):
            xml = "".join(_write_atom(atom, part) for atom in atoms)
            if right_to_left:
                xml = _properties_from_right(element, part) + xml
            elif _has_properties(element):
                properties = element.elements()[0]
                xml = part.copy(properties.start, properties.end) + xml
            yield Edit(element.inner_start, element.inner_end, xml)

    def _new_contents(self) -> list[list[Atom]]:
        """Shares the atoms among the elements. None of those ends within a link or its like."""
        contents: list[list[Atom]] = [[]]
        depth = 0
        waiting_ends = 0
        for passage in self.passages:
            for atom in passage.new_atoms():
                depth += (atom.role is Role.OPEN) - (atom.role is Role.CLOSE)
                if atom.role is Role.ANCHOR:
                    waiting_ends += 1
                else:
                    contents[-1].append(atom)
                while waiting_ends and not depth:
                    contents.append([])
                    waiting_ends -= 1
        contents += [[] for _ in self.elements[len(contents) :]]
        if self._initial:
            _restore_initial(self._initial, contents)
        return contents


def grouped(paragraphs: list[Element], data: bytes) -> Iterator[list[Element]]:
    """A drop cap, and a paragraph whose mark is a tracked deletion, go with the next paragraph."""
    by_start = {paragraph.start: paragraph for paragraph in paragraphs}
    taken = set()
    for paragraph in paragraphs:
        if paragraph in taken:
            continue
        group = [paragraph]
        while _runs_on(group[-1]):
            between = _BETWEEN_PARAGRAPHS.match(data, group[-1].end)
            following = by_start.get(between.end()) if between else None
            if following is None or not _content(following) or _is_drop_cap(following):
                break
            group.append(following)
        taken.update(group)
        yield group


def _has_properties(paragraph: Element) -> bool:
    children = paragraph.elements()
    return bool(children) and children[0].name == "pPr"


def _properties(paragraph: Element) -> list[Element]:
    return paragraph.elements()[0].elements() if _has_properties(paragraph) else []


def _content(paragraph: Element) -> list[Element]:
    return paragraph.elements()[1 if _has_properties(paragraph) else 0 :]


def _is_drop_cap(paragraph: Element) -> bool:
    frames = [each for each in _properties(paragraph) if each.name == "framePr"]
    return any(attribute(frame, "dropCap") in ("drop", "margin") for frame in frames)


def _runs_on(paragraph: Element) -> bool:
    marks = [each for each in _properties(paragraph) if each.name == "rPr"]
    is_deleted = any(mark.first("del") or mark.first("moveFrom") for mark in marks)
    if not is_deleted and not _is_drop_cap(paragraph):
        return False
    return any(text_within(each) for each in _content(paragraph) if each.name != "moveFrom")


def _move_initial(framed: list[Atom], rest: list[Atom]) -> Atom | None:
    """Moves the text of a drop cap to the word that it begins. Returns its first atom."""
    letters = [atom for atom in framed if atom.role is None]
    first = next((atom for atom in rest if atom.text), None)
    if not letters or first is None or first.role is not None:
        return None
    first.text = "".join(atom.text for atom in letters) + first.text
    framed[:] = [atom for atom in framed if atom.role is not None]
    return letters[0]


def _restore_initial(initial: Atom, contents: list[list[Atom]]) -> None:
    """Gives the frame the first letter of the translation, and no other text."""
    framed, rest = contents[:2]
    if any(atom.text for atom in framed):
        rest[:0] = framed
        framed.clear()
    first = next((atom for atom in rest if atom.text), None)
    letter = _INITIAL.match(first.text) if first and first.role is None else None
    if first and letter:
        framed.append(replace(initial, text=letter[0]))
        rest[rest.index(first)] = replace(first, text=first.text[letter.end() :])


def _properties_from_right(paragraph: Element, part: Splicer) -> str:
    prefix = paragraph.prefix
    kept = [child for child in _properties(paragraph) if child.name != "bidi"]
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
