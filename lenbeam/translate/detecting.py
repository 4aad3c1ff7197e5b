"""The route of source="auto", on which each string takes that of its own language."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from lenbeam._util import machine
from lenbeam.backends.native.backend import LOOKAHEAD
from lenbeam.errors import OptionError
from lenbeam.languages import listing, matching, short_code
from lenbeam.models.checkpoint import Pair
from lenbeam.options import Input, Options
from lenbeam.results import Translation
from lenbeam.translate import strings
from lenbeam.translate.detection import detect_language
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.rounds import Decoding
from lenbeam.translate.route import Route
from lenbeam.translate.several import SeveralBackends, on_backend

SURE = 0.9  # A less likely language loses to that of the strings before.


class DetectingRoute(Route):
    """It loads a model only when a string needs it, so it has no settings of its own."""

    def __init__(
        self, pairs: list[Pair], options: Options, route_for: Callable[[Options], Route]
    ) -> None:
        targets = {target for _, target in pairs if target}
        if options.target:
            wanted = matching(options.target, targets)
            if targets and not wanted:
                known = listing(sorted(targets))
                raise OptionError(f"there is no model into {options.target!r}, only into {known}")
        elif len(wanted := list(targets)) > 1:
            raise OptionError("detecting the source needs a target language")
        self._sources = [s for s, t in dict.fromkeys(pairs) if s and t in (None, *wanted)]
        self._target = options.target or next(iter(wanted), "")
        self._route_for, self._routes = route_for, dict[str | None, Route]()
        self._sure: Counter[str] = Counter()
        # What a file job reads of a route's settings.
        target = short_code(self._target)
        self._languages = SimpleNamespace(source_language="en", target_language=target)
        known_so_far: Any = SimpleNamespace(
            options=options,
            pipeline=self._languages,
            lengths=options.length,
            reader=options.split,
            dictionary=None,
            glossary=None,
        )
        self.first = self.last = known_so_far
        self.backend = SeveralBackends(LOOKAHEAD * machine.usable_cores())

    def pipelines(self) -> list[Pipeline]:
        return [each for route in self._routes.values() for each in route.pipelines()]

    def check(self, index: int, given: Input) -> Input:
        strings.check_text(index, given.text, split=self.last.options.split)
        source = self._detect(given.text) if self._sources else None
        if source == self._target:
            return given._replace(source=source)
        if source not in self._routes:
            route = self._routes[source] = self._route_for(
                replace(self.last.options, source=source)
            )
            # So that a resumed job notices a change in their files.
            self.last.glossary = self.last.glossary or route.last.glossary
            self.last.dictionary = self.last.dictionary or route.last.dictionary
        return self._routes[source].check(index, given)._replace(source=source)

    def translate(self, index: int, given: Input) -> Decoding[Translation]:
        if given.source == self._target:
            return Translation(given.text, 0)
        route = self._routes[given.source]
        return (yield from on_backend(route.backend, route.translate(index, given)))

    def _detect(self, text: str) -> str:
        """The target stands for a string that needs no translation."""
        ranking = detect_language(text, [*self._sources, self._target])
        best, chance = ranking[0]
        if chance >= SURE:
            self._sure[best] += 1
            self._languages.source_language = short_code(self._sure.most_common(1)[0][0])
        elif chance == 0 and not any(map(str.isalpha, text)):
            best = self._target
        elif usual := [code for code, _ in self._sure.most_common(2) if code != self._target]:
            best = usual[0]
        else:
            best = next((code for code, _ in ranking if code != self._target), best)
        return self._target if matching(self._target, [best]) else best
