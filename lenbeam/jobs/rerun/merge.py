"""The three-way merge: decides for each part whether the output's stays, or a fresh one comes.

| The source's part | The output's part is lenbeam's | It is a person's          |
|-------------------|--------------------------------|---------------------------|
| is as it was      | It stays.                      | It stays.                 |
| has changed       | It is replaced.                | It is set aside, replaced |
| is gone           | It goes.                       | It is set aside.          |

What a person has added stays where it is. All is decided before anything is translated, with the
source's own blocks and parts standing for those of its fresh translation.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Generic, TypeVar

from lenbeam.formats.outline import (
    LINE_END,
    Block,
    Merged,
    MergedBlock,
    MergeError,
    Outline,
    Part,
    count_line_ends,
)
from lenbeam.jobs.report import Outcome
from lenbeam.jobs.rerun import alignment
from lenbeam.jobs.rerun.alignment import Group, OutputEntry, as_it_is, is_edited
from lenbeam.jobs.rerun.record import PERSONS, RecordedPart, Row, hash_of, marks_of

LARGEST_GROUP = 10  # In blocks. No more is set aside for one change in the source.
LEAST_COPY = 4  # In words. A shorter text that is its source again may be a name.
LEAST_TO_REFUSE = 5  # Entries of a catalogue that a run would take away, if they are most of it.

_WORD_START = re.compile(r"(?<!\S)[^\W\d_]{2}")
_UNKNOWN = hash_of("\0")  # For a source that is known only to have been another.

Item = TypeVar("Item")


class Merge:
    """What an output is to become.

    Attributes:
        wanted: The source's parts whose fresh translation is needed, and why.
        removed: The output's blocks whose source is gone.
        set_aside: Those with a person's text that must go, for the record to keep.
        obsolete: Those that the catalogue itself keeps as comments.
        adopted: The source's entries that have no row, each with the output's entry that stays.
        strangers: The output's entries that the source is not known ever to have had.
        corrected: The output's part for each text of the source that a person has translated.
    """

    def __init__(self, source: Outline, *, renews: bool = False) -> None:
        """If it `renews`, all that lenbeam wrote is written again."""
        self._source = source
        self._renews = renews
        self._blocks: list[MergedBlock] = []
        self._kept_parts: dict[Part, RecordedPart] = {}  # By the source's part.
        self._kept_rows: dict[Block, Row | None] = {}  # With None, the block gets no row.
        self._renewed: dict[Part, Part] = {}  # The output's part for each of those.
        self.wanted: dict[Part, Outcome] = {}
        self.removed: list[Block] = []
        self.set_aside: list[Block] = []
        self.obsolete: list[Block] = []
        self.adopted: list[tuple[Block, Block]] = []
        self.strangers: list[Block] = []
        self.corrected: dict[Part, Part] = {}

    def add_document(self, output: Outline, rows: Sequence[Row], *, forced: bool) -> None:
        to_source = alignment.pair_with_source(rows, self._source.blocks)
        groups = alignment.groups_in_output(rows, output.blocks)
        unmoved = {row for row, _ in to_source.in_order()}
        sources = {row: self._source.blocks[index] for row, index in to_source.right_of.items()}
        grouped = {index for group in groups.values() for index in group.blocks}
        added = {block.index: block for block in output.blocks if block.index not in grouped}

        survivors: dict[Block, list[MergedBlock]] = {}
        for row, group in groups.items():
            if row == group.rows[0]:
                survivors |= self._merge_group(group, rows, sources, output, forced=forced)

        weave = _Weave[MergedBlock]()
        for source in self._source.blocks:
            row_index = to_source.left_of.get(source.index)
            if row_index is None:
                self._add_new(source, weave, added)
            elif row_index not in groups:
                weave.follow(self._after_deletion(rows[row_index], source))
            else:
                blocks = survivors.get(source, [])
                _place(blocks, groups[row_index], weave, added, has_moved=row_index not in unmoved)
        for index, block in added.items():
            weave.put(index, [MergedBlock(block, None, block.parts)])
        self._blocks = weave.items()

    def add_catalogue(self, output: Outline, rows: Sequence[Row], *, forced: bool) -> None:
        entries = alignment.with_their_rows(output.blocks, rows, self._source.blocks)
        paired = alignment.pair_entries(self._source.blocks, entries)
        for source in self._source.blocks:
            if source in paired:
                self._merge_entry(source, paired[source])
            elif source.is_optional:
                self._kept_rows[source] = None
            else:
                self._blocks.append(self._fresh(source, Outcome.NEW))
        replaced = [block for block in self.set_aside if not block.is_stale]

        taken = {entry.block for entry in paired.values()}
        keys = {source.key for source in self._source.blocks}
        for block, row in entries:
            if block not in taken:
                may_stay = output.keeps_obsolete and block.key not in keys
                self._without_source(block, row, as_comment=may_stay)
        if not forced:
            lost = [*replaced, *self.removed, *([] if rows else self.strangers)]
            _check_most_stays(output, lost, shares_entries=bool(paired))

    def leaves_as_it_is(self, output: Outline) -> bool:
        olds = [block.old for block in self._blocks]
        is_in_order = output.has_keys or olds == output.blocks
        return is_in_order and len(olds) == len(output.blocks) and all(map(_stays, self._blocks))

    def merged(self, fresh: Outline, *, is_unedited: bool) -> Merged:
        """Returns the blocks, with those of the fresh translation in place of the source's."""
        parts = self._fresh_parts(fresh)
        fresh_blocks = _live_blocks(fresh)
        blocks = []
        for old, source, old_or_source_parts, has_new_lead in self._blocks:
            new = fresh_blocks[source.index] if source else None
            new_parts = [parts.get(part, part) for part in old_or_source_parts]
            blocks.append(MergedBlock(old, new, new_parts, has_new_lead))
        return Merged(blocks, self.obsolete, is_unedited)

    def rows(self, fresh: Outline) -> list[Row]:
        """Returns the new record's. On a first run, all of them are fresh."""
        parts = self._fresh_parts(fresh)
        rows = []
        for source in self._source.blocks:
            place = alignment.key_hash(source) if source.key else _lead_hash(source)
            if source not in self._kept_rows:
                rows.append(Row(place, [self._recorded(part, parts) for part in source.parts]))
                continue
            row = self._kept_rows[source]
            if row:
                rows.append(row._replace(place=place))
        return rows

    def _recorded(self, source: Part, fresh_parts: dict[Part, Part]) -> RecordedPart:
        if source in self._kept_parts:
            return self._kept_parts[source]
        fresh = fresh_parts[source]
        has_marks = source.is_text and not self._source.has_keys
        marks = marks_of(fresh) if has_marks else ""
        return RecordedPart(hash_of(source.content), hash_of(fresh.content), source.is_text, marks)

    def _fresh_parts(self, fresh: Outline) -> dict[Part, Part]:
        """Where renewing has changed nothing, the output's own bytes stay."""
        sides = self._source.blocks, _live_blocks(fresh)
        shapes = [[len(block.parts) for block in blocks] for blocks in sides]
        if shapes[0] != shapes[1]:
            raise MergeError("its translation does not have the same blocks as its source")
        parts: dict[Part, Part] = {}
        for source, translated in zip(*sides, strict=True):
            parts.update(zip(source.parts, translated.parts, strict=True))
        for source_part, old in self._renewed.items():
            if parts[source_part].content == old.content:
                parts[source_part] = old
        return parts

    def _fresh(self, source: Block, outcome: Outcome) -> MergedBlock:
        self.wanted |= dict.fromkeys(source.parts, outcome)
        return MergedBlock(None, source, source.parts)

    def _add_new(
        self, source: Block, weave: "_Weave[MergedBlock]", added: dict[int, Block]
    ) -> None:
        """A person may have added that very markup already, or an item to the list before it."""
        while weave.anchor + 1 in added:
            addition = added[weave.anchor + 1]
            if _is_same_markup(addition, source):
                self._kept_rows[source] = Row("", [as_it_is(part) for part in source.parts])
                del added[addition.index]
                weave.put(addition.index, [MergedBlock(addition, source, addition.parts)])
                return
            is_tighter = count_line_ends(addition.lead) < count_line_ends(source.lead)
            if not is_tighter or weave.anchor < 0:
                break
            weave.anchor += 1
        weave.follow([self._fresh(source, Outcome.NEW)])

    def _after_deletion(self, row: Row, source: Block) -> list[MergedBlock]:
        """A block that a person has deleted comes back only if it now says something else."""
        is_same = alignment.has_same_texts if row.has_text() else alignment.has_same_source
        if not is_same(row, source):
            return [self._fresh(source, Outcome.CHANGED)]
        self._kept_rows[source] = row
        return []

    def _merge_group(
        self,
        group: Group,
        rows: Sequence[Row],
        sources: dict[int, Block],
        output: Outline,
        *,
        forced: bool,
    ) -> dict[Block, list[MergedBlock]]:
        """Returns what takes the place of each of its rows that the source still has."""
        olds = [output.blocks[index] for index in group.blocks]
        pairs = [(rows[index], sources[index]) for index in group.rows if index in sources]
        if len(group.rows) == len(olds) == len(pairs) == 1:
            ((row, source),) = pairs
            return {source: [self._merge_block(row, source, olds[0])]}

        is_whole = len(pairs) == len(group.rows)
        is_same = is_whole and all(alignment.has_same_source(*pair) for pair in pairs)
        if len(olds) > LARGEST_GROUP and not forced:
            is_together = is_same and pairs[-1][1].index - pairs[0][1].index == _span(group.rows)
            if not is_together:
                raise MergeError(
                    f"its source has changed for lines {olds[0].line} to {olds[-1].line}, which"
                    " have been rewritten so freely that lenbeam cannot tell their paragraphs apart"
                )
        if is_same:
            self._kept_rows |= {source: row for row, source in pairs}
            first = pairs[0][1]
            others = [MergedBlock(old, None, old.parts) for old in olds[1:]]
            return {first: [MergedBlock(olds[0], first, olds[0].parts), *others]}

        group_rows = [rows[index] for index in group.rows]
        self.set_aside += [old for old in olds if is_edited(group_rows, old)]
        if not is_whole:
            self.removed.append(olds[0])
        return {source: [self._fresh(source, Outcome.CHANGED)] for _, source in pairs}

    def _merge_entry(self, source: Block, entry: OutputEntry) -> None:
        old, row = entry
        is_current = alignment.is_translation_of(entry, source)
        # An entry that shows its source knows better: a person may have translated the new one.
        is_row_wrong = False
        if row and old.origin is not None and is_current != alignment.has_same_texts(row, source):
            has_persons_text = is_edited([row], Block(old.line, old.texts()))
            is_row_wrong = not is_current or (has_persons_text and not source.has_target)
        if row is None or is_row_wrong:
            if len(old.texts()) != len(source.texts()):  # Nothing tells which item is which.
                is_current = False
            row = _adopted(source, old, is_current=is_current)
            if is_current:
                self.adopted.append((source, old))
        self._blocks.append(self._merge_block(row, source, old))

    def _without_source(self, block: Block, row: Row | None, *, as_comment: bool) -> None:
        if block.is_obsolete or (row is None and block.origin is None):
            self._blocks.append(MergedBlock(block, None, block.parts))
            if not block.is_obsolete and block.texts():
                self.strangers.append(block)
            return
        self.removed.append(block)
        if is_edited([row] if row else [], block):
            (self.obsolete if as_comment else self.set_aside).append(block)

    def _merge_block(self, row: Row, source: Block, old: Block) -> MergedBlock:
        """Merges part by part, so a new timing keeps a corrected text, and the other way round."""
        has_keys = self._source.has_keys
        source_hashes = [part.source for part in row.parts]
        to_source = alignment.pair_parts(
            source_hashes, row, source.parts, guesses_markup=not has_keys
        )
        if len(old.parts) == len(row.parts) and not has_keys:
            to_old = alignment.pair_parts_in_place(row, old.parts)
        else:
            written = [part.written for part in row.parts]
            to_old = alignment.pair_parts(written, row, old.parts, guesses_markup=not has_keys)
        unmoved = {index for index, _ in to_source.in_order()}

        weave = _Weave[Part]()
        for source_index, part in enumerate(source.parts):
            index = to_source.left_of.get(source_index)
            if index is None:
                self.wanted[part] = Outcome.NEW
                weave.follow([part])
                continue
            old_index = to_old.right_of.get(index)
            old_part = None if old_index is None else old.parts[old_index]
            chosen = self._choose(row.parts[index], part, old_part, is_stale=old.is_stale)
            if old_index is not None and index in unmoved:
                weave.put(old_index, chosen)
            else:
                weave.follow(chosen)
        is_replaced = {part.source for part in row.parts if part.is_text} == {_UNKNOWN}
        for old_index in to_old.unpaired()[1]:
            if not (old.parts[old_index].is_text and is_replaced):
                weave.put(old_index, [old.parts[old_index]])

        parts = weave.items()
        contents = {part.content for part in parts}
        dropped = [part for part in old.parts if part.content not in contents]
        if is_edited([row], Block(old.line, dropped)):
            self.set_aside.append(old)
        elif len(parts) < len(old.parts) and not self.wanted.keys() & parts:
            self.removed.append(old)
        has_new_lead = not has_keys and row.place != _lead_hash(source)
        return MergedBlock(old, source, parts, has_new_lead)

    def _choose(
        self, recorded: RecordedPart, source: Part, old: Part | None, *, is_stale: bool
    ) -> list[Part]:
        """Returns the output's part, or the source's for a fresh one, or neither."""
        is_entry_text = source.is_text and self._source.has_keys
        if is_entry_text and source.content and old and not old.content:
            self.wanted[source] = Outcome.NEW
            return [source]
        if recorded.source != hash_of(source.content) or (is_stale and source.is_text):
            self.wanted[source] = Outcome.CHANGED
            return [source]
        if self._renews and old and recorded.written == hash_of(old.content):
            self.wanted[source] = Outcome.CHANGED
            self._renewed[source] = old
            return [source]
        self._kept_parts[source] = recorded
        if old and source.is_text and recorded.written != hash_of(old.content):
            self.corrected[source] = old
        return [old] if old else []


