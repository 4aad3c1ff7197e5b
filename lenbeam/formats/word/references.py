"""What a paragraph refers to in its package: links, pictures, styles, lists and notes.

Two packages number these differently, so a paragraph needs new numbers to go from one to the other.
"""

import functools
import posixpath
import re
from typing import NamedTuple

import xxhash

from lenbeam.formats.outline import MergeError
from lenbeam.formats.word.atoms import attribute
from lenbeam.formats.word.package import CONTENT_TYPES, WordPackage
from lenbeam.formats.xml_source import Element, XmlSource, quoted_value, with_namespaces_of

STYLE_REFERENCES = "pStyle", "rStyle", "tblStyle"
NOTE_REFERENCES = {  # With the element that each leads to.
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    "commentReference": "comment",
}

_TAG = re.compile(r"<(?:\w+:)?(?P<name>\w+)\s[^<>]*>")
_RELATIONSHIP_ID = re.compile(r'(?<=\sr:)(\w+)="([^"]*)"')
_VALUE = re.compile(r'(?<=:val=")[^"]*')
_NO_RELATIONSHIPS = (
    b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
)


class _Relationship(NamedTuple):
    kind: str
    target: str  # An address, or the name of a part.
    is_external: bool


class References:
    def __init__(self, package: WordPackage, parts: dict[str, XmlSource]) -> None:
        self._package = package
        self._parts = parts
        self._relationships = functools.cache(self._read_relationships)
        self._styles_name = next((n for n in parts if parts[n].root.name == "styles"), "")
        styles = parts[self._styles_name].root.elements("style") if self._styles_name else []
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._style_ids = {self.style_name(style_id): style_id for style_id in self._styles}
        self._appended: dict[str, list[str]] = {}  # To the root of each of those parts.
        self._new_parts: dict[str, bytes] = {}
        self._lenders: dict[str, XmlSource] = {}  # The part from which each has got some XML.

    @staticmethod
    def is_relationship(attribute_key: str) -> bool:
        return attribute_key.partition(" ")[0].endswith("/relationships")

    def target_of(self, part: str, relationship_id: str) -> str:
        """Returns the same in any package: a link's address, or a hash of a picture."""
        relationship = self._relationships(part).get(relationship_id)
        if relationship is None:
            return ""
        if relationship.is_external:
            return relationship.target
        if relationship.kind.endswith("/image"):
            return xxhash.xxh3_64_hexdigest(self._package.content(relationship.target) or b"")
        return relationship.target

    def style_name(self, style_id: str) -> str:
        """Word renames the ids in its own language: Heading1 is berschrift1 in German."""
        style = self._styles.get(style_id)
        name = style.first("name") if style else None
        return (attribute(name) if name else style_id).lower()

    def is_shared(self, part: str, element: Element, other: "References") -> bool:
        """Tells whether the other package also has the note or the picture that it refers to."""
        if element.name in NOTE_REFERENCES:
            return self._note_ids(element.name) == other._note_ids(element.name)
        for key, value in element.attributes.items():
            relationship = self.is_relationship(key) and self._relationships(part).get(value)
            if relationship and not relationship.is_external:
                target = self.target_of(part, value)
                return any(other._id_of(name, target) for name in other._parts)
        return True

    def adopted(self, part: str, xml: str, other: "References", other_part: str) -> str:
        """Returns XML from the other package as it must be in this one, and fetches its needs."""
        lender = other._parts[other_part]
        if lender.root.name != self._parts[part].root.name:
            raise MergeError("its headers, footers or notes are not those of the source")
        self._lenders[part] = lender

        def relationship(match: re.Match[str]) -> str:
            return f'{match[1]}="{self._adopt_relationship(part, other, other_part, match[2])}"'

        def tag(match: re.Match[str]) -> str:
            name = match["name"]
            if name in STYLE_REFERENCES:
                return _VALUE.sub(lambda value: self._adopt_style(other, value[0]), match[0])
            if name in NOTE_REFERENCES and self._note_ids(name) != other._note_ids(name):
                raise MergeError("its notes or comments are not numbered as those of the source")
            if name == "numId":
                self._check_list(match[0])
            return _RELATIONSHIP_ID.sub(relationship, match[0])

        return _TAG.sub(tag, xml)

    def packed(self, texts: dict[str, str]) -> bytes:
        """Returns the package with those parts replaced, and with all that they have adopted."""
        texts = texts | {name: self._with_appended(name) for name in self._appended}
        contents = dict(self._new_parts)
        for name, text in texts.items():
            lender = self._lenders.get(name)
            contents[name] = (with_namespaces_of(lender, text) if lender else text).encode()
        return self._package.packed_with(contents)

    def _with_appended(self, name: str) -> str:
        xml = XmlSource(name, self._package.content(name) or _NO_RELATIONSHIPS)
        edit = xml.set_content(xml.root, xml.content(xml.root) + "".join(self._appended[name]))
        return xml.raw(0, edit.start) + edit.new + xml.raw(edit.end, len(xml.data))

    def _append(self, name: str, xml: str) -> None:
        self._appended.setdefault(name, []).append(xml)

    def _read_relationships(self, part: str) -> dict[str, _Relationship]:
        name = _relationships_name(part)
        xml = XmlSource(name, self._package.content(name) or _NO_RELATIONSHIPS)
        relationships = {}
        for element in xml.root.elements():
            attributes = element.attributes
            target = attributes.get("Target", "")
            is_external = attributes.get("TargetMode") == "External"
            if not is_external:
                target = posixpath.normpath(posixpath.join(posixpath.dirname(part), target))
                target = target.lstrip("/")
            relationship = _Relationship(attributes.get("Type", ""), target, is_external)
            relationships[attributes.get("Id", "")] = relationship
        return relationships

    def _id_of(self, part: str, target: str) -> str | None:
        ids = self._relationships(part)
        return next((each for each in ids if self.target_of(part, each) == target), None)

    def _adopt_relationship(
        self, part: str, other: "References", other_part: str, other_id: str
    ) -> str:
        relationship = other._relationships(other_part).get(other_id)
        if relationship is None:
            return other_id
        target = other.target_of(other_part, other_id)
        own_id = self._id_of(part, target)
        if own_id:
            return own_id

        own_id = f"rId{xxhash.xxh32_intdigest(target.encode())}"
        mode = ' TargetMode="External"'
        if not relationship.is_external:
            target = "/" + self._adopt_picture(other, relationship, target)
            mode = ""
        kind = quoted_value(relationship.kind)
        xml = f'<Relationship Id="{own_id}" Type={kind} Target={quoted_value(target)}{mode}/>'
        if xml not in self._appended.get(_relationships_name(part), ()):
            self._append(_relationships_name(part), xml)
        return own_id

    def _adopt_picture(self, other: "References", relationship: _Relationship, digest: str) -> str:
        """Returns its name in this package."""
        if not relationship.kind.endswith("/image"):
            raise MergeError("the source has a new chart, header, footer or embedded file")
        name = f"word/media/image-{digest}{posixpath.splitext(relationship.target)[1]}"
        if name not in self._new_parts and self._package.content(name) is None:
            self._new_parts[name] = other._package.content(relationship.target) or b""
            kind = quoted_value(other._package.content_type(relationship.target))
            override = f"<Override PartName={quoted_value(f'/{name}')} ContentType={kind}/>"
            self._append(CONTENT_TYPES, override)
        return name

    def _adopt_style(self, other: "References", other_id: str) -> str:
        name = other.style_name(other_id)
        style = other._styles.get(other_id)
        if name not in self._style_ids and style and self._styles_name:
            lender = self._lenders[self._styles_name] = other._parts[other._styles_name]
            self._append(self._styles_name, lender.raw(style.start, style.end))
            self._style_ids[name] = other_id
        return quoted_value(self._style_ids.get(name, other_id))[1:-1]

    def _check_list(self, tag: str) -> None:
        number = _VALUE.search(tag)
        numbering = self._package.content("word/numbering.xml") or b""
        if number and number[0] != "0" and f'numId="{number[0]}"'.encode() not in numbering:
            raise MergeError("the source has a new list")

    def _note_ids(self, reference: str) -> list[str]:
        kind = NOTE_REFERENCES[reference]
        notes = [note for xml in self._parts.values() for note in xml.root.elements(kind)]
        return [attribute(note, "id") for note in notes if not attribute(note, "type")]


def _relationships_name(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
