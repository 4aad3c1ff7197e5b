"""The one grammar of what is not prose in a text: placeholders, tags, addresses, code and symbols.

`RULES` has a row for each form. A `Syntax` is a list of rows, in order: where two match at one
place, the earlier wins. To teach lenbeam a new form, add its row, and name it in each syntax that
has it. `_WORDS` and `_TAGS` reach plain text, and `_WORDS` every format's text too.

Every repeat is bounded or possessive, so that no text takes quadratic time.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern


class Meaning(Enum):
    """What the matches of a rule are.

    Attributes:
        PLACEHOLDER: A word that a program fills in. It may be a count, or positional, and two of
            them may serve as tags.
        NAME: Any other word that must stay, such as an address or code.
        TAG: It opens a pair, unless its group `closes` matches or it ends with />. Its group `name`
            says which pair.
        ANCHOR: It takes no room, and the model sees nothing of it.
        SYMBOL: It stands between words, and the model sees nothing of it.
        BREAK: No sentence runs across it.
        TEXT: It stays text, and no later rule looks into it.
    """

    PLACEHOLDER = auto()
    NAME = auto()
    TAG = auto()
    ANCHOR = auto()
    SYMBOL = auto()
    BREAK = auto()
    TEXT = auto()


class Rule(NamedTuple):
    meaning: Meaning
    sign: (
        str  # A short pattern that every match holds. Few texts have one, and it is quick to seek.
    )
    pattern: str


PLACEHOLDER, NAME, TAG, ANCHOR, SYMBOL, BREAK, TEXT = Meaning

ENTITY = pattern(r"&#?\w{2,8};")
LINE_SPACE = pattern(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
# These elements have no closing tag in HTML.
VOID_ELEMENT = pattern("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")

_ALNUM = r"[\p{L}\p{N}]"
_NO_PHRASE = r"(?!(?:\p{L}++ ){3})"  # Three words in brackets are prose.
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
# As in $15, $5.99, $1 000, $1m and $1 million.
_REST_OF_PRICE = (
    r"[.,]?\d|\s\d{3}\b|(?i:(?:[kmb]|\s?[mbt]n)\b|[\s-](?:m|b|tr)ill?[ij]?(?:[o\u00f3]e?n|ard))"
)
_ATTRIBUTES = r"""\s(?:"[^"<]{0,999}+"|=(?:'[^']{0,99}+'|"[^"]{0,99}+")|[^<>]){0,999}+"""

# Where nothing says that a text is a format string, a space is no flag: "5% of" is prose.
_LIKELY_PRINTF = (
    r"%(?:\d+\$|\([\w. -]{1,99}\))?"  # Which value it takes.
    r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"
    r"(?:<PRI\w{1,9}>|(?:hh|ll|[hlLqjzt])?[a-zA-Z@])"
)
_FLAGS = r"(?:\d+\$|\([^()]{0,99}\))?[-+ #0'I]*+"
_SIZE = r"(?:\d++|\*(?:\d+\$)?)?(?:\.(?:\d*+(?!\*)|\*(?:\d+\$)?))?"
_LENGTH = r"<PRI\w{1,12}>|(?:hh|ll|[hlLqjzZt])(?=[diouxXneEfFgGaAcs])"
_JAVA_CONVERSION = r"(?:[tT][a-zA-Z]|[a-zA-Z])"

RULES = {
    # Placeholders, as they are recognised in any text.
    "per cent": Rule(PLACEHOLDER, "%", r"(?<!\d)\d*+%%"),
    "apple plural": Rule(PLACEHOLDER, "%", r"(?<!\d)%(?:\d\$)?#@\w{1,99}+@"),
    # After a digit, it must not begin a word, as it does in 20%of.
    "printf in prose": Rule(
        PLACEHOLDER, "%", rf"(?<!\d){_LIKELY_PRINTF}|{_LIKELY_PRINTF}(?!\p{{L}})"
    ),
    "per cent number": Rule(PLACEHOLDER, "%", r"(?<!\d)%\d\b"),
    "dollar name": Rule(PLACEHOLDER, "[$]", r"\$[A-Za-z_]\w*+"),
    "dollar number": Rule(PLACEHOLDER, "[$]", rf"(?<![A-Z$])\$(?P<number>\d)(?!{_REST_OF_PRICE})"),
    "braces in prose": Rule(
        PLACEHOLDER,
        "[{]",
        rf"[$%#]?\{{{_NO_PHRASE}"
        r"(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,200}+\}",
    ),
    # Placeholders of a syntax that a file declares.
    "likely printf": Rule(PLACEHOLDER, "%", rf"(?<![\d%]){_LIKELY_PRINTF}(?![\da-fA-F]%)"),
    "printf": Rule(PLACEHOLDER, "%", rf"%{_FLAGS}{_SIZE}(?:{_LENGTH})?(?:(?<=>)|[a-zA-Z@])"),
    "android": Rule(PLACEHOLDER, "%", rf"%(?:\d+\$)?[-#+0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "java": Rule(PLACEHOLDER, "%", rf"%(?:\d+\$)?[-#+ 0,(<]*+{_SIZE}{_JAVA_CONVERSION}"),
    "ruby": Rule(PLACEHOLDER, "%", rf"%{_FLAGS}{_SIZE}\{{\w++\}}|%<\w++>{_FLAGS}{_SIZE}[a-zA-Z]"),
    "boost": Rule(PLACEHOLDER, "%", r"%\d++%|%\|[^|]{1,20}\|"),
    "pascal": Rule(PLACEHOLDER, "%", rf"%(?:(?:\d*+|\*):)?-?{_SIZE}[a-zA-Z]"),
    "gcc": Rule(PLACEHOLDER, "%", r"%[<>']|%(?:\d+\$)?[q+#lw]*+(?:\.[*\d$]++)?[a-zA-Z]"),
    "qt": Rule(PLACEHOLDER, "%", r"%L?(?:\d\d?|n)"),
    "smalltalk": Rule(PLACEHOLDER, "%", r"%\d"),
    "lisp": Rule(PLACEHOLDER, "~", r"~(?:[-+\d,vV#:@]|'.)*+[^~\s]"),
    "shell": Rule(PLACEHOLDER, "[$]", r"\$(?:[A-Za-z_]\w*+|\{\w++\})"),
    "browser extension": Rule(PLACEHOLDER, "[$]", r"\$[\w@]++\$|\$\d"),
    "i18next link": Rule(PLACEHOLDER, "[$]", r"\$t\((?:[^()]|\([^()]{0,200}+\)){1,200}+\)"),
    "vue link": Rule(PLACEHOLDER, "@", r"@(?:\.\w++)?:[\w.]*\w"),
    "braces": Rule(PLACEHOLDER, "[{]", r"\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}"),
    "word in braces": Rule(PLACEHOLDER, "[{]", r"\{\w++\}"),
    "double braces": Rule(PLACEHOLDER, "[{]", r"\{\{[^{}]{1,200}+\}\}"),
    "argument in braces": Rule(
        PLACEHOLDER, "[{]", r"[$%]?\{[\w.]*+(?:[,:!](?:[^{}]|\{[^{}]{0,99}+\}){0,200}+)?\}"
    ),
    # Other words that must stay.
    "address": Rule(
        NAME,
        r"/|www\.|mailto:",
        r"\b(?:[a-z]{2,9}://|www\.|mailto:)"
        r"""(?:[^\s<>"()\u201c\u201d]|\([^\s()]{0,200}+\))+(?<![.,;:!?'\]\u2019])""",
    ),
    "e-mail address": Rule(NAME, "@", r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)++"),
    "domain": Rule(
        NAME,
        r"\.(?:com|org|net|edu|gov|io)",
        r"(?<![\w.@-])[a-z\d][a-z\d.-]{0,99}\.(?:com|org|net|edu|gov|io)\b(?:/[\w./-]*\w)?",
    ),
    # A backslash means a path, unless each one could be an escape such as \n.
    "windows path": Rule(
        NAME,
        r"\\",
        r"""(?<![^\s("'])(?=[A-Za-z]:\\|(?:[^\s\\]|\\[nrt]){0,200}+\\\S)[^\s"]+(?<![.,;:!?)'])""",
    ),
    "unix path": Rule(NAME, "/", r"(?<![\w/<])(?:~|\.\.?)?(?:/[\w.-]*\w){2,}+/?"),
    "double brackets": Rule(NAME, r"\[", rf"\[\[{_NO_PHRASE}[^\[\]]{{1,200}}+\]\]"),
    # An ordinary colon touches what comes before it, and an emoticon has one letter, as :D or :DD.
    "colon name": Rule(
        NAME,
        ":[A-Za-z]",
        r"""(?<![\w:.!?%*>\p{Pe}]|[\w.!?]["'\p{Pi}\p{Pf}]):"""
        r"(?!(?P<mouth>\w)(?P=mouth)*+\b)[A-Za-z]\w++:?",
    ),
    "backticks": Rule(NAME, "`", r"(?<!\p{L})``?[^`]{1,200}+``?"),
    "code element": Rule(NAME, "<", r"<(?P<element>code|kbd|samp|tt)>[^<]{0,200}+</(?P=element)>"),
    "snake case": Rule(NAME, "_", r"\b[^\W_]*+_\w++"),
    "option": Rule(NAME, "--", r"(?<![\w-])--[a-z][\w-]*+"),
    "special token": Rule(
        NAME, r"[<\[]", r">>\w{1,99}<<|\[(?:CLS|SEP|PAD|UNK|MASK)\]|<\|\w{1,99}\|>"
    ),
    "entity in a word": Rule(NAME, "&", rf"(?<={_ALNUM})(?!&nbsp;){ENTITY.pattern}(?={_ALNUM})"),
    "escaped ampersand": Rule(NAME, "&", r"&amp;|&#38;"),
    # A format has taken the markup out of its text. What still looks like markup is spoken of.
    "tag in text": Rule(NAME, "<", r"</?\p{L}[\w:.-]{0,99}+/?>"),
    "entity in text": Rule(NAME, "&", r"&#?\w{1,31}+;"),
    "sign in a word": Rule(NAME, "[&<>]", rf"(?<={_ALNUM})[&<>](?={_ALNUM})"),
    "sign of markup": Rule(SYMBOL, "[&<>]", r"[&<>]"),
    # Tags.
    "tag": Rule(
        TAG, "<", rf"<(?P<closes>/)?(?P<name>[\p{{L}}_][\w:.-]{{0,99}}+)(?:{_ATTRIBUTES}|/)?>"
    ),
    "numbered tag": Rule(TAG, "<", r"<(?P<closes>/)?(?P<name>\d++)/?>"),  # As React has them.
    "subtitle style": Rule(TAG, "[{]", r"\{(?P<name>\\[ibus])(?:1|(?P<closes>0))\}"),
    "subtitle override": Rule(ANCHOR, "[{]", r"\{\\[^{}]{1,99}\}"),
    "subtitle time": Rule(ANCHOR, "<", r"<[\d:.]{5,20}>"),
    "comment": Rule(ANCHOR, "<", r"<!--.{0,999}?-->"),
    "terminal colour": Rule(ANCHOR, r"\x1b", r"\x1b\[[\d;]{0,20}m"),
    # Symbols.
    "keycap": Rule(SYMBOL, r"\u20E3", r"[\d#*]\uFE0F?\u20E3"),
    "emoji": Rule(
        SYMBOL,
        f"[{_PICTURE}]",
        rf"[{_PICTURE}][{_PICTURE}\p{{Emoji_Modifier}}\uFE0E\uFE0F\u200D\U000E0020-\U000E007F]*+",
    ),
    "entity": Rule(SYMBOL, "&", ENTITY.pattern),
    "ampersand": Rule(SYMBOL, "&", r"(?<=\s)&(?=\s)"),
    "escape": Rule(SYMBOL, r"\\", r"\\[nrt]"),
    # Breaks.
    "gap": Rule(
        BREAK, f"{LINE_SPACE.pattern}|   ", rf"(?:(?<! ) ++)?{LINE_SPACE.pattern}\s*+| {{3,}}+"
    ),
    "block tag": Rule(
        BREAK, "<", rf"(?i:</?(?:br|hr|p|div|li|[uo]l|t[dhr]|h[1-6])(?:{_ATTRIBUTES}|/)?>)"
    ),
    # It parts the forms of a plural in vue-i18n and in Symfony.
    "bar": Rule(BREAK, "[|]", r" \| |(?<=[.!?])\||(?<=\w)\|(?=[{%])"),
    # Where a per cent sign is not special, that of an address begins no placeholder.
    "address as text": Rule(TEXT, "/", r"\b[a-z]{2,9}://[^\s<>\"{}]*+(?<!%\w)"),
}


