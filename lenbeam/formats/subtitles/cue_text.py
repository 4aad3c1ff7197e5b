"""A subtitle's text with its tags, and the places where it may be cut or wrapped."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import Inline, Piece, Role
from lenbeam.languages import UNSPACED, is_wide
from lenbeam.text.alignment import Link

LINE_WIDTH = 42  # A wide character, as of Chinese, counts twice.
NO_SPACES = "zh", "ja", "th", "lo", "km", "my"  # The languages that are written with none.
_JOINT = Inline(Role.MARK)  # Where the alignment says that a word ends, with no space to show it.

_SPACE = pattern(r"(?<=\S)(?:[^\S\xa0\u202f]|\u200b)++(?=\S)(?![;:!?\u00bb](?:\s|$))")
_WIDE_MARKS = r"\u3001-\u303f\u30fb\u30fc\uff01-\uff60"
_NO_SPACES = pattern(rf"[{UNSPACED}{_WIDE_MARKS}]{{2}}")
# Not within a syllable: before a mark, a vowel that follows its consonant or a small kana, nor
# after a vowel that is written first or a sign that stacks two consonants.
_BETWEEN = pattern(
    rf"(?:(?<=[{UNSPACED}{_WIDE_MARKS}])(?=\S)|(?<=\S)(?=[{UNSPACED}]))"
    r"(?<![\p{Ps}\p{Pi}\u0e31\u0e40-\u0e44\u0eb1\u0ec0-\u0ec4\u1039\u17d2])"
    r"(?![\p{M}\p{Lm}\p{Po}\p{Pe}\p{Pf}\p{Line_Break=CJ}\u0e2f-\u0e33\u0e45\u0eb0-\u0eb3]"
    r"|.[\u103a\u17cb]|.\p{M}?\u0e4c)"
)
_SYLLABLE_EDGE = pattern(r"(?<=[\u0e30\u0e33\u0e46\u0eb0\u0eb3])|[\u0e40-\u0e44\u0ec0-\u0ec4]")
_PAUSE = pattern(r"(?<=\p{Term}[\"'\p{Pe}\p{Pf}]?\s*)")
_NO_WIDTH = pattern(r"[\p{Mn}\p{Cf}]")

# What a cut costs. The unit is one character in another cue than the word that it translates.
AT_JOINT, AT_SYLLABLE, ANYWHERE = 2, 10, 30
AT_PAUSE, IN_PAIR, OFF_PROPORTION, OVER_ROOM = -6, 4, 0.5, 3


class Styled(NamedTuple):
    text: str = ""
    tags: tuple[tuple[int, Inline], ...] = ()  # In order, each with its place in the text.

    @classmethod
    def of(cls, parts: Iterable["Piece | Styled"]) -> "Styled":
        text, tags = "", list[tuple[int, Inline]]()
        for part in parts:
            if isinstance(part, Styled):
                tags += [(len(text) + place, tag) for place, tag in part.tags]
                text += part.text
            elif isinstance(part, str):
                text += part
            else:
                tags.append((len(text), part))
        return cls(text, tuple(tags))

    def pieces(self) -> list[Piece]:
        found, done = list[Piece](), 0
        for place, tag in self.tags:
            found += [self.text[done:place], tag]
            done = place
        return list(filter(None, [*found, self.text[done:]]))

    def pairs(self) -> dict[int, int]:
        """The index of each tag's partner, if that is here."""
        found, opened = {}, []
        for index, (_, tag) in enumerate(self.tags):
            if tag.role is Role.OPEN:
                opened.append(index)
            elif tag.role is Role.CLOSE and opened:
                found[index] = first = opened.pop()
                found[first] = index
        return found

    def part(self, start: int, end: int, tags: slice = slice(None)) -> "Styled":
        """Those of the tags that lie outside it go to its edges."""
        moved = ((min(max(place, start), end) - start, tag) for place, tag in self.tags[tags])
        return Styled(self.text[start:end], tuple(moved))

    def stripped(self) -> "Styled":
        start = len(self.text) - len(self.text.lstrip(" \t"))
        return self.part(start, max(len(self.text.rstrip(" \t")), start))

    def split(self, cuts: Sequence[int]) -> list["Styled"]:
        """Without the spaces at the cuts. A tag at a cut goes with the word that it touches."""
        parts, first = [], 0
        for start, end in itertools.pairwise([0, *cuts]):
            last = bisect.bisect_left(self.tags, end, first, key=lambda tag: tag[0])
            kept = (Role.CLOSE, Role.MARK) if self.text[end].isspace() else (Role.CLOSE,)
            while any(at == end and tag.role in kept for at, tag in self.tags[last : last + 1]):
                last += 1
            parts.append(self.part(start, end, slice(first, last)).stripped())
            first = last
        rest = self.part(cuts[-1] if cuts else 0, len(self.text), slice(first, None))
        return [*parts, rest.stripped()]

    def with_tags(self, tags: Iterable[tuple[int, Inline]]) -> "Styled":
        return Styled(self.text, tuple(sorted([*tags, *self.tags], key=lambda tag: tag[0])))


def gap(before: str, after: str) -> str:
    """What stands between two lines of one sentence, when they are joined."""
    return "" if _NO_SPACES.fullmatch(before[-1:] + after[:1]) else " "


