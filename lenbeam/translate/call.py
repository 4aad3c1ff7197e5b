"""Carries out a plan: checks each string, finds its route, and runs the decodings."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from lenbeam import driver
from lenbeam.backends import Backend
from lenbeam.driver.decoding import Decoding
from lenbeam.driver.repeats import Repeats
from lenbeam.errors import OptionError, SentenceError
from lenbeam.languages import (
    TRADITIONAL_CHINESE,
    is_open_chinese,
    looks_traditional,
    matching,
    short_code,
)
from lenbeam.options import AUTO, Input
from lenbeam.results import Flag, Translation
from lenbeam.translate import pivot, strings
from lenbeam.translate.language_id.common_words import other_languages
from lenbeam.translate.language_id.detection import SourceDetector, detector_for
from lenbeam.translate.language_id.foreign import Foreign, ForeignTally
from lenbeam.translate.pipeline import Pipeline
from lenbeam.translate.plan import Plan, Route
from lenbeam.translate.quality.draft import NO_FLAGS

if TYPE_CHECKING:
    from lenbeam.translate.documents import StringDocument
    from lenbeam.translate.memory.recall import Memories

WRONG_LANGUAGE = frozenset([Flag.WRONG_LANGUAGE])


class Checked(NamedTuple):
    """An input that is fit for its route."""

    input: Input
    document: "StringDocument | None" = None  # It writes the translation in the string's format.
    flags: frozenset[Flag] = NO_FLAGS
    foreign: Foreign | None = None  # If the caller's translator cannot read it.

    @property
    def size(self) -> int:
        return len(self.input.text)


class Call:
    """One pass over some strings, and all that changes on the way.

    Starting one loads the models of the plan's pair. If the source is to be detected, each model
    is loaded only when a string needs it.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._repeats = Repeats()
        self._detector: SourceDetector | None = None
        self._routes: dict[str | None, Route] = {}  # By the source language.
        self._source: str | None = None  # That of every string, unless each one's is detected.
        self._goes_by_script = is_open_chinese(plan.source or "")
        if plan.source == AUTO:
            self._detector = detector_for(plan.models.pairs(), plan.target)
        self._is_named = plan.source not in (None, AUTO)
        if not self._detector:
            route = plan.route()
            self._source = plan.source if self._is_named else route.first.pipeline.task.source
            self._routes[self._source] = route
        self._memories = self._open_memories() if plan.options.memory else None

    @property
    def routes(self) -> list[Route]:
        """The routes that the strings so far have taken."""
        return list(self._routes.values())

    @property
    def pipelines(self) -> list[Pipeline]:
        return [pipeline for route in self.routes for pipeline in route.pipelines]

    @property
    def handles_text(self) -> bool:
        """Whether it splits sentences and protects spans, which a file with markup needs."""
        if self._detector:
            return self.plan.options.split
        return self._routes[self._source].first.reader is not None

    def languages(self) -> tuple[str, str]:
        """Returns the short codes of the source and the target, which may be empty.

        A detected source is the one that most of the strings so far have had.
        """
        if self._detector:
            return short_code(self._detector.commonest() or "en"), short_code(self._detector.target)
        route = self._routes[self._source]
        return route.first.pipeline.source_language, route.last.pipeline.target_language

    def translate_all(self, texts: Iterable[str]) -> list[Translation]:
        inputs = self._checked(texts)
        return driver.run(self.translate, inputs, self._backends())

    def submit(self, texts: str | Iterable[str]) -> Future[Any]:
        try:
            inputs = self._checked([texts] if isinstance(texts, str) else texts)
        except SentenceError as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed
        single = isinstance(texts, str)
        return driver.submit(self.translate, inputs, self._backends(), single=single)

    def stream(self, inputs: Iterable[Input], *, is_whole: bool = False) -> Iterator[Translation]:
        """Only a stream that `is_whole`, and no part of a job, is refused for its language."""
        tally = ForeignTally()

        def check(index: int, given: Input) -> Checked:
            checked = self.check(index, given)
            if is_whole:
                tally.add_and_check(index, checked.size, checked.foreign)
            return checked

        return driver.stream(self.translate, driver.checked(check, inputs), self._backends())

    def stream_checked(self, inputs: Iterable[Checked]) -> Iterator[Translation]:
        """Takes inputs that have passed this call's `check`."""
        return driver.stream(self.translate, inputs, self._backends())

    def take_over(self, given: Input, flags: frozenset[Flag]) -> Checked:
        """For an input that the same call in another process has checked, and found a route for."""
        if given.source not in self._routes:
            self._routes[given.source] = self.plan.route(given.source)
        return Checked(given, flags=flags)

    def route_of(self, checked: Checked) -> Route | None:
        """Returns None for an input that stays as it is."""
        return self._routes.get(checked.input.source)

    def check(self, index: int, given: Input) -> Checked:
        """Refuses a bad string at little cost. Also detects its language and reads its format."""
        strings.check_text(index, given.text, split=self.plan.options.split)
        if self._detector:
            source, _, is_foreign = self._detector.detect(given.prose)
            given = given._replace(source=source)
            if source and is_foreign:
                foreign = Foreign((source,), self._detector.sources)
                return Checked(given, flags=WRONG_LANGUAGE, foreign=foreign)
            if source is None or source == self._detector.target:
                return Checked(given)
            self._routes[source] = self.plan.route(source)
        else:
            given = given._replace(source=self._named_source(given))
            if given.source not in self._routes:  # It is in the target's script already.
                return Checked(given)
        route = self._routes[given.source]
        if self._memories:  # A bad file is refused here, and not amid the other calls' work.
            self._memories.of(route)
        document = self._read(route, index, given)
        prose = (document.input if document else given).prose
        others = self._other_languages(route, prose)
        if others and not self._is_named:
            return self._left_as_it_is(route, given, others)
        if document:
            given = document.input
            strings.check_text(index, given.text, split=True)  # Wrapped lines are joined now.
        if route.is_direct:
            strings.check_input(route.last, index, given)
        else:
            pivot.check(route, index, given)
        is_suspect = others or self._has_foreign_line(route, prose)
        return Checked(given, document, WRONG_LANGUAGE if is_suspect else NO_FLAGS)

    def translate(self, index: int, checked: Checked) -> Decoding[Translation]:
        route = self._routes.get(checked.input.source)
        if route is None or self._memories or checked.document or checked.flags:
            return self._with_extras(route, index, checked)
        return self._by_model(route, index, checked.input)

    def _with_extras(
        self, route: Route | None, index: int, checked: Checked
    ) -> Decoding[Translation]:
        """Adds to the model's work what a memory, a format or the check asks for."""
        given, document, flags, _ = checked
        if route is None:  # It is in the target language or a foreign one, or has no letters.
            return Translation(
                given.text, 0, flags=flags, source_language=given.source, pieces=given.pieces
            )
        recalled = self._memories.recall(given, route) if self._memories else None
        if recalled is None:
            translation = yield from self._by_model(route, index, given)
        elif recalled.rest is None:
            translation = recalled.translation()
        else:
            of_rest = yield from self._by_model(route, index, recalled.rest)
            translation = recalled.translation(of_rest)
        if flags:
            translation = _flagged(translation, flags)
        return document.written(translation) if document else translation

    def _by_model(self, route: Route, index: int, given: Input) -> Decoding[Translation]:
        if route.is_direct:
            return strings.translate(route.last, self._repeats, index, given)
        return pivot.translate(route, self._repeats, index, given)

    def _open_memories(self) -> "Memories":
        from lenbeam.translate.memory.recall import Memories  # It needs the formats too.

        return Memories(self.plan, self.routes)

    def _other_languages(self, route: Route, prose: str) -> tuple[str, ...]:
        """Returns the likeliest, if the text is plainly not in the call's one source language."""
        if self._source is None or not route.first.reader:
            return ()
        return other_languages(prose, route.first.pipeline.source_language)

    def _has_foreign_line(self, route: Route, prose: str) -> bool:
        """Tells whether one of several lines, such as a quotation, is in another language."""
        lines = prose.splitlines()
        return len(lines) > 1 and any(self._other_languages(route, line) for line in lines)

    def _left_as_it_is(self, route: Route, given: Input, languages: tuple[str, ...]) -> Checked:
        """The model would only reword it. One that is in the target language needs nothing."""
        target = route.last.pipeline.target_language
        if languages == (target,):
            return Checked(given._replace(source=target), flags=frozenset([Flag.UNTRANSLATED]))
        foreign = Foreign(languages, (route.first.pipeline.source_language,))
        return Checked(given._replace(source=languages[0]), flags=WRONG_LANGUAGE, foreign=foreign)

    def _named_source(self, given: Input) -> str | None:
        """Chinese is read in the script that it has, since a model may know only one of them."""
        if not (self._goes_by_script and looks_traditional(given.prose)):
            return self._source
        if not matching(TRADITIONAL_CHINESE, [self.plan.target or ""]):
            try:
                self._routes[TRADITIONAL_CHINESE] = self.plan.route(TRADITIONAL_CHINESE)
            except OptionError:  # No model reads it, so the one for Simplified must do.
                return self._source
        return TRADITIONAL_CHINESE

    def _read(self, route: Route, index: int, given: Input) -> "StringDocument | None":
        """Reads a string that has a format or may have an ICU message. Most have neither."""
        options = self.plan.options
        may_be_message = route.first.reader and "{" in given.text and not given.pieces
        if options.format == "text" and not may_be_message:
            return None
        from lenbeam.translate.documents import read_string  # The formats would slow every start.

        return read_string(index, given, options, self.plan.languages(route))

    def _checked(self, texts: Iterable[str]) -> list[Checked]:
        inputs = driver.all_checked(self.check, self.plan.options.listed_inputs(texts))
        tally = ForeignTally()
        for index, checked in enumerate(inputs):
            tally.add(index, checked.size, checked.foreign)
        tally.check()
        return inputs

    def _backends(self) -> list[Backend]:
        return [pipeline.backend for pipeline in self.pipelines]


def _flagged(translation: Translation, flags: frozenset[Flag]) -> Translation:
    alternatives = tuple(_flagged(other, flags) for other in translation.alternatives)
    return replace(translation, flags=translation.flags | flags, alternatives=alternatives)
