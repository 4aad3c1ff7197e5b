"""A gettext catalogue's entries, with the lines that each has in the file, and edits of those."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lenbeam._util.files import LineError
from lenbeam.formats.document import Source
from lenbeam.formats.splice import Edit

_STRINGS_LINE = re.compile(
    r"(?P<keyword>msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d+\])?"
    r'(?P<strings>(?:\s*+"(?:[^"\\]++|\\.)*+")++)\s*+(?:#.*)?'
)
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_OBSOLETE = re.compile(r"\A[ \t]*#~(?:(?P<previous>\|)| ?)")
_STRINGS = r'(?:"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"\s*+)++'
_FORM = re.compile(rf"(msgid_plural|msgstr\[\d\]) ({_STRINGS})")
_TIDY_ENTRY = re.compile(
    rf"\s*+(?P<comments>(?:#.*+\s*+)*+)(?:msgctxt {_STRINGS})?msgid (?P<msgid>{_STRINGS})"
    rf"(?:msgstr (?P<msgstr>{_STRINGS})|(?P<forms>(?:{_FORM.pattern}){{2,}}+))"
    r"(?=#.*+\s*+[^\"]|msgctxt |msgid |\Z)"
)
_FLAGS_LINE = re.compile(r"(?m)^\s*#,(.*)")
_MAY_FOLLOW = {
    "": ["msgctxt", "msgid"],
    "msgctxt": ["msgid"],
    "msgid": ["msgid_plural", "msgstr"],
    "msgid_plural": ["msgstr[0]"],
    "msgstr": [],
}

_ESCAPE = re.compile(rb"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[\da-fA-F]{1,2})|(?P<letter>.))")
_ESCAPE_LETTERS = {
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    "\\": "\\",
    '"': '"',
}
# \a is read, but it is written in octal, as the other control characters are.
_UNESCAPED = {letter.encode(): sign.encode() for letter, sign in _ESCAPE_LETTERS.items()}
_UNESCAPED[b"a"] = b"\a"
_ESCAPED = {code: f"\\{code:03o}" for code in range(32)}
_ESCAPED |= {ord(sign): f"\\{letter}" for letter, sign in _ESCAPE_LETTERS.items()}


class PoKey(NamedTuple):
    context: str | None
    singular: str | None
    plural: str | None


@dataclass(slots=True)
class PoEntry:
    """Each number is the index of a line."""

    flags: list[str] = field(default_factory=list)
    strings: dict[str, str] = field(default_factory=dict)  # By keyword.
    last_flag_line: int | None = None
    previous_line: int | None = None  # Of the first #| comment, which has an earlier msgid.
    start: int = 0  # Of what must follow the flags: those comments, or else its first keyword.
    msgid_line: int = 0
    msgstr_line: int = 0  # Of the first.
    first_line: int | None = None  # Of its comments, if it has any.
    end: int = 0
    is_obsolete: bool = False

    @property
    def key(self) -> PoKey:
        strings = self.strings
        return PoKey(strings.get("msgctxt"), strings.get("msgid"), strings.get("msgid_plural"))

    @property
    def translations(self) -> dict[str, str]:
        return {name: text for name, text in self.strings.items() if name.startswith("msgstr")}

    @property
    def has_translation(self) -> bool:
        return any(self.translations.values())

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags

    @property
    def is_header(self) -> bool:
        return self.key == PoKey(context=None, singular="", plural=None)


class PoSource:
    """Raises LineError for a malformed catalogue."""

    def __init__(self, source: Source) -> None:
        self.text = source.text()
        self._newline = source.newline
        self._lines = split_lines(self.text)
        self._line_starts = [0, *itertools.accumulate(map(len, self._lines))]
        self.entries = _Parser(source.name).parse(self._lines)
        self.header = next((entry for entry in self.entries if entry.is_header), None)

    def obsolete_entries(self) -> list[PoEntry]:
        """Reads the entries that are behind #~. If one is malformed, all are mere comments."""
        if "#~" not in self.text:
            return []
        try:
            entries = _Parser("").parse([_OBSOLETE.sub(_revived, line) for line in self._lines])
        except LineError:
            return []
        for entry in entries:
            entry.is_obsolete = bool(_OBSOLETE.match(self._lines[entry.msgid_line]))
        return [entry for entry in entries if entry.is_obsolete]

    def lines_of(self, entry: PoEntry) -> list[str]:
        """Returns them with its comments, and as they would be if it were not obsolete."""
        lines = self._lines[_first_line(entry) : entry.end]
        return [_OBSOLETE.sub(_revived, line) for line in lines]

    def range_of(self, entry: PoEntry) -> tuple[int, int]:
        """It has the entry's comments, and not the end of its last line."""
        last_line = self._lines[entry.end - 1].rstrip("\r\n")
        end = self._line_starts[entry.end - 1] + len(last_line)
        return self._line_starts[_first_line(entry)], end

    def set_translations(self, entry: PoEntry, translations: dict[str, str]) -> Edit:
        """The translations are by keyword."""
        source = entry.strings["msgid"]
        lines = []
        for keyword, text in translations.items():
            # msgfmt wants a line break at either end only where the msgid has one.
            if not source.startswith("\n"):
                text = text.lstrip("\n")
            if not source.endswith("\n"):
                text = text.rstrip("\n")
            lines.append(f"{keyword} {quoted(text)}")
        return self._replace_msgstr(entry, lines)

    def set_header(self, text: str) -> Edit:
        msgstr = ['msgstr ""', *map(quoted, split_lines(text))]
        if self.header:
            return self._replace_msgstr(self.header, msgstr)
        return Edit(0, 0, self._ended(['msgid ""', *msgstr, ""]))

    def mark_fuzzy(self, entry: PoEntry) -> Edit:
        if entry.last_flag_line is None:
            return self._replace_lines(entry.start, entry.start, self._ended(["#, fuzzy"]))
        index = entry.last_flag_line
        line = self._lines[index]
        has_flags = line.strip() != "#,"
        marked = line.replace("#,", "#, fuzzy," if has_flags else "#, fuzzy", 1)
        return self._replace_lines(index, index + 1, marked)

    def remove_previous_msgid(self, entry: PoEntry) -> list[Edit]:
        return [
            self._replace_lines(index, index + 1, "")
            for index in range(entry.start, entry.msgid_line)
            if self._lines[index].lstrip().startswith("#|")
        ]

    def remove(self, entry: PoEntry) -> Edit:
        """Its comments go with it, and so does an empty line before it."""
        first = _first_line(entry)
        if first and not self._lines[first - 1].strip():
            first -= 1
        return self._replace_lines(first, entry.end, "")

    def _replace_msgstr(self, entry: PoEntry, lines: list[str]) -> Edit:
        text = self._ended(lines)
        if not self._lines[entry.end - 1].endswith("\n"):  # The file ends with no line end.
            text = text.rstrip("\r\n")
        return self._replace_lines(entry.msgstr_line, entry.end, text)

    def _replace_lines(self, first: int, end: int, text: str) -> Edit:
        return Edit(self._line_starts[first], self._line_starts[end], text)

    def _ended(self, lines: list[str]) -> str:
        return "".join(line + self._newline for line in lines)


