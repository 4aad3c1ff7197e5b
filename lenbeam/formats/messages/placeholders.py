"""What a placeholder is in each syntax of messages, and how other text stays text there."""

import functools
import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Piece, Role, merged
from lenbeam.text.inline import spans

_FLAGS = r"(?:\d+\$|\([^()]{0,99}\))?[-+ #0'I]*+"
_SIZE = r"(?:\d++|\*(?:\d+\$)?)?(?:\.(?:\d*+(?!\*)|\*(?:\d+\$)?))?"
_PRINTF = rf"%{_FLAGS}{_SIZE}(?:<PRI\w{{1,12}}>|(?:hh|ll|[hlLqjzZt])(?=[diouxXneEfFgGaAcs]))?"
_PRINTF += r"(?:(?<=>)|[a-zA-Z@])"
_BRACES = r"\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}"
_NAME = r"\{\{[^{}]{1,200}+\}\}|[$%]?\{[\w.]*+(?:[,:!](?:[^{}]|\{[^{}]{0,99}+\}){0,200}+)?\}"
_SHELL = r"\$(?:[A-Za-z_]\w*+|\{\w++\})"
_USUAL = rf"(?<![\d%]){spans.PRINTF}(?![\da-fA-F]%)|{_NAME}"
_USUAL += r"|(?P<bar> \| |(?<=[.!?])\||(?<=\w)\|(?=[{%]))"  # Between vue-i18n's or Symfony's forms.
_MARKUP = (
    rf"(?P<tag></?\d++/?>|{spans.TAG})|(?P<entity>{spans.ENTITY.pattern})"
    r"|(?P<gap>(?:(?<! ) ++)?[\t\n\v\f\r]\s*+| {3,}+)"
)
_ADDRESS = r"\b[a-z]{2,9}://[^\s<>\"{}]*+"
_BREAKS = pattern(rf"(?i)</?(?:{spans.BLOCK_NAMES})\b")
# Every placeholder, tag, entity, gap and escape has one of these, and most messages have none.
_SIGN = re.compile(r"[%${}<&~@|\0-\x1f]|   ").search
_TAG_START = pattern(r"<(?=[\w/!])")
_FRAMED = pattern(r"\p{L}{3}.*[\p{L}.!?]")
_COUNT = pattern(r"(?i)(?<!ac)count(?!ry)|num|\bn\b|^%.*[diu]$|PRI")
_IN_TURN = pattern(r"%(?![(<>{|m]|\d+[$%:]|L?\d+$|L?n$)|\{[:!}]|~(?![%&])")


class Syntax(NamedTuple):
    placeholder: str  # A regular expression.
    doubled: str = ""  # The characters that are written twice to stay text.
    is_icu: bool = False  # If so, a message is one of ICU's even if it has no plural or select.

    def __or__(self, other: "Syntax") -> "Syntax":
        either = f"{self.placeholder}|{other.placeholder}"
        return Syntax(either, self.doubled + other.doubled, self.is_icu or other.is_icu)


class Code(NamedTuple):
    """The data of a span that is a part of the message's own text, and not of the file's markup."""

    text: str
    in_turn: bool = False  # Whether it gets its value by its place among others, as %s does.
    plural: str | None = None  # The name of the plural whose number it shows.


USUAL, NAMES = Syntax(_USUAL), Syntax(_NAME)
ICU = Syntax(_NAME, is_icu=True)
I18NEXT = Syntax(  # With vue-i18n's links.
    rf"\$t\((?:[^()]|\([^()]{{0,200}}+\)){{1,200}}+\)|@(?:\.\w++)?:[\w.]*\w|{_USUAL}"
)
EXTENSION = Syntax(r"\$[\w@]++\$|\$\d", "$")
JAVA = Syntax(rf"%(?:\d+\$)?[-#+0,(<]*+{_SIZE}(?:[tT][a-zA-Z]|[a-zA-Z])", "%")
_OF_GETTEXT = {
    "python-brace csharp rust c++": Syntax(_BRACES, "{}"),
    "java": Syntax(_BRACES, "'", is_icu=True),
    "perl-brace": Syntax(r"\{\w++\}"),
    "qt qt-plural kde kde-kuit": Syntax(r"%L?(?:\d\d?|n)"),
    "sh": Syntax(_SHELL),
    "smalltalk ycp": Syntax(r"%\d", "%"),
    "lisp scheme": Syntax(r"~(?:[-+\d,vV#:@]|'.)*+[^~\s]", "~"),
    "java-printf": Syntax(rf"%(?:\d+\$)?[-#+ 0,(<]*+{_SIZE}(?:[tT][a-zA-Z]|[a-zA-Z])", "%"),
    "ruby": Syntax(rf"%{_FLAGS}{_SIZE}\{{\w++\}}|%<\w++>{_FLAGS}{_SIZE}[a-zA-Z]|{_PRINTF}", "%"),
    "boost": Syntax(rf"%\d++%|%\|[^|]{{1,20}}\||{_PRINTF}", "%"),
    "object-pascal": Syntax(rf"%(?:(?:\d*+|\*):)?-?{_SIZE}[a-zA-Z]", "%"),
    "gcc-internal gfc-internal": Syntax(r"%[<>']|%(?:\d+\$)?[q+#lw]*+(?:\.[*\d$]++)?[a-zA-Z]", "%"),
}


