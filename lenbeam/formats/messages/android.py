"""Android's string resources: strings, string arrays and plurals."""

import re
from collections.abc import Set
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import android_text, placeholders, plurals
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.outline import Block, MergedBlock, Outline, Part, collapsed
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.formats.xml_catalogue import (
    XmlCatalogue,
    child_part,
    entry_node,
    filled_children,
    group_node,
    remark_part,
    within_tags,
)
from lenbeam.formats.xml_source import Element, Text, XmlSource
from lenbeam.pieces import Pieces, plain

_RESOURCE_KINDS = "string", "string-array", "plurals"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_OPENING_TAG = re.compile(rf"<(?P<name>[^\s/>]+)(?P<attributes>(?:\s+[^\s=]+\s*=\s*{_QUOTED})*)")
_ATTRIBUTE = re.compile(rf"\s+(?P<name>[^\s=]+)\s*=\s*{_QUOTED}")
_NAMING_ATTRIBUTES = "name", "product"  # All that tells a resource from another of its kind.


class _ResourceKey(NamedTuple):
    kind: str
    name: str
    product: str


class _Target(NamedTuple):
    """A <string> or an <item> of the output."""

    source: Element
    message: CatalogueMessage


class AndroidStrings(AppStrings):
    _xml: XmlSource
    _strings: list[_Target]
    _plurals: list[tuple[Element, dict[str, _Target]]]  # Those that get other forms.

    def _read(self) -> None:
        self._xml = _parse(self._source)
        self._strings = []
        self._plurals = []
        for resource in _translatable(self._xml):
            if resource.name == "plurals":
                self._add_plural(resource)
            elif resource.name == "string-array":
                for item in resource.elements("item"):
                    self._add_string(item, resource)
            else:
                self._add_string(resource, resource)

    def outline(self) -> Outline:
        xml = _parse(self._source)
        return _AndroidOutline(xml, xml.root.elements(), self._source.bom)

    def source_outline(self) -> Outline:
        left_out = set(self._left_out())
        resources = [each for each in self._xml.root.elements() if each not in left_out]
        asked = {message.place for message in self._asked}
        return _AndroidOutline(self._xml, resources, asked=asked)

    def _left_out(self) -> list[Element]:
        """Android finds these in the source, and its lint rejects a translation that has them."""
        resources = self._xml.root.elements() if self.keeps_source else []
        return [resource for resource in resources if not _is_translatable(resource)]

    def _add_string(self, element: Element, resource: Element) -> None:
        pieces = android_text.read_pieces(self._xml, element)
        if pieces:
            syntax = android_text.syntax_of(pieces, is_formatted=_is_formatted(resource))
            message = self._message(element.line, pieces, syntax)
            self._ask(message, element.start)
            self._strings.append(_Target(element, message))

    def _add_plural(self, resource: Element) -> None:
        items = {item.attributes.get("quantity", ""): item for item in resource.elements("item")}
        branches = {}
        for name, item in items.items():
            if name not in plurals.CATEGORIES:
                raise self._error(item.line, f"has the quantity {name!r}, which is no plural form")
            branches[name] = android_text.read_pieces(self._xml, item)
        all_pieces = [piece for pieces in branches.values() for piece in pieces]
        if not all_pieces:
            return
        syntax = android_text.syntax_of(all_pieces, is_formatted=True)
        messages = self._plural_messages(resource.line, branches, syntax)
        targets = {}
        for name, (branch, message) in messages.items():
            self._ask(message, resource.start)
            targets[name] = _Target(items[branch], message)
        if {name: target.source for name, target in targets.items()} == items:
            self._strings += targets.values()  # Each item stays where it is.
        else:
            self._plurals.append((resource, targets))

    def _write(self) -> str:
        edits = []
        for target in self._strings:
            edits += self._string_edits(target)
        for resource, targets in self._plurals:
            edits += self._plural_edits(resource, targets)
        for resource in self._left_out():
            start = resource.start - len(self._xml.indent(resource))
            edits.append(Edit(start, self._xml.end_of_comments(resource), ""))
        return self._source.bom + spliced(self._xml.data, edits)

    def _string_edits(self, target: _Target) -> list[Edit]:
        element, message = target
        content = self._content(target)
        edits = [self._xml.set_content(element, content)]
        # aapt takes any two per cent signs for placeholders that lack their numbers.
        gains_per_cents = content.count("%") > max(1, plain(message.source).count("%"))
        is_string = element.name == "string"
        if is_string and gains_per_cents and not android_text.has_directive(message.source):
            edits.append(self._xml.set_attribute(element, "formatted", "false"))
        return edits

    def _plural_edits(self, resource: Element, targets: dict[str, _Target]) -> list[Edit]:
        """Puts the target's items in place of the first item, and removes the others."""
        xml = self._xml
        new_items = []
        for name, target in targets.items():
            item = target.source
            item_edits = [
                xml.set_attribute(item, "quantity", name),
                xml.set_content(item, self._content(target)),
            ]
            new_items.append(Splicer(xml.data, item_edits).copy(item.start, item.end))
        first, *others = resource.elements("item")
        edits = [Edit(first.start, first.end, xml.indent(first).join(new_items))]
        for item in others:
            edits.append(Edit(item.start - len(xml.indent(item)), item.end, ""))
        return edits

    def _content(self, target: _Target) -> str:
        element, message = target
        if not message.is_changed:
            return self._xml.content(element)
        has_cdata = any(isinstance(node, Text) and node.is_cdata for node in element.children)
        return android_text.write_pieces(message.translation, as_cdata=has_cdata)

    def _spell(self, asked: CatalogueMessage, pieces: Pieces) -> str:
        return super()._spell(asked, pieces).replace(android_text.BARE_QUOTE, '"')


