"""The one grammar of what is not prose in a text: which of the `RULES` each kind of text has.

A `Syntax` is a list of rules, in order: where two match at one place, the earlier wins. `_WORDS`
and `_TAGS` reach plain text, and `_WORDS` every format's text too.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.text.inline.rules import RULES
from lenbeam.text.inline.rules.rule import MAY_BEGIN_SIGN, TEXT, Meaning, Rule

# These elements have no closing tag in HTML.
VOID_ELEMENT = pattern("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_NOT_WITHIN_WORD = "(?![a-z](?<=[A-Za-z].))"  # No rule begins there, so none need be tried.


class Syntax(NamedTuple):
    """Which rules a kind of text has."""

    rules: tuple[str, ...]
    doubled: str = ""  # The characters that are written twice to stay text.
    is_icu: bool = False  # If so, a message is one of ICU's even if it has no plural or select.

    def has_sign(self, text: str) -> bool:
        """Tells, quickly, whether a rule may match. If not, the text is all prose."""
        sign_pattern, sign_strings = _signs(self)
        return bool(sign_pattern.search(text)) or any(map(text.__contains__, sign_strings))

    def source(self) -> str:
        """Returns the rules as one expression, each in a group that is named for its meaning."""
        groups = []
        for meaning, rules in itertools.groupby(_rules(self), lambda rule: rule.meaning):
            groups.append(f"(?P<{meaning.name}>{_alternatives(rule.pattern for rule in rules)})")
        return f"{_NOT_WITHIN_WORD}(?:{_alternatives(groups)})"

    def pattern(self) -> regex.Pattern[str]:
        """Returns that expression, compiled. `meaning_of` tells what each of its matches is."""
        return _compiled(self)

    def matches(self, text: str) -> Iterator[regex.Match[str]]:
        return self.pattern().finditer(text) if self.has_sign(text) else iter(())

    def only(self, *meanings: Meaning) -> "Syntax":
        """Returns this syntax without the rules that mean anything else."""
        names = [name for name in self.rules if RULES[name].meaning in meanings]
        return self._replace(rules=tuple(names))


def meaning_of(match: regex.Match[str]) -> Meaning:
    assert match.lastgroup
    return Meaning[match.lastgroup]


@functools.cache
def _compiled(syntax: Syntax) -> regex.Pattern[str]:
    return regex.compile(syntax.source())


@functools.cache
def _signs(syntax: Syntax) -> tuple[regex.Pattern[str], list[str]]:
    signs = dict.fromkeys(rule.sign for rule in _rules(syntax))
    patterns = [sign for sign in signs if isinstance(sign, str)]
    strings = [string for sign in signs if isinstance(sign, tuple) for string in sign]
    any_sign = _alternatives(sorted(patterns, key=len))
    return regex.compile(f"{MAY_BEGIN_SIGN}(?<=(?={any_sign})(?s:.))"), strings


def _alternatives(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


def _rules(syntax: Syntax) -> list[Rule]:
    doubled = []
    for character in syntax.doubled:
        sign = regex.escape(character)
        doubled.append(Rule(TEXT, 2 * character, sign, f"(?P<doubled>{sign}){sign}"))
    return doubled + [RULES[name] for name in syntax.rules]


# These come before the words, since {\an8} would pass for a placeholder or a path.
_SUBTITLE_TAGS = "subtitle style", "subtitle override"
# These too would pass for words, or for a tag of HTML.
_APP_TAGS = (
    "game colour",
    "colour code",
    "game variable",
    "code in bracket tags",
    "bracket tag",
    "markdown link",
    "markdown bold",
    "markdown emphasis",
    "titled role",
    "role",
    "brace tag",
    "tag with a value",
    "tag with a bare end",
    "template value",
)
# These may be words after all, so a glossary may translate them.
_LIKELY_NAMES = (
    "dotted name",
    "function",
    "camel case",
    "article number",
    "code in capitals",
    "hash",
)
_WORDS = (
    "setting",
    "address",
    "e-mail address",
    "domain",
    "windows path",
    "unix path",
    "handle",
    "media type",
    "per cent",
    "apple plural",
    "printf in prose",
    "per cent number",
    "dollar name",
    "dollar number",
    "braces in prose",
    "double brackets",
    "colon name",
    "backticks",
    "code element",
    "special token",
    "brackets with signs",
    "substitution",
    "assignment",
    "setting in prose",
    "date pattern",
    "date field",
    "date letters",
    *_LIKELY_NAMES,
    "snake case",
    "option",
    "literal",
    "python literal",
)
_TAGS = "tag", "comment", "subtitle time", "terminal colour"
_SYMBOLS = "keycap", "emoji", "escape"

# A plain string is first cut at its breaks, so that no other span reaches across one.
LINE_BREAKS = Syntax(("gap", "wide gap", "block tag", "template block", "plural range"))
PLAIN_TEXT = Syntax(
    (
        *_SUBTITLE_TAGS,
        *_APP_TAGS,
        *_WORDS,
        *_TAGS,
        *_SYMBOLS,
        "entity in a word",
        "entity",
        "ampersand",
    )
)
SURELY_NOT_PROSE = Syntax(tuple(name for name in PLAIN_TEXT.rules if name not in _LIKELY_NAMES))
# The text between the spans that a format has found.
FORMAT_TEXT = Syntax(
    (
        *_SUBTITLE_TAGS,
        *_APP_TAGS,
        *_WORDS,
        "terminal colour",
        *_SYMBOLS,
        "tag in text",
        "entity in text",
        "sign in a word",
        "sign of markup",
    )
)
TAGS = Syntax((*_SUBTITLE_TAGS, *_TAGS))


def message_syntax(*placeholders: str, doubled: str = "", is_icu: bool = False) -> Syntax:
    """Returns the syntax of a program's messages that have those rules for their placeholders."""
    addresses = () if "%" in doubled else ("address as text",)
    markup = "block tag", "numbered tag", *TAGS.rules, "escaped ampersand", "entity"
    blocks = "template block", "plural range"
    rules = *addresses, *blocks, *_APP_TAGS, *placeholders, *markup, "gap", "wide gap"
    return Syntax(rules, doubled, is_icu)


