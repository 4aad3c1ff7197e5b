"""Which of many models lead from one language to another."""

import itertools
import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from lenbeam.errors import OptionError
from lenbeam.languages import listing, matching

ModelPair = tuple[str, str]  # The source and the target of one model, in its own codes.
ENGLISH = "en"
# A hyphen parts the two languages of a name, unless a script or a region follows it.
CODE = r"[a-z]{2,3}(?:_[A-Za-z0-9]{2,8}|-[A-Za-z]{4}|-[A-Z]{2})*"


class ModelCollection(Protocol):
    """A folder of models, or a catalogue."""

    name: str

    def pairs(self) -> Collection[ModelPair]: ...

    def route(self, source: str, target: str) -> list[ModelPair]: ...

    def locate(self, pair: ModelPair) -> Path: ...

    def loading(self, pair: ModelPair) -> AbstractContextManager[None]:
        """Returns a context that may add to a ModelError how to mend that model."""


def pair_name(pair: ModelPair) -> str:
    return "-".join(pair)


def pair_named(name: str) -> ModelPair | None:
    """Returns the pair of a name such as en-de or zh_hant-en, or None for any other name."""
    match = re.fullmatch(f"({CODE})-({CODE})", name)
    return (match[1], match[2]) if match else None


def find_route(
    collection_name: str, pairs: Collection[ModelPair], source: str, target: str
) -> list[ModelPair]:
    """Returns one pair if one will do, and else two, with English between them."""
    route = _exact_route(pairs, source, target)
    if route:
        return route

    known_sources, known_targets = _sides(pairs)
    sources = _suiting(source, known_sources, reading=True)
    targets = _suiting(target, known_targets)
    direct = _first_pair(pairs, sources, targets)
    if direct:
        return [direct]

    to_english = _first_pair(pairs, sources, _suiting(ENGLISH, known_targets))
    from_english = _first_pair(pairs, _suiting(ENGLISH, known_sources), targets)
    is_round_trip = to_english and from_english and to_english[0] == from_english[1]
    if source == target or is_round_trip:
        cause = "they are the same language"
    elif to_english and from_english:
        return [to_english, from_english]
    elif not sources:
        cause = f"it reads {listing(sorted(known_sources)) or 'nothing'}"
    elif not targets:
        cause = f"it writes {listing(sorted(known_targets))}"
    else:
        cause = f"it has {listing(map(pair_name, sorted(pairs)))}"
    raise OptionError(
        f"{collection_name} does not translate from {source!r} to {target!r}: {cause}"
    )


def every_pair(pairs: Collection[ModelPair]) -> list[ModelPair]:
    """Returns the pairs that have a model, and then those that go through English."""
    known_sources, known_targets = _sides(pairs)
    english_sources = _suiting(ENGLISH, known_sources)
    english_targets = _suiting(ENGLISH, known_targets)
    sources = {source for source, target in pairs if target in english_targets}
    targets = {target for source, target in pairs if source in english_sources}
    through_english = {
        (source, target) for source in sources for target in targets if source != target
    }
    return sorted(pairs) + sorted(through_english.difference(pairs))


def _exact_route(pairs: Collection[ModelPair], source: str, target: str) -> list[ModelPair]:
    """Returns the route if the codes as they are spelled settle it, and else an empty list.

    That is the usual case, and it needs no langcodes, which takes a good part of a start to load.
    """
    if (source, target) in pairs:
        return [(source, target)]
    # Otherwise a direct model might be there under other codes.
    all_have_english = all(ENGLISH in pair for pair in pairs)
    route = [(source, ENGLISH), (ENGLISH, target)]
    if all_have_english and source != target and all(pair in pairs for pair in route):
        return route
    return []


def _first_pair(
    pairs: Collection[ModelPair], sources: list[str], targets: list[str]
) -> ModelPair | None:
    for pair in itertools.product(sources, targets):
        if pair in pairs:
            return pair
    return None


def _sides(pairs: Collection[ModelPair]) -> tuple[set[str], set[str]]:
    sources = {source for source, _ in pairs}
    targets = {target for _, target in pairs}
    return sources, targets


def _suiting(code: str, known: Collection[str], *, reading: bool = False) -> list[str]:
    """Returns the best codes, and then other models' for that language, as deu_Latn after de."""
    best = sorted(matching(code, known, reading=reading))
    if not best:
        return []
    others = sorted(set(known).difference(best))
    synonyms = [other for other in others if matching(other, best) and matching(best[0], [other])]
    return best + synonyms