class _AndroidOutline(XmlCatalogue):
    """Each resource is an entry. An array's items are its parts, since they have no names."""

    def __init__(
        self, xml: XmlSource, resources: list[Element], bom: str = "", asked: Set[int] = frozenset()
    ) -> None:
        """A translation need not have a resource none of whose places was `asked` for."""
        self._xml = xml
        entries = []
        for resource in resources:
            block = Block(resource.line, self._parts(resource), label=_key(resource).name)
            block.is_optional = not any(part.start in asked for part in block.parts)
            entries.append(entry_node(xml, resource, tuple(_key(resource)), block))
        super().__init__(xml, group_node(xml, xml.root, "", entries), bom)

    def _parts(self, resource: Element) -> list[Part]:
        xml = self._xml
        is_text = resource.name in _RESOURCE_KINDS and _is_translatable(resource)
        if is_text and resource.name == "string-array":
            parts = [
                child_part(
                    xml, child, self._content(child), f"\n{xml.content(child)}", is_text=True
                )
                if isinstance(child, Element)
                else remark_part(xml, child)
                for child in filled_children(resource)
            ]
            return within_tags(xml, resource, parts)
        raw = xml.raw(resource.start, resource.end)
        content = self._content(resource) if is_text else collapsed(raw)
        words = xml.content(resource) if is_text else raw
        return [Part(resource.start, resource.end, raw, content, is_text, words)]

    def _content(self, element: Element) -> str:
        """White space counts only within quotation marks."""
        content = self._xml.content(element).replace("\r\n", "\n")
        if element.name == "plurals":
            return collapsed(content) if _all_text(element).strip() else ""
        return content if content.startswith('"') else collapsed(content)

    def entry_text(self, entry: MergedBlock) -> str:
        text = super().entry_text(entry)
        if entry.old is None or entry.new is None:
            return text
        tag = _OPENING_TAG.match(text)
        assert tag
        old, new = _attributes(entry.old.parts[0].raw), _attributes(entry.new.parts[0].raw)
        attributes = _attributes(text)
        # The output may have attributes of a person's, such as tools:ignore.
        attributes |= {name: old[name] for name in old if name not in attributes}
        if entry.old.key != entry.new.key:
            names = {name: new[name] for name in new if name in _NAMING_ATTRIBUTES}
            others = {
                name: attributes[name] for name in attributes if name not in _NAMING_ATTRIBUTES
            }
            attributes = names | others
        return f"<{tag['name']}{''.join(attributes.values())}{text[tag.end() :]}"

    def has_other_placeholders(self, block: Block, source: Block) -> bool:
        if source.parts[0].raw.startswith("<plurals"):  # A form may leave its number out.
            return False
        texts = [" ".join(part.content for part in each.texts()) for each in (block, source)]
        syntax = android_text.syntax_of(texts, is_formatted=False)
        return placeholders.names_in(texts[0], syntax) != placeholders.names_in(texts[1], syntax)


def _parse(source: Source) -> XmlSource:
    xml = XmlSource(source.name, source.text().encode())
    if xml.root.name != "resources":
        cause = (
            f"has the root <{xml.root.name}>, which is not supported: lenbeam reads Android's"
            " <resources> and XLIFF. With --format xml, it translates all the text, and with"
            " --format text each line"
        )
        raise LineError(source.name, xml.root.line, cause)
    return xml


def _attributes(resource: str) -> dict[str, str]:
    """Returns each attribute of its opening tag as it is written, with the space before it."""
    tag = _OPENING_TAG.match(resource)
    assert tag
    return {found["name"]: found[0] for found in _ATTRIBUTE.finditer(tag["attributes"])}


def _translatable(xml: XmlSource) -> list[Element]:
    if not _is_translatable(xml.root):
        return []
    resources = [element for element in xml.root.elements() if element.name in _RESOURCE_KINDS]
    return [resource for resource in resources if _is_translatable(resource)]


def _is_translatable(element: Element) -> bool:
    return element.attributes.get("translatable") != "false"


def _is_formatted(resource: Element) -> bool:
    return resource.attributes.get("formatted") != "false"


def _key(resource: Element) -> _ResourceKey:
    name = resource.attributes.get("name", "")
    product = resource.attributes.get("product", "")
    return _ResourceKey(resource.name, name, product)


def _all_text(element: Element) -> str:
    texts = []
    for node in element.children:
        if isinstance(node, Text):
            texts.append(node.text)
        elif isinstance(node, Element):
            texts.append(_all_text(node))
    return " ".join(texts)
