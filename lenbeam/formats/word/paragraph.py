"""A paragraph of a Word document as text with spans, and its runs made again from a translation.

Word cuts text into runs wherever it likes, even within a word. So runs that look alike are read as
one. The commonest look is the passage's own, and each other one becomes a pair of spans.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Inline, Piece, Role
from lenbeam.formats.xml_source import Element, Text, escaped
from lenbeam.text.inline.pieces import has_letters

WORD = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_HOLDERS = "hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "fldSimple", "dir", "bdo"
_STALE = "proofErr", "lastRenderedPageBreak", "softHyphen"  # They belong to the old words.
_BREAKS = "br", "cr", "tab", "ptab"
_WORDS = "sym", "oMath", "oMathPara", "object", "pgNum"
_UNSEEN = "lang", "noProof", "spacing", "kern", "w", "bCs", "iCs", "szCs"  # Or hardly seen.
_CODE_STYLE = pattern(r"(?i)code(?:char|block)?$|verbatim|preformatted|html(?:keyboard|typewriter)")
# The fields whose result is prose. Word works out the others, such as a page number or a citation.
_PROSE_FIELD = pattern(
    r"(?i)\s*(?:HYPERLINK|TOC|FORMTEXT|STYLEREF|TITLE|SUBJECT|REF(?!.*\\[nprw]))\b"
)
_BEFORE_BIDI = pattern(
    r"pStyle|keep\w+|pageBreakBefore|framePr|widowControl|numPr|suppress(?!Overlap)\w+|pBdr|shd|tabs"
    r"|kinsoku|wordWrap|\w+Punct|autoSpace\w+"
)
_HAS_WORD = pattern(r"\p{L}{3}|\p{L}\p{Ll}|\p{Lo}")
_WORD_END = pattern(r"[\p{LC}\p{M}\p{N}'\u2019]*+")
_SPACED_OUT = pattern(r"\s{3,}+")

Range = tuple[int, int]


class _Run(NamedTuple):
    element: Element
    head: Range  # Its opening tag and its properties.
    look: frozenset[tuple[str, str, str]]


@dataclass
class _Atom:
    """Text if it has no role. Otherwise bytes of the file, each range perhaps within a run."""

    role: Role | None
    text: str = ""
    run: _Run | None = None
    ranges: list[tuple[Range, _Run | None]] = field(default_factory=list)
    element: Element | None = None


def value(element: Element, name: str = "val") -> str:
    return element.attributes.get(f"{element.namespace} {name}", "")


class Paragraph:
    def __init__(
        self, element: Element, copy: Callable[[int, int], str], *, right_to_left: bool
    ) -> None:
        """`copy` gives a range of the part, with any translations within it."""
        self._copy, children = copy, element.elements()
        properties = [child for child in children[:1] if child.name == "pPr"]
        self._properties, self._prefix = properties, element.prefix
        self._right_to_left = right_to_left
        # From the `>` before its content, or a copy of its first child would hold its own edit.
        self.start = element.inner_start - 1
        styles = (value(style) for each in properties for style in each.elements("pStyle"))
        atoms = [] if any(map(_CODE_STYLE.search, styles)) else _atoms(children[len(properties) :])
        groups = itertools.groupby(_divided(_fields(atoms)), lambda atom: atom.role is Role.BREAK)
        self._passages = [_Passage(_whole_words(list(group))) for _, group in groups]
        self.translations: dict[int, Sequence[Piece]] = {}

    def passages(self) -> Iterator[tuple[int, list[Piece]]]:
        """The text between its tabs and line breaks."""
        for index, passage in enumerate(self._passages):
            if has_letters(passage.pieces):
                yield index, passage.pieces

    def content(self) -> str:
        atoms = (
            atom
            for index, passage in enumerate(self._passages)
            for atom in passage.atoms(self.translations.get(index))
        )
        return ">" + self._head() + "".join(map(self._written, atoms))

    def _head(self) -> str:
        """Its properties, with the target's direction. Word wants them in the schema's order."""
        if not self._right_to_left:
            return "".join(self._copy(each.start, each.end) for each in self._properties)
        own = [each for old in self._properties for each in old.elements() if each.name != "bidi"]
        parts = [self._copy(each.start, each.end) for each in own]
        parts.insert(
            sum(bool(_BEFORE_BIDI.fullmatch(each.name)) for each in own), f"<{self._prefix}bidi/>"
        )
        return f"<{self._prefix}pPr>{''.join(parts)}</{self._prefix}pPr>"

    def _written(self, atom: _Atom) -> str:
        if atom.role:
            return "".join(self._in_run(self._copy(*each), run) for each, run in atom.ranges)
        assert atom.run  # Text is always in one.
        prefix = atom.run.element.prefix
        texts = (
            f'<{prefix}t xml:space="preserve">{escaped(text)}</{prefix}t>'
            for text in atom.text.split("\u2011")
        )
        return self._in_run(f"<{prefix}noBreakHyphen/>".join(texts), atom.run)

    def _in_run(self, content: str, run: _Run | None) -> str:
        return f"{self._copy(*run.head)}{content}</{run.element.prefix}r>" if run else content


class _Passage:
    def __init__(self, atoms: list[_Atom]) -> None:
        self._atoms, self.pieces = atoms, list[Piece]()
        # For the text within each pair, and outside all.
        self._runs: dict[Inline | None, _Run] = {}
        parents, holders = [], list[Inline | None]([None])
        sizes: dict[Inline | None, Counter[object]] = {}
        spans = [Inline(atom.role, atom, atom.text) if atom.role else None for atom in atoms]
        for atom, span in zip(atoms, spans, strict=True):
            parents.append(holders[-1])
            if atom.role is Role.OPEN:
                holders.append(span)
            elif atom.role is Role.CLOSE:
                holders.pop()
            elif not atom.role and atom.run:
                sizes.setdefault(holders[-1], Counter())[atom.run.look] += len(atom.text)
        for atom, span, parent in zip(atoms, spans, parents, strict=True):
            if span or not atom.run:
                self.pieces += [span or ""]
            elif atom.run.look == sizes[parent].most_common(1)[0][0]:
                self._runs.setdefault(parent, atom.run)
                self.pieces.append(atom.text)
            else:
                self._runs[opener := Inline(Role.OPEN, None)] = atom.run
                self.pieces += [opener, atom.text, Inline(Role.CLOSE, None)]

    def atoms(self, translation: Sequence[Piece] | None) -> list[_Atom]:
        if translation is None:
            return self._atoms
        # If all its text was in links, any words outside them get no look of a link's.
        first = next(iter(self._runs.values()))
        bare = first._replace(head=(first.element.start, first.element.inner_start))
        atoms, runs = [], [self._runs.get(None, bare)]
        for piece in translation:
            if isinstance(piece, str):
                atoms.append(_Atom(None, piece, runs[-1]))
                continue
            if piece.role is Role.OPEN:
                runs.append(self._runs.get(piece, runs[-1]))
            elif piece.role is Role.CLOSE:
                runs.pop()
            atoms += [piece.data] if piece.data else []
        return _ranges_in_order(atoms)


def _atoms(elements: list[Element]) -> list[_Atom]:
    atoms: list[_Atom] = []
    for element in elements:
        name, whole = element.name, (element.start, element.end)
        inner = next(iter(element.elements("sdtContent")), element)
        if name == "r" and element.namespace in WORD:
            atoms += _of_run(element)
        elif name == "fldSimple" and not _PROSE_FIELD.match(value(element, "instr")):
            atoms.append(_Atom(Role.WORD, _text(element), ranges=[(whole, None)]))
        elif name in _HOLDERS and (
            held := [e for e in inner.elements() if not e.name.endswith("Pr")]
        ):
            atoms.append(_Atom(Role.OPEN, ranges=[((element.start, held[0].start), None)]))
            atoms += _atoms(held)
            atoms.append(_Atom(Role.CLOSE, ranges=[((held[-1].end, element.end), None)]))
        elif name not in _STALE:
            role = Role.WORD if name in _WORDS else Role.MARK
            atoms.append(_Atom(role, ranges=[(whole, None)], element=element))
    return atoms


def _of_run(element: Element) -> Iterator[_Atom]:
    children, head = element.elements(), (element.start, element.inner_start)
    settings: dict[str, Element] = {}
    if children and children[0].name == "rPr":
        head = element.start, children[0].end
        settings = {each.name: each for each in children.pop(0).elements()}
    run = _Run(element, head, frozenset(_look(settings)))
    for child in children:
        name, ranges = child.name, [((child.start, child.end), run)]
        if name == "ruby":  # The reading above a word does not fit its translation.
            yield from _atoms([e for base in child.elements("rubyBase") for e in base.elements()])
        elif name in ("t", "noBreakHyphen"):
            if text := _text(child):
                role = _role_of_text(text, settings)
                yield _Atom(role, text * (role in (None, Role.WORD)), run, [*ranges])
        elif name not in _STALE:
            role = Role.BREAK if name in _BREAKS else Role.WORD if name in _WORDS else Role.MARK
            yield _Atom(role, ranges=[*ranges], element=child)


def _look(settings: dict[str, Element]) -> Iterator[tuple[str, str, str]]:
    for name, element in settings.items():
        if name == "rFonts":  # The others are for other scripts.
            fonts = value(element, "ascii"), value(element, "asciiTheme")
            yield from [(name, *fonts)] * any(fonts)
        elif name not in _UNSEEN:
            yield from ((name, *each) for each in element.attributes.items() or [("", "")])


def _role_of_text(text: str, settings: dict[str, Element]) -> Role | None:
    """None for prose."""
    if _SPACED_OUT.fullmatch(text):  # As in a form's underlined blank.
        return Role.BREAK
    hidden, style, level = (
        value(settings[name]) if name in settings else "off"
        for name in ("vanish", "rStyle", "vertAlign")
    )
    if hidden not in ("0", "false", "off"):
        return Role.MARK
    if _CODE_STYLE.search(style):
        return Role.WORD
    if text.isspace() or _HAS_WORD.search(text):
        return None
    return {"superscript": Role.MARK, "subscript": Role.WORD}.get(level)


def _text(element: Element) -> str:
    if element.name in ("t", "instrText"):
        return "".join(each.text for each in element.children if isinstance(each, Text))
    return "\u2011" if element.name == "noBreakHyphen" else "".join(map(_text, element.elements()))


def _fields(atoms: list[_Atom]) -> list[_Atom]:
    """A field is a start, its code, a separator, its result and an end, each in runs of their own.

    It becomes a pair or a word. The parts of one that goes on in another paragraph stay in place.
    """
    found, opened = list[_Atom](), list[list[int]]()
    for atom in atoms:
        found.append(atom)
        if not atom.element or atom.element.name not in ("fldChar", "instrText"):
            continue
        atom.role, kind = Role.BREAK, value(atom.element, "fldCharType")
        if kind == "begin":
            opened.append([len(found) - 1])
        elif kind == "separate" and opened:
            opened[-1].append(len(found))
        elif kind == "end" and opened:
            first, result, *_ = *opened.pop(), len(found)
            code, roles = found[first:result], [each.role for each in found[first:]]
            if not _is_balanced(roles) or not _is_balanced(roles[: len(code)]):
                continue
            instruction = "".join(_text(each.element) for each in code if each.element)
            if result < len(found) and _PROSE_FIELD.match(instruction):
                found[first:result], atom.role = [_fused(Role.OPEN, code)], Role.CLOSE
            else:  # An entry for the index shows nothing.
                role = Role.WORD if result < len(found) or "PAGE" in instruction else Role.MARK
                found[first:] = [_fused(role, found[first:])]
    return found


def _is_balanced(roles: list[Role | None]) -> bool:
    depths = list(itertools.accumulate((r is Role.OPEN) - (r is Role.CLOSE) for r in roles))
    return min(depths) >= 0 == depths[-1]


def _fused(role: Role, atoms: list[_Atom]) -> _Atom:
    text = "".join(atom.text for atom in atoms) if role is Role.WORD else ""
    return _Atom(role, text, ranges=[each for atom in atoms for each in atom.ranges])


def _divided(atoms: list[_Atom]) -> list[_Atom]:
    """A pair with a break within it, as an entry of the contents is, stays in place."""
    opened: list[_Atom] = []
    for atom in atoms:
        if atom.role is Role.OPEN:
            opened.append(atom)
        elif atom.role is Role.CLOSE:
            atom.role = Role.CLOSE if opened.pop().role is Role.OPEN else Role.BREAK
        elif atom.role is Role.BREAK:
            for each in opened:
                each.role = Role.BREAK
    return atoms


def _whole_words(atoms: list[_Atom]) -> list[_Atom]:
    """Joins text that looks alike. A bookmark or a deletion within a word moves to its end."""
    found, waiting = list[_Atom](), list[_Atom]()
    for atom in atoms:
        last = found[-1] if found and not found[-1].role else None
        if last and atom.role is Role.MARK and atom.element and last.text[-1].isalnum():
            waiting.append(atom)
            continue
        if last and last.run and atom.run and not atom.role:
            size = len(atom.text) * (atom.run.look == last.run.look or atom.text == " ")
            if waiting and (rest := _WORD_END.match(atom.text)):
                size = rest.end()
            last.text, atom.text = last.text + atom.text[:size], atom.text[size:]
            if not atom.text:
                continue
        found += [*waiting, atom]
        waiting = []
    return found + waiting


def _ranges_in_order(atoms: list[_Atom]) -> list[_Atom]:
    """Where words have changed places, a bookmark or a comment must still begin before it ends."""
    ends: dict[tuple[str, str], int] = {}
    for index, element in enumerate([atom.element for atom in atoms]):
        if element and element.name.endswith("End"):
            ends[element.name.removesuffix("End"), value(element, "id")] = index
        elif (
            element and (key := (element.name.removesuffix("Start"), value(element, "id"))) in ends
        ):
            atoms[index], atoms[ends[key]] = atoms[ends[key]], atoms[index]
    return atoms
