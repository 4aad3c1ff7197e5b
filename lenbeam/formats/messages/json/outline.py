"""JSON as entries to edit in place. Each string, number or truth value is one."""

from collections.abc import Callable, Mapping

from lenbeam.formats.catalogue import Catalogue, Node
from lenbeam.formats.messages import icu, placeholders
from lenbeam.formats.messages.json.source import JsonPath, JsonSource, JsonValue
from lenbeam.formats.messages.plurals import CATEGORIES
from lenbeam.formats.outline import Block, Part


class JsonOutline(Catalogue):
    """An entry's parts are its key and its value."""

    separator = ","

    def __init__(
        self,
        json: JsonSource,
        bom: str = "",
        *,
        replaced: Mapping[JsonPath, Mapping[str, JsonValue]] | None = None,
        is_optional: Callable[[JsonPath], bool] = lambda path: False,
    ) -> None:
        """`replaced` has the members that a translation has in the place of some of the file's."""
        self._json = json
        self._replaced = replaced or {}
        self._is_optional = is_optional
        locale = json.root.children.get("@@locale")
        self.language = (locale and locale.text) or ""
        whole = self._node("", (), json.root)
        super().__init__(json.text, Node("", 1, 0, len(json.text), children=[whole]), bom)

    def _node(self, name: str | int, path: JsonPath, value: JsonValue) -> Node:
        json = self._json
        start = value.key_start if value.key_end else value.start
        node = Node(name, value.line, start, value.end, json.indent(start))
        node.separator_at = json.comma_after(value)
        node.after = json.end_of_member(value)
        if json.text[value.start] in "{[":
            node.kind = json.text[value.start]
            node.inner_start = value.start + 1
            node.children = self._children(path, value)
            node.is_bare = not json.has_comment_between(start, value.end)
            return node

        raw = json.raw(value)
        content = value.text if value.text is not None else raw.replace("null", "")
        key = Part(
            0, 0, json.text[start : value.start], repr(name) if value.key_end else "", words=""
        )
        parts = [key, Part(value.start, value.end, raw, content, is_text=True, words=content)]
        label = ".".join(map(str, path))
        node.block = Block(value.line, parts, label=label, is_optional=self._is_optional(path))
        return node

    def _children(self, path: JsonPath, parent: JsonValue) -> list[Node]:
        children = []
        members = [*parent.shadowed, *parent.children.items()]
        for key, value in sorted(members, key=lambda member: member[1].start):
            others = self._replaced.get((*path, key)) if value is parent.children[key] else None
            for name, source in [(key, value)] if others is None else others.items():
                children.append(self._node(name, (*path, name), source))
        return children

    def has_other_placeholders(self, block: Block, source: Block) -> bool:
        """The form of a plural may leave its number out."""
        texts = [each.parts[-1].content for each in (block, source)]
        if str(source.key[-1]).rpartition("_")[2] in CATEGORIES or icu.has_choice(texts[1]):
            return False
        names, source_names = (placeholders.names_in(text, placeholders.USUAL) for text in texts)
        return names != source_names