def with_joints(styled: Styled, links: Sequence[Link]) -> Styled:
    """Notes the ends of words in a script with no spaces: where the aligned word changes."""
    sources: dict[int, set[tuple[int, int]]] = {}
    for source, target in links if _BETWEEN.search(styled.text) else ():
        for place in range(*target):
            sources.setdefault(place, set()).add(source)
    changes = (b for a, b in itertools.pairwise(sorted(sources)) if not sources[a] & sources[b])
    return styled.with_tags((place, _JOINT) for place in changes)


def _cuts(styled: Styled) -> dict[int, int]:
    """Each place where a line may begin, in order, with its cost."""
    text, joints = styled.text, {place for place, tag in styled.tags if tag is _JOINT}
    costs = {space.end(): 0 for space in _SPACE.finditer(text)}
    for place in (found.start() for found in _BETWEEN.finditer(text)):
        if place in joints or _PAUSE.match(text, place):
            costs[place] = AT_JOINT
        elif is_wide(text[place]) or _SYLLABLE_EDGE.match(text, place):
            costs[place] = AT_SYLLABLE
        else:
            costs[place] = ANYWHERE
    return dict(sorted(costs.items()))


def share_out(
    styled: Styled, owners: dict[int, int], sizes: Sequence[int], rooms: Sequence[float]
) -> list[Styled]:
    """Cuts a translation into as many parts as its source had.

    Args:
        owners: For a character that is aligned, the part of the source from which it comes.
        sizes: Of the parts of the source.
        rooms: The most characters that each part should have.
    """
    text, costs, pairs = styled.text, _cuts(styled), styled.pairs()
    for place in costs:
        costs[place] += AT_PAUSE * bool(_PAUSE.match(text, place)) + IN_PAIR * any(
            styled.tags[first][0] < place < styled.tags[last][0] for first, last in pairs.items()
        )
    cuts, places = [0], list(costs)
    for index in range(min(len(sizes) - 1, len(places))):
        sides = (
            0 if at not in owners else 1 if owners[at] > index else -1 for at in range(len(text))
        )
        crossing = [0, *itertools.accumulate(sides)]
        start, later_room = cuts[-1], sum(rooms[index + 1 :]) + len(rooms) - index - 2
        wanted = start + (len(text) - start) * sizes[index] / sum(sizes[index:])
        totals = {
            place: costs[place]
            + crossing[place]
            + OFF_PROPORTION * abs(place - wanted)
            + OVER_ROOM * max(len(text[start:place].rstrip()) - rooms[index], 0)
            + OVER_ROOM * max(len(text) - place - later_room, 0)
            for place in places[: max(len(places) - (len(sizes) - index - 2), 1)]
        }
        cuts.append(min(totals, key=totals.__getitem__))
        places = places[places.index(cuts[-1]) + 1 :]
    parts = list(_balanced(styled.split(cuts[1:]), styled))
    return parts + parts[-1:] * (len(sizes) - len(parts))  # So that no cue is empty.


def _balanced(parts: list[Styled], whole: Styled) -> Iterator[Styled]:
    """A pair that a cut divides is closed before it, and opened again after it."""
    closers = {whole.tags[a][1]: whole.tags[b][1] for a, b in whole.pairs().items() if a < b}
    opened: list[Inline] = []
    for part in parts:
        before = opened.copy()
        for _, tag in part.tags:
            if tag in closers:
                opened.append(tag)
            elif opened and tag is closers[opened[-1]]:
                opened.pop()
        yield Styled.of([*before, part, *(closers[tag] for tag in reversed(opened))])


def wrap(styled: Styled, count: int | None) -> list[Styled]:
    """Into lines of about one length: as few as hold it, or at most `count`."""
    text = styled.text
    if count == 1 or (not count and len(text) <= LINE_WIDTH and text.isascii()):
        return [styled]
    widths = [0, *itertools.accumulate(map(_width, text))]

    def filled(places: list[int], width: int) -> list[int]:
        cuts = [0]
        for place, following in itertools.pairwise([*places, len(text)]):
            if widths[following - (text[following - 1] == " ")] - widths[cuts[-1]] > width:
                cuts.append(place)
        return cuts

    costs = _cuts(styled)
    for worst in AT_JOINT, AT_SYLLABLE, ANYWHERE:
        places = [place for place, cost in costs.items() if cost <= worst]
        if all(
            widths[b] - widths[a] <= LINE_WIDTH for a, b in itertools.pairwise([0, *places, -1])
        ):
            break
    most = count or len(filled(places, LINE_WIDTH))
    width = bisect.bisect_left(
        range(widths[-1]), True, key=lambda w: len(filled(places, w)) <= most
    )
    return styled.split(filled(places, width)[1:])


def _width(character: str) -> int:
    if character.isascii():
        return 1
    return 0 if _NO_WIDTH.match(character) else 1 + is_wide(character)


def with_beats(lines: list[Styled], beats: Sequence[tuple[float, Inline]]) -> list[Styled]:
    """Each of those tags goes before the word that is as far along as its own was."""
    total, done, starts = sum(len(line.text) + 1 for line in lines) - 1, 0, []
    for index, line in enumerate(lines):
        starts += [(done + place, index, place) for place in [0, *_cuts(line)]]
        done += len(line.text) + 1
    placed: list[list[tuple[int, Inline]]] = [[] for _ in lines]
    for share, tag in beats:
        _, index, place = min(starts, key=lambda start: abs(start[0] - share * total))
        if share >= 1:
            index, place = len(lines) - 1, len(lines[-1].text)
        placed[index].append((place, tag))
    return [line.with_tags(tags) for line, tags in zip(lines, placed, strict=True)]