def quick_entries(source: Source) -> Iterator[PoEntry]:
    """Yields the entries with only their flags and their texts, three times as fast as PoSource.

    Raises LineError for a malformed catalogue.
    """
    text = source.text()
    position = 0
    while match := _TIDY_ENTRY.match(text, position):
        position = match.end()
        comments, msgid, msgstr, forms = match.group("comments", "msgid", "msgstr", "forms")
        strings = {"msgid": _joined(msgid)}
        if forms:
            strings |= {keyword: _joined(each) for keyword, each in _FORM.findall(forms)}
        else:
            strings["msgstr"] = _joined(msgstr)
        flags = []
        if "#," in comments:  # Those before an obsolete entry are its own.
            lines = _FLAGS_LINE.findall(comments.rpartition("\n#~")[2])
            flags = " ".join(lines).replace(",", " ").split()
        yield PoEntry(flags, strings)
    skipped_lines = [""] * text.count("\n", 0, position)
    yield from _Parser(source.name).parse(skipped_lines + split_lines(text[position:]))


def _joined(strings: str) -> str:
    """Returns the text of some quoted strings."""
    if strings.count('"') == 2:
        return _unescaped(strings.rstrip()[1:-1])
    return _unescaped("".join(_STRING.findall(strings)))


def _first_line(entry: PoEntry) -> int:
    return entry.start if entry.first_line is None else entry.first_line


