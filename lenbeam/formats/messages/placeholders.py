"""The syntaxes of a program's messages, and how a translation's text stays text in each.

text/inline/rules has the rules that they are made of.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Piece, Pieces, Protected, Role, merged, partners, spans_of
from lenbeam.text.inline import grammar, scanning
from lenbeam.text.inline.grammar import Syntax, meaning_of, message_syntax
from lenbeam.text.inline.rules.rule import Meaning

_NAMES = "double braces", "argument in braces"
_USUAL = "likely printf", *_NAMES, "word in brackets", "bar"

USUAL = message_syntax(*_USUAL)
NAMES = message_syntax(*_NAMES)
ICU = message_syntax(*_NAMES, is_icu=True)
I18NEXT = message_syntax("i18next link", "vue link", *_USUAL, "bar between words")
# Those of Rails, Symfony and Hugo, and the colours of Minecraft's plug-ins.
YAML = message_syntax("ruby", "per cent name", "ampersand colour", *_USUAL, "bar between words")
XLIFF = message_syntax("per cent name", *_USUAL)
EXTENSION = message_syntax("browser extension", doubled="$")
JAVA = message_syntax("android", doubled="%")


class _GettextFormat(NamedTuple):
    rules: tuple[str, ...]
    doubled: str = ""
    is_icu: bool = False


_PRINTF = _GettextFormat(("printf",), "%")  # That of each format which is not listed.
_GETTEXT_FORMATS = {
    **dict.fromkeys(["python-brace", "csharp", "rust", "c++"], _GettextFormat(("braces",), "{}")),
    **dict.fromkeys(["qt", "qt-plural", "kde", "kde-kuit"], _GettextFormat(("qt",))),
    **dict.fromkeys(["smalltalk", "ycp"], _GettextFormat(("smalltalk",), "%")),
    **dict.fromkeys(["lisp", "scheme"], _GettextFormat(("lisp",), "~")),
    **dict.fromkeys(["gcc-internal", "gfc-internal"], _GettextFormat(("gcc",), "%")),
    "java": _GettextFormat(("braces",), "'", is_icu=True),
    "java-printf": _GettextFormat(("java",), "%"),
    "perl-brace": _GettextFormat(("word in braces",)),
    "sh": _GettextFormat(("shell",)),
    "ruby": _GettextFormat(("ruby", "printf"), "%"),
    "boost": _GettextFormat(("boost", "printf"), "%"),
    "object-pascal": _GettextFormat(("pascal",), "%"),
}

# A name that a program looks up, such as #ff0000, ../add, menu.file, a/b/c, saveButton or rtl,
# or the classes of an icon.
_IDENTIFIER = re.compile(
    r"(?a)(?=[\w#./:@-]*\Z)(?:#|\.*/|.*\w[._]\w\w|.*/.*/|[a-z]+[A-Z]|(?:ltr|rtl)\Z)"
    r"|(?:[a-z-]+ )*(?:fa|bi|mdi|glyphicon|icon)-[a-z-]+\Z"
)
_DATE_PATTERN = Syntax(("date pattern", "date field", "date letters"))
_TAG_START = pattern(r"<(?=[\w/!])")
_LIKELY_COUNT = pattern(r"(?i)(?<!ac)count(?!ry)|num|\bn\b|^%.*[diu]$|PRI")
_NOT_OF_THE_NAME = re.compile(r"\d+\$|,.*|[\s{}|]", re.DOTALL)


class Code(NamedTuple):
    """The data of a span that is a part of the message's own text, and not of the file's markup."""

    text: str
    plural: str | None = None  # The name of the plural whose number it shows.


def is_message(text: str) -> bool:
    """Tells a string for people from one for a program, in a catalogue that may have both."""
    if not text or _IDENTIFIER.match(text):
        return False
    return not (_DATE_PATTERN.has_sign(text) and _DATE_PATTERN.pattern().fullmatch(text))


def of_flags(flags: Iterable[str]) -> Syntax:
    """Returns the syntax that a gettext entry's flags declare, such as c-format."""
    names = [flag.removesuffix("-format") for flag in flags if flag.endswith("-format")]
    names = [name.removeprefix("possible-") for name in names]
    formats = [_GETTEXT_FORMATS.get(name, _PRINTF) for name in names if not name.startswith("no-")]
    if not formats:
        return NAMES if "no-c" in names else USUAL
    return message_syntax(
        *(rule for each in formats for rule in each.rules),
        doubled="".join(each.doubled for each in formats),
        is_icu=any(each.is_icu for each in formats),
    )


def within_icu(syntax: Syntax) -> Syntax:
    """Returns the syntax of the text in an ICU message, which has its own way to escape a sign."""
    rules = [name for name in syntax.rules if name != "address as text"]
    return Syntax(("address as text", *rules), is_icu=True)


def argument(text: str, plural: str | None) -> Inline:
    """Returns the span of an ICU message's argument or #. It may show the number of a `plural`."""
    return Inline(
        Role.WORD,
        Code(text, plural),
        text,
        count=grammar.count_for(text),
        name=scanning.PLACEHOLDER_NAME,
    )


