"""SubStation Alpha, in both its versions: SSA and ASS. Only Dialogue events change."""

from collections.abc import Iterator

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.base import WORD_JOINER, FileLine, Subtitles
from lenbeam.formats.subtitles.cues import Cue, Turn
from lenbeam.formats.subtitles.timestamps import TIMESTAMP, Timestamp

_USUAL_FIELDS = "layer start end style name marginl marginr marginv effect text"
_SECTION = pattern(r"\s*\[[\w +]+\]")
_ENTRY = pattern(r"(?i)\s*+(format|dialogue|wrapstyle)\s*+:")
_FIELD = pattern(r"\s*+((?:\s*+[^\s,]++)*+)\s*+,")
_TIMESTAMP = pattern(TIMESTAMP)

# A tag is a block of overrides in braces.
_REST_OF_BLOCK = r"[^{}]*+\}"
_BLOCK = r"(?:(?<!\\)\{|\{(?=\\))" + _REST_OF_BLOCK
_DRAWING = (
    r"\{(?=[^{}]*\\p0*[1-9])"  # It begins with a block that has \p1.
    + _REST_OF_BLOCK
    + r"(?:[^{]++|\{(?![^{}]*\\p0))*+"  # Its commands stand outside the braces,
    + rf"(?:\{{{_REST_OF_BLOCK})?"  # up to a block that has \p0.
)
_OVERRIDE_NAME = pattern(r"\\(?:1(?=c))?(fn|r|\d?[a-z]+)")
_KARAOKE = pattern(r"\\(?:k[fot]?|K)\d")
_PLACEMENT = pattern(r"\\(?:pos|move)\s*\(")
_BLOCK_WITHIN_WORD = pattern(r"(?<=\p{LC})\{[^{}]*+\}\p{LC}")

_ESCAPE = pattern(r"\\[h{}]")
_UNESCAPED = {"\\h": "\xa0", "\\{": "{", "\\}": "}"}
_WITHIN_ESCAPE = pattern(r"(?<=\\)(?=[Nnh]|$)")
# Only some players can escape a brace, so it becomes the wide one.
_ESCAPED = str.maketrans({"\xa0": "\\h", "{": "\uff5b", "}": "\uff5d"})


class SubStation(Subtitles):
    _MARKUP = pattern(rf"\\[Nn]|(?P<tag>{_DRAWING}|{_BLOCK})")
    _DECIMALS = 2

    _player_wraps = True

    def _read_cues(self, lines: list[FileLine]) -> Iterator[Cue]:
        self._check_first_section(lines)
        field_names = _USUAL_FIELDS.split()
        for line in lines:
            entry = _ENTRY.match(line.text)
            if not entry:
                continue
            keyword = entry[1].lower()
            value = line.text[entry.end() :]
            if keyword == "wrapstyle":
                self._player_wraps = value.strip() != "2"
            elif keyword == "format":
                field_names = self._event_field_names(line, value) or field_names
            else:
                cue = self._read_event(line, line.start + entry.end(), field_names)
                if cue:
                    yield cue

    def _check_first_section(self, lines: list[FileLine]) -> None:
        for line in lines:
            text = line.text.strip()
            if not text or text.startswith(";"):
                continue
            if not _SECTION.match(line.text):
                raise self._error(line.number, "should begin a section, such as [Script Info]")
            return

    def _event_field_names(self, line: FileLine, value: str) -> list[str] | None:
        """Returns the names in a Format line, or None if they are those of the styles."""
        names = [name.strip() for name in value.lower().split(",")]
        if "start" not in names and "text" not in names:
            return None
        if "start" not in names or "end" not in names or names[-1] != "text":
            raise self._error(line.number, "should name Start and End, and have Text last")
        return names

    def _read_event(self, line: FileLine, position: int, field_names: list[str]) -> Cue | None:
        """Reads the fields from that position on. The text is last, and may hold commas."""
        values: dict[str, str] = {}
        timestamps = {}
        for name in field_names[:-1]:
            field = _FIELD.match(self._text, position, line.end)
            if not field:
                cause = f"has {len(values) + 1} of the {len(field_names)} fields"
                raise self._error(line.number, f"{cause} that an event needs")
            values[name] = field[1]
            position = field.end()
            if name in ("start", "end"):
                timestamps[name] = self._read_timestamp(line, field)

        if values.get("effect") == "fx":  # Aegisub writes one for each syllable of a song.
            self._count("karaoke effect was left as it is", "karaoke effects were left as they are")
            return None
        speaker = values.get("name") or values.get("actor", "")
        body = position, line.end
        cue = self._make_cue(line.number, timestamps["start"], timestamps["end"], body, speaker)
        has_text = any(cue_line.text for cue_line in cue.lines)
        cue.is_sign = not has_text or bool(_PLACEMENT.search(self._text, *body))
        cue.track = f"{values.get('layer')},{values.get('style')},{cue.is_sign}"
        return cue

    def _read_timestamp(self, line: FileLine, field: regex.Match[str]) -> Timestamp:
        match = _TIMESTAMP.fullmatch(self._text, field.start(1), field.end(1))
        if not match:
            cause = f"should have a time such as 0:00:01.50, not {field[1][:60]!r}"
            raise self._error(line.number, cause)
        return Timestamp(match)

    def _pair_tags(self, tags: list[str]) -> dict[int, int]:
        """A block closes the one before if it resets all, or sets only what that one set."""
        overrides = [set(_OVERRIDE_NAME.findall(tag)) for tag in tags]
        pairs = {}
        opened: list[int] = []
        for index, names in enumerate(overrides):
            if not names:
                continue
            if opened and (names == {"r"} or names <= overrides[opened[-1]]):
                pairs[opened.pop()] = index
            else:
                opened.append(index)
        return pairs

    def _find_beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """They are those of karaoke, or of a gradient of colours from letter to letter."""
        is_gradient = len(_BLOCK_WITHIN_WORD.findall(body)) > 2
        return {tag.start() for tag in tags if is_gradient or _KARAOKE.search(tag[0])}

    def _unescape(self, text: str) -> str:
        return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], text)

    def _escape(self, text: str, cue: Cue) -> str:
        return _WITHIN_ESCAPE.sub(WORD_JOINER, text).translate(_ESCAPED)

    def _join_lines(self, cue: Cue, lines: list[str]) -> str:
        return "\\N".join(lines)

    def _most_lines(self, cue: Cue, turn: Turn) -> int | None:
        """The player knows the font and the screen, and wraps a long line itself."""
        if self._player_wraps or cue.is_sign:
            return len(turn.lines)
        return super()._most_lines(cue, turn)
