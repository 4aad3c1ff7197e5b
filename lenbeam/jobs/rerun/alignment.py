"""Finds what has become of each row of the record: in the source, and in the output.

A row is known only by its hashes. So equal blocks are paired first, then blocks that share parts or
words, and last those that merely stand in the same place. A catalogue's keys need no guessing.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lenbeam.formats.outline import Block, Part
from lenbeam.jobs.rerun.pairing import Keys, Pairing, best_pairs, without_crossings
from lenbeam.jobs.rerun.record import MARK_DIGITS, RecordedPart, Row, all_marks, hash_of, marks_of

# Likeness is about the share of a row's marks that a block has.
ALIKE_IN_PLACE = 0.3
ALIKE_ANYWHERE = 0.6
LEAST_MARKS_TO_MOVE = 3
MOST_ROWS_BETWEEN = 2  # Two that a person has joined, after deleting those between them.
SHARED_PART = 0.5  # What it adds that two blocks alone have some part, such as a cue's timing.


class Group(NamedTuple):
    """Rows, and the output's blocks that they have become. Most have one of each."""

    rows: list[int]
    blocks: list[int]


class _Hashed(NamedTuple):
    """A row as the source had it or as it was written, or a block."""

    parts: tuple[str, ...]
    texts: tuple[str, ...]

    @classmethod
    def of_block(cls, block: Block) -> "_Hashed":
        hashes = [hash_of(part.content) for part in block.parts]
        return cls._of(hashes, [part.is_text for part in block.parts])

    @classmethod
    def of_source(cls, row: Row) -> "_Hashed":
        return cls._of([part.source for part in row.parts], [part.is_text for part in row.parts])

    @classmethod
    def of_written(cls, row: Row) -> "_Hashed":
        return cls._of([part.written for part in row.parts], [part.is_text for part in row.parts])

    @classmethod
    def _of(cls, hashes: list[str], are_texts: list[bool]) -> "_Hashed":
        return cls(tuple(hashes), tuple(itertools.compress(hashes, are_texts)))


def has_same_source(row: Row, block: Block) -> bool:
    return _Hashed.of_source(row).parts == _Hashed.of_block(block).parts


def has_same_texts(row: Row, block: Block) -> bool:
    return _Hashed.of_source(row).texts == _Hashed.of_block(block).texts


def is_edited(rows: Sequence[Row], block: Block) -> bool:
    """Tells whether the output's block has anything to read that lenbeam did not write there."""
    written = {part.written for row in rows for part in row.parts}
    parts = [part for part in block.parts if hash_of(part.content) not in written]
    return any(part.readable().strip() for part in parts)


def pair_with_source(rows: Sequence[Row], blocks: Sequence[Block]) -> Pairing:
    left = list(map(_Hashed.of_source, rows))
    right = list(map(_Hashed.of_block, blocks))
    pairing = _pair_same_texts(left, right)
    for lefts, rights in pairing.gaps():
        pairing.add(_by_shared_parts({i: left[i] for i in lefts}, {i: right[i] for i in rights}))
    lefts, rights = pairing.unpaired()
    pairing.add(_by_shared_texts({i: left[i] for i in lefts}, {i: right[i] for i in rights}))
    _pair_same_markup(pairing, left, right)
    pairing.pair_by_place(_kinds(left), _kinds(right))
    return pairing


def groups_in_output(rows: Sequence[Row], blocks: Sequence[Block]) -> dict[int, Group]:
    """Returns the group of each row, except those that a person has deleted."""
    return _OutputAlignment(rows, blocks).groups


