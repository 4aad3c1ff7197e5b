"""A gettext catalogue's entries, with the lines that each part has in the file."""

import re
from dataclasses import dataclass, field

from lenbeam._util.files import LineError

_LINE = re.compile(
    r'(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d+\])?((?:\s*+"(?:[^"\\]++|\\.)*+")++)\s*+(?:#.*)?'
)
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([\da-fA-F]{1,2})|(.))")
_LETTERS = dict(zip(b'abfnrtv\\"', b'\a\b\f\n\r\t\v\\"', strict=True))
_WRITTEN = {code: f"\\{code:03o}" for code in range(32)}
_WRITTEN |= {code: f"\\{chr(letter)}" for letter, code in _LETTERS.items() if code != 7}
_MAY_FOLLOW = {
    "": ("msgctxt", "msgid"),
    "msgctxt": ("msgid",),
    "msgid": ("msgid_plural", "msgstr"),
    "msgid_plural": ("msgstr[0]",),
}


@dataclass(slots=True)
class Entry:
    """Each number is the index of a line."""

    start: int  # Of what must follow the flags.
    flags: list[str]
    flag_lines: list[int]
    strings: dict[str, str] = field(default_factory=dict)  # By keyword.
    line: int = 0  # Of its msgid.
    answer: int = 0  # Of its first msgstr.
    end: int = 0

    @property
    def key(self) -> tuple[str | None, ...]:
        return tuple(map(self.strings.get, ("msgctxt", "msgid", "msgid_plural")))

    @property
    def translations(self) -> dict[str, str]:
        return {name: text for name, text in self.strings.items() if name.startswith("msgstr")}

    @property
    def is_header(self) -> bool:
        return self.key == (None, "", None)


def parse(name: str, lines: list[str]) -> list[Entry]:
    entries, last = list[Entry](), ""  # The last keyword.
    flags, flag_lines, previous = list[str](), list[int](), None
    for index, line in enumerate(map(str.strip, lines)):
        if line.startswith("#,"):
            flags += line[2:].replace(",", " ").split()
            flag_lines.append(index)
        elif line.startswith("#~"):  # The flags were those of an obsolete entry.
            flags, flag_lines, previous = [], [], None
        elif line.startswith("#|") and previous is None:
            previous = index
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise LineError(name, index + 1, "is neither a comment nor a whole quoted string")
        keyword = match[1]
        if keyword in ("msgctxt", "msgid") and last != "msgctxt":
            _check_end(name, entries, last)
            entries.append(Entry(index if previous is None else previous, flags, flag_lines))
            flags, flag_lines, previous, last = [], [], None, ""
        forms = len(entries[-1].translations) if last.endswith("]") else 0
        if keyword not in _MAY_FOLLOW.get(last, [f"msgstr[{forms}]"] * bool(forms)) and (
            keyword or not last
        ):
            raise LineError(name, index + 1, "is out of place in its entry")
        entry, last = entries[-1], keyword or last
        entry.strings[last] = entry.strings.get(last, "") + "".join(_STRING.findall(match[2]))
        entry.line = index if keyword in ("msgctxt", "msgid") else entry.line
        entry.answer = index if keyword in ("msgstr", "msgstr[0]") else entry.answer
        entry.end = index + 1
    _check_end(name, entries, last)
    for entry in entries:
        entry.strings = {keyword: _unquoted(text) for keyword, text in entry.strings.items()}
    return entries


def quoted(text: str) -> str:
    return f'"{text.translate(_WRITTEN)}"'


def _check_end(name: str, entries: list[Entry], last: str) -> None:
    if entries and not last.startswith("msgstr"):
        raise LineError(name, entries[-1].line + 1, "begins an entry that has no msgstr")


def _unquoted(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        if escape[3]:
            return bytes([_LETTERS[escape[3][0]]]) if escape[3][0] in _LETTERS else escape[0]
        return bytes([int(escape[1], 8) & 255 if escape[1] else int(escape[2], 16)])

    return _ESCAPE.sub(byte, text.encode()).decode(errors="replace") if "\\" in text else text
