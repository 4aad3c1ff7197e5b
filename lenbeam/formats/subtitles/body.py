"""Reads the body of a cue into lines, and follows who speaks in each."""

from collections.abc import Callable
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.cues import CueLine
from lenbeam.formats.subtitles.styled import PlacedTag, Styled
from lenbeam.pieces import Inline, Role

_CONTROL = pattern(r"[\0-\x1f\x85\u2028\u2029]")
_VOICE = pattern(
    r"""(?i)<font\b[^>]*?\bcolor\s*=\s*["']?([^\s"'>]+)"""  # SubRip's colour.
    r"|<c\.([^\s>]+)"  # WebVTT's class.
    r"|<v[ .]([^>]*)"  # WebVTT's voice.
    r"|\\1?c(?:&?H?([\da-f]+)&?)?(?=[\\}])"  # SubStation's colour. A bare \c resets it.
)


class BodyMark(NamedTuple):
    """A tag or a line break, with its range in the body."""

    start: int
    end: int
    tag: Inline | None  # None for a line break.
    is_beat: bool = False


def without_controls(text: str) -> str:
    """Puts a space in place of each control character, which a player may take for a line end."""
    return _CONTROL.sub(" ", text)


class BodyReader:
    def __init__(self, body: str, unescape: Callable[[str], str], speaker: str) -> None:
        """The speaker is the one that the file names outside the body, if any."""
        self._body = body
        self._unescape = unescape
        self._speaker = speaker
        self._voices = [speaker]  # One for each open pair of tags. The last is heard.

    def lines(self, marks: list[BodyMark]) -> list[CueLine]:
        if not self._body:
            return []
        lines = []
        line_start = 0
        line_marks: list[BodyMark] = []
        last_break = BodyMark(len(self._body), len(self._body), None)
        for mark in [*marks, last_break]:
            line_marks.append(mark)
            if mark.tag is None:
                lines.append(self._line(line_start, line_marks))
                line_start = mark.end
                line_marks = []
        return lines

    def _line(self, start: int, marks: list[BodyMark]) -> CueLine:
        """The last of the marks is the break that ends the line."""
        text = ""
        tags = []
        beats = []
        heard = []
        position = start
        for mark in marks:
            words = self._unescape(self._body[position : mark.start])
            if any(map(str.isalnum, words)):
                heard.append(self._voices[-1])
            text += without_controls(words)
            position = mark.end
            if mark.tag is None:
                break
            if mark.is_beat:
                beats.append(PlacedTag(len(text), mark.tag))
            else:
                tags.append(PlacedTag(len(text), mark.tag))
            self._follow_voice(mark.tag)
        if not heard:
            heard.append(self._voices[-1])
        return CueLine(
            raw=self._body[start : marks[-1].start],
            styled=Styled(text, tuple(tags)).stripped(),
            beats=beats,
            first_voice=heard[0],
            last_voice=heard[-1],
        )

    def _follow_voice(self, tag: Inline) -> None:
        if tag.role is Role.OPEN:
            self._voices.append(self._voices[-1])
        elif tag.role is Role.CLOSE:
            self._voices.pop()
        voice = _VOICE.search(tag.data)
        if voice:
            name = "".join(voice.groups(default=""))
            self._voices[-1] = name.lower() or self._speaker
