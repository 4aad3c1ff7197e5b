"""Finds the parts of a text that must come out of a translation unchanged, and makes spans of them.

The tables in rules/ say what they look like. This module gives them their roles.
"""

import html
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Protected,
    Role,
    merged,
    partners,
    plain,
    spans_of,
    unprotected,
)
from lenbeam.text.inline import grammar
from lenbeam.text.inline.grammar import Syntax
from lenbeam.text.inline.letters import TOUCHING
from lenbeam.text.inline.rules.rule import ENTITY, Meaning
from lenbeam.text.readable import Reader

PLACEHOLDER_NAME = "%"  # The `name` of every placeholder's span, so that two can be a pair.

_ROLES = {
    Meaning.PLACEHOLDER: Role.WORD,
    Meaning.NAME: Role.WORD,
    Meaning.ANCHOR: Role.ANCHOR,
    Meaning.SYMBOL: Role.MARK,
    Meaning.BREAK: Role.BREAK,
}
# In scripts with no spaces each character is a word, or one rare one would take a whole clause.
# A word also ends where its script changes, as it does before a Korean ending.
_WORD_OR_SIGN = pattern(
    r"[\p{Latin}\p{N}_][\p{Latin}\p{N}\p{M}_\u200c\u200d]*+|\p{Hangul}++"
    rf"|(?:(?![\p{{Latin}}\p{{Hangul}}{UNSPACED}])[\p{{L}}\p{{M}}\u200c\u200d])++|\X"
)
_FIRST_LETTERS = pattern(TOUCHING)
_LAST_LETTERS = pattern(TOUCHING, regex.REVERSE)
# The punctuation of another script is the sentence's own, even with no space after it.
_JOINS_WORDS = pattern(r"\s*+|(?:[!-~](?<!\w)|[^\s\w\p{Terminal_Punctuation}]){1,3}")
_FRAMED_TEXT = pattern(r"\p{L}{3}(?:.*[\p{L}.!?])?")


def protect(line: Pieces, syntax: Syntax, reader: Reader) -> Pieces:
    """Returns a line with a protected span for all that the model must not or cannot read."""
    pieces: list[Piece] = []
    for piece in _with_endings(line):
        if isinstance(piece, str):
            pieces.extend(_protect_text(piece, syntax, reader))
        else:
            pieces.append(piece)
    return merged(pieces)


def is_all_prose(text: str, syntax: Syntax, reader: Reader) -> bool:
    """Tells, quickly, that `protect` would find nothing. It may say no when the answer is yes."""
    return not syntax.has_sign(text) and reader.plain(text) is not None


def is_prose(span: Protected) -> bool:
    """Tells whether a span is only entities, likely names, or what the model cannot read."""
    if spans_of(span.holds):
        return False
    return not any(grammar.SURELY_NOT_PROSE.matches(ENTITY.sub("", span.text)))


def scan(text: str, syntax: Syntax) -> list[Piece]:
    """Returns the text with a protected span for each match of the syntax. See `with_pairs`."""
    pieces: list[Piece] = []
    position = 0
    for match in _without_prices(list(syntax.matches(text))):
        pieces.append(text[position : match.start()])
        pieces.append(_piece_of(match, syntax))
        position = match.end()
    pieces.append(text[position:])
    return pieces


def tag_span(tag: str) -> Inline:
    """Returns the span of a single tag, whose `role` and `name` say what it opens or closes."""
    match = grammar.TAGS.pattern().match(tag)
    if match and grammar.meaning_of(match) is Meaning.TAG:
        return _tag_span(match, grammar.TAGS)
    return Inline(Role.MARK, tag)


def with_pairs(pieces: Pieces, may_change: Callable[[Inline], bool]) -> Pieces:
    """Settles the roles that depend on a span's neighbours, for the spans that `may_change`.

    Two placeholders around some words serve as tags, as in %sClick here%s. A lone tag between
    words is spoken of, as in "the tag <pad> fills a row". A lone <img> opens nothing.
    """
    closers = partners(piece if _is_tag(piece, may_change) else "" for piece in pieces)
    paired = {*closers, *closers.values()}
    roles = {}
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            if _is_framed(pieces, index, may_change):
                roles[index - 1] = Role.OPEN
                roles[index + 1] = Role.CLOSE
        elif index not in paired and _is_tag(piece, may_change):
            roles[index] = _role_of_lone_tag(pieces, index, piece)
    result = list(pieces)
    for index, role in roles.items():
        span = pieces[index]
        assert isinstance(span, Inline)
        result[index] = replace(span, role=role, count=None)
    return tuple(result)


