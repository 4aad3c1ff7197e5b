"""A glossary's terms in a sentence: finding them, showing them to the model, and checking them."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from lenbeam.pieces import Inline, Piece, Pieces, Placed, Protected, Role, cut_out, prose
from lenbeam.text.alignment import WORD, Range
from lenbeam.text.glossary import Glossary, Term, folded
from lenbeam.text.inline import grammar, scanning
from lenbeam.text.inline.rules.rule import ENTITY
from lenbeam.text.readable import Reader
from lenbeam.text.segments import Segment

SHORTEST_INFLECTED = 4  # A shorter word must be there whole.
LONG_WORD = 8  # From this length, a word's ending may have two letters and not one.
_NO_WORD = "\0"  # It stands for a span within which no term can match.


def find_terms(segment: Segment, glossary: Glossary) -> tuple[Term, ...]:
    """Finds the terms in the text as it is read: without tags, and with entities spelt out."""
    if not segment.has_spans() and "&" not in segment.text:
        return tuple(glossary.find(segment.text))
    characters = list(_characters_read(segment.pieces))
    origins = [origin for _, origin in characters]
    terms = [
        term._replace(start=origins[term.start][0], end=origins[term.end - 1][1])
        for term in glossary.find("".join(character for character, _ in characters))
    ]
    spans = list(_placed_spans(segment.pieces))
    return tuple(term for term in terms if not _is_part_of_a_name(term, spans))


def _is_part_of_a_name(term: Term, spans: list[Placed]) -> bool:
    """So is "settings" in settings.ini."""
    return any(each.start < edge < each.end for each in spans for edge in (term.start, term.end))


def with_terms(segment: Segment, roles: Mapping[Term, Role], reader: Reader) -> Pieces:
    """Returns its pieces with a span for each term, which holds the term's translation.

    For the role TERM the model sees that translation, and for WORD only a sentinel.
    """
    spans = list(_placed_spans(segment.pieces))
    is_in_capitals = prose(segment.pieces).isupper()
    for term, role in roles.items():
        inner = [each for each in spans if each.start < term.end and term.start < each.end]
        target = term.target.upper() if is_in_capitals and not term.stays else term.target
        shown = reader.plain(target) if role is Role.TERM and not term.stays else None
        span = Protected(
            Role.TERM if shown else Role.WORD,
            text=segment.text[term.start : term.end],
            holds=(shown or target,),
        )
        tags_before, tags_after = _moved_out(inner)
        spans = [
            *(each for each in spans if each.end <= term.start),
            *(Placed(term.start, term.start, tag) for tag in tags_before),
            Placed(term.start, term.end, span),
            *(Placed(term.end, term.end, tag) for tag in tags_after),
            *(each for each in spans if each.start >= term.end),
        ]
    return cut_out(segment.text, spans)


def missing(terms: Sequence[Term], pieces: Iterable[Piece]) -> tuple[Term, ...]:
    """Returns the terms whose target a translation has fewer times than the source has them."""
    translation = prose(pieces)
    without_tags = grammar.TAGS.pattern().sub("", translation)
    as_read = " ".join(html.unescape(without_tags).split())
    wanted = Counter(term.target for term in terms)
    return tuple(
        term
        for term in terms
        if max(_uses(term, translation), _uses(term, as_read)) < wanted[term.target]
    )


def _characters_read(pieces: Pieces) -> Iterator[tuple[str, Range]]:
    """Yields each character that a term can match, with the range that it comes from."""
    position = 0
    for piece in pieces:
        text = piece if isinstance(piece, str) else piece.text
        if isinstance(piece, str) or (isinstance(piece, Protected) and scanning.is_prose(piece)):
            yield from _unescaped_characters(text, position)
        elif not _is_tag(piece):
            yield _NO_WORD, (position, position + len(text))
        position += len(text)


def _unescaped_characters(text: str, offset: int) -> Iterator[tuple[str, Range]]:
    entities = {match.start(): match[0] for match in ENTITY.finditer(text)}
    start = 0
    while start < len(text):
        spelling = entities.get(start, text[start])
        end = start + len(spelling)
        for character in html.unescape(spelling):
            yield character, (offset + start, offset + end)
        start = end


def _is_tag(span: Inline) -> bool:
    """Tells whether a term may run across the span. It cannot run across a word or a symbol."""
    is_symbol = isinstance(span, Protected) and span.role is Role.MARK and not span.name
    return span.role is not Role.WORD and not is_symbol


def _placed_spans(pieces: Pieces) -> Iterator[Placed]:
    position = 0
    for piece in pieces:
        if isinstance(piece, str):
            position += len(piece)
        else:
            yield Placed(position, position + len(piece.text), piece)
            position += len(piece.text)


def _moved_out(inner: list[Placed]) -> tuple[list[Inline], list[Inline]]:
    """Returns the tags within a term: those that go before it, and the closing ones after it."""
    before = []
    for _, _, span in inner:
        if isinstance(span, Inline) and _is_tag(span):
            before.append(_without_width(span))
    after: list[Inline] = []
    while before and before[-1].role is Role.CLOSE:
        after.insert(0, before.pop())
    return before, after


def _without_width(tag: Inline) -> Inline:
    """The term's own span now covers the characters that the tag has in the source."""
    if isinstance(tag, Protected):
        return replace(tag, text="")
    return Protected(tag.role, name=tag.name, is_positional=tag.is_positional, holds=(tag,))


def _uses(term: Term, text: str) -> int:
    """Counts the term's target. Each of its words may have another ending, or be in a compound."""
    if term.stays:
        return text.count(term.target)
    target = folded(term.target)
    text = folded(text)
    words = WORD.findall(target)
    if min(map(len, words)) == 1:  # It has punctuation, or is in a script with no spaces.
        return text.count(target)
    whole_words = Counter(WORD.findall(text))
    shortest_stem = 5 if len(words) == 1 else 4  # One word alone is easily mistaken for another.
    counts = []
    for word in words:
        if len(word) < SHORTEST_INFLECTED:
            counts.append(whole_words[word])
        else:
            ending = 2 if len(word) >= LONG_WORD else 1
            stem = word[: max(len(word) - ending, shortest_stem)]
            counts.append(text.count(stem))
    return min(counts)
