"""Subtitle cues as whole sentences, and their translations shared out and wrapped again."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from lenbeam.text.patterns import pattern
from lenbeam.text.sentences import sentence_ends
from lenbeam.text.spans import TAG

LINE_WIDTH = 42
# A sentence runs on into the next cue only across so short a pause, and so many cues.
LONGEST_PAUSE, MOST_CUES = 3.0, 5

_TAG = pattern(TAG)
_NEW_SPEAKER = pattern(
    rf"<v[ .]|(?:{TAG})*\s*(?:[-\u2013\u2014](?!\d)|>>|&gt;&gt;|\p{{Lu}}[\p{{Lu}} ]+:)"
)
# What stands before and after the words: tags, a speaker's dash, notes of music and an ellipsis.
_LEAD = pattern(rf"(?:{TAG}|[-\u2013\u2014](?!\d)|>>|&gt;&gt;|[\s\u266a\u266b\u2026]|\.\.\.)*+")
_APART = pattern(r"[\]\u266a]\s*\n|\n\s*[\[\u266a]")  # The lines of a sound, or of a song.
_ELLIPSIS = pattern(r"(?:\.\.\.|\u2026)$")
_ENDED = pattern(r"(?:\p{Sentence_Terminal}[\"'\u2019\u201d]*|[)\]\u2026-])(?:&lrm;|&rlm;)*$")
_WORD = pattern(rf"(?:{TAG}|[^\s\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])+\s*|\S\p{{P}}*\s*")


@dataclass
class Piece:
    """A sentence, or its part in one cue."""

    lead: str
    text: str
    trail: str
    opens_line: bool  # As a new speaker does.
    room: float = 0  # Its share of its cue's characters.


@dataclass
class Cue:
    line: int
    start: float
    end: float
    lines: list[str]
    limit: int | None = None
    pieces: list[Piece] = field(default_factory=list)

    def wrapped(self) -> list[str]:
        turns: list[str] = []
        for piece in self.pieces:
            text = piece.lead + piece.text + piece.trail
            turns.append(text if piece.opens_line else f"{turns.pop()} {text}")
        return [line for turn in turns for line in _wrap(turn)]


def visible(text: str) -> int:
    return len(regex.sub(r"&\w+;", "&", _TAG.sub("", text)))


def passages(cues: Sequence[Cue], language: str) -> Iterator[list[tuple[Cue, Piece]]]:
    """Fills in the cues' pieces, and gives those of each sentence."""
    passage: list[tuple[Cue, Piece]] = []
    for cue in cues:
        cue.pieces = list(_pieces(cue.lines, language))
        _share_room(cue)
        for piece in cue.pieces:
            if passage and not (len(passage) < MOST_CUES and _runs_on(*passage[-1], cue, piece)):
                yield passage
                passage = []
            if passage and (dots := _ELLIPSIS.search((last := passage[-1][1]).text)):
                last.text, last.trail = last.text[: dots.start()], dots[0] + last.trail
            passage.append((cue, piece))
    if passage:
        yield passage


def share_out(translation: str, pieces: Sequence[Piece]) -> None:
    """By their room, and at a comma where one is near."""
    parts = _cut(translation, [piece.room for piece in pieces], comma_bonus=8)
    for piece, part in zip(pieces, parts, strict=True):
        piece.text = part


def _pieces(lines: list[str], language: str) -> Iterator[Piece]:
    turns: list[str] = []
    for line in map(str.strip, lines):
        apart = (
            not turns
            or _NEW_SPEAKER.match(line)
            or _APART.search(_TAG.sub("", f"{turns[-1]}\n{line}"))
        )
        turns.append(line if apart else f"{turns.pop()} {line}")
    for turn in turns:
        turn = regex.sub(r"</([ibu])> <\1>", " ", turn)  # One that was styled line by line.
        # A closing tag stays with its sentence, and there is no end without a space.
        spaces = (
            pattern(rf"(?:{TAG})*+(?=\s)").match(turn, end)
            for end in sentence_ends(_blanked(turn), language)
        )
        ends = [0, *(space.end() for space in spaces if space), len(turn)]
        texts = filter(None, (turn[start:end].strip() for start, end in itertools.pairwise(ends)))
        for index, text in enumerate(texts):
            lead = _LEAD.match(text)
            start = lead.end() if lead else 0
            end = max(len(_blanked(text).rstrip(" \t\u266a\u266b")), start)
            if _TAG.search(text, start, end):  # Its tags may pair with those at its edges.
                start, end = 0, len(text)
            yield Piece(text[:start], text[start:end], text[end:], index == 0)


