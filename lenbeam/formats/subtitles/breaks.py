"""Where a subtitle's text may be cut, in any script, and how it is wrapped into lines."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.styled import PlacedTag, Styled
from lenbeam.languages import UNSPACED, is_wide
from lenbeam.pieces import Inline, Role
from lenbeam.text.alignment import Link

LINE_WIDTH = 42  # A wide character, as of Chinese, counts twice.
UNSPACED_LANGUAGES = "zh", "ja", "th", "lo", "km", "my"

# What a cut costs. The unit is one character in another cue than the word that it translates.
AT_SPACE = 0
AT_WORD_END = 2
AT_SYLLABLE = 10
ANYWHERE = 30

# This tag is never written. It marks the end of a word that has no space to show it.
WORD_END = Inline(Role.MARK)

# French keeps a space before some marks, and no line may begin with those.
_SPACE = pattern(r"(?<=\S)(?:[^\S\xa0\u202f]|\u200b)++(?=\S)(?![;:!?\u00bb](?:\s|$))")
_WIDE_MARKS = r"\u3001-\u303f\u30fb\u30fc\uff01-\uff60"
_UNSPACED_PAIR = pattern(rf"[{UNSPACED}{_WIDE_MARKS}]{{2}}")
_UNSPACED_BREAK = pattern(
    # Beside a character of a script with no spaces,
    rf"(?:(?<=[{UNSPACED}{_WIDE_MARKS}])(?=\S)|(?<=\S)(?=[{UNSPACED}]))"
    # but not after an opening bracket, a vowel that is written first or a sign that stacks,
    r"(?<![\p{Ps}\p{Pi}\u0e31\u0e40-\u0e44\u0eb1\u0ec0-\u0ec4\u1039\u17d2])"
    # nor before a mark, a small kana, a vowel that follows its consonant or a final consonant.
    r"(?![\p{M}\p{Lm}\p{Po}\p{Pe}\p{Pf}\p{Line_Break=CJ}\u0e2f-\u0e33\u0e45\u0eb0-\u0eb3]"
    r"|.[\u103a\u17cb]|.\p{M}?\u0e4c)"
)
# In Thai and Lao: after a vowel that ends a syllable, or before one that begins it.
_SYLLABLE_EDGE = pattern(r"(?<=[\u0e30\u0e33\u0e46\u0eb0\u0eb3])|[\u0e40-\u0e44\u0ec0-\u0ec4]")
_AFTER_PUNCTUATION = pattern(r"(?<=\p{Term}[\"'\p{Pe}\p{Pf}]?\s*)")
_NO_WIDTH = pattern(r"[\p{Mn}\p{Cf}]")


class SpreadTag(NamedTuple):
    """A tag that follows no word, and is put as far along in the translation as it was."""

    share: float  # Of the text that comes before it.
    tag: Inline


def space_between(before: str, after: str) -> str:
    """Returns what stands between two lines of one sentence, when they are joined."""
    if _UNSPACED_PAIR.fullmatch(before[-1:] + after[:1]):
        return ""
    return " "


def follows_punctuation(text: str, position: int) -> bool:
    return bool(_AFTER_PUNCTUATION.match(text, position))


def with_word_ends(translation: Styled, alignment: Sequence[Link]) -> Styled:
    """Marks the ends of words in a script with no spaces: where the aligned word changes."""
    if not _UNSPACED_BREAK.search(translation.text):
        return translation
    source_words = defaultdict(set)
    for source, target in alignment:
        for position in range(*target):
            source_words[position].add(source)
    word_ends = []
    for previous, position in itertools.pairwise(sorted(source_words)):
        if source_words[previous].isdisjoint(source_words[position]):
            word_ends.append(PlacedTag(position, WORD_END))
    return translation.with_tags(word_ends)


def cut_costs(styled: Styled) -> dict[int, int]:
    """Returns each position where a line may begin, in order, with its cost."""
    text = styled.text
    word_ends = {position for position, tag in styled.tags if tag is WORD_END}
    costs = {space.end(): AT_SPACE for space in _SPACE.finditer(text)}
    for match in _UNSPACED_BREAK.finditer(text):
        position = match.start()
        if position in word_ends or follows_punctuation(text, position):
            costs[position] = AT_WORD_END
        elif is_wide(text[position]) or _SYLLABLE_EDGE.match(text, position):
            costs[position] = AT_SYLLABLE
        else:
            costs[position] = ANYWHERE
    return dict(sorted(costs.items()))


def wrap(styled: Styled, most_lines: int | None) -> list[Styled]:
    """Wraps the text into lines of about one length. By default, they are as few as hold it."""
    if most_lines == 1:
        return [styled]
    if most_lines is None and styled.text.isascii() and len(styled.text) <= LINE_WIDTH:
        return [styled]
    filler = _LineFiller(styled)
    line_count = most_lines or len(filler.line_starts(LINE_WIDTH))

    def is_wide_enough(width: int) -> bool:
        return len(filler.line_starts(width)) <= line_count

    narrowest = bisect.bisect_left(range(filler.whole_width), True, key=is_wide_enough)
    return styled.split(filler.line_starts(narrowest)[1:])


class _LineFiller:
    """Fills each line as far as a width allows, with the best kind of cuts that will do."""

    def __init__(self, styled: Styled) -> None:
        self._text = styled.text
        self._widths = [0, *itertools.accumulate(map(_width, styled.text))]  # Up to each position.
        self.whole_width = self._widths[-1]
        costs = cut_costs(styled)
        for highest_cost in AT_WORD_END, AT_SYLLABLE, ANYWHERE:
            self._cuts = [position for position, cost in costs.items() if cost <= highest_cost]
            if self._widest_word() <= LINE_WIDTH:
                break
        self._words = list(self._word_edges())

    def line_starts(self, width: int) -> list[int]:
        starts = [0]
        margin = width
        for word_start, right_edge in self._words:
            if right_edge > margin:
                starts.append(word_start)
                margin = self._widths[word_start] + width
        return starts

    def _word_edges(self) -> Iterator[tuple[int, int]]:
        """Yields the start of each word but the first, and the width up to its last letter."""
        for start, end in itertools.pairwise([*self._cuts, len(self._text)]):
            has_space = self._text[end - 1] == " "
            yield start, self._widths[end - 1 if has_space else end]

    def _widest_word(self) -> int:
        words = itertools.pairwise([0, *self._cuts, len(self._text)])
        return max(self._widths[end] - self._widths[start] for start, end in words)


@functools.lru_cache(8192)
def _width(character: str) -> int:
    if character.isascii():
        return 1
    if _NO_WIDTH.match(character):
        return 0
    return 2 if is_wide(character) else 1


def with_spread_tags(lines: list[Styled], tags: Sequence[SpreadTag]) -> list[Styled]:
    """Puts each tag before the word that is as far along as its own was."""
    word_starts = {}  # From a position in the joined lines, to a line and a position in that.
    line_start = 0
    for line_index, line in enumerate(lines):
        for position in [0, *cut_costs(line)]:
            word_starts[line_start + position] = line_index, position
        line_start += len(line.text) + 1
    whole_length = line_start - 1

    tags_by_line: list[list[PlacedTag]] = [[] for _ in lines]
    for share, tag in tags:
        if share >= 1:
            tags_by_line[-1].append(PlacedTag(len(lines[-1].text), tag))
            continue
        nearest = min(word_starts, key=lambda start: abs(start - share * whole_length))
        line_index, position = word_starts[nearest]
        tags_by_line[line_index].append(PlacedTag(position, tag))
    return [line.with_tags(added) for line, added in zip(lines, tags_by_line, strict=True)]
