"""A program's message as whole sentences to translate, and as a message again.

The text around a plural or a select is moved into each branch, since it may change with the branch.
Afterwards, what all the branches begin or end with is moved out again.
"""

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.formats.document import FileLanguages, UnitResult, summed
from lenbeam.formats.messages import icu, placeholders, plurals
from lenbeam.formats.messages.icu import Choice, Items, MessageError
from lenbeam.formats.messages.placeholders import Code, Syntax
from lenbeam.pieces import Inline, Piece, Role, merged, plain
from lenbeam.results import Flag, Translation

MOST_VARIANTS, MOST_CHARACTERS = 2000, 2_000_000
# After a word that is too long for a title such as Mrs., or straight after a span or a choice.
_SENTENCE_END = pattern(r"(?<=(?:\p{Ll}{3}|\A)[.!?])\s++(?=\p{Lu}|\Z)|(?<=[\u3002\uff01\uff1f\n])")
_WORDS = re.compile(r"\s+|[.!?]+|[^\s.!?]+(?:[.!?]++[^\s.!?]+)*+")

_Numbers = dict[str, int | None]  # By the name of each plural.
Pieces = tuple[Piece, ...]
Results = Mapping[Hashable, UnitResult]  # By the `variant_key` of each text.


class _Variant(NamedTuple):
    """Text with no choice left in it."""

    pieces: Pieces


class _Fork(NamedTuple):
    choice: Choice
    branches: "dict[str, _Fork | _Variant]"
    took_in: tuple[int, int]  # How many `_words` there were before the choice, and after it.