class Syntax(NamedTuple):
    """Which rules a kind of text has."""

    rules: tuple[str, ...]
    doubled: str = ""  # The characters that are written twice to stay text.
    is_icu: bool = False  # If so, a message is one of ICU's even if it has no plural or select.

    def has_sign(self, text: str) -> bool:
        """Tells, quickly, whether a rule may match. If not, the text is all prose."""
        return bool(_signs(self).search(text))

    def source(self) -> str:
        """Returns the rules as one expression, each in a group that is named for its meaning."""
        groups = []
        for meaning, rules in itertools.groupby(_rules(self), lambda rule: rule.meaning):
            groups.append(f"(?P<{meaning.name}>{_any_of(rule.pattern for rule in rules)})")
        return _any_of(groups)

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
def _signs(syntax: Syntax) -> regex.Pattern[str]:
    signs = dict.fromkeys(rule.sign for rule in _rules(syntax))
    return regex.compile(_any_of(sorted(signs, key=len)))


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


def _rules(syntax: Syntax) -> list[Rule]:
    signs = map(regex.escape, syntax.doubled)
    doubled = [Rule(TEXT, sign, f"(?P<doubled>{sign}){sign}") for sign in signs]
    return doubled + [RULES[name] for name in syntax.rules]


# These come before the words, since {\an8} would pass for a placeholder or a path.
_SUBTITLE_TAGS = "subtitle style", "subtitle override"
_WORDS = (
    "address",
    "e-mail address",
    "domain",
    "windows path",
    "unix path",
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
    "snake case",
    "option",
    "special token",
)
_TAGS = "tag", "comment", "subtitle time", "terminal colour"
_SYMBOLS = "keycap", "emoji", "escape"