class _OutputAlignment:
    def __init__(self, rows: Sequence[Row], blocks: Sequence[Block]) -> None:
        self._left = list(map(_Hashed.of_written, rows))
        self._right = list(map(_Hashed.of_block, blocks))
        self._pairing = _pair_same_texts(self._left, self._right)
        self.groups: dict[int, Group] = {}

        lefts, rights = self._unpaired_texts(*self._pairing.unpaired())
        self._row_marks = {index: set(rows[index].marks()) for index in lefts}
        self._row_sizes = {index: len(rows[index].marks()) for index in lefts}
        self._block_marks: dict[int, set[str]] = {}
        self._block_sizes: dict[int, int] = {}
        for index in rights:
            texts = blocks[index].texts()
            self._block_marks[index] = all_marks(" ".join(part.readable() for part in texts))
            self._block_sizes[index] = len("".join(map(marks_of, texts))) // MARK_DIGITS
        self._pair_corrected()
        _pair_same_markup(self._pairing, self._left, self._right)
        self._pair_rewritten()
        for row, block in self._pairing.right_of.items():
            self.groups.setdefault(row, Group([row], [block]))

    def _unpaired_texts(self, lefts: list[int], rights: list[int]) -> tuple[list[int], list[int]]:
        return (
            [index for index in lefts if self._left[index].texts],
            [index for index in rights if self._right[index].texts],
        )

    def _pair_corrected(self) -> None:
        for gap in self._pairing.gaps():
            lefts, rights = self._unpaired_texts(*gap)
            pairs = without_crossings(self._alike(lefts, rights, ALIKE_IN_PLACE))
            self._pairing.add(pairs)
            self._find_splits_and_joins(pairs, lefts, rights)
        lefts, rights = self._unpaired_texts(*self._pairing.unpaired())
        lefts = [index for index in lefts if len(self._row_marks[index]) >= LEAST_MARKS_TO_MOVE]
        self._pairing.add(self._alike(lefts, rights, ALIKE_ANYWHERE))

    def _alike(self, lefts: list[int], rights: list[int], least: float) -> list[tuple[int, int]]:
        left_parts, right_parts = _parts_of_one(
            {index: self._left[index] for index in lefts},
            {index: self._right[index] for index in rights},
        )

        def likeness(row: int, block: int) -> float:
            marks = self._row_marks[row]
            share = len(marks & self._block_marks[block]) / max(len(marks), 1)
            # A heading's one word may well be in a long paragraph too.
            sizes = self._row_sizes[row], self._block_sizes[block]
            proportion = min(sizes) / max(*sizes, 1)
            shared_parts = len(left_parts[row] & right_parts[block])
            return share * math.sqrt(proportion) + SHARED_PART * shared_parts

        left_tokens = {index: self._row_marks[index] | left_parts[index] for index in lefts}
        right_tokens = {index: self._block_marks[index] | right_parts[index] for index in rights}
        return best_pairs(left_tokens, right_tokens, likeness, least)

    def _find_splits_and_joins(
        self, pairs: list[tuple[int, int]], lefts: list[int], rights: list[int]
    ) -> None:
        """Adds to each pair the unpaired neighbours that have the rest of its words."""
        left_places = {index: place for place, index in enumerate(lefts)}
        right_places = {index: place for place, index in enumerate(rights)}
        for row, block in pairs:
            group = self.groups[row] = Group([row], [block])
            for step in 1, -1:
                place = right_places[block] + step
                while 0 <= place < len(rights) and self._add_split_off(group, rights[place]):
                    place += step
                place = left_places[row]
                misses = 0
                while 0 <= (place + step) < len(lefts) and misses <= MOST_ROWS_BETWEEN:
                    place += step
                    if lefts[place] in self._pairing.right_of:
                        break
                    misses += not self._add_joined(group, lefts[place])
            group.rows.sort()
            group.blocks.sort()

    def _add_split_off(self, group: Group, block: int) -> bool:
        if block in self._pairing.left_of or block in self._pairing.excluded_right:
            return False
        marks = set().union(*(self._row_marks[row] for row in group.rows))
        missing = marks.difference(*(self._block_marks[each] for each in group.blocks))
        if not missing & self._block_marks[block]:
            return False
        group.blocks.append(block)
        self._pairing.excluded_right.add(block)
        return True

    def _add_joined(self, group: Group, row: int) -> bool:
        if row in self._pairing.excluded_left:
            return False
        marks = self._row_marks[row].difference(*(self._row_marks[each] for each in group.rows))
        missing = marks.difference(*(self._block_marks[each] for each in group.blocks))
        if not marks or len(missing) > len(marks) / 2:
            return False
        group.rows.append(row)
        self.groups[row] = group
        self._pairing.excluded_left.add(row)
        return True

    def _pair_rewritten(self) -> None:
        """Where the numbers differ, nothing tells which text became which. They are one group."""
        for gap in self._pairing.gaps():
            lefts, rights = self._unpaired_texts(*gap)
            if len(lefts) == len(rights):
                self._pairing.add(zip(lefts, rights, strict=True))
            elif lefts and rights:
                self.groups |= dict.fromkeys(lefts, Group(lefts, rights))
                self._pairing.excluded_left.update(lefts)
                self._pairing.excluded_right.update(rights)
        for lefts, rights in self._pairing.gaps():
            lefts = [index for index in lefts if not self._left[index].texts]
            rights = [index for index in rights if not self._right[index].texts]
            if len(lefts) == len(rights):
                self._pairing.add(zip(lefts, rights, strict=True))


