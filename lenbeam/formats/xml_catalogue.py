"""What the catalogues in XML share, to be edited in place."""

from collections.abc import Hashable
from typing import Self

from lenbeam.formats.catalogue import Catalogue, Node
from lenbeam.formats.outline import Block, Merged, Part
from lenbeam.formats.xml_source import Element, Opaque, Text, XmlNode, XmlSource, with_namespaces_of


class XmlCatalogue(Catalogue):
    def __init__(self, xml: XmlSource, root: Node, bom: str = "") -> None:
        self._xml = xml
        super().__init__(xml.data, root, bom)

    def merged(self, fresh: Self, merged: Merged) -> str:
        return with_namespaces_of(fresh._xml, super().merged(fresh, merged))


def entry_node(xml: XmlSource, element: Element, name: Hashable, block: Block) -> Node:
    node = _node(xml, element, name)
    node.block = block
    return node


def group_node(xml: XmlSource, element: Element, name: Hashable, children: list[Node]) -> Node:
    node = _node(xml, element, name)
    node.children = children
    node.is_bare = len(children) == len(filled_children(element))
    if element.inner_start == element.end:
        node.closing_tag = f"</{element.prefix}{element.name}>"
    # What comes before the children, such as a header or a comment, stays before them.
    last = filled_children(element)[-1:]
    if children:
        node.inner_start = children[0].start - len(children[0].indent)
    else:
        node.inner_start = last[0].end if last else element.inner_start
    return node


def _node(xml: XmlSource, element: Element, name: Hashable) -> Node:
    node = Node(name, element.line, element.start, element.end, xml.indent(element))
    node.kind = element.name
    node.after = xml.end_of_comments(element)
    return node


def filled_children(element: Element) -> list[XmlNode]:
    """Returns all but the white space."""
    children = element.children
    return [child for child in children if not isinstance(child, Text) or child.text.strip()]


def child_part(
    xml: XmlSource, child: XmlNode, content: str, words: str = "", *, is_text: bool = False
) -> Part:
    """The part has the white space before the child too."""
    raw = xml.indent(child) + xml.raw(child.start, child.end)
    return Part(child.start, child.end, raw, content, is_text, words)


def remark_part(xml: XmlSource, child: XmlNode) -> Part:
    """Makes a part of what a person may have added to an entry, such as a note or a comment."""
    raw = xml.raw(child.start, child.end)
    is_text_or_comment = isinstance(child, Opaque | Text)
    words = raw if is_text_or_comment else xml.content(child)  # type: ignore[arg-type]
    return child_part(xml, child, " ".join(raw.split()), f"\n{words.strip()}")


def within_tags(xml: XmlSource, element: Element, parts: list[Part]) -> list[Part]:
    """Adds the element's own tags to the parts of its children."""
    opening = xml.raw(element.start, element.inner_start)
    if element.inner_start == element.end:
        opening = opening.removesuffix("/>") + ">"
    content = xml.content(element)
    closing = f"{content[len(content.rstrip()) :]}</{element.prefix}{element.name}>"
    return [Part(0, 0, opening, "<", words=""), *parts, Part(0, 0, closing, ">", words="")]