def of_flags(flags: Iterable[str]) -> Syntax:
    """From a gettext entry's flags. The formats that are not listed are kinds of printf."""
    names = [flag.removesuffix("-format") for flag in flags if flag.endswith("-format")]
    found = [
        next((s for key, s in _OF_GETTEXT.items() if name in key.split()), Syntax(_PRINTF, "%"))
        for name in (name.removeprefix("possible-") for name in names)
        if not name.startswith("no-")
    ]
    if "no-c" in names and not found:
        return NAMES
    return functools.reduce(Syntax.__or__, found) if found else USUAL


def code(role: Role, text: str, *, in_turn: bool = False, count: str | None = None) -> Inline:
    shown = text if role is Role.WORD else ""
    return Inline(role, Code(text, in_turn, count), shown, spans.count_for(shown))


def marked(pieces: Sequence[Piece], syntax: Syntax) -> tuple[Piece, ...]:
    """With a span for each placeholder, tag and line break, and with no escapes in the rest."""
    if _is_bare(pieces, syntax):
        return tuple(pieces)
    found: list[Piece] = []
    for piece in merged(pieces):
        done = 0
        for match in _scanner(syntax).finditer(piece) if isinstance(piece, str) else ():
            found += [match.string[done : match.start()], _piece(match)]
            done = match.end()
        found.append(piece[done:] if isinstance(piece, str) else piece)
    return _paired(list(merged(found)))


def count_in(pieces: Iterable[Piece]) -> str | None:
    """The placeholder of a plural message that seems to show its number."""
    words = [each.text for each in pieces if isinstance(each, Inline) and each.role is Role.WORD]
    likely = [word for word in words if _COUNT.search(word)] or words
    return likely[0] if len(likely) == 1 else None


def names_in(text: str, syntax: Syntax) -> set[str]:
    """Its placeholders, each in one spelling: %1$s and %s are alike, as are {n} and {n, number}."""
    found = (each["own"] for each in _scanner(syntax).finditer(text) if each["own"])
    return {re.sub(r"\d+\$|,.*|[\s{}|]", "", each, flags=re.DOTALL) for each in found} - {""}


def escaped(pieces: Sequence[Piece], syntax: Syntax, source: Sequence[Piece]) -> Iterator[Piece]:
    """So that no text reads as a placeholder or a tag, or lengthens one, as 0 would after %1."""
    if _is_bare(pieces, syntax):
        yield from pieces
        return
    own = "".join(each if isinstance(each, str) else each.text[:1] or "\0" for each in source)
    has_tags = "<" not in own and any(map(_is_tag, source))
    has_quotation = "'{" in own
    codes = (each.data for each in source if isinstance(each, Inline))
    signs = {each.text.strip()[:1] for each in codes if isinstance(each, Code)}
    signs |= {each.text[:1] for each in source if isinstance(each, Inline)}

    def broken(match: regex.Match[str]) -> str:
        """Where a syntax has no escape, a space after the sign does as well."""
        text = match[0]
        sign = text.strip()[:1]
        is_harmless = syntax.is_icu if sign == "{" else sign in "%|" and sign not in signs
        if not match["own"] or is_harmless or text in own:
            return text
        return regex.sub(r"[%${@]", r"\g<0> ", text).replace("|", "/")

    for last, piece, following in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        if isinstance(piece, Inline):
            yield piece
            continue
        if isinstance(last, Inline) and last.text:
            longer = _scanner(syntax).match(last.text + piece[:1])
            yield " " if longer and longer["own"] and longer.end() > len(last.text) else ""
        # To ICU, as in l'{name}, it would begin a quotation.
        if isinstance(following, Inline) and following.text[:1] == "{" and not has_quotation:
            piece = piece[:-1] + "\u2019" if piece.endswith("'") else piece
        if syntax.placeholder == _SHELL:  # It has no way to write this sign.
            piece = piece.replace("$", "\uff04")
        for sign in dict.fromkeys(syntax.doubled):
            piece = piece.replace(sign, sign * 2)
        yield _scanner(syntax).sub(broken, _TAG_START.sub("&lt;", piece) if has_tags else piece)