class Message:
    """Raises MessageError. `count` is a placeholder, and a number to show in its place.

    One that is not sound only looks like an ICU message. It is read as text, and flagged.
    """

    def __init__(
        self,
        pieces: Sequence[Piece],
        syntax: Syntax,
        languages: FileLanguages,
        count: tuple[str, int] | None = None,
        *,
        is_sound: bool = True,
    ) -> None:
        self.source, self.flags = merged(pieces), set[Flag]()
        self._languages, self._variants = languages, list[_Variant]()
        text = "\0".join(each for each in self.source if isinstance(each, str))
        self._is_sound = is_sound
        self._is_icu = is_sound and (syntax.is_icu or bool(icu.has_choice(text)))
        self._with_offset: set[str] = set()
        self._doubles = "''" in text or "'" in syntax.doubled
        self._syntax = syntax._replace(doubled="", is_icu=True) if self._is_icu else syntax
        self._count, self._is_changed, self._size = count, False, 0
        self._parts = (
            [self._expanded(part, {}) for part in _sentences(icu.parse(self.source))]
            if self._is_icu
            else [self._variant(self.source, {})]
        )

    def texts(self) -> Iterator[Pieces]:
        return (variant.pieces for variant in self._variants)

    def translated(self, results: Results) -> Pieces:
        """Its `source` if nothing changed. The only spans left in it are the file's own."""
        self.flags = set() if self._is_sound else {Flag.UNTRANSLATED}
        self._used: list[Translation] = []
        items = [item for part in self._parts for item in self._items(part, results)]
        return merged(self._spelled(items, None)) if self._is_changed else self.source

    def result(self, results: Results) -> UnitResult:
        """The same, as if the message had been one text. Its variants' scores are added up."""
        pieces = self.translated(results)
        whole = summed(plain(pieces), self.flags, self._used)
        return UnitResult(whole.text, pieces, whole.flags, (), pieces == self.source, whole)

    def _expanded(self, items: Items, numbers: _Numbers, depth: int = 0) -> _Fork | _Variant:
        choices = [each for each in items if isinstance(each, Choice)]
        if not choices:
            return self._variant([each for each in items if not isinstance(each, Choice)], numbers)
        if depth == icu.MOST_DEPTH:
            raise MessageError(f"has an ICU message with more than {depth} choices in a sentence")
        # Only # shows a number less its offset, and only in its own plural. So that goes innermost.
        first = min(choices, key=lambda each: bool(each.offset))
        place = items.index(first)
        if first.offset:
            self._with_offset.add(first.name)
        alike = [each for each in choices if each[:3] == first[:3]]  # As for a noun and its verb.
        branches, ids = {}, set(map(id, alike))
        for name, form in self._forms(alike).items():
            chosen = (_branch(each, form.branch) if id(each) in ids else [each] for each in items)
            branches[name] = self._expanded(
                tuple(itertools.chain.from_iterable(chosen)),
                numbers | {first.name: form.number},
                depth + 1,
            )
        return _Fork(first, branches, (len(_words(items[:place])), len(_words(items[place + 1 :]))))

    def _forms(self, alike: list[Choice]) -> dict[str, plurals.Form]:
        first = alike[0]
        names = list(dict.fromkeys(name for each in alike for name in each.branches))
        if first.kind == "select":
            return {name: plurals.Form(name) for name in names}
        exact = {name: plurals.Form(name) for name in names if name not in plurals.CATEGORIES}
        shows = {
            name: any(_shows(_branch(each, name), first.name) for each in alike)
            for name in [*names, "other"]
            if name not in exact
        }
        source, target = (
            plurals.numbers(each, ordinal=first.kind != "plural") for each in self._languages[:2]
        )
        self._is_changed |= bool(target) and list(source) != list(target)
        taken = [int(name[1:]) - first.offset for name in exact if re.fullmatch(r"=\d{1,9}", name)]
        return exact | plurals.plan(shows, source, target, taken)

    def _variant(self, source: Sequence[Piece], numbers: _Numbers) -> _Variant:
        pieces = placeholders.marked(source, self._syntax)
        self._size += sum(len(each) for each in pieces if isinstance(each, str))
        if len(self._variants) == MOST_VARIANTS or (numbers and self._size > MOST_CHARACTERS):
            limits = f"{MOST_VARIANTS:,} variants, or {MOST_CHARACTERS:,} characters in them"
            raise MessageError(f"has an ICU message with more than {limits}")
        if numbers or self._count:
            pieces = tuple(self._counted(each, numbers) for each in pieces)
        self._variants.append(_Variant(pieces))
        return self._variants[-1]

    def _counted(self, piece: Piece, numbers: _Numbers) -> Piece:
        """The count of a plural gets a number of this variant's form."""
        if isinstance(piece, str) or piece.role is not Role.WORD:
            return piece
        number = numbers.get(piece.data.plural or "") if isinstance(piece.data, Code) else None
        number = self._count[1] if self._count and piece.text == self._count[0] else number
        return piece if number is None else replace(piece, count=number)

    def _items(self, node: _Fork | _Variant, results: Results) -> Items:
        if isinstance(node, _Variant):
            return self._translation(node, results)
        branches = {
            name: _words(self._items(each, results)) for name, each in node.branches.items()
        }
        rests, name = list(branches.values()), node.choice.name
        start = _shared([each[: node.took_in[0]] for each in rests], name)
        end = _shared([each[start:][::-1][: node.took_in[1]] for each in rests], name)
        inner = {name: each[start : len(each) - end] for name, each in branches.items()}
        return (
            *rests[0][:start],
            node.choice._replace(branches=inner),
            *rests[0][len(rests[0]) - end :],
        )

    def _translation(self, variant: _Variant, results: Results) -> Pieces:
        result = results[variant_key(variant.pieces)]
        pieces, turns = result.pieces, _in_turn(variant.pieces)
        self.flags |= result.flags
        self._used.append(result.translation)
        self._is_changed |= not result.unchanged
        if _key(_in_turn(pieces)) != _key(turns):
            self.flags.add(Flag.SPAN_GUESSED)
            moved, ordered = set(_in_turn(pieces)), iter(turns)
            pieces = tuple(next(ordered) if each in moved else each for each in pieces)
        return merged(placeholders.escaped(pieces, self._syntax, variant.pieces))

    def _spelled(self, items: Iterable[Piece | Choice], plural: str | None) -> Iterator[Piece]:
        for is_text, group in itertools.groupby(items, lambda each: isinstance(each, str)):
            if is_text:
                text = "".join(map(str, group))
                if self._is_icu:
                    text = icu.quoted(text, in_plural=bool(plural), doubles=self._doubles)
                yield text
                continue
            for item in group:
                if isinstance(item, Choice):
                    yield item.head
                    inner = None if item.kind == "select" else item.name
                    for name, branch in item.branches.items():
                        yield f" {name} {{"
                        yield from self._spelled(branch, inner)
                        yield "}"
                    yield "}"
                elif isinstance(item, Inline) and isinstance(own := item.data, Code):
                    is_astray = own.text == "#" and own.plural not in (None, plural)
                    if is_astray and own.plural in self._with_offset:
                        self.flags.add(Flag.SPAN_GUESSED)
                    yield f"{{{own.plural}, number}}" if is_astray else own.text
                else:
                    yield item


