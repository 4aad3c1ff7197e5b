"""A file cut into blocks, and each block into parts. A rerun compares and merges these.

A block is what people add, delete or move as one: a paragraph, a cue, a row, a line of code or an
entry of a catalogue. Its parts are its texts and the markup around them. `## The *house*` has the
parts `## `, `The *house*` and an empty one.

One function cuts a source, its translation and an edited output alike. So how it cuts must not
depend on the words: a source and its translation must have the same blocks and parts.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from lenbeam.errors import LenbeamError

LINE_END = re.compile(r"\r\n?|\n")
_SPACE = " \t\r\n"  # A space that does not break is a part of the wording.
_SPACES = re.compile(f"[{_SPACE}]+")
_FILLED_LINE = re.compile(f"[^{_SPACE}][^\r\n]*")


class MergeError(LenbeamError):
    """An output cannot be brought up to date without harm to what a person wrote in it."""


@dataclass(slots=True, eq=False)
class Part:
    """A text, or some markup.

    Attributes:
        start, end: The range that holds the `places` of its units.
        raw: As the file has it.
        content: What counts as a change. It leaves out mere layout, such as where a line is broken.
            In a catalogue, a text with no content is still to be translated.
        words: What a person would want to see of it again, if that is not `raw`.
        values: If it is a record with several fields: the strings among them, as `raw` has them.
    """

    start: int
    end: int
    raw: str
    content: str
    is_text: bool = False
    words: str | None = None
    values: Sequence[str] = ()

    def readable(self) -> str:
        return self.raw if self.words is None else self.words


@dataclass(slots=True, eq=False)
class Block:
    """The attributes after `lead` are for catalogues. `Outline` sets the index.

    Attributes:
        lead: The white space before it.
        key: The names that lead to it.
        label: What messages call it.
        origin: Its source text, if the format keeps that beside the translation.
        has_target: Whether a source's entry has a text of its own beside that, as en.xlf may.
        is_optional: Whether a translation may lack it, as it may a note for translators.
        is_stale: Whether the file itself asks for another translation of it.
        is_obsolete: Whether it is only a comment, which comes to life if its key comes back.
    """

    line: int
    parts: list[Part]
    lead: str = ""
    key: tuple[Hashable, ...] = ()
    label: str = ""
    origin: str | None = None
    has_target: bool = False
    is_optional: bool = False
    is_stale: bool = False
    is_obsolete: bool = False
    index: int = 0

    def texts(self) -> list[Part]:
        return [part for part in self.parts if part.is_text]

    def readable(self) -> str:
        return "".join(part.readable() for part in self.parts).strip()


class MergedBlock(NamedTuple):
    """A block of the merged file.

    Attributes:
        old: The output's block that it continues, if any.
        new: The block of the fresh translation that it stands for. A person's own has none.
        parts: Some of the one and some of the other.
        has_new_lead: Whether the white space before it has changed in the source.
    """

    old: Block | None
    new: Block | None
    parts: list[Part]
    has_new_lead: bool = False

    def is_fresh(self, part: Part) -> bool:
        return self.new is not None and part in self.new.parts


class Merged(NamedTuple):
    """What an output is to become.

    Attributes:
        blocks: In order.
        obsolete: The output's blocks that stay as comments, if the format `keeps_obsolete`.
        is_unedited: Whether all of the output is lenbeam's own, to the byte.
    """

    blocks: list[MergedBlock]
    obsolete: list[Block]
    is_unedited: bool


class Stretch(NamedTuple):
    """Where a format has found a block."""

    start: int
    end: int
    parts: list[Part]


class Outline:
    """The blocks of a file whose order is all that tells them apart."""

    has_keys = False
    keeps_obsolete = False  # Whether an entry whose source is gone can stay as a comment.
    covers_file = True  # Whether all that matters in the file is in its blocks.
    block_break = "\n"  # It parts two blocks that have never had a neighbour.

    language = ""  # As the file names it, if it does.

    def __init__(self, blocks: Iterable[Block], head: str = "", tail: str = "") -> None:
        self.blocks = list(blocks)
        for index, block in enumerate(self.blocks):
            block.index = index
        self._head = head
        self._tail = tail

    @classmethod
    def of_text(cls, text: str, stretches: Iterable[Stretch], bom: str = "") -> Self:
        """Each line outside the stretches becomes a block of markup."""
        blocks = []
        position = 0
        line = 1
        counted = 0
        for start, end, parts in _with_other_lines(text, stretches):
            line += text.count("\n", counted, start)
            counted = start
            blocks.append(Block(line, parts, lead=text[position:start]))
            position = end
        return cls(blocks, head=bom, tail=text[position:])

    def check_can_set_aside(self, block: Block, source: Self) -> None:
        """Raises MergeError if a person would miss more of the block than its readable text."""

    def has_other_placeholders(self, block: Block, source: Block) -> bool:
        """That is the one sign of a stale translation in a file which has no record."""
        return False

    def merged(self, fresh: Self, merged: Merged) -> str | bytes:
        """Returns this output with those blocks. It may raise MergeError."""
        newline = self._newline()
        texts = [self._head]
        previous = None
        for block in merged.blocks:
            lead = self._lead(previous, block, fresh)
            is_own_lead = block.old is not None and lead == block.old.lead
            texts.append(lead if is_own_lead else LINE_END.sub(newline, lead))
            texts.append(self._block_text(block, fresh, newline))
            previous = block
        texts.append(self._tail)
        return "".join(texts)

    def _block_text(self, block: MergedBlock, fresh: Self, newline: str) -> str:
        return "".join(
            LINE_END.sub(newline, part.raw) if block.is_fresh(part) else part.raw
            for part in block.parts
        )

    def _newline(self) -> str:
        for space in [*(block.lead for block in self.blocks[:100]), self._tail]:
            line_end = LINE_END.search(space)
            if line_end:
                return line_end[0]
        return "\n"

    def _lead(self, previous: MergedBlock | None, block: MergedBlock, fresh: Self) -> str:
        """Two blocks keep the space that they had, if they were neighbours in either file."""
        old, new = block.old, block.new
        previous_old = previous.old if previous else None
        previous_new = previous.new if previous else None
        own = new if old is None or block.has_new_lead else old
        assert own
        breaks, indent = _split_lead(own.lead)
        if own is old and _follows(old, previous_old, is_first=not previous):
            return own.lead
        if new and _follows(new, previous_new, is_first=not previous):
            return _split_lead(new.lead)[0] + indent
        if previous is None:
            return indent

        # Something between them has gone, and the wider of the two spaces around it stays.
        outline, before = (self, previous_old) if own is old else (fresh, previous_new)
        choices = [breaks]
        if before and before.index + 1 < len(outline.blocks):
            choices.append(_split_lead(outline.blocks[before.index + 1].lead)[0])
        if own.index == 0:
            choices.append(self.block_break)
        return max(choices, key=count_line_ends) + indent


def collapsed(text: str) -> str:
    """Returns the same for a text however it is wrapped and indented."""
    if "  " in text or not text.isprintable():  # Most texts have only single spaces.
        text = _SPACES.sub(" ", text)
    return text.strip(" ")


def count_line_ends(text: str) -> int:
    return len(LINE_END.findall(text))


def markup_stretch(text: str, start: int, end: int) -> Stretch:
    raw = text[start:end]
    return Stretch(start, end, [Part(start, end, raw, LINE_END.sub("\n", raw))])


def stretch_around(text: str, start: int, end: int, texts: Sequence[Part]) -> Stretch:
    """Gives the texts the markup before, between and after them, even where that is empty."""
    parts = []
    position = start
    for part in texts:
        parts.append(_markup(text, position, part.start))
        parts.append(part)
        position = part.end
    parts.append(_markup(text, position, end))
    return Stretch(start, end, parts)


def text_part(text: str, start: int, end: int) -> Part:
    raw = text[start:end]
    return Part(start, end, raw, collapsed(raw), is_text=True)


def on_their_lines(text: str, texts: Iterable[Part]) -> Iterator[Stretch]:
    """Makes a block of the whole lines that each text has. Texts that share a line share one."""
    groups: list[list[Part]] = []
    for part in texts:
        if groups and not LINE_END.search(text, groups[-1][-1].end, part.start):
            groups[-1].append(part)
        else:
            groups.append([part])
    position = 0
    for group in groups:
        before = text[position : group[0].start]
        line_head = LINE_END.split(before)[-1].lstrip(_SPACE)
        line_end = LINE_END.search(text, group[-1].end)
        position = line_end.start() if line_end else len(text)
        yield stretch_around(text, group[0].start - len(line_head), position, group)


def _markup(text: str, start: int, end: int) -> Part:
    raw = text[start:end]
    return Part(start, end, raw, collapsed(raw))


def _with_other_lines(text: str, stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    position = 0
    for stretch in stretches:
        yield from _lines(text, position, stretch.start)
        yield stretch
        position = stretch.end
    yield from _lines(text, position, len(text))


def _lines(text: str, start: int, end: int) -> Iterator[Stretch]:
    for line in _FILLED_LINE.finditer(text, start, end):
        yield markup_stretch(text, *line.span())


def _split_lead(lead: str) -> tuple[str, str]:
    """Returns its line ends, and the indentation after them."""
    breaks = lead.rstrip(" \t")
    return breaks, lead[len(breaks) :]


def _follows(block: Block, previous: Block | None, *, is_first: bool) -> bool:
    if is_first:
        return block.index == 0
    return previous is not None and block.index == previous.index + 1
