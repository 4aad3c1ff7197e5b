"""Edits a catalogue in place: it adds, replaces and removes entries, and keeps all other bytes.

A format gives its file as a tree of `Node`s, whose leaves are the entries. That is all it must do.
A new entry is copied from the fresh translation, and goes after the one that it follows there.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from lenbeam.formats.outline import LINE_END, Block, Merged, MergedBlock, MergeError, Outline
from lenbeam.formats.splice import Edit, Splicer

Key = tuple[Hashable, ...]


@dataclass(slots=True, eq=False)
class Node:
    """An entry, which has a block, or a group of entries.

    Attributes:
        name: What tells it from its siblings.
        indent: The white space before it, with any line ends.
        inner_start: In a group, where a first child would go.
        closing_tag: What a group such as <g/> needs once it has children.
        kind: Groups of different kinds, such as a list and an object, cannot share children.
        separator_at: The place of the separator that follows it, if one does.
        after: Where a next sibling goes, if that is not `end`: past a comment on its line.
        is_bare: Whether a group holds nothing but its children, and so may go with them.
    """

    name: Hashable
    line: int
    start: int
    end: int
    indent: str = ""
    block: Block | None = None
    children: "list[Node]" = field(default_factory=list)
    inner_start: int = 0
    closing_tag: str = ""
    kind: str = ""
    separator_at: int | None = None
    after: int | None = None
    is_bare: bool = True
    key: Key = ()

    def entries(self) -> "Iterator[Node]":
        if self.block:
            yield self
        for child in self.children:
            yield from child.entries()


class Catalogue(Outline):
    """The text is a string, or UTF-8 if the ranges count bytes."""

    has_keys = True
    separator = ""  # It follows each child but the last.
    least_indent = ""  # Between two children.

    def __init__(self, text: str | bytes, root: Node, bom: str = "") -> None:
        self.text = text
        self.root = root
        _give_keys(root)
        super().__init__([node.block for node in root.entries() if node.block], head=bom)

    def merged(self, fresh: Self, merged: Merged) -> str:
        editor = _Editor(self, fresh, merged)
        edits = [*self._other_edits(fresh), *editor.edits(self.root, fresh.root)]
        return self._head + Splicer(self.text, edits).copy()

    def entry_text(self, entry: MergedBlock) -> str:
        """Returns an entry whose parts have changed. Its key may have changed too."""
        return "".join(part.raw for part in entry.parts)

    def moved(self, text: str, old_indent: str, new_indent: str) -> str:
        """Returns a new child as it must be where its first line is indented otherwise."""
        return text

    def obsolete_text(self, block: Block) -> str:
        """Returns the comment that an entry becomes, in a format that `keeps_obsolete`."""
        raise NotImplementedError

    def _other_edits(self, fresh: Self) -> list[Edit]:
        """Returns what the new entries need outside themselves, such as a declaration."""
        return []

    def newline(self) -> str:
        head = self.text[:10_000]
        return "\r\n" if b"\r\n" in (head.encode() if isinstance(head, str) else head) else "\n"


def _give_keys(group: Node) -> None:
    """Of two siblings with one name, the last one counts, so the others get numbers."""
    seen = Counter[Hashable]()
    for child in reversed(group.children):
        name = (child.name, seen[child.name]) if seen[child.name] else child.name
        seen[child.name] += 1
        child.key = (*group.key, name)
        if child.block:
            child.block.key = child.key
        _give_keys(child)


class _Editor:
    def __init__(self, output: Catalogue, fresh: Catalogue, merged: Merged) -> None:
        self._output = output
        self._newline = output.newline()
        self._obsolete = set(merged.obsolete)
        self._staying: dict[Block, MergedBlock] = {}  # By the output's block.
        self._coming: dict[Block, MergedBlock] = {}  # By the fresh one.
        self._renamed: set[Block] = set()  # The output's, if they stay in their group.
        for entry in merged.blocks:
            if entry.old and (entry.new is None or entry.new.key == entry.old.key):
                self._staying[entry.old] = entry
            elif entry.new:
                self._coming[entry.new] = entry
                if entry.old and entry.old.key[:-1] == entry.new.key[:-1]:
                    self._renamed.add(entry.old)
        fresh_edits = [
            Edit(node.start, node.end, output.entry_text(self._coming[node.block]))
            for node in fresh.root.entries()
            if node.block in self._coming
        ]
        self._fresh = Splicer(fresh.text, fresh_edits)

    def edits(self, group: Node, fresh_group: Node | None) -> Iterator[Edit]:
        """Yields the edits within a group of the output."""
        fresh_children = {child.key: child for child in fresh_group.children} if fresh_group else {}
        kept = []
        for child in group.children:
            partner = fresh_children.get(child.key)
            is_alike = partner is not None and _are_alike(child, partner)
            if self._goes(child, is_in_source=is_alike):
                yield from self._removal(child)
                continue
            if partner and not is_alike and self._brings_entries(partner):
                raise MergeError(f"line {child.line} is not laid out as it is in the source")
            kept.append(child)
            yield from self._child_edits(child, partner if is_alike else None)
        yield from self._insertions(group, kept, list(fresh_children.values()))

    def _goes(self, node: Node, *, is_in_source: bool) -> bool:
        if node.block:
            return node.block not in self._staying and node.block not in self._obsolete
        if is_in_source or not node.is_bare or not node.children:
            return False
        return all(self._goes(child, is_in_source=False) for child in node.children)

    def _removal(self, node: Node) -> Iterator[Edit]:
        """A comment after it keeps its line, unless the entry comes back here under a new name."""
        end = node.end + (node.separator_at == node.end)
        comment = self._output.text[end : node.after or end].lstrip()
        is_own_line = "\n" in node.indent and node.separator_at in (None, node.end)
        if comment and node.after and is_own_line and node.block not in self._renamed:
            yield Edit(node.start, node.after - len(comment), "")
        else:
            yield Edit(node.start - len(node.indent), node.end, "")
            yield from _without_separator(node)

    def _brings_entries(self, fresh: Node) -> bool:
        return any(node.block in self._coming for node in fresh.entries())

    def _child_edits(self, child: Node, partner: Node | None) -> Iterator[Edit]:
        block = child.block
        if block is None:
            yield from self.edits(child, partner)
        elif block in self._obsolete:
            yield Edit(child.start, child.end, self._in_style(self._output.obsolete_text(block)))
        else:
            entry = self._staying[block]
            comes_to_life = block.is_obsolete and entry.new is not None
            if comes_to_life or entry.parts != block.parts:
                yield Edit(child.start, child.end, self._in_style(self._output.entry_text(entry)))

    def _insertions(
        self, group: Node, kept: Sequence[Node], fresh_children: Sequence[Node]
    ) -> Iterator[Edit]:
        """Adds the new children, and gives each child but the last a separator."""
        separator = self._output.separator
        followers = self._followers(kept, fresh_children)
        last = kept[-1] if kept else None
        for previous in [None, *kept]:
            texts = [self._new_child(group, previous, child) for child in followers[previous]]
            text = separator.join(texts)
            if texts and previous is not last:
                text += separator
            if texts and not group.children:
                yield self._filling(group, text)
                return
            if previous is None:
                position = group.inner_start
                if kept and not kept[0].indent:
                    text += self._in_style(self._output.least_indent)
            else:
                yield from self._separator_edits(previous, bool(texts) or previous is not last)
                position = previous.end if previous.after is None else previous.after
            if texts:
                yield Edit(position, position, text)

    def _filling(self, group: Node, text: str) -> Edit:
        """Gives an empty group children. If they have lines of their own, so has its end."""
        position = group.inner_start
        following = self._output.text[position : position + 1]
        if "\n" in text and (group.closing_tag or following.strip()):
            text += self._newline + group.indent.rpartition("\n")[2]
        if group.closing_tag:
            return Edit(group.end - len("/>"), group.end, f">{text}{group.closing_tag}")
        return Edit(position, position, text)

    def _followers(
        self, kept: Sequence[Node], fresh_children: Sequence[Node]
    ) -> dict[Node | None, list[Node]]:
        """Returns the new children by the kept one that they follow, or by None."""
        kept_by_key = {child.key: child for child in kept}
        followers: dict[Node | None, list[Node]] = {child: [] for child in [None, *kept]}
        previous = None
        for child in fresh_children:
            old = kept_by_key.get(child.key)
            if old is None and self._brings_entries(child):
                followers[previous].append(child)
            elif old and not (old.block and old.block.is_obsolete):
                previous = old
        return followers

    def _new_child(self, group: Node, previous: Node | None, child: Node) -> str:
        """It is indented as its new siblings are, if they have lines of their own."""
        sibling = previous or next(iter(group.children), None)
        breaks = child.indent.rstrip(" \t")
        indent = child.indent or self._output.least_indent
        if sibling and breaks and "\n" in sibling.indent:
            indent = breaks + sibling.indent.rpartition("\n")[2]
        text = self._output.moved(self._fresh.copy(child.start, child.end), child.indent, indent)
        return self._in_style(indent + text)

    def _separator_edits(self, node: Node, has_next: bool) -> Iterator[Edit]:
        if has_next and node.separator_at is None and self._output.separator:
            yield Edit(node.end, node.end, self._output.separator)
        elif not has_next:
            yield from _without_separator(node)

    def _in_style(self, text: str) -> str:
        return LINE_END.sub(self._newline, text)


def _are_alike(node: Node, other: Node) -> bool:
    return (node.block is None, node.kind) == (other.block is None, other.kind)


def _without_separator(node: Node) -> Iterator[Edit]:
    if node.separator_at is not None:
        yield Edit(node.separator_at, node.separator_at + 1, "")
