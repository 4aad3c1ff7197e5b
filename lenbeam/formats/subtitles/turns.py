"""Groups the lines of each cue into turns, and cuts each turn into fragments."""

import itertools

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.breaks import space_between
from lenbeam.formats.subtitles.conventions import (
    DASH,
    LABEL,
    MUSIC,
    NEW_SPEAKER,
    SENTENCE_END,
    SubtitleConventions,
    changes_voice,
)
from lenbeam.formats.subtitles.cues import Cue, CueLine, Fragment, Turn
from lenbeam.formats.subtitles.styled import Styled
from lenbeam.languages import is_wide
from lenbeam.pieces import Role
from lenbeam.text.sentences import sentence_ends

# What stands before and after the words: a speaker's dash, notes of music and an ellipsis.
_LEAD = pattern(rf"(?:{DASH}|{MUSIC}|[\s\u2026\u200e\u200f]|\.\.\.|#(?=.*#$))*+")
_TRAIL = pattern(rf"(?:{MUSIC}|(?<!\b\w)#|[\s\u200e\u200f])*+", regex.REVERSE)
_SOUND = pattern(r"\[[^\[\]]++\]|\([^()]++\)")
_ENDS_WITH_SOUND_OR_SONG = pattern(rf"(?:\]|{MUSIC}|^\([^()]*\)|^#.*#)\Z")
_BEGINS_WITH_SOUND_OR_SONG = pattern(rf"\[|{MUSIC}|#.*#$")


def add_turns(track: list[Cue], conventions: SubtitleConventions) -> None:
    """Fills in the turns of the cues of one track, which are in the order of time."""
    carried_counts = [0]
    for previous, cue in itertools.pairwise(track):
        carried_counts.append(_count_carried_lines(previous, cue))
    if _is_rolling(track, carried_counts):
        _add_rolling_turns(track, carried_counts)
    else:
        for cue in track:
            cue.turns = _turns(cue.lines, conventions)
    for cue in track:
        for turn in cue.turns:
            turn.fragments = _fragments(turn, conventions)


def _count_carried_lines(previous: Cue, cue: Cue) -> int:
    """Counts the first lines of a cue that are the last ones of the cue before."""
    if cue.is_sign or not cue.follows(previous):
        return 0
    old_texts = [line.text for line in previous.lines]
    new_texts = [line.text for line in cue.lines]
    count = min(len(old_texts), len(new_texts))
    while count and old_texts[-count:] != new_texts[:count]:
        count -= 1
    if any(line.beats or not line.text for line in cue.lines[:count]):
        return 0
    return count


def _is_rolling(track: list[Cue], carried_counts: list[int]) -> bool:
    """Rolling captions show a line again above the next one, in at least a fifth of their cues."""
    repeating = [index for index, count in enumerate(carried_counts) if count]
    if 5 * len(repeating) < len(track):
        return False
    for index in repeating:  # Cues that merely say the same again do not roll.
        adds_a_line = carried_counts[index] < len(track[index].lines)
        was_shown_word_by_word = track[index - 1].lines[-1].beats
        if adds_a_line or was_shown_word_by_word:
            return True
    return False


def _add_rolling_turns(track: list[Cue], carried_counts: list[int]) -> None:
    """Each line is a turn of the cue in which it is new."""
    on_screen: list[Turn] = []
    for cue, count in zip(track, carried_counts, strict=True):
        carried = on_screen[len(on_screen) - count :]
        for line, turn in zip(cue.lines, carried, strict=False):
            line.carried_from = turn
        cue.is_rolling = True
        cue.turns = [Turn([line]) for line in cue.lines[count:]]
        on_screen = carried + cue.turns


def _turns(lines: list[CueLine], conventions: SubtitleConventions) -> list[Turn]:
    turns: list[Turn] = []
    for line in lines:
        if turns and _is_same_turn(turns[-1].lines[-1], line, conventions):
            turns[-1].lines.append(line)
        else:
            turns.append(Turn([line]))
    return turns


def _is_same_turn(previous: CueLine, line: CueLine, conventions: SubtitleConventions) -> bool:
    before = previous.text
    after = line.text
    if not before or not after:
        return False
    if NEW_SPEAKER.match(after) or changes_voice(previous, line):
        return False
    if _ENDS_WITH_SOUND_OR_SONG.search(before) or _BEGINS_WITH_SOUND_OR_SONG.match(after):
        return False
    if SENTENCE_END.search(before) or LABEL.fullmatch(before):
        return True
    return conventions.goes_on(before, after, by_default=True)


def _fragments(turn: Turn, conventions: SubtitleConventions) -> list[Fragment]:
    whole = _joined(turn.lines)
    text = whole.text
    label_end = conventions.speaker_label_length(text)
    speech = text[label_end : _trail_start(text, label_end)]
    cuts = []
    for end in sentence_ends(speech, conventions.language):
        cut = label_end + end
        if end < len(speech) and (text[cut].isspace() or is_wide(text[cut - 1])):
            cuts.append(cut)
    first, *others = whole.split(cuts)
    return [_fragment(first, label_end)] + [_fragment(sentence, 0) for sentence in others]


def _joined(lines: list[CueLine]) -> Styled:
    """Joins the lines. A style that each of them opens and closes is then opened once."""
    whole = lines[0].styled
    for line in lines[1:]:
        reopened = _count_reopened_styles(whole, line.styled)
        before = Styled(whole.text, whole.tags[: len(whole.tags) - reopened])
        after = Styled(line.text, line.styled.tags[reopened:])
        whole = Styled.join([before, space_between(before.text, after.text), after])
    return whole


def _count_reopened_styles(before: Styled, after: Styled) -> int:
    """Counts the pairs that close as one text ends, and open again as the next begins."""
    openers = {closer: opener for opener, closer in before.pairs()}
    count = 0
    for closer, reopener in zip(reversed(before.tags), after.tags, strict=False):
        if closer.position != len(before.text) or reopener.position != 0:
            break
        if closer not in openers or reopener.tag.role is not Role.OPEN:
            break
        if reopener.tag.data != openers[closer].tag.data:
            break
        count += 1
    return count


def _fragment(sentence: Styled, label_end: int) -> Fragment:
    text = sentence.text
    start = _lead_end(text, label_end)
    end = _trail_start(text, start)
    if _SOUND.fullmatch(text, start, end):  # The model does not see its brackets.
        start += 1
        end -= 1
    tags = _tags_of_words(sentence, start, end)
    return Fragment(
        lead=sentence.excerpt(0, start, slice(tags.start)),
        words=sentence.excerpt(start, end, tags),
        trail=sentence.excerpt(end, len(text), slice(tags.stop, None)),
    )


def _tags_of_words(sentence: Styled, start: int, end: int) -> slice:
    """A tag at the edge of the words goes with them only if its partner is among them."""
    positions = [placed.position for placed in sentence.tags]
    inside = [index for index, position in enumerate(positions) if start < position < end]
    if not inside:
        leading = len([position for position in positions if position <= start])
        return slice(leading, leading)
    for index, partner in sentence.partners().items():
        if index in inside and start <= positions[partner] <= end:
            inside.append(partner)
    return slice(min(inside), max(inside) + 1)


def _lead_end(text: str, start: int) -> int:
    lead = _LEAD.match(text, start)
    assert lead  # It matches the empty text too.
    return lead.end()


def _trail_start(text: str, earliest: int) -> int:
    trail = _TRAIL.match(text, earliest)
    assert trail  # It matches the empty text too.
    return trail.start()