def masked(text: str, syntax: Syntax) -> str:
    """As long as the text, with a NUL for each character of a placeholder, a tag or an address."""
    return _scanner(syntax).sub(lambda m: m[0] if m["gap"] else "\0" * len(m[0]), text)


def _is_bare(pieces: Sequence[Piece], syntax: Syntax) -> bool:
    is_text = len(pieces) == 1 and "'" not in syntax.doubled
    return is_text and isinstance(pieces[0], str) and not _SIGN(pieces[0])


@functools.cache
def _scanner(syntax: Syntax) -> regex.Pattern[str]:
    twice = "|".join(regex.escape(sign * 2) for sign in syntax.doubled) or "(?!)"
    # Where a per cent sign is not special, that of an address is no placeholder.
    address = "(?!)" if "%" in syntax.doubled else _ADDRESS
    return regex.compile(
        f"(?P<twice>{twice})|(?P<address>{address}(?<!%\\w))|(?P<own>{syntax.placeholder})|{_MARKUP}"
    )


def _piece(match: regex.Match[str]) -> Piece:
    text = match[0]
    if match["twice"] or match["address"]:
        return text if match["address"] else text[0]
    if match["gap"] or match.groupdict().get("bar") or _BREAKS.match(text):
        return code(Role.BREAK, text)
    if match["entity"]:
        character = html.unescape(text)
        if character.isalpha() or character in "'\u2019":
            return character
        return code(Role.WORD if character == "&" else Role.MARK, text)
    if match["tag"]:
        held = (each["own"] or "" for each in match.re.finditer(text, 1))
        return code(Role.MARK, text, in_turn=any(map(_IN_TURN.match, held)))
    return code(Role.WORD, text, in_turn=bool(_IN_TURN.match(text)))


def _is_tag(piece: Piece) -> bool:
    return isinstance(piece, Inline) and isinstance(piece.data, Code) and piece.data.text[0] == "<"


def _paired(pieces: list[Piece]) -> tuple[Piece, ...]:
    """Pairs the tags, and placeholders that serve as tags, as in %sClick here%s."""
    tags = {
        index: regex.sub(r"^(</?)(\d)", r"\1t\2", each.data.text)  # React's are numbers.
        for index, each in enumerate(pieces)
        if isinstance(each, Inline) and each.role is Role.MARK and _is_tag(each)
    }
    places = list(tags)
    pairs = [(places[a], places[b]) for a, b in spans.partners(list(tags.values())).items()]
    for index, inner in enumerate(pieces[1:-1], 1):
        if isinstance(inner, str) and _FRAMED.fullmatch(inner):
            before, after = (
                "".join(each for each in side if isinstance(each, str))
                for side in (pieces[max(index - 2, 0) : index - 1], pieces[index + 2 : index + 3])
            )
            if not (before[-1:] + after[:1]).strip(" .,;:!?()"):
                pairs += [(index - 1, index + 1)]
    for first, last in pairs:
        one, other = pieces[first], pieces[last]
        assert isinstance(one, Inline) and isinstance(other, Inline)
        is_own = isinstance(one.data, Code) and isinstance(other.data, Code)
        if first in tags or (is_own and one.role is other.role is Role.WORD):
            pieces[first] = Inline(Role.OPEN, one.data)
            pieces[last] = Inline(Role.CLOSE, other.data)
    # A lone tag between words is spoken of, as in "give a <file> to read".
    for index in tags.keys() - {0, *itertools.chain.from_iterable(pairs)}:
        left, tag, right = [*pieces[index - 1 : index + 2], " "][:3]
        if isinstance(left, str) and isinstance(tag, Inline) and isinstance(right, str):
            is_apart = not left[-1].isalnum() and not right[0].isalnum()
            if is_apart and not tags[index].endswith("/>"):
                pieces[index] = Inline(Role.WORD, tag.data, tag.data.text)
    return tuple(pieces)
