"""Joins the wrapped lines of a gettext message, and wraps its translation as they were."""

import re

from lenbeam._util.patterns import pattern
from lenbeam.formats.messages import placeholders
from lenbeam.formats.messages.placeholders import Syntax

_COLUMN = pattern(r"\S(?: {3,}|\t)|^\s*+-\S.*?  |^\s++\S++  ")
_ITEM = pattern(r"[-*+\u2022\[]|\d+[.)]\s|[\w-]+:|%\S+:")


class Wrapped:
    """A text whose sentences may be wrapped. `text` has a line for each run of such lines."""

    def __init__(self, source: str) -> None:
        self._runs: list[list[str]] = []
        for line in source.split("\n"):
            if self._runs and _runs_on(self._runs[-1], line):
                self._runs[-1].append(line)
            else:
                self._runs.append([line])
        self.text = "\n".join(
            " ".join([run[0].rstrip(), *map(str.strip, run[1:])]) if run[1:] else run[0]
            for run in self._runs
        )

    def wrapped(self, translation: str, syntax: Syntax) -> str:
        """As wide as the source's lines, and with their indentation."""
        lines = translation.split("\n")
        if len(lines) != len(self._runs):
            return translation
        return "\n".join(
            _filled(line, run, syntax) if run[1:] else line
            for line, run in zip(lines, self._runs, strict=True)
        )


def _runs_on(run: list[str], line: str) -> bool:
    last, words = run[-1].rstrip(), line.strip()
    if not words or len(last.split()) < 3 or last[-1] in ".!?:\u3002" or _COLUMN.search(line):
        return False
    if _ITEM.match(words) or words.split()[0] == last.split()[0]:  # As in a list.
        return False
    is_full = len(last) + len(words.split()[0]) >= 50 and not _COLUMN.search(last)
    return words[0].islower() or last[-1] == "," or is_full


def _filled(line: str, run: list[str], syntax: Syntax) -> str:
    width, indent = max(map(len, run)), run[1][: -len(run[1].lstrip())]
    lines, done = [""], 0
    for word in re.finditer("[^ ]+", placeholders.masked(line, syntax)):
        start, end = word.span()
        if lines[-1].strip() and len(lines[-1]) + end - done > width:
            lines.append(indent + line[start:end])
        else:
            lines[-1] += line[done:end]
        done = end
    return "\n".join(lines)