class _Weave(Generic[Item]):
    """Keeps the output's order. An item with no place of its own follows the one before it."""

    def __init__(self) -> None:
        self.anchor = -1
        self._at: dict[int, list[Item]] = defaultdict(list)
        self._after: dict[int, list[Item]] = defaultdict(list)

    def put(self, index: int, items: list[Item]) -> None:
        self._at[index] += items
        self.anchor = index

    def follow(self, items: list[Item]) -> None:
        self._after[self.anchor] += items

    def items(self) -> list[Item]:
        indices = sorted(self._at.keys() | self._after.keys())
        return [item for index in indices for item in self._at[index] + self._after[index]]


def _place(
    blocks: list[MergedBlock],
    group: Group,
    weave: _Weave[MergedBlock],
    added: dict[int, Block],
    *,
    has_moved: bool,
) -> None:
    """What the source has moved takes along the texts that a person has added after it."""
    if has_moved:
        weave.follow(blocks)
        index = group.blocks[-1] + 1
        while blocks and index in added and added[index].texts():
            addition = added.pop(index)
            weave.follow([MergedBlock(addition, None, addition.parts)])
            index += 1
    elif blocks and blocks[0].old:
        for index, block in zip(group.blocks, blocks, strict=True):
            weave.put(index, [block])
    else:
        weave.anchor = group.blocks[-1]
        weave.follow(blocks)