def _blanked(text: str) -> str:
    return _TAG.sub(lambda tag: " " * len(tag[0]), text)


def _share_room(cue: Cue) -> None:
    sizes = [max(visible(piece.text), 1) for piece in cue.pieces]
    fixed = sum(visible(piece.lead + piece.trail) + 1 for piece in cue.pieces) - 1
    scale = 1 if cue.limit is None else max(cue.limit - fixed, 1) / max(sum(sizes), 1)
    for piece, size in zip(cue.pieces, sizes, strict=True):
        piece.room = size * scale


def _runs_on(last_cue: Cue, last: Piece, cue: Cue, piece: Piece) -> bool:
    before, after = (
        _TAG.sub("", each.text).strip().strip("\u200e\u200f") for each in (last, piece)
    )
    if (
        cue is last_cue
        or not 0 <= cue.start - last_cue.start <= last_cue.end - last_cue.start + LONGEST_PAUSE
    ):
        return False
    if not (before and after) or after[0] in "([" or "\u266a" in last.trail + piece.lead:
        return False
    voices = [regex.findall(r"<v[ .][^>]*>", each.lead + each.text) for each in (last, piece)]
    if (voices[1] and voices[0] != voices[1]) or (
        before.isupper() and len(before) > 4 and not after.isupper()
    ):
        return False
    if not voices[1] and _NEW_SPEAKER.match(piece.lead + piece.text) and not after[0].islower():
        return False
    if _ELLIPSIS.search(before):
        return after[0].islower() or bool(_ELLIPSIS.search(piece.lead.strip()))
    return not _ENDED.search(before)


def _wrap(text: str) -> list[str]:
    """Into as few lines as hold it, of about one length."""
    words = len(_WORD.findall(text))
    for count in range(min(math.ceil(visible(text) / LINE_WIDTH), words) or 1, words + 1):
        lines = _cut(text, [1] * count, comma_bonus=0)
        if all(visible(line) <= LINE_WIDTH or len(_WORD.findall(line)) == 1 for line in lines):
            return lines
    return [text] if text.strip() else []


def _cut(text: str, shares: Sequence[float], comma_bonus: int) -> list[str]:
    """Between words. If there are too few, the last is repeated, so that no cue is empty."""
    words = _WORD.findall(text)
    if len(words) < len(shares):
        return [
            each.strip() for each in [*words, *(words[-1:] or [""]) * len(shares)][: len(shares)]
        ]
    ends = list(itertools.accumulate(map(visible, words)))
    # Styling that opens in one part should close there.
    depths = list(
        itertools.accumulate(
            len(regex.findall(r"<(?:[ibuc]|font)\b", w)) - w.count("</") for w in words
        )
    )
    cuts = [0]
    for left, share in zip(
        range(len(shares) - 1, 0, -1), itertools.accumulate(shares), strict=False
    ):
        wanted = ends[-1] * share / sum(shares)
        costs = {
            index + 1: abs(ends[index] - wanted)
            + comma_bonus
            * (
                100 * (depths[index] > 0)
                - bool(regex.search(r"(?<!&\w+)\p{Term}\s*$", words[index]))
            )
            for index in range(cuts[-1], len(words) - left)
        }
        cuts.append(min(costs, key=costs.__getitem__))
    return ["".join(words[a:b]).strip() for a, b in itertools.pairwise([*cuts, len(words)])]
