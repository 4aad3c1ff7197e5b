"""Finds the parts of a line that must come out of a translation unchanged."""

import html
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.text.readable import Reader

# Every repeat is bounded or possessive, so that no line takes quadratic time.
PRINTF = (
    r"%(?:\d+\$|\([\w. -]{1,99}\))?"  # Which value.
    r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:<PRI\w{1,9}>|(?:hh|ll|[hlLqjzt])?[a-zA-Z@])"
)
TAG = (
    r"""</?[\p{L}_][\w:.-]{0,99}+(?:\s(?:"[^"<]{0,999}+"|=(?:'[^']{0,99}+'|"[^"]{0,99}+")|[^<>]){0,999}+|/)?>"""
    r"""|<!--.{0,999}?-->"""
    r"|<[\d:.]{5,20}>|\{\\[^{}]{1,99}\}|\x1b\[[\d;]{0,20}m"  # Of subtitles, and of terminals.
)
BLOCK_NAMES = "br|hr|p|div|li|[uo]l|t[dhr]|h[1-6]"  # Of the tags that end a sentence in plain text.
VOID = pattern("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
ENTITY = pattern(r"&#?\w{2,8};")
_REST_OF_PRICE = (  # As in $15, $5.99, $1 000, $1m and $1 million.
    r"[.,]?\d|\s\d{3}\b|(?i:(?:[kmb]|\s?[mbt]n)\b|[\s-](?:m|b|tr)ill?[ij]?(?:[o\u00f3]e?n|ard))"
)
_PLACEHOLDER = (
    rf"(?<!\d)(?:\d*+%%|%(?:\d\$)?#@\w{{1,99}}+@|{PRINTF}|%\d\b)|\$[A-Za-z_]\w*+"
    rf"|(?<![A-Z$])\$(?P<number>\d)(?!{_REST_OF_PRICE})"
    rf"|{PRINTF}(?!\p{{L}})"  # After a digit, unless it is prose such as 20%of.
    r"|[$%#]?\{(?!(?:\p{L}++ ){3})"  # Braces, nested too, unless they hold a phrase.
    r"(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,200}+\}"
)
_NAMED = (
    r"\[\[(?!(?:\p{L}++ ){3})[^\[\]]{1,200}+\]\]"
    # An ordinary colon touches what comes before it, and an emoticon has one letter, as :D or :DD.
    r"""|(?<![\w:.!?%*>\p{Pe}]|[\w.!?]["'\p{Pi}\p{Pf}]):(?!(?P<mouth>\w)(?P=mouth)*+\b)"""
    r"[A-Za-z]\w++:?"
)
_ADDRESS = (
    r"\b(?:[a-z]{2,9}://|www\.|mailto:)"
    r"""(?:[^\s<>"()\u201c\u201d]|\([^\s()]{0,200}+\))+(?<![.,;:!?'\]\u2019])"""
    r"|(?<![\w.+-])[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)++"
    r"|(?<![\w.@-])[a-z\d][a-z\d.-]{0,99}\.(?:com|org|net|edu|gov|io)\b(?:/[\w./-]*\w)?"
)
_PATH = (
    # A backslash means a path, unless each one could be an escape such as \n.
    r"""(?<![^\s("'])(?=[A-Za-z]:\\|(?:[^\s\\]|\\[nrt]){0,200}+\\\S)[^\s"]+(?<![.,;:!?)'])"""
    r"|(?<![\w/<])(?:~|\.\.?)?(?:/[\w.-]*\w){2,}+/?"
)
_CODE = (
    r"(?<!\p{L})``?[^`]{1,200}+``?|<(?P<element>code|kbd|samp|tt)>[^<]{0,200}+</(?P=element)>"
    r"|\b[^\W_]*+_\w++|(?<![\w-])--[a-z][\w-]*+"
)
_SPECIAL_TOKEN = r">>\w{1,99}<<|\[(?:CLS|SEP|PAD|UNK|MASK)\]|<\|\w{1,99}\|>"
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
_EMOJI = (
    r"[\d#*]\uFE0F?\u20E3"
    rf"|[{_PICTURE}][{_PICTURE}\p{{Emoji_Modifier}}\uFE0E\uFE0F\u200D\U000E0020-\U000E007F]*+"
)
_FOUND = pattern(
    rf"(?P<word>(?!\{{\\)(?:{_ADDRESS}|{_PATH}|(?P<placeholder>{_PLACEHOLDER})"
    rf"|{_NAMED}|{_CODE}|{_SPECIAL_TOKEN}))"
    rf"|(?P<tag>{TAG})|(?P<symbol>{_EMOJI}|{ENTITY.pattern}|(?<=\s)&(?=\s)|\\[nrt])"
)
# Each match of that holds one of these, and few sentences do. It is many times as quick to seek.
_SIGN = pattern(
    rf"[%${{<>&\\`_@\[/\x1b\u20E3{_PICTURE}]|--|www\.|mailto:|\.(?:com|org|net|edu|gov|io)"
    r"|:[A-Za-z]"
)
# In scripts with no spaces each character is a word, or one rare one would take a whole clause.
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u200c\u200d]--[{UNSPACED}]]"
_ATOM = pattern(rf"{_LETTER}++|\X", regex.V1)
_LETTERS_BEFORE, _LETTERS_AFTER = (
    pattern(f"{_LETTER}*+", regex.V1 | way) for way in (regex.REVERSE, 0)
)
_JOINER = pattern(r"\s*+|[^\s\w]{1,3}")
_FRAMED = pattern(r"\p{L}{3}(?:.*[\p{L}.!?])?")
_SUBTITLE_STYLE = pattern(r"\{(\\[ibus])([01])\}")
_TAG_NAME = pattern(r"<(/?)([\p{L}_][\w:.-]*)")
_PLACEHOLDER_START = pattern(r"[%$#]|\{(?!\\)")
_IN_ORDER = pattern(r"%(?![(%{]|\d+\$|\d\b)|\{[:!}]")
# A model takes X1 for a name, and writes "X1-Dateien". These numbers are too large to be spelled
# out, and in most languages they take the plainest plural.
COUNTS = range(25, 30)
_COUNT = pattern(
    r"%(?:\d+\$|\([^()]*+\))?[-+#0'\d.*]*+(?:[hljzt]*+[diuf]|<PRI[diu]\w++>)"
    r"|\{\w*+(?::[\d,.]*+[dfn]|,\s*+number[^{}]*+)\}"
    r"|(?:[$%]?\{+\s*+|%\()"  # By its name, as {count}, {{ numFiles }} or %(total_count)s.
    r"(?:(?:\w*_)?(?i:count|total|num|number|n)(?:_\w*+|[A-Z]\w*+)?|\w*[a-z]Count)(?:\s*+\}+|\)s)"
    r"|<w\d+ \d+ (?P<given>\d+)/>"  # As inline.py packs one.
)