def _protect_text(text: str, syntax: Syntax, reader: Reader) -> Iterable[Piece]:
    if is_all_prose(text, syntax, reader):
        return [text]
    scanned = merged(_as_text_if_letter(piece, reader) for piece in scan(text, syntax))
    pieces: list[Piece] = []
    for piece in with_pairs(scanned, lambda span: True):
        if isinstance(piece, str):
            pieces.extend(_protect_unreadable(piece, reader))
        else:
            pieces.append(piece)
    return _whole_words(merged(pieces))


def _without_prices(matches: list[regex.Match[str]]) -> list[regex.Match[str]]:
    """Placeholders count up from $1, and a message may skip one. So $5 alone is a price."""
    if not any(match[0].startswith("$") for match in matches):
        return matches
    numbers = [int(match.groupdict().get("number") or 0) for match in matches]
    highest = 0
    for number in sorted(numbers):
        if number <= highest + 2:
            highest = number
    return [match for match, number in zip(matches, numbers, strict=True) if number <= highest]


def _piece_of(match: regex.Match[str], syntax: Syntax) -> Piece:
    text = match[0]
    meaning = grammar.meaning_of(match)
    if meaning is Meaning.TEXT:
        return match.groupdict().get("doubled") or text
    if meaning is Meaning.TAG:
        return _tag_span(match, syntax)
    if meaning is Meaning.PLACEHOLDER:
        return Protected(
            Role.WORD,
            text=text,
            count=grammar.count_for(text),
            name=PLACEHOLDER_NAME,
            is_positional=grammar.is_positional(text),
            holds=(text,),
        )
    is_positional = _holds_positional(text, syntax)
    return Protected(_ROLES[meaning], text=text, is_positional=is_positional, holds=(text,))


def _tag_span(match: regex.Match[str], syntax: Syntax) -> Protected:
    text = match[0]
    if match["closes"]:
        role = Role.CLOSE
    elif text.endswith(("/>", "/]")):
        role = Role.MARK
    else:
        role = Role.OPEN
    is_positional = _holds_positional(text, syntax)
    name = match["name"].lower()
    return Protected(role, text=text, name=name, is_positional=is_positional, holds=(text,))


def _holds_positional(text: str, syntax: Syntax) -> bool:
    """Tells whether a tag or code has a positional placeholder in it, as <a href="%s"> does."""
    if "%" not in text and "{" not in text:
        return False
    if "://" in text and not syntax.doubled:  # An address has per cent signs of its own.
        return False
    placeholders = syntax.only(Meaning.PLACEHOLDER, Meaning.TEXT)
    return any(
        grammar.meaning_of(match) is Meaning.PLACEHOLDER and grammar.is_positional(match[0])
        for match in placeholders.matches(text)
    )


def spelled_letter(text: str) -> str | None:
    """Returns the letter or the apostrophe that an entity such as &eacute; spells, if it does."""
    if not (text.startswith("&") and ENTITY.fullmatch(text)):
        return None
    character = html.unescape(text)
    return character if character.isalpha() or character in ("'", "\u2019") else None


def _as_text_if_letter(piece: Piece, reader: Reader) -> Piece:
    """An entity that only spells a word stays text, so that the model reads the word."""
    if isinstance(piece, str):
        return piece
    letter = spelled_letter(piece.text)
    return piece.text if letter and reader.plain(letter) is not None else piece


def _is_tag(piece: Piece, may_change: Callable[[Inline], bool]) -> bool:
    if isinstance(piece, str) or not may_change(piece):
        return False
    return piece.role is Role.ANCHOR or piece.name not in ("", PLACEHOLDER_NAME)


def _is_framed(pieces: Pieces, index: int, may_change: Callable[[Inline], bool]) -> bool:
    """Tells whether that text lies between two placeholders which no other word touches."""
    if not 0 < index < len(pieces) - 1:
        return False
    for neighbour in pieces[index - 1], pieces[index + 1]:
        if isinstance(neighbour, str) or neighbour.name != PLACEHOLDER_NAME:
            return False
        if not may_change(neighbour):
            return False
    before = _character_before(pieces, index - 1)
    after = _character_after(pieces, index + 1)
    if before.isalnum() or after.isalnum():
        return False
    return bool(_FRAMED_TEXT.fullmatch(plain(pieces[index : index + 1])))


