"""SubStation Alpha, in both its versions: SSA and ASS. Only Dialogue events change."""

from collections.abc import Iterator

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.subtitles.base import STAMP, UNSEEN, Row, Subtitles
from lenbeam.formats.subtitles.cues import Cue, Turn

_USUAL_FIELDS = "layer start end style name marginl marginr marginv effect text"
_ENTRY = pattern(r"(?i)\s*+(format|dialogue|wrapstyle)\s*+:")
_FIELD = pattern(r"\s*+((?:\s*+[^\s,]++)*+)\s*+,")
_STAMP = pattern(STAMP)
_BLOCK = r"[^{}]*+\}"
# A drawing's commands stand outside the braces, between \p1 and \p0.
_DRAWING = rf"\{{(?=[^{{}}]*\\p0*[1-9]){_BLOCK}(?:[^{{]++|\{{(?![^{{}}]*\\p0))*+(?:\{{{_BLOCK})?"
_OVERRIDE = pattern(r"\\(?:1(?=c))?(fn|r|\d?[a-z]+)")
_KARAOKE = pattern(r"\\(?:k[fot]?|K)\d")
_PLACED = pattern(r"\\(?:pos|move)\s*\(")
_WITHIN_WORD = pattern(r"(?<=\p{LC})\{[^{}]*+\}\p{LC}")
_AS_ESCAPE = pattern(r"(?<=\\)(?=[Nnh]|$)")
_READ = {"\\h": "\xa0", "\\{": "{", "\\}": "}"}
# Only some players can escape a brace, so it becomes the wide one.
_WRITTEN = str.maketrans({"\xa0": "\\h", "{": "\uff5b", "}": "\uff5d"})


class SubStation(Subtitles):
    _MARKUP = pattern(rf"\\[Nn]|(?P<tag>{_DRAWING}|(?:(?<!\\)\{{|\{{(?=\\)){_BLOCK})")
    _TICK = 10

    def _read(self, rows: list[Row]) -> Iterator[Cue]:
        first = next((row for row in rows if row.text.strip()[:1] not in ("", ";")), None)
        if first and not regex.match(r"\s*\[[\w +]+\]", first.text):
            raise self._error(first.number, "should begin a section, such as [Script Info]")
        names, self._player_wraps = _USUAL_FIELDS.split(), True
        for row in rows:
            if not (entry := _ENTRY.match(row.text)):
                continue
            kind, rest = entry[1].lower(), row.text[entry.end() :]
            if kind == "dialogue":
                yield from self._event(row, row.start + entry.end(), names)
            elif kind == "wrapstyle":
                self._player_wraps = rest.strip() != "2"
            elif {"start", "text"} & set(
                given := [name.strip() for name in rest.lower().split(",")]
            ):
                if given[-1] != "text" or not {"start", "end"} <= set(given):
                    raise self._error(row.number, "should name Start and End, and have Text last")
                names = given

    def _event(self, row: Row, start: int, names: list[str]) -> Iterator[Cue]:
        values, stamps = dict[str, str](), {}
        for name in names[:-1]:
            if not (field := _FIELD.match(self._text, start, row.end)):
                cause = f"has {len(values) + 1} of the {len(names)} fields that an event needs"
                raise self._error(row.number, cause)
            values[name], start = field[1], field.end()
            if name in ("start", "end"):
                if not (stamp := _STAMP.fullmatch(self._text, *field.span(1))):
                    cause = f"should have a time such as 0:00:01.50, not {field[1][:60]!r}"
                    raise self._error(row.number, cause)
                stamps[name] = stamp
        if values.get("effect") == "fx":  # Aegisub writes one for each syllable of a song.
            self._count("karaoke effect was left as it is", "karaoke effects were left as they are")
            return
        voice = values.get("name") or values.get("actor", "")
        cue = self._cue(row, [stamps["start"], stamps["end"]], (start, row.end), voice)
        has_text = any(line.styled.text for line in cue.lines)
        cue.is_sign = bool(_PLACED.search(self._text, start, row.end)) or not has_text
        cue.track = f"{values.get('layer')},{values.get('style')},{cue.is_sign}"
        yield cue

    def _pairs(self, tags: list[str]) -> dict[int, int]:
        """A block closes the one before if it resets all, or sets only what that one set."""
        pairs, opened = {}, list[tuple[int, set[str]]]()
        for index, names in enumerate(set(_OVERRIDE.findall(tag)) for tag in tags):
            if opened and names and (names <= opened[-1][1] or names == {"r"}):
                pairs[opened.pop()[0]] = index
            elif names:
                opened.append((index, names))
        return pairs

    def _beats(self, body: str, tags: list[regex.Match[str]]) -> set[int]:
        """Karaoke, and a gradient of colours from letter to letter."""
        is_gradient = len(_WITHIN_WORD.findall(body)) > 2
        return {tag.start() for tag in tags if is_gradient or _KARAOKE.search(tag[0])}

    def _unescaped(self, text: str) -> str:
        return regex.sub(r"\\[h{}]", lambda escape: _READ[escape[0]], text)

    def _escaped(self, text: str, cue: Cue) -> str:
        return _AS_ESCAPE.sub(UNSEEN, text).translate(_WRITTEN)

    def _body(self, cue: Cue, lines: list[str]) -> str:
        return "\\N".join(lines)

    def _line_count(self, cue: Cue, turn: Turn) -> int | None:
        """The player knows the font and the screen, and wraps a long line itself."""
        is_fixed = self._player_wraps or cue.is_sign
        return len(turn.lines) if is_fixed else super()._line_count(cue, turn)