# A model takes the sentinel X1 for a name, and writes "X1-Dateien". So it sees a count as one of
# these numbers. They are too large to be spelled out, and mostly take the plainest plural.
COUNTS = range(25, 30)
_COUNT = pattern(
    r"%(?:\d+\$|\([^()]*+\))?[-+#0'\d.*]*+(?:[hljzt]*+[diuf]|<PRI[diu]\w++>)"  # %d
    r"|\{\w*+(?::[\d,.]*+[dfn]|,\s*+number[^{}]*+)\}"  # {0:d} and {0, number}
    r"|(?:[$%]?\{+\s*+|%\()"  # By its name, as {count}, {{ numFiles }} or %(total_count)s.
    r"(?:(?:\w*_)?(?i:count|total|num|number|n)(?:_\w*+|[A-Z]\w*+)?|\w*[a-z]Count)(?:\s*+\}+|\)s)"
)
_LONGEST_COUNT = 98
# These have no name and no number: %s but not %1$s or %(name)s, {} but not {0}, and Lisp's ~a.
_POSITIONAL = pattern(r"%(?![(>{|m%]|<(?!PRI)|\d+[$%:]|L?\d+$|L?n$|[\w.]{3,}%)|\{[:!}]|~(?![%&])")


def count_for(placeholder: str) -> int | None:
    """Returns a number to show in its place if it stands for one, as %d and {count} do."""
    is_count = len(placeholder) <= _LONGEST_COUNT and _COUNT.fullmatch(placeholder)
    return COUNTS[0] if is_count else None


def is_positional(placeholder: str) -> bool:
    """Tells whether it gets its value by its place among the others."""
    return bool(_POSITIONAL.match(placeholder))
