"""WebVTT. Its header, notes, styles and regions stay as they are."""

import itertools
from collections.abc import Iterator

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.base import FileLine
from lenbeam.formats.subtitles.cues import Cue
from lenbeam.formats.subtitles.subrip import ARROW, TaggedSubtitles
from lenbeam.formats.subtitles.timestamps import TIMESTAMP

_SIGNATURE = pattern(r"WEBVTT($|\s)")
_KEPT_BLOCK = pattern(r"(NOTE|STYLE|REGION)($|\s)")
_WITH_FRACTION = rf"(?=[\d:]+[.,]\d){TIMESTAMP}"
# These also match what is damaged, so that it is refused and is not taken for text.
_BEGINS_LIKE_TIME = pattern(r"\d+:\d")
_BEGINS_LIKE_TIMESTAMP = pattern(r"\d+:\d\d[:.]")

_Block = list[FileLine]


class WebVtt(TaggedSubtitles):
    _TIMESTAMP = pattern(TIMESTAMP)
    _TIMING = pattern(rf"\s*+{_WITH_FRACTION}\s*+-->\s*+{_WITH_FRACTION}(?!\S)")
    _EXAMPLE_TIMESTAMP = "00:01.500"

    def _read_cues(self, lines: list[FileLine]) -> Iterator[Cue]:
        blocks = _blocks(lines)
        first_line = blocks[0][0] if blocks else lines[0]
        if not _SIGNATURE.match(first_line.text):
            raise self._error(first_line.number, "should begin with WEBVTT")
        for block in blocks[1:]:
            timing = _timing_index(block)
            if timing is not None:
                yield self._read_cue(block[timing], block[timing + 1 :])


def _timing_index(block: _Block) -> int | None:
    """Returns the index of the line that should be a timing, or None if the block is no cue."""
    first_text = block[0].text
    arrows = [index for index, line in enumerate(block) if ARROW in line.text]
    has_identifier = bool(arrows) and arrows[0] > 0
    if _KEPT_BLOCK.match(first_text) and not has_identifier:
        return None
    if arrows:
        return arrows[0]
    if len(block) == 1 or _BEGINS_LIKE_TIME.match(first_text):
        return 0
    return 1


def _blocks(lines: list[FileLine]) -> list[_Block]:
    blocks: list[_Block] = []
    blanks: list[str] = []  # The blank lines since the last block's end.
    for line, following in itertools.zip_longest(lines, lines[1:]):
        if not line.text.strip():
            blanks.append(line.text)
            continue
        if not blocks:
            continues = False
        elif ARROW in line.text:  # As in a browser, only a cue's identifier may come before it.
            is_header = len(blocks) == 1
            continues = not blanks and not is_header and _is_identifier(blocks[-1])
        else:
            continues = not blanks or _is_stray_text(line, following, blocks[-1], blanks)
        if continues:
            blocks[-1].append(line)
        else:
            blocks.append([line])
        blanks = []
    return blocks


def _is_identifier(block: _Block) -> bool:
    return len(block) == 1 and ARROW not in block[0].text


def _is_stray_text(
    line: FileLine, following: FileLine | None, block: _Block, blanks: list[str]
) -> bool:
    """Tells whether a line after blank ones still belongs to the block before them.

    A line of spaces ends no cue, nor does an empty line before its text.
    """
    has_text = ARROW not in block[-1].text
    if has_text and "" in blanks:
        return False
    if following and ARROW in following.text:  # The line is an identifier.
        return False
    return not _KEPT_BLOCK.match(line.text) and not _BEGINS_LIKE_TIMESTAMP.match(line.text)
