"""A Word document as blocks: each paragraph, and each piece of the tables and parts around them.

Word writes all of a file anew when it saves. So a part's content leaves out what a reader does not
see, such as where the runs are cut, and has what a reference leads to in place of its number.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Self

from lenbeam.formats.outline import Block, Merged, MergedBlock, MergeError, Outline, Part
from lenbeam.formats.word.atoms import attribute, is_word_element, text_within
from lenbeam.formats.word.package import WordPackage
from lenbeam.formats.word.references import NOTE_REFERENCES, STYLE_REFERENCES, References
from lenbeam.formats.xml_source import Element, XmlSource

METADATA_NAMESPACE = "http://purl.org/dc/elements/1.1/"
PROSE_METADATA = "title", "subject", "description"  # A cover page shows these.

_UNSEEN_ELEMENTS = "proofErr", "lastRenderedPageBreak", "lang", "noProof", "bookmarkEnd"
_UNSEEN_ATTRIBUTES = "rsid", "paraId", "textId", "anchorId", "editId", "space"
_WORDS_OWN_BOOKMARKS = "_GoBack", "_Toc", "_Hlk"


def place_of_metadata(element: Element) -> int:
    """A paragraph's place is its number, so these come before the first."""
    return -1 - PROSE_METADATA.index(element.name)


def is_prose_metadata(element: Element) -> bool:
    return element.namespace == METADATA_NAMESPACE and element.name in PROSE_METADATA