# A plain string is first cut at its breaks, so that no other span reaches across one.
LINE_BREAKS = Syntax(("gap", "block tag"))
PLAIN_TEXT = Syntax(
    (*_SUBTITLE_TAGS, *_WORDS, *_TAGS, *_SYMBOLS, "entity in a word", "entity", "ampersand")
)
# The text between the spans that a format has found.
FORMAT_TEXT = Syntax(
    (
        *_SUBTITLE_TAGS,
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
    markup = "block tag", "numbered tag", *TAGS.rules, "escaped ampersand", "entity", "gap"
    return Syntax((*addresses, *placeholders, *markup), doubled, is_icu)


# A model takes the sentinel X1 for a name, and writes "X1-Dateien". So it sees a count as one of
# these numbers. They are too large to be spelled out, and mostly take the plainest plural.
COUNTS = range(25, 30)
_COUNT = pattern(
    r"%(?:\d+\$|\([^()]*+\))?[-+#0'\d.*]*+(?:[hljzt]*+[diuf]|<PRI[diu]\w++>)"
    r"|\{\w*+(?::[\d,.]*+[dfn]|,\s*+number[^{}]*+)\}"
    r"|(?:[$%]?\{+\s*+|%\()"  # By its name, as {count}, {{ numFiles }} or %(total_count)s.
    r"(?:(?:\w*_)?(?i:count|total|num|number|n)(?:_\w*+|[A-Z]\w*+)?|\w*[a-z]Count)(?:\s*+\}+|\)s)"
)
_LONGEST_COUNT = 98
# These have no name and no number: %s but not %1$s or %(name)s, {} but not {0}, and Lisp's ~a.
_POSITIONAL = pattern(r"%(?![(>{|m%]|<(?!PRI)|\d+[$%:]|L?\d+$|L?n$)|\{[:!}]|~(?![%&])")


def count_for(placeholder: str) -> int | None:
    """Returns a number to show in its place if it stands for one, as %d and {count} do."""
    is_count = len(placeholder) <= _LONGEST_COUNT and _COUNT.fullmatch(placeholder)
    return COUNTS[0] if is_count else None


def is_positional(placeholder: str) -> bool:
    """Tells whether it gets its value by its place among the others."""
    return bool(_POSITIONAL.match(placeholder))