class Kind(Enum):
    WORD = auto()  # It has a part in the sentence, so the model sees a stand-in.
    SYMBOL = auto()  # The model sees nothing of this or of the rest.
    TAG = auto()
    TERM = auto()  # Of a glossary. The model sees its translation in its place.


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


def find_spans(line: str, reader: Reader) -> list[Span]:
    """In order, and with no overlap."""
    spans: list[Span] = []
    for span in _with_neighbours(line, list(_each_span(line, reader))):
        last = spans[-1] if spans else None
        between = line[last.end : span.start] if last else ""
        joins = _JOINER.fullmatch(between) if span.kind is Kind.WORD else not between
        if last and last.kind is span.kind and joins and span.kind is not Kind.TAG:
            spans[-1] = last._replace(end=span.end)
        else:
            spans.append(span)
    return spans


def may_have_spans(line: str, reader: Reader) -> bool:
    return bool(_SIGN.search(line)) or reader.plain(line) is None


def is_prose(text: str) -> bool:
    """Of a span: whether it is only words that the model cannot read, or entities."""
    return not _FOUND.search(ENTITY.sub("", text)) and not text.startswith("<")


def count_for(text: str) -> int | None:
    """Of a placeholder for a number, such as %d or {count}: a number to show in its place."""
    found = _COUNT.fullmatch(text) if len(text) < 99 else None
    return int(found["given"] or COUNTS[0]) if found else None


def takes_its_turn(text: str) -> bool:
    """Whether it has a placeholder such as %s, which gets its value by its place among others."""
    return "://" not in text and bool(_IN_ORDER.search(text))