class WordOutline(Outline):
    covers_file = False

    def __init__(
        self,
        package: WordPackage,
        parts: dict[str, XmlSource],
        joined: Mapping[Element, str] | None = None,
    ) -> None:
        """`joined` has, for each paragraph that is translated with others, the text of them all."""
        self._joined = joined or {}
        self._references = References(package, parts)
        self._part_names: dict[Block, str] = {}
        self._paragraphs: dict[Block, Element] = {}
        self._edges: set[Block] = set()  # The first and the last of each part of the package.
        self._paragraph_count = 0
        by_part = {name: list(self._blocks_of_part(name, xml)) for name, xml in parts.items()}
        for name, blocks in by_part.items():
            self._part_names |= dict.fromkeys(blocks, name)
        # Word adds parts with no text, and lists the parts in an order of its own.
        names = [name for name in parts if any(block.texts() for block in by_part[name])]
        names.sort(key=lambda name: (parts[name].root.name, name))
        super().__init__(block for name in names for block in by_part[name])

    def check_can_set_aside(self, block: Block, source: Self) -> None:
        paragraph = self._paragraphs.get(block)
        for element in paragraph.descendants() if paragraph else ():
            name = self._part_names[block]
            if not self._references.is_shared(name, element, source._references):
                raise MergeError(
                    f"the source of paragraph {block.line} has changed, and a comment, a note or a"
                    " picture in that paragraph would be lost"
                )

    def merged(self, fresh: Self, merged: Merged) -> bytes:
        """An output that nobody has edited becomes the fresh one, with its own paragraphs.

        So it gets the source's new styles and pictures too. An edited one keeps its own.
        """
        base = fresh if merged.is_unedited else self
        texts: dict[str, list[str]] = defaultdict(list)
        name = ""
        for block in merged.blocks:
            own = block.new if merged.is_unedited else block.old
            if own:
                name = base._part_names[own]
            elif block.new in fresh._edges or not name:
                raise MergeError("the source has a new header, footer or kind of note")
            if own and (own in base._edges or (merged.is_unedited and not own.texts())):
                texts[name] += [part.raw for part in own.parts]
            else:
                texts[name] += self._carried(block, fresh, base, name)
        if texts.keys() != {base._part_names[block] for block in base.blocks}:
            raise MergeError("the source has lost a header, a footer or a kind of note")
        return base._references.packed({name: "".join(raws) for name, raws in texts.items()})

    def _carried(self, block: MergedBlock, fresh: Self, base: Self, name: str) -> Iterator[str]:
        for part in block.parts:
            outline, holder = (fresh, block.new) if block.is_fresh(part) else (self, block.old)
            assert holder
            if outline is base:
                yield part.raw
            else:
                origin = outline._part_names[holder]
                yield base._references.adopted(name, part.raw, outline._references, origin)

    def _blocks_of_part(self, name: str, xml: XmlSource) -> Iterator[Block]:
        root = xml.root
        opening = self._markup(xml.raw(0, root.inner_start), f"<{root.name}")
        closing = self._markup(xml.raw(root.inner_end, len(xml.data)), f"{root.name}>")
        self._edges |= {opening, closing}
        yield opening
        if root.name != "styles":
            for child in root.elements():
                yield from self._blocks_of(name, xml, child)
        yield closing

    def _blocks_of(self, name: str, xml: XmlSource, element: Element) -> Iterator[Block]:
        raw = xml.raw(element.start, element.end)
        if is_word_element(element, "p"):
            yield self._paragraph(name, xml, element)
        elif is_prose_metadata(element):
            place = place_of_metadata(element)
            text = element.own_text()
            part = Part(place, place + 1, raw, f"{element.name} {text}", bool(text), words=text)
            yield Block(1, [part])
        elif xml.root.name == "coreProperties":  # The others are such as the time of saving.
            yield self._markup(raw, element.name)
        elif any(is_word_element(each, "p") for each in element.descendants()):
            opening = xml.raw(element.start, element.inner_start)
            yield self._markup(opening, self._opening_content(name, element))
            for child in element.elements():
                yield from self._blocks_of(name, xml, child)
            yield self._markup(xml.raw(element.inner_end, element.end), f"{element.name}>")
        else:
            yield self._markup(raw, self._content(name, [element]))

    def _markup(self, raw: str, content: str) -> Block:
        return Block(max(self._paragraph_count, 1), [Part(0, 0, raw, content, words="")])

    def _paragraph(self, name: str, xml: XmlSource, element: Element) -> Block:
        """Its parts are its properties, and all else with any text boxes."""
        number = self._paragraph_count + 1
        self._paragraph_count += 1 + sum(
            is_word_element(each, "p") for each in element.descendants()
        )
        children = element.elements()
        properties = children[:1] if children and children[0].name == "pPr" else []
        children = children[len(properties) :]
        middle = properties[0].end if properties else element.inner_start
        opening = xml.raw(element.start, middle)
        if element.inner_start == element.end:
            opening = opening.removesuffix("/>") + ">"
        body = xml.raw(middle, element.inner_end) + f"</{element.prefix}p>"
        words = "".join(map(text_within, children))
        content = self._content(name, children) + self._joined.get(element, "")
        parts = [
            Part(0, 0, opening, self._content(name, properties), words=""),
            Part(number, self._paragraph_count + 1, body, content, bool(content), words),
        ]
        block = Block(number, parts)
        self._paragraphs[block] = element
        return block

    def _content(self, name: str, elements: list[Element]) -> str:
        tokens = []
        look = None  # That of the text so far.
        for element in filter(_is_seen, elements):
            if not is_word_element(element, "r"):
                inner = element.own_text().strip() + self._content(name, element.elements())
                if inner or element.name not in ("rPr", "pPr"):
                    tokens.append(f"{self._opening_content(name, element)}{inner}>")
                look = None
                continue
            run_look = self._content(name, element.elements("rPr"))
            for child in filter(_is_seen, element.elements()):
                if child.name == "rPr":
                    continue
                if run_look != look:
                    tokens.append(f"[{run_look}]")
                    look = run_look
                is_text = child.name in ("t", "instrText")
                tokens.append(child.own_text() if is_text else self._content(name, [child]))
        return "".join(tokens)

    def _opening_content(self, name: str, element: Element) -> str:
        values = []
        for key, value in sorted(element.attributes.items()):
            short_key = key.rpartition(" ")[2]
            if self._references.is_relationship(key):
                values.append(self._references.target_of(name, value))
            elif element.name in STYLE_REFERENCES:
                values.append(self._references.style_name(value))
            elif short_key == "id" and element.name not in NOTE_REFERENCES:
                continue
            elif not short_key.startswith(_UNSEEN_ATTRIBUTES):
                values.append(f"{short_key}={value}")
        return f"<{element.name} {' '.join(values)};"


def _is_seen(element: Element) -> bool:
    if element.name == "bookmarkStart":
        return not attribute(element, "name").startswith(_WORDS_OWN_BOOKMARKS)
    return element.name not in _UNSEEN_ELEMENTS
