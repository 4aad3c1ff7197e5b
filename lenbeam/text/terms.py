"""A glossary's terms in a sentence: finding them, showing them to the model, and checking them."""

import html
from collections import Counter
from collections.abc import Mapping, Sequence

from lenbeam._util.patterns import pattern
from lenbeam.text.alignment import WORD
from lenbeam.text.glossary import Glossary, Term, folded
from lenbeam.text.inline.spans import ENTITY, TAG, Kind, Span, is_prose, role
from lenbeam.text.readable import Reader
from lenbeam.text.segments import Segment, mask

_TAG = pattern(TAG)


def find_terms(segment: Segment, glossary: Glossary) -> tuple[Term, ...]:
    """In the text as it is read: without tags, and with entities spelt out."""
    text = segment.text
    if not segment.spans and "&" not in text:
        return tuple(glossary.find(text))
    changes = {
        match.start(): (match.end(), html.unescape(match[0])) for match in ENTITY.finditer(text)
    }
    for start, end, kind in segment.spans:
        if kind is Kind.TAG or not is_prose(text[start:end]):
            changes[start] = end, "" if kind is Kind.TAG else "\0"
    read, origins, start = list[str](), [], 0
    while start < len(text):
        end, letters = changes.get(start, (start + 1, text[start]))
        read += letters
        origins += [(start, end)] * len(letters)
        start = end
    found = glossary.find("".join(read))
    return tuple(t._replace(start=origins[t.start][0], end=origins[t.end - 1][1]) for t in found)


def with_terms(
    segment: Segment, given: Mapping[Term, Kind], reader: Reader, *, escapes: bool
) -> tuple[list[Span], list[str]]:
    """Its spans and their texts, with one of that kind for each term. Tags move out of a term."""
    pieces = [(span, segment.text[span.start : span.end]) for span in segment.spans]
    is_loud = mask(segment.text, segment.spans).isupper()
    for term, kind in given.items():
        inner = [(s, text) for s, text in pieces if s.start < term.end and term.start < s.end]
        if any(span.start < term.start or term.end < span.end for span, _ in inner):
            continue  # It is a part of a longer name.
        target = term.target.upper() if is_loud and not term.stays else term.target
        if kind is Kind.TERM and not term.stays and (shown := reader.plain(target)):
            own = Span(term.start, term.end, Kind.TERM), shown
        else:
            written = html.escape(target, False) if escapes else target
            own = Span(term.start, term.end, Kind.WORD), written
        before, after = [text for span, text in inner if span.kind is Kind.TAG], list[str]()
        while before and role(before[-1])[1] < 0:
            after.insert(0, before.pop())
        pieces = [
            *(piece for piece in pieces if piece[0].end <= term.start),
            *((Span(term.start, term.start, Kind.TAG), tag) for tag in before),
            own,
            *((Span(term.end, term.end, Kind.TAG), tag) for tag in after),
            *(piece for piece in pieces if piece[0].start >= term.end),
        ]
    return [span for span, _ in pieces], [text for _, text in pieces]


def missing(terms: Sequence[Term], translation: str) -> tuple[Term, ...]:
    """All with one target, if the translation has that fewer times than the source has them."""
    forms = translation, " ".join(html.unescape(_TAG.sub("", translation)).split())
    wanted = Counter(term.target for term in terms)
    return tuple(t for t in terms if max(_uses(t, each) for each in forms) < wanted[t.target])


def _uses(term: Term, text: str) -> int:
    """Each of its words may have another ending, and be a part of a compound."""
    if term.stays:
        return text.count(term.target)
    target, text = folded(term.target), folded(text)
    words = WORD.findall(target)
    if min(map(len, words)) == 1:  # It has punctuation, or is in a script with no spaces.
        return text.count(target)
    whole = Counter(WORD.findall(text))
    shortest = 5 if len(words) == 1 else 4  # One word alone is easily mistaken for another.
    stems = {word: word[: max(len(word) - 1 - (len(word) > 7), shortest)] for word in words}
    return min(whole[word] if len(word) < 4 else text.count(stem) for word, stem in stems.items())