def marked(pieces: Sequence[Piece], syntax: Syntax) -> Pieces:
    """Returns the pieces with a span for each placeholder, tag and break, and with no escapes."""
    if _is_all_prose(pieces, syntax):
        return tuple(pieces)
    scanned: list[Piece] = []
    for piece in merged(pieces):
        scanned += scanning.scan(piece, syntax) if isinstance(piece, str) else [piece]
    paired = scanning.with_pairs(merged(map(_as_letter, scanned)), _is_of_the_message)
    closers = partners(paired)
    with_partner = {*closers, *closers.values()}
    return tuple(
        _as_code(piece, has_partner=index in with_partner)
        if isinstance(piece, Protected)
        else piece
        for index, piece in enumerate(paired)
    )


def count_in(pieces: Iterable[Piece]) -> str | None:
    """Returns the placeholder of a plural message that seems to show its number."""
    words = [span.text for span in spans_of(pieces) if span.role is Role.WORD]
    likely = [word for word in words if _LIKELY_COUNT.search(word)] or words
    return likely[0] if len(likely) == 1 else None


def names_in(text: str, syntax: Syntax) -> set[str]:
    """Returns its placeholders. %1$s and %s give one name, and so do {n} and {n, number}."""
    matches = (match for match in syntax.matches(text) if meaning_of(match) is Meaning.PLACEHOLDER)
    return {_NOT_OF_THE_NAME.sub("", match[0]) for match in matches} - {""}


def masked(text: str, syntax: Syntax) -> str:
    """Returns the text with a NUL for each character of a placeholder, a tag or an address."""
    return syntax.pattern().sub(
        lambda match: match[0] if match[0].isspace() else "\0" * len(match[0]), text
    )


def escaped(pieces: Sequence[Piece], syntax: Syntax, source: Sequence[Piece]) -> Iterator[Piece]:
    """Yields a translation's pieces, so written that no text reads as a placeholder or a tag."""
    if _is_all_prose(pieces, syntax):
        yield from pieces
        return
    escaper = _Escaper(syntax, source)
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            before = pieces[index - 1] if index else ""
            after = pieces[index + 1] if index + 1 < len(pieces) else ""
            yield escaper.escape(before, piece, after)
        else:
            yield piece


class _Escaper:
    """Escapes the texts of one translation. What its source leaves bare may stay so."""

    def __init__(self, syntax: Syntax, source: Sequence[Piece]) -> None:
        self._syntax = syntax
        # The source, with only the first character of each span.
        self._source = "".join(
            piece if isinstance(piece, str) else piece.text[:1] or "\0" for piece in source
        )
        spans = spans_of(source)
        codes = [span.data.text for span in spans if isinstance(span.data, Code)]
        self._has_tags = "<" not in self._source and any(code.startswith("<") for code in codes)
        self._has_quotation = "'{" in self._source
        self._signs_in_use = {code.strip()[:1] for code in codes} | {
            span.text[:1] for span in spans
        }

    def escape(self, before: Piece, text: str, after: Piece) -> str:
        space = " " if self._would_lengthen(before, text) else ""
        precedes_argument = isinstance(after, Inline) and after.text.startswith("{")
        if precedes_argument and text.endswith("'") and not self._has_quotation:
            text = text[:-1] + "\u2019"  # To ICU, the apostrophe of l'{name} begins a quotation.
        if "shell" in self._syntax.rules:  # It has no way to write this sign.
            text = text.replace("$", "\uff04")
        for sign in dict.fromkeys(self._syntax.doubled):
            text = text.replace(sign, sign * 2)
        if self._has_tags:
            text = _TAG_START.sub("&lt;", text)
        return space + self._syntax.pattern().sub(self._defused, text)

    def _would_lengthen(self, before: Piece, text: str) -> bool:
        """Tells whether the text would become a part of a placeholder, as 0 would after %1."""
        if isinstance(before, str) or not before.text:
            return False
        match = self._syntax.pattern().match(before.text + text[:1])
        if not match or meaning_of(match) is not Meaning.PLACEHOLDER:
            return False
        return match.end() > len(before.text)

    def _defused(self, match: regex.Match[str]) -> str:
        """Where a syntax has no escape, a space after the sign does as well."""
        text = match[0]
        sign = text.strip()[:1]
        is_syntax = meaning_of(match) is Meaning.PLACEHOLDER or sign == "|"
        if sign == "{":
            is_harmless = self._syntax.is_icu  # Its own quotation marks come later.
        else:
            is_harmless = sign in "%|" and sign not in self._signs_in_use
        if not is_syntax or is_harmless or text in self._source:
            return text
        return regex.sub(r"[%${@]", r"\g<0> ", text).replace("|", "/")


def _is_all_prose(pieces: Sequence[Piece], syntax: Syntax) -> bool:
    """Most messages are, and this is quick to see."""
    if len(pieces) != 1 or not isinstance(pieces[0], str):
        return False
    return not syntax.has_sign(pieces[0])


def _is_of_the_message(span: Inline) -> bool:
    return isinstance(span, Protected) or isinstance(span.data, Code)


def _as_letter(piece: Piece) -> Piece:
    """An entity that only spells a word becomes its letter."""
    letter = scanning.spelled_letter(piece.text) if isinstance(piece, Protected) else None
    return letter or piece


def _as_code(span: Protected, *, has_partner: bool) -> Inline:
    """The message itself must get its spans back, to check and to escape what is around them."""
    is_lone_tag = span.role in (Role.OPEN, Role.CLOSE) and not has_partner
    return Inline(
        Role.MARK if is_lone_tag else span.role,
        Code(span.text),
        text=span.text if span.role is Role.WORD else "",
        count=span.count,
        name=span.name,
        is_positional=span.is_positional,
    )
