"""Which of many language pairs lead from one language to another."""

import itertools
import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from lenbeam.errors import OptionError
from lenbeam.languages import listing, matching

Step = tuple[str, str]  # The source and the target of one model, in its own codes.
ENGLISH = "en"
# A hyphen parts the two languages of a name, unless a script or a region follows it.
CODE = r"[a-z]{2,3}(?:_[A-Za-z0-9]{2,8}|-[A-Za-z]{4}|-[A-Z]{2})*"


class Models(Protocol):
    """A folder of models, or a catalogue."""

    name: str

    def steps(self) -> Collection[Step]: ...

    def route(self, source: str, target: str) -> list[Step]: ...

    def locate(self, step: Step) -> Path: ...

    def loading(self, step: Step) -> AbstractContextManager[None]:
        """It may add to a ModelError how to mend that model."""


def name_of(step: Step) -> str:
    return "-".join(step)


def step_named(name: str) -> Step | None:
    """From a name such as en-de or zh_hant-en."""
    found = re.fullmatch(f"({CODE})-({CODE})", name)
    return (found[1], found[2]) if found else None


def find_route(owner: str, steps: Collection[Step], source: str, target: str) -> list[Step]:
    """One step if there is one, and else two, with English between them."""
    if (source, target) in steps:
        return [(source, target)]
    # The usual case needs no langcodes, which takes a good part of a start to load.
    plain = [(source, ENGLISH), (ENGLISH, target)]
    is_star = all(ENGLISH in each for each in steps)
    if is_star and source != target and all(each in steps for each in plain):
        return plain
    read, written = _sides(steps)
    sources = _suiting(source, read, reading=True)
    targets = _suiting(target, written)

    def step(sources: list[str], targets: list[str]) -> Step | None:
        return next((each for each in itertools.product(sources, targets) if each in steps), None)

    if direct := step(sources, targets):
        return [direct]
    there = step(sources, _suiting(ENGLISH, written))
    onward = step(_suiting(ENGLISH, read), targets)
    if source == target or (there and onward and there[0] == onward[1]):
        cause = "they are the same language"
    elif there and onward:
        return [there, onward]
    elif not sources:
        cause = f"it reads {listing(sorted(read)) or 'nothing'}"
    elif not targets:
        cause = f"it writes {listing(sorted(written))}"
    else:
        cause = f"it has {listing(map(name_of, sorted(steps)))}"
    raise OptionError(f"{owner} does not translate from {source!r} to {target!r}: {cause}")


def every_pair(steps: Collection[Step]) -> list[Step]:
    """Those that have a model, and then those that go through English."""
    from_english, to_english = (_suiting(ENGLISH, side) for side in _sides(steps))
    sources = {source for source, target in steps if target in to_english}
    targets = {target for source, target in steps if source in from_english}
    through = {pair for pair in itertools.product(sources, targets) if pair[0] != pair[1]}
    return sorted(steps) + sorted(through.difference(steps))


def _sides(steps: Collection[Step]) -> tuple[set[str], set[str]]:
    return {source for source, _ in steps}, {target for _, target in steps}


def _suiting(code: str, known: Collection[str], *, reading: bool = False) -> list[str]:
    """The best, and then the same language in other models' codes, such as deu_Latn after de."""
    if not (best := sorted(matching(code, known, reading=reading))):
        return []
    others = sorted(set(known).difference(best))
    return best + [each for each in others if matching(each, best) and matching(best[0], [each])]
