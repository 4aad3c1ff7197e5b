"""gettext catalogues. Only the lines of untranslated entries change, so that a diff shows those."""

import gettext
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polib

from lenbeam.formats.document import Document, Note, Translated, Unit
from lenbeam.text.spans import PRINTF

_STRING = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d\])?\s*"(?:[^"\\]|\\.)*+"')
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[\da-fA-F]{1,2}|[^x])")
_DIRECTIVE = re.compile(f"%%|{PRINTF}|%")


class Catalogue(Document):
    def units(self) -> Iterator[Unit]:
        self._text = list(self._source.lines())
        entries = self._parse()
        for index, entry in entries.items():
            if entry.msgid and not entry.msgstr and not any(entry.msgstr_plural.values()):
                for text in filter(None, (entry.msgid, entry.msgid_plural)):
                    yield Unit(index + 1, text, self._options.max_chars, entry)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        changes: dict[int, list[str]] = {}  # What takes the place of a line.
        for line, group in itertools.groupby(translated, lambda pair: pair[0].line):
            units, found = zip(*group, strict=True)
            note(line, frozenset().union(*(each.flags for each in found)))
            entry = units[0].context
            texts = [
                _escaped(each.text, unit.text, entry)
                for unit, each in zip(units, found, strict=True)
            ]
            changes |= self._filled(line - 1, self._forms(entry, texts)) | self._fuzzy(line - 1)
        header = True
        for index, text in enumerate(self._text):
            header &= not text.lstrip().startswith("msgid") or index == self._header
            kept = re.sub(r"(?i)(charset=)(?!utf-8)[\w-]+", r"\1UTF-8", text) if header else text
            yield from (f"{line}\n" for line in changes.get(index, [kept]))

    def _parse(self) -> dict[int, polib.POEntry]:
        """By the index of each one's msgid line."""
        starts, expects = [], None  # The line of an entry that still lacks its msgstr.
        for index, line in enumerate(map(str.strip, self._text)):
            # polib would take a string with no end, and drop its last character.
            if line and not line.startswith("#"):
                if not (match := _STRING.fullmatch(line)):
                    raise self._error(index + 1, "is neither a comment nor a whole quoted string")
                if match[1] == "msgid" and expects is None:
                    starts.append(expects := index)
                elif match[1] == "msgid":
                    break
                elif (match[1] or "").startswith("msgstr"):
                    expects = None
        if expects is not None:
            raise self._error(expects + 1, "begins an entry that has no msgstr")
        with tempfile.TemporaryDirectory() as folder:  # Given text, polib breaks lines at U+2028.
            path = Path(folder, "catalogue.po")
            # Nor does it keep the last entry if a comment follows.
            lines = (
                line if not line.lstrip().startswith("#") or line.lstrip().startswith("#,") else ""
                for line in self._text
            )
            path.write_text(
                _ESCAPE.sub(_for_polib, "\n".join(lines).replace("\r", ""))
                + '\nmsgid "end"\nmsgstr ""\n',
                "utf-8",
            )
            try:
                catalogue = polib.pofile(str(path), encoding="utf-8")
            except OSError as error:
                number = re.search(r"\(line (\d+)\)", str(error))
                raise self._error(
                    int(number[1]) if number else 1, "is out of place in its entry"
                ) from None
        self._plurals = catalogue.metadata.get("Plural-Forms", "")
        has_header = len(starts) == len(catalogue)
        self._header = next((i for i in starts if self._is_empty(i)), None) if has_header else None
        starts = [index for index in starts if index != self._header]
        return dict(zip(starts, catalogue[:-1], strict=True))

    def _is_empty(self, index: int) -> bool:
        first, second = itertools.islice(filter(None, map(str.strip, self._text[index:])), 2)
        return first.endswith(' ""') and second.startswith("msgstr")

    def _forms(self, entry: polib.POEntry, texts: list[str]) -> dict[str, str]:
        if not entry.msgid_plural:
            return {"msgstr": texts[0]}
        rule = re.search(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)", self._plurals)
        try:
            count, form_of = (
                (int(rule[1]), gettext.c2py(rule[2])) if rule else (2, gettext.c2py("n != 1"))
            )
            uses = Counter(map(form_of, range(200)))
        except (ValueError, ZeroDivisionError):
            raise self._error(
                (self._header or 0) + 1, "has a Plural-Forms that cannot be read"
            ) from None
        # A form that serves 21 as well as 1 must be able to show the number.
        alike = Counter(_DIRECTIVE.findall(entry.msgid)) == Counter(
            _DIRECTIVE.findall(entry.msgid_plural)
        )
        singular = form_of(1) if count > 1 and (alike or uses[form_of(1)] == 1) else None
        return {f"msgstr[{form}]": texts[form != singular] for form in range(count)}

    def _filled(self, start: int, forms: dict[str, str]) -> dict[int, list[str]]:
        old: list[int] = []
        for index in range(start, len(self._text)):
            line = self._text[index].strip()
            if line.startswith("msgstr") or (old and line.startswith('"')):
                old.append(index)
            elif old and line:
                break
        new = [f'{keyword} "{_quoted(text)}"' for keyword, text in forms.items()]
        return {index: [] for index in old} | {old[0]: new}

    def _fuzzy(self, start: int) -> dict[int, list[str]]:
        first = start  # Of the lines that must follow the flags.
        for index in range(start - 1, -1, -1):
            line = self._text[index].strip()
            if line.startswith("#,"):
                return {} if "fuzzy" in line else {index: [f"#, fuzzy,{line[2:]}".rstrip(",")]}
            if line.startswith(("msgstr", "#~")):
                break
            if line.startswith(("msgctxt", "#|")):
                first = index
        return {first: ["#, fuzzy", self._text[first]]}


def _for_polib(escape: re.Match[str]) -> str:
    """It does not know the octal and hexadecimal escapes, or that of the bell."""
    code = escape[1]
    number = (
        7
        if code == "a"
        else int(code[1:], 16)
        if code[0] == "x"
        else int(code, 8)
        if code[0] in "01234567"
        else 0
    )
    return polib.escape(chr(number)) if 0 < number < 128 else escape[0]


def _quoted(text: str) -> str:
    return re.sub(r"[\0-\x1f]", lambda control: f"\\{ord(control[0]):03o}", polib.escape(text))


def _escaped(text: str, source: str, entry: polib.POEntry) -> str:
    """A per cent sign or a brace that the model wrote must not read as a directive."""
    kinds = {
        flag for flag in entry.flags if flag.endswith("-format") and not flag.startswith("no-")
    }
    for pattern, used in [
        (_DIRECTIVE, any("brace" not in kind for kind in kinds)),
        (
            re.compile(r"\{\{|\}\}|\{(?:[^{}]|\{\w*\})*\}|[{}]"),
            any("brace" in kind for kind in kinds),
        ),
    ]:
        if used:
            text = _doubled(text, pattern, Counter(pattern.findall(source)))
    return text


def _doubled(text: str, pattern: re.Pattern[str], allowed: Counter[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        allowed[match[0]] -= 1
        plain = allowed[match[0]] >= 0 or match[0] in ("%%", "{{", "}}")
        return match[0] if plain else re.sub(r"[%{}]", r"\g<0>\g<0>", match[0])

    return pattern.sub(replace, text)