def _kinds(blocks: Sequence[_Hashed]) -> Keys:
    return [bool(block.texts) for block in blocks]


def _pair_same_texts(left: Sequence[_Hashed], right: Sequence[_Hashed]) -> Pairing:
    """Pairs the blocks whose texts are equal. Their markup decides among several."""
    pairing = Pairing(len(left), len(right))
    wholes = [[block.parts if block.texts else None for block in side] for side in (left, right)]
    texts = [[block.texts or None for block in side] for side in (left, right)]
    for keys in wholes, texts:
        pairing.pair_equal(*keys)
    for keys in wholes, texts:
        pairing.pair_moved(*keys)
    return pairing


def _pair_same_markup(pairing: Pairing, left: Sequence[_Hashed], right: Sequence[_Hashed]) -> None:
    """Markup such as </div> is everywhere, so it counts as moved only along with a neighbour."""
    keys = [[None if block.texts else block.parts for block in side] for side in (left, right)]
    pairing.pair_equal(*keys)
    counts = Counter(keys[0] + keys[1])
    pairing.pair_moved(*([key if counts[key] == 2 else None for key in side] for side in keys))
    pairing.pair_neighbours([block.parts for block in left], [block.parts for block in right])


def _parts_of_one(*sides: dict[int, _Hashed]) -> list[dict[int, set[str]]]:
    """Returns, for each side, the parts of each block that no other block of that side has."""
    results = []
    for side in sides:
        counts = Counter(part for block in side.values() for part in set(block.parts))
        counts[hash_of("")] = 0
        parts = {
            i: {part for part in block.parts if counts[part] == 1} for i, block in side.items()
        }
        results.append(parts)
    return results


def _by_shared_parts(left: dict[int, _Hashed], right: dict[int, _Hashed]) -> list[tuple[int, int]]:
    left_parts, right_parts = _parts_of_one(
        {index: block for index, block in left.items() if block.texts},
        {index: block for index, block in right.items() if block.texts},
    )

    def shared(row: int, block: int) -> int:
        return len(left_parts[row] & right_parts[block])

    return without_crossings(best_pairs(left_parts, right_parts, shared, least=1))


def _by_shared_texts(left: dict[int, _Hashed], right: dict[int, _Hashed]) -> list[tuple[int, int]]:
    """Finds a block that has both moved and changed, such as a table's row, by its other texts."""

    def shared(row: int, block: int) -> int:
        return len(set(left[row].texts) & set(right[block].texts))

    texts = [{index: set(block.texts) for index, block in side.items()} for side in (left, right)]
    return best_pairs(texts[0], texts[1], shared, least=1)


def pair_parts(
    hashes: Sequence[str], row: Row, parts: Sequence[Part], *, guesses_markup: bool
) -> Pairing:
    """Pairs a row's parts, which have those hashes, with a block's."""
    sides = [
        [(each, part.is_text) for each, part in zip(hashes, row.parts, strict=True)],
        [(hash_of(part.content), part.is_text) for part in parts],
    ]
    pairing = Pairing(len(hashes), len(parts))
    if sides[0] == sides[1]:
        pairing.add((index, index) for index in range(len(parts)))
        return pairing
    texts = [[each if is_text else None for each, is_text in side] for side in sides]
    pairing.pair_equal(*texts)
    pairing.pair_moved(*texts)
    pairing.pair_by_place(*([is_text or None for _, is_text in side] for side in sides))
    pairing.pair_equal(*sides)
    pairing.pair_moved(*sides)
    if guesses_markup:
        pairing.pair_by_place([0] * len(hashes), [0] * len(parts))
    return pairing