def _live_blocks(fresh: Outline) -> list[Block]:
    """A translation may copy its source's obsolete entries, which that one's outline leaves out."""
    return [block for block in fresh.blocks if not block.is_obsolete]


def _stays(block: MergedBlock) -> bool:
    old, new = block.old, block.new
    if old is None or block.parts != old.parts or block.has_new_lead:
        return False
    return new is None or (new.key == old.key and not old.is_obsolete)


def _span(indices: list[int]) -> int:
    return indices[-1] - indices[0]


def _lead_hash(block: Block) -> str:
    return hash_of(LINE_END.sub("\n", block.lead))[:4]


def _is_same_markup(block: Block, source: Block) -> bool:
    contents = [[part.content for part in each.parts] for each in (block, source)]
    return not source.texts() and contents[0] == contents[1]


def _adopted(source: Block, old: Block, *, is_current: bool) -> Row:
    """Returns a row for an entry that lenbeam is not known to have written.

    People begin a translation with a copy of its source, so a copy is none of their work.
    """
    old_texts = {part.content for part in old.texts()}
    parts = []
    for part in source.parts:
        recorded = as_it_is(part)
        is_copy = part.content in old_texts
        if part.is_text and not is_copy:
            recorded = recorded._replace(written=PERSONS)
        is_untranslated = is_copy and len(_WORD_START.findall(part.content)) >= LEAST_COPY
        if part.is_text and (is_untranslated or not is_current):
            recorded = recorded._replace(source=_UNKNOWN)
        parts.append(recorded)
    return Row("", parts)


def _check_most_stays(output: Outline, lost: Collection[Block], *, shares_entries: bool) -> None:
    """Refuses what looks like the wrong source for this catalogue."""

    def count(blocks: Collection[Block]) -> int:
        live = [block for block in blocks if not block.is_obsolete]
        return sum(any(part.content for part in block.texts()) for block in live)

    total = count(output.blocks)
    lost_count = count(set(lost))
    least = LEAST_TO_REFUSE if shares_entries else 2
    if lost_count >= least and lost_count > total / 2:
        raise MergeError(
            f"the source lacks or has changed {lost_count:,} of its {total:,} translations,"
            " so it may be the wrong one"
        )