def _revived(mark: re.Match[str]) -> str:
    return "#|" if mark["previous"] else ""


def split_lines(text: str) -> list[str]:
    """Each keeps its end. Only LF ends one."""
    return re.findall(r".*\n|.+", text)


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPED)}"'


class _Parser:
    def __init__(self, name: str) -> None:
        self._name = name
        self._entries: list[PoEntry] = []
        self._coming = PoEntry()  # It gathers the comments before its first keyword.
        self._keyword = ""  # The last one of the last entry.

    def parse(self, lines: list[str]) -> list[PoEntry]:
        for index, line in enumerate(map(str.strip, lines)):
            if line.startswith("#"):
                self._read_comment(index, line)
            elif line:
                self._read_strings(index, line)
            elif not self._coming.flags and self._coming.previous_line is None:
                self._coming.first_line = None  # A comment that stands apart is no entry's.
        self._end_entry()
        return self._entries

    def _read_comment(self, index: int, line: str) -> None:
        if self._coming.first_line is None:
            self._coming.first_line = index
        if line.startswith("#,"):
            self._coming.flags += line.removeprefix("#,").replace(",", " ").split()
            self._coming.last_flag_line = index
        elif line.startswith("#~"):  # The comments so far were those of an obsolete entry.
            self._coming = PoEntry()
        elif line.startswith("#|") and self._coming.previous_line is None:
            self._coming.previous_line = index

    def _read_strings(self, index: int, line: str) -> None:
        match = _STRINGS_LINE.fullmatch(line)
        if not match:
            raise self._error(index, "is neither a comment nor a whole quoted string")
        if match["keyword"]:
            self._read_keyword(index, match["keyword"])
        elif not self._keyword:
            raise self._error(index, "is out of place in its entry")
        entry = self._entries[-1]
        entry.strings[self._keyword] += "".join(_STRING.findall(match["strings"]))
        entry.end = index + 1
        self._coming.first_line = None

    def _read_keyword(self, index: int, keyword: str) -> None:
        is_source = keyword in ("msgctxt", "msgid")
        if is_source and self._keyword != "msgctxt":
            self._end_entry()
            self._start_entry(index)
        if keyword not in self._expected_keywords():
            raise self._error(index, "is out of place in its entry")
        self._keyword = keyword
        entry = self._entries[-1]
        entry.strings[keyword] = ""
        if is_source:
            entry.msgid_line = index
        elif keyword in ("msgstr", "msgstr[0]"):
            entry.msgstr_line = index

    def _expected_keywords(self) -> list[str]:
        if self._keyword in _MAY_FOLLOW:
            return _MAY_FOLLOW[self._keyword]
        forms = len(self._entries[-1].translations)
        return [f"msgstr[{forms}]"]

    def _start_entry(self, index: int) -> None:
        entry = self._coming
        entry.start = index if entry.previous_line is None else entry.previous_line
        self._entries.append(entry)
        self._coming = PoEntry()
        self._keyword = ""

    def _end_entry(self) -> None:
        if not self._entries:
            return
        entry = self._entries[-1]
        if not self._keyword.startswith("msgstr"):
            raise self._error(entry.msgid_line, "begins an entry that has no msgstr")
        entry.strings = {keyword: _unescaped(text) for keyword, text in entry.strings.items()}

    def _error(self, index: int, cause: str) -> LineError:
        return LineError(self._name, index + 1, cause)


def _unescaped(text: str) -> str:
    """An escape gives a byte, so it may take several to make one character."""
    if "\\" not in text:
        return text
    return _ESCAPE.sub(_escaped_byte, text.encode()).decode(errors="replace")


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    if escape["octal"]:
        return bytes([int(escape["octal"], 8) % 256])
    if escape["hex"]:
        return bytes([int(escape["hex"], 16)])
    return _UNESCAPED.get(escape["letter"], escape[0])