def pair_parts_in_place(row: Row, parts: Sequence[Part]) -> Pairing:
    """For a block that still has as many parts as were written. Cells may have changed places."""
    written = [part.written for part in row.parts]
    hashes = [hash_of(part.content) for part in parts]
    same = [(index, index) for index, each in enumerate(written) if each == hashes[index]]
    pairing = Pairing(len(written), len(parts))
    pairing.add(same)
    if len(same) == len(parts):
        return pairing
    pairing.pair_moved(written, hashes)
    if len(pairing.right_of) == len(same) + 1:  # One correction happens to equal another cell.
        pairing = Pairing(len(written), len(parts))
        pairing.add(same)
    pairing.add(zip(*pairing.unpaired(), strict=True))
    return pairing


class OutputEntry(NamedTuple):
    """An entry of a catalogue's output, and its row if it has one."""

    block: Block
    row: Row | None


def key_hash(block: Block) -> str:
    return hash_of(repr(block.key))


def with_their_rows(
    blocks: Sequence[Block], rows: Sequence[Row], sources: Sequence[Block]
) -> list[OutputEntry]:
    """Gives each of the output's entries the row of its key, or else the row of its texts.

    Other tools put lenbeam's texts under new keys. An editor renames a key in every language, and
    msgmerge copies a fuzzy entry to each new source that looks like its own. Such a text is still
    the translation of its row's source.
    """
    rows_by_key = {row.place: row for row in rows}
    sources_by_key = {source.key: source for source in sources}
    live_keys = {key_hash(block) for block in [*blocks, *sources]}
    rows_by_texts = {_Hashed.of_written(row).texts: row for row in rows if row.has_text()}
    entries = []
    for block in blocks:
        row = None if block.is_obsolete else rows_by_key.get(key_hash(block))
        if row is None and block.key in sources_by_key and not block.is_obsolete:
            other = rows_by_texts.get(_Hashed.of_block(block).texts)
            # A person may choose the same word. Only gettext and XLIFF mark a text as a draft.
            if other and (other.place not in live_keys or block.origin is not None):
                row = _with_markup_of(other, block, sources_by_key[block.key])
        entries.append(OutputEntry(block, row))
    return entries


def _with_markup_of(row: Row, block: Block, source: Block) -> Row:
    """Returns the row's texts within the markup, such as a key, that both blocks have."""
    texts = (part for part in row.parts if part.is_text)
    source_contents = {part.content for part in source.parts}
    parts = []
    for part in block.parts:
        if part.is_text:
            parts.append(next(texts))
        elif part.content in source_contents:
            parts.append(as_it_is(part))
    return Row(row.place, parts)


def as_it_is(source: Part) -> RecordedPart:
    return RecordedPart(hash_of(source.content), hash_of(source.content), source.is_text)


def pair_entries(
    sources: Sequence[Block], entries: Sequence[OutputEntry]
) -> dict[Block, OutputEntry]:
    """Returns the output's entry for each of the source's that has one, under any key."""
    by_key = {entry.block.key: entry for entry in entries}
    paired = {}
    others = []
    for source in sources:
        entry = by_key.get(source.key)
        if entry and is_translation_of(entry, source):
            paired[source] = by_key.pop(source.key)
        else:
            others.append(source)

    # Of several with one source text, a corrected one is the first to get the new key.
    spare = [entry for entry in by_key.values() if not entry.block.is_obsolete]
    spare.sort(key=lambda entry: is_edited([entry.row] if entry.row else [], entry.block))
    by_source: dict[Hashable, list[OutputEntry]] = defaultdict(list)
    for entry in spare:
        if any(part.content for part in entry.block.texts()):
            by_source[_source_of(entry)].append(entry)
    for source in others:
        texts = source.origin if source.origin is not None else _Hashed.of_block(source).texts
        if by_source[texts] and not source.is_optional:
            paired[source] = by_key.pop(by_source[texts].pop().block.key)

    for source in others:
        if source not in paired and source.key in by_key:
            paired[source] = by_key.pop(source.key)
    return paired


def is_translation_of(entry: OutputEntry, source: Block) -> bool:
    """An entry that neither has a row nor names its source can only be taken at its word."""
    if entry.block.origin is not None:
        return entry.block.origin == source.origin
    return entry.row is None or has_same_texts(entry.row, source)


def _source_of(entry: OutputEntry) -> Hashable:
    if entry.block.origin is not None:
        return entry.block.origin
    return _Hashed.of_source(entry.row).texts if entry.row else None
