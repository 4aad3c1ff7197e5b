"""YAML as entries to edit in place.

A collection in brackets is one entry, and so is each item of a list, such as a message of Hugo.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Self

from lenbeam.formats.catalogue import Catalogue, Node
from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.outline import Block, Merged, MergedBlock, MergeError, Part
from lenbeam.formats.yaml_source import YamlError, YamlKind, YamlSource, YamlValue, quoted

_COLON = re.compile(r"[ \t]*+:")
_DASH = re.compile(r"(?m)^[ \t]*+(?=-(?:\s|\Z))")
_COMMENT = re.compile(r"(?:[ \t]++#[^\r\n]*+)?")
_REST_OF_LINE = re.compile(r"[^\r\n]*+")
_INDENTATION = re.compile(r"(?<=\n) *+(?=[^\r\n])")


class _Layout(NamedTuple):
    """What an entry's value needs to know of the entry that it is put into."""

    column: int
    has_comment: bool
    block_text: str | None  # The text of a block scalar, which no comment may follow.


class YamlOutline(Catalogue):
    """An entry's parts are its key with its colon, or its dash, and all that follows."""

    least_indent = "\n"

    def __init__(
        self,
        yaml: YamlSource,
        root: YamlValue | None,
        bom: str = "",
        *,
        forms: Mapping[YamlValue, Mapping[str, YamlValue]] | None = None,
    ) -> None:
        """`root` is what the language's name holds. `forms` has the target's for each plural."""
        self._yaml = yaml
        self._forms = forms or {}
        self._layouts: dict[Block, _Layout] = {}
        self.language = root.name if root else ""
        filled = [each for each in yaml.documents if each.end > each.start]
        if len(filled) > 1:
            raise MergeError("it has several documents")
        top = root or next(iter(filled), None)
        end = len(yaml.text)
        node = Node("", 1, 0, end, inner_start=end)
        if top and _is_group(top):
            node.children = self._children(top, self._key_end(top), "")
            first = node.children[0]
            node.inner_start = self._line_end(top) if root else first.start - len(first.indent)
        elif root and not root.children and not root.is_flow:
            node.inner_start = self._line_end(root)
        elif top and top.children:
            node.children = [self._entry("", top, top.start, top.start, "")]
        elif top:
            raise MergeError("it has no list of entries to add to")
        super().__init__(yaml.text, node, bom)

    def _key_end(self, value: YamlValue) -> int:
        if not value.key:
            return 0
        colon = _COLON.match(self._yaml.text, value.key.end)
        if not colon:
            raise MergeError(f"line {value.key.line} has a key that is no plain name")
        return colon.end()

    def _line_end(self, value: YamlValue) -> int:
        """Returns that of its key's line."""
        return _end_of(_REST_OF_LINE, self._yaml.text, self._key_end(value))

    def _children(self, group: YamlValue, position: int, label: str) -> list[Node]:
        """`position` is past the group's key."""
        if group.kind is YamlKind.MAPPING:
            return [self._member(name, value, label) for name, value in self._members(group)]
        items = []
        for index, item in enumerate(group.children):
            dash = _DASH.search(self._yaml.text, position)
            assert dash  # Each item of a list with no brackets has one.
            item_id = item.members().get("id")
            name = item_id.text if item_id else index
            items.append(self._entry(name, item, dash.end(), dash.end() + 1, f"{label}{name}"))
            position = item.end
        return items

    def _members(self, mapping: YamlValue) -> list[tuple[str, YamlValue]]:
        """The forms of a plural are those that the translation has, in its order."""
        forms = self._forms.get(mapping)
        if forms is None:
            return [(child.name, child) for child in mapping.children]
        own = mapping.members()
        members = []
        for name, value in own.items():
            if name == "other":
                members += [(new, source) for new, source in forms.items() if new not in own]
            if name in forms or name not in plurals.CATEGORIES:
                members.append((name, forms.get(name, value)))
        return members

    def _member(self, name: str, value: YamlValue, label: str) -> Node:
        assert value.key
        start = value.key.start
        if not _is_group(value):
            return self._entry(name, value, start, self._key_end(value), label + name)
        node = self._node(name, value, start)
        node.kind = value.kind.name
        node.inner_start = self._line_end(value)
        node.children = self._children(value, node.inner_start, f"{label}{name}.")
        node.is_bare = "#" not in self._yaml.text[start : value.end] and not value.has_anchor
        return node

    def _node(self, name: str | int, value: YamlValue, start: int) -> Node:
        text = self._yaml.text
        indent_start = start
        while indent_start and text[indent_start - 1] in " \t\r\n":
            indent_start -= 1
        line = value.key.line if value.key else value.line
        node = Node(name, line, start, value.end, text[indent_start:start])
        node.after = _end_of(_COMMENT, text, value.end)
        return node

    def _entry(
        self, name: str | int, value: YamlValue, start: int, middle: int, label: str
    ) -> Node:
        text = self._yaml.text
        node = self._node(name, value, start)
        content = _content(value)
        key = Part(0, 0, text[start:middle], repr(name) if value.key else "", words="")
        raw = text[middle : value.end]
        words = content if value.kind is YamlKind.SCALAR else raw.strip()
        part = Part(value.start, value.end, raw, content, is_text=True, words=words)
        node.block = Block(node.line, [key, part], label=label)
        block_text = value.text if value.style in ("|", ">") else None
        self._layouts[node.block] = _Layout(
            self._yaml.column(start), node.after != node.end, block_text
        )
        return node

    def merged(self, fresh: Self, merged: Merged) -> str:
        """In YAML a slip of layout changes a value, so the result is read again."""
        self._layouts |= fresh._layouts
        text = super().merged(fresh, merged)
        try:
            documents = YamlSource("", text.removeprefix(self._head)).documents
        except YamlError as error:
            raise MergeError(f"its layout has no place for the changes: {error.cause}") from None
        held = Counter(_content(value) for document in documents for value in document.walk())
        wanted = Counter(entry.parts[-1].content for entry in merged.blocks)
        if wanted - held:
            raise MergeError("its layout has no place for the changes")
        return text

    def entry_text(self, entry: MergedBlock) -> str:
        key, value = entry.parts
        stays = entry.old and (entry.new is None or entry.new.key == entry.old.key)
        holder = entry.old if stays else entry.new
        origin = entry.new if entry.is_fresh(value) else entry.old
        assert holder and origin
        old, new = self._layouts[origin], self._layouts[holder]
        if old.block_text is not None and new.has_comment:
            return f"{key.raw} {quoted(old.block_text)}"
        return key.raw + _shifted(value.raw, new.column - old.column)

    def moved(self, text: str, old_indent: str, new_indent: str) -> str:
        old, new = (len(indent.rpartition("\n")[2]) for indent in (old_indent, new_indent))
        return _shifted(text, new - old)

    def has_other_placeholders(self, block: Block, source: Block) -> bool:
        """The form of a plural may leave its number out."""
        texts = [each.parts[-1].readable() for each in (block, source)]
        if source.key[-1] in plurals.CATEGORIES or icu.has_choice(texts[1]):
            return False
        names, source_names = (placeholders.names_in(text, placeholders.YAML) for text in texts)
        return names != source_names


def _is_group(value: YamlValue) -> bool:
    return bool(value.children) and not value.is_flow


def _content(value: YamlValue) -> str:
    """Returns the same however it is laid out. A block may lose its last line end to the file's."""
    if value.kind is YamlKind.SCALAR:
        is_null = not value.is_string and value.text in ("~", "null")
        return "" if is_null else value.text.rstrip("\n")
    if value.kind is YamlKind.ALIAS:
        return f"*{value.text}"
    return repr([(child.name, _content(child)) for child in value.children])


def _shifted(text: str, columns: int) -> str:
    """Indents each line after the first by that much more."""
    return _INDENTATION.sub(lambda spaces: " " * (len(spaces[0]) + columns), text)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