def _each_span(line: str, reader: Reader) -> Iterator[Span]:
    matches, done = _without_prices(list(_FOUND.finditer(line))) if _SIGN.search(line) else [], 0
    tags = [match for match in matches if match["tag"]]
    paired = {
        tags[each].start() for pair in partners([tag[0] for tag in tags]).items() for each in pair
    }
    framing = _framing(line, matches)
    for match in matches:
        is_entity = match[0].startswith("&")
        if is_entity and _is_spelling(html.unescape(match[0]), reader):
            continue
        yield from _unreadable(line, done, match.start(), reader)
        start, done = match.span()
        kind = next(kind for kind in Kind if match[kind.name.lower()])
        if is_entity and line[start - 1 : start].isalnum() and match[0] != "&nbsp;":
            kind = Kind.WORD if line[done : done + 1].isalnum() else kind  # As in AT&amp;T.
        # A lone tag between words is spoken of, as in "the tag <pad> fills a row".
        alone = line[start - 1 : start].isspace() and not line[done : done + 1].isalnum()
        spoken_of = kind is Kind.TAG and start not in paired and alone and done < len(line)
        yield Span(start, done, Kind.TAG if start in framing else Kind.WORD if spoken_of else kind)
    yield from _unreadable(line, done, len(line), reader)


def _without_prices(matches: list[regex.Match[str]]) -> list[regex.Match[str]]:
    """Placeholders count up from $1, and a message may skip one. So $5 alone is a price."""
    highest = 0
    for number in sorted(int(match["number"]) for match in matches if match["number"]):
        highest = number if number <= highest + 2 else highest
    return [match for match in matches if int(match["number"] or 0) <= highest]


def _is_spelling(character: str, reader: Reader) -> bool:
    """Whether an entity only spells a word, which the model should then read."""
    return (character.isalpha() or character in "'\u2019") and reader.plain(character) is not None


def role(tag: str) -> tuple[str, int]:
    """Its name, and 1 if it opens, -1 if it closes or 0 if it stands alone."""
    if found := _SUBTITLE_STYLE.fullmatch(tag):
        return found[1], 1 if found[2] == "1" else -1
    if not (found := _TAG_NAME.match(tag)) or tag.endswith("/>"):
        return "", 0
    return found[2].lower(), -1 if found[1] else 1


def element_name(tag: str) -> str:
    """Even of one that closes itself."""
    return role(tag.replace("/>", ">"))[0]


def partners(tags: Sequence[str]) -> dict[int, int]:
    """For the index of each tag that is closed in good order, that of its closing tag.

    Placeholders that serve as tags, as in %sClick here%s, open and close in turn.
    """
    opened: list[tuple[str, int]] = []
    counts, found = Counter[str](), {}
    for index, tag in enumerate(tags):
        name, side = ("%", -1 if counts["%"] else 1) if _PLACEHOLDER_START.match(tag) else role(tag)
        if side > 0:
            opened.append((name, index))
            counts[name] += 1
        while side < 0 and counts[name]:
            inner, first = opened.pop()
            counts[inner] -= 1
            if inner == name:
                found[first] = index
                break
    return found


def _framing(line: str, matches: list[regex.Match[str]]) -> set[int]:
    """The starts of placeholders that stand for a pair of tags, as in %sClick here%s."""
    return {
        each.start()
        for first, second in itertools.pairwise(matches)
        if first["placeholder"]
        and second["placeholder"]
        and _FRAMED.fullmatch(line, first.end(), second.start())
        and not line[first.start() - 1 : first.start()].isalnum()
        and not line[second.end() : second.end() + 1].isalnum()
        for each in (first, second)
    }


def _unreadable(line: str, start: int, end: int, reader: Reader) -> Iterator[Span]:
    if reader.plain(line[start:end]) is None:
        for atom in _ATOM.finditer(line, start, end):
            if reader.plain(atom[0]) is None:
                yield Span(
                    *atom.span(), Kind.WORD if any(map(str.isalnum, atom[0])) else Kind.SYMBOL
                )


def _with_neighbours(line: str, spans: list[Span]) -> Iterator[Span]:
    """A stand-in must be a word of its own, so each takes the letters that touch it."""
    done = 0
    for index, (start, end, kind) in enumerate(spans):
        if kind is Kind.WORD:
            limit = spans[index + 1].start if index + 1 < len(spans) else len(line)
            before = _LETTERS_BEFORE.match(line, done, start)
            after = _LETTERS_AFTER.match(line, end, limit)
            assert before and after  # They match nothing, at the least.
            start, end = before.start(), after.end()
        yield Span(start, done := end, kind)
