"""Joins the wrapped lines of a gettext message, and wraps its translation as they were."""

import re

from lenbeam._util.patterns import pattern
from lenbeam.formats.messages import placeholders
from lenbeam.text.inline.grammar import Syntax

LEAST_WIDTH = 50  # A line that had room for the next word within this width was not wrapped.

_COLUMNS = pattern(r"\S(?: {3,}|\t)|^\s*+-\S.*?  |^\s++\S++  ")  # As in a program's help.
_LIST_ITEM = pattern(r"[-*+\u2022\[]|\d+[.)]\s|[\w-]+:|%\S+:")


class WrappedText:
    """A text whose paragraphs may be wrapped. `unwrapped` has one line for each paragraph."""

    def __init__(self, source: str) -> None:
        self._paragraphs: list[list[str]] = []
        for line in source.split("\n"):
            if self._paragraphs and _continues(self._paragraphs[-1][-1], line):
                self._paragraphs[-1].append(line)
            else:
                self._paragraphs.append([line])
        self.unwrapped = "\n".join(map(_unwrap, self._paragraphs))

    def wrap(self, translation: str, syntax: Syntax) -> str:
        """Wraps each line as wide as its source was, and with the same indentation."""
        lines = translation.split("\n")
        if len(lines) != len(self._paragraphs):
            return translation
        pairs = zip(lines, self._paragraphs, strict=True)
        return "\n".join(_wrap_like(line, paragraph, syntax) for line, paragraph in pairs)


def _continues(previous: str, line: str) -> bool:
    previous = previous.rstrip()
    previous_words = previous.split()
    words = line.split()
    if not words or len(previous_words) < 3 or previous[-1] in ".!?:\u3002":
        return False
    begins_alike = words[0] == previous_words[0]  # As the lines of a list do.
    if begins_alike or _LIST_ITEM.match(line.strip()) or _COLUMNS.search(line):
        return False
    if words[0][0].islower() or previous.endswith(","):
        return True
    was_full = len(previous) + len(words[0]) >= LEAST_WIDTH
    return was_full and not _COLUMNS.search(previous)


def _unwrap(paragraph: list[str]) -> str:
    first, *others = paragraph
    if not others:
        return first
    return " ".join([first.rstrip(), *map(str.strip, others)])


def _wrap_like(text: str, paragraph: list[str], syntax: Syntax) -> str:
    """No line breaks within a placeholder or a tag."""
    if len(paragraph) == 1:
        return text
    width = max(map(len, paragraph))
    second_line = paragraph[1]
    indent = second_line.removesuffix(second_line.lstrip())
    lines = [""]
    position = 0
    for word in re.finditer("[^ ]+", placeholders.masked(text, syntax)):
        longer_line = lines[-1] + text[position : word.end()]
        if lines[-1].strip() and len(longer_line) > width:
            lines.append(indent + text[word.start() : word.end()])
        else:
            lines[-1] = longer_line
        position = word.end()
    return "\n".join(lines)
