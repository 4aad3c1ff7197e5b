"""Takes the access key out of a label such as _Save, and puts it into the translation.

Both work on a mask of the text, in which placeholders, tags and addresses are blanked out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.formats.messages import placeholders
from lenbeam.formats.splice import Edit, spliced
from lenbeam.text.inline.grammar import Syntax

LONGEST_LABEL = 150  # In characters. A longer message has no access key.

_MARKERS = "_&~"
_ANY_MARKER = re.compile(f"[{_MARKERS}]")
_KEYED_WORD = pattern(
    r"""(?<![^\s("'/\0\u201c-])"""  # It begins a word,
    r"(?<!(?:^|\s)--?[\w-]*)"  # which is not in an option such as --dry_run,
    r"(?P<before>[\p{L}']*+)(?P<marker>[_&]|~(?=\p{L}))(?P<after>[\p{L}\d][\p{L}']*+)"
    r"""(?=[-/,.:?!)"\u201d\u2026]*+(?:[\s\0]|\Z)|[-/]\p{L})"""  # and it ends one.
)
_HAS_NO_KEY = pattern(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")  # No key types these.
_LABEL_ENDING = pattern(r"(?:\.\.\.|[:\u2026\uff1a])?\s*\Z")


class AccessKey(NamedTuple):
    marker: str
    letter: str

    def put_into(self, text: str, syntax: Syntax) -> str:
        """Marks the same letter if it can. A text with no letter to mark gets it in brackets."""
        mask = placeholders.masked(text, syntax)
        edits = [  # A marker that is only text is written twice.
            Edit(position, position + 1, self.marker * 2)
            for position, character in enumerate(mask)
            if character == self.marker
        ]
        position = self._best_position(mask)
        if position is not None:
            return spliced(text, [*edits, Edit(position, position, self.marker)])
        key = f"({self.marker}{self.letter.upper()})"  # As Chinese and Japanese have it.
        return _LABEL_ENDING.sub(lambda ending: key + ending[0], spliced(text, edits), count=1)

    def _best_position(self, mask: str) -> int | None:
        letters = [
            position
            for position, character in enumerate(mask)
            if character.isalnum() and not _HAS_NO_KEY.match(character)
        ]
        same = [position for position in letters if mask[position].lower() == self.letter.lower()]
        initials = [
            position for position in same if not _character_before(mask, position).isalnum()
        ]
        candidates = initials or same or letters
        return candidates[0] if candidates else None


def usual_marker(texts: Sequence[str]) -> str | None:
    """Returns the marker that a catalogue has in several labels, if there is one."""
    markers = []
    for text in texts:
        word = _find_keyed_word(text, placeholders.USUAL)
        if word and _is_surely_a_key(word):
            markers.append(word["marker"])
    commonest = max(_MARKERS, key=markers.count)
    least_uses = max(2, len(texts) // 100)
    return commonest if markers.count(commonest) >= least_uses else None


def without_key(text: str, syntax: Syntax, usual: str | None) -> tuple[str, AccessKey | None]:
    """Returns the label as mere words, and its key. `usual` is the catalogue's marker."""
    word = _find_keyed_word(text, syntax)
    if word is None:
        return text, None
    marker = word["marker"]
    is_key = _is_surely_a_key(word) or (marker == usual and _may_be_a_key(word, text))
    if not is_key:
        return text, None
    # A single marker goes, and a doubled one becomes single.
    markers = re.finditer(f"{marker}({marker}?)", word.string)
    edits = [Edit(match.start(), match.end(), match[1]) for match in markers]
    return spliced(text, edits), AccessKey(marker, word["after"][0])


def _find_keyed_word(text: str, syntax: Syntax) -> regex.Match[str] | None:
    """Returns the match in the mask, if the text is a label with just one single marker."""
    if not _ANY_MARKER.search(text) or len(text) > LONGEST_LABEL or "\n" in text.strip():
        return None
    mask = placeholders.masked(text, syntax)
    word = _KEYED_WORD.search(mask)
    if word is None:
        return None
    marker = word["marker"]
    single_markers = mask.replace(marker * 2, "").count(marker)
    return word if single_markers == 1 else None


def _is_surely_a_key(word: regex.Match[str]) -> bool:
    """It is in _Save, Save _as, E_xit and &open, and is not in _exit, file_name and AT&T."""
    letters = word["before"] + word["after"]
    is_ampersand = word["marker"] == "&"
    if letters.istitle():
        return True
    if word["before"]:
        return is_ampersand and letters.islower()
    if is_ampersand or letters == "OK":
        return True
    label = word.string
    is_quoted = _character_before(label, word.start()) in ("'", '"')
    return label[0].isupper() and letters.islower() and not is_quoted


def _may_be_a_key(word: regex.Match[str], text: str) -> bool:
    """Within a word in lower case, a marker may also be part of a name, as in file_name."""
    if not word["before"]:
        return True
    letters = word["before"] + word["after"]
    is_label = text[0].isupper() or word[0] == text
    return is_label and letters[1:].islower()


def _character_before(text: str, position: int) -> str:
    return text[position - 1] if position else ""
