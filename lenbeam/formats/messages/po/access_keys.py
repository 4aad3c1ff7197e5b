"""Takes the access key out of a label such as _Save, and puts it into the translation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.placeholders import Syntax
from lenbeam.formats.splice import Edit, spliced

LONGEST_LABEL = 150  # In characters. A longer message has no access key.
_KEYED = pattern(
    r"""(?<![^\s("'/\0\u201c-])(?<!(?:^|\s)--?[\w-]*)"""
    r"(?P<before>[\p{L}']*+)(?P<marker>[_&]|~(?=\p{L}))(?P<after>[\p{L}\d][\p{L}']*+)"
    r"""(?=[-/,.:?!)"\u201d\u2026]*+(?:[\s\0]|\Z)|[-/]\p{L})"""
)
_NO_KEY = pattern(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")  # No key types these.
_ENDING = pattern(r"(?:\.\.\.|[:\u2026\uff1a])?\s*\Z")


class AccessKey(NamedTuple):
    marker: str
    letter: str

    def put(self, text: str, syntax: Syntax) -> str:
        """On the same letter if it can be, or in brackets, as Chinese and Japanese have it."""
        marker, mask = self.marker, placeholders.masked(text, syntax)
        parts = [own * (2 if seen == marker else 1) for own, seen in zip(text, mask, strict=True)]
        letters = [i for i, each in enumerate(mask) if each.isalnum() and not _NO_KEY.match(each)]
        if not letters:
            key = f"({marker}{self.letter.upper()})"
            return _ENDING.sub(lambda end: key + end[0], "".join(parts), count=1)
        same = [i for i in letters if text[i].lower() == self.letter.lower()]
        initials = [i for i in same if not mask[i - 1 : i].isalnum()]
        parts.insert((initials or same or letters)[0], marker)
        return "".join(parts)


def usual_marker(texts: Sequence[str]) -> str | None:
    """The one that a catalogue has in several labels."""
    found = (_keyed(text, placeholders.USUAL) for text in texts)
    markers = [each["marker"] for each in found if each and _is_sure(each)]
    best = max("_&~", key=markers.count)
    return best if markers.count(best) >= max(2, len(texts) // 100) else None


def without_key(text: str, syntax: Syntax, usual: str | None) -> tuple[str, AccessKey | None]:
    """Within a small word, a marker counts only if it is the catalogue's, for it may be a name."""
    if not (found := _keyed(text, syntax)):
        return text, None
    marker, word = found["marker"], found["before"] + found["after"]
    is_likely = marker == usual and (text[0].isupper() or not found["before"] or found[0] == text)
    if not (_is_sure(found) or (is_likely and (word[1:].islower() or not found["before"]))):
        return text, None
    gone = [
        Edit(*each.span(), each[1]) for each in re.finditer(f"{marker}({marker}?)", found.string)
    ]
    return spliced(text, gone), AccessKey(marker, found["after"][0])


def _keyed(text: str, syntax: Syntax) -> regex.Match[str] | None:
    if not re.search("[_&~]", text) or len(text) > LONGEST_LABEL or "\n" in text.strip():
        return None
    found = _KEYED.search(mask := placeholders.masked(text, syntax))
    is_alone = found and mask.replace(found["marker"] * 2, "").count(found["marker"]) == 1
    return found if is_alone else None


def _is_sure(found: regex.Match[str]) -> bool:
    """As _Save, Save _as, E_xit and &open are, and as _exit, file_name and AT&T are not."""
    word, is_ampersand = found["before"] + found["after"], found["marker"] == "&"
    if found["before"]:
        return word.istitle() or (is_ampersand and word.islower())
    is_quoted = found.string[found.start() - 1 : found.start()] in ("'", '"')
    return (
        is_ampersand
        or word.istitle()
        or word == "OK"
        or (found.string[0].isupper() and not is_quoted and word.islower())
    )
