"""Android's string resources: strings, string arrays and plurals."""

from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.messages import android_text, plurals
from lenbeam.formats.messages.base import AppStrings, CatalogueMessage
from lenbeam.formats.splice import Edit, Splicer, spliced
from lenbeam.formats.xml_source import Element, Text, XmlSource
from lenbeam.pieces import Pieces, plain

_RESOURCE_KINDS = "string", "string-array", "plurals"


class _ResourceKey(NamedTuple):
    kind: str
    name: str
    product: str


class _Target(NamedTuple):
    """A <string> or an <item> of the output."""

    source: Element
    message: CatalogueMessage


class AndroidStrings(AppStrings):
    _SIGNATURE = rb"<resources"

    _xml: XmlSource
    _kept: list[Edit]  # They put the earlier translations in.
    _strings: list[_Target]
    _plurals: list[tuple[Element, dict[str, _Target]]]  # Those that get other forms.

    def _read(self) -> None:
        self._xml = _parse(self._source)
        self._kept = []
        self._strings = []
        self._plurals = []
        earlier = self._read_earlier(_parse)
        earlier_resources = {}
        if earlier:
            earlier_resources = {_key(resource): resource for resource in _translatable(earlier)}
        keys = {_key(element) for element in self._xml.root.elements()}
        self._count_dropped(len(earlier_resources.keys() - keys))

        for resource in _translatable(self._xml):
            translated = earlier_resources.get(_key(resource))
            if earlier and translated and self._still_serves(translated, resource):
                self._keep(resource, translated, earlier)
            elif resource.name == "plurals":
                self._add_plural(resource)
            elif resource.name == "string-array":
                for item in resource.elements("item"):
                    self._add_string(item, resource)
            else:
                self._add_string(resource, resource)

    def _still_serves(self, translated: Element, resource: Element) -> bool:
        content = translated.children if resource.name == "string" else translated.elements()
        if not content:
            return False
        # Items have no names, so an array that has grown or shrunk is translated again.
        is_resized = len(translated.elements()) != len(resource.elements())
        if resource.name == "string-array" and is_resized:
            return False
        source = _all_text(resource)
        translation = _all_text(translated)
        syntax = android_text.syntax_of([source, translation], is_formatted=False)
        is_form = resource.name == "plurals"
        return self._keeps(resource.line, source, translation, syntax, is_form=is_form)

    def _keep(self, resource: Element, translated: Element, earlier: XmlSource) -> None:
        self._kept.append(self._xml.set_content(resource, earlier.content(translated)))
        if not _is_formatted(translated):
            self._kept.append(self._xml.set_attribute(resource, "formatted", "false"))

    def _add_string(self, element: Element, resource: Element) -> None:
        pieces = android_text.read_pieces(self._xml, element)
        if pieces:
            syntax = android_text.syntax_of(pieces, is_formatted=_is_formatted(resource))
            message = self._message(element.line, pieces, syntax)
            self._ask(message)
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
            self._ask(message)
            targets[name] = _Target(items[branch], message)
        if {name: target.source for name, target in targets.items()} == items:
            self._strings += targets.values()  # Each item stays where it is.
        else:
            self._plurals.append((resource, targets))

    def _write(self) -> str:
        edits = self._kept.copy()
        for target in self._strings:
            edits += self._string_edits(target)
        for resource, targets in self._plurals:
            edits += self._plural_edits(resource, targets)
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