def _role_of_lone_tag(pieces: Pieces, index: int, tag: Inline) -> Role:
    before = _character_before(pieces, index)
    after = _character_after(pieces, index)
    is_void = bool(grammar.VOID_ELEMENT.fullmatch(tag.name))
    if tag.role is Role.OPEN and not is_void:  # As in "--output=<file>" or "give a '<file>'".
        follows_text = index > 0 and isinstance(pieces[index - 1], str)
        is_apart = follows_text and not before.isalnum()
    else:
        is_apart = before.isspace() and index < len(pieces) - 1
    if is_apart and not after.isalnum():
        return Role.WORD
    if tag.name == "wbr":
        return Role.ANCHOR
    return Role.MARK if is_void and tag.role is Role.OPEN else tag.role


def _character_before(pieces: Pieces, index: int) -> str:
    return plain(pieces[max(index - 1, 0) : index])[-1:]


def _character_after(pieces: Pieces, index: int) -> str:
    return plain(pieces[index + 1 : index + 2])[:1]


def _protect_unreadable(text: str, reader: Reader) -> Iterator[Piece]:
    """Makes a span of each word and each sign that the tokenizer would lose."""
    if reader.plain(text) is not None:
        yield text
        return
    for word in _WORD_OR_SIGN.findall(text):
        if reader.plain(word) is not None:
            yield word
        else:
            role = Role.WORD if any(map(str.isalnum, word)) else Role.MARK
            yield Protected(role, text=word, holds=(word,))


def _whole_words(pieces: Pieces) -> Iterator[Piece]:
    """Makes one span of those that belong together, such as the words of a name.

    A sentinel must be a word of its own, so a WORD also takes the Latin letters that touch it.
    """
    group: list[Piece] = []  # The pieces of the span that is being gathered.
    last: Inline | None = None
    between = ""
    for piece in [*pieces, None]:
        if isinstance(piece, str):
            between = piece
            continue
        if last and last.role is Role.WORD:
            ending = _first_letters(between)
            group.append(ending)
            between = between.removeprefix(ending)
        beginning = _last_letters(between) if piece and piece.role is Role.WORD else ""
        between = between.removesuffix(beginning)
        if last and piece and _belong_together(last, between, piece):
            group.append(between)
        else:
            if last:
                yield _fused(last.role, group)
            yield between
            group = []
        if piece:
            group += [beginning, piece]
        last = piece
        between = ""


def _belong_together(first: Inline, between: str, second: Inline) -> bool:
    if first.role is not second.role:
        return False
    if first.role is Role.WORD:
        return bool(_JOINS_WORDS.fullmatch(between))
    are_symbols = first.role is Role.MARK and not first.name and not second.name
    return are_symbols and not between


def _with_endings(pieces: Pieces) -> Iterator[Piece]:
    """Gives each WORD of a format the letters and the words that follow it with no space.

    A count keeps its ending apart, so that the model can translate the "th" of "#th".
    """
    group: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, Inline) and piece.role is Role.WORD:
            group.append(piece)
            continue
        if group and isinstance(piece, str):
            ending = _first_letters(piece)
            is_count = len(group) == 1 and spans_of(group)[0].count is not None
            if not (is_count and ending.isalpha()):
                group.append(ending)
                piece = piece.removeprefix(ending)
            if not piece:
                continue
        if group:
            yield _fused(Role.WORD, group)
            group = []
        yield piece
    if group:
        yield _fused(Role.WORD, group)


def _fused(role: Role, group: Sequence[Piece]) -> Piece:
    """Returns one span that holds those pieces."""
    pieces = merged(group)
    if len(pieces) == 1:
        return pieces[0]
    return Protected(
        role,
        text=plain(pieces),
        is_positional=any(span.is_positional for span in spans_of(pieces)),
        holds=merged(unprotected(pieces)),
    )


def _first_letters(text: str) -> str:
    match = _FIRST_LETTERS.match(text)
    return match[0] if match else ""


def _last_letters(text: str) -> str:
    match = _LAST_LETTERS.match(text)
    return match[0] if match else ""