def _key(items: Iterable[Piece | Choice]) -> Hashable:
    """The same for two texts that read the same."""
    return tuple(
        (each.role, each.data)
        if isinstance(each, Inline)
        else each
        if isinstance(each, str)
        else id(each)
        for each in items
    )


def variant_key(pieces: Pieces) -> Hashable:
    """The same for two texts that the model is shown alike."""
    return _key(pieces), tuple(each.count for each in pieces if isinstance(each, Inline))


def _in_turn(pieces: Pieces) -> list[Inline]:
    spans = (each for each in pieces if isinstance(each, Inline))
    return [span for span in spans if isinstance(span.data, Code) and span.data.in_turn]


def _branch(choice: "Piece | Choice", name: str) -> Items:
    assert isinstance(choice, Choice)
    branches = choice.branches
    return branches.get(name, branches.get("other", list(branches.values())[-1]))


def _shows(items: Iterable[Piece | Choice], name: str) -> bool:
    """Whether it has the count of that plural."""
    return any(
        any(_shows(branch, name) for branch in each.branches.values())
        if isinstance(each, Choice)
        else isinstance(each, Inline) and isinstance(each.data, Code) and each.data.plural == name
        for each in items
    )


def _sentences(items: Items) -> Iterator[Items]:
    """Parts that are translated apart, so that their choices do not multiply."""
    if not any(isinstance(each, Choice) for each in items):
        yield items
        return
    part, depth = list[Piece | Choice](), 0
    for item in items:
        done = seen = 0
        for end in _SENTENCE_END.finditer(item) if isinstance(item, str) else ():
            depth, seen = depth + _opened(end.string[seen : end.end()]), end.end()
            if not depth:
                yield (*part, end.string[done:seen])
                part, done = [], seen
        depth += _opened(item[seen:] if isinstance(item, str) else item)
        part.append(item[done:] if isinstance(item, str) else item)
    yield tuple(part)


def _opened(item: Piece | Choice) -> int:
    """How many more tags it opens than it closes."""
    if isinstance(item, str):
        return len(re.findall(r"<(?!br|hr|img)\w[^<>]*+(?<!/)>", item)) - item.count("</")
    return (item.role is Role.OPEN) - (item.role is Role.CLOSE) if isinstance(item, Inline) else 0


def _words(items: Items) -> Items:
    split = (_WORDS.findall(each) if isinstance(each, str) else [each] for each in items)
    return tuple(itertools.chain.from_iterable(split))


def _shared(branches: list[Items], name: str) -> int:
    """How many items they all begin with. The count stays within, and no pair is parted."""
    depth = shared = 0
    for place, column in enumerate(zip(*branches, strict=False), 1):
        if len({_key([each]) for each in column}) > 1 or _shows(column[:1], name):
            break
        depth += _opened(column[0])
        shared = shared if depth else place
    return shared
