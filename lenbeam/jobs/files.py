"""Checks some files, translates all their units as one stream, and writes each file whole."""

import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lenbeam import __version__, cache
from lenbeam.decoding.route import Route
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.files import LineError, claim, writing
from lenbeam.formats import FORMATS, format_of
from lenbeam.formats.document import Document, FormatOptions, Translated, Unit
from lenbeam.formats.lines import describe
from lenbeam.jobs.journal import Journal, open_journal
from lenbeam.jobs.places import STANDARD_STREAM, Place, check_apart
from lenbeam.jobs.report import Report
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translator import Translator, route_of

Engine = Callable[[dict[str, Any], Iterator[Input]], Iterator[Translation]]
_END = Unit(0, "", None)  # Follows each file's units through the stream, at no cost.


class _Entry(NamedTuple):
    file: int
    number: int
    unit: Unit

    def key(self) -> object:
        return self.file, self.number, self.unit.text


def stream_inputs(
    translator: Translator, options: dict[str, Any], inputs: Iterator[Input]
) -> Iterator[Translation]:
    texts, limits = itertools.tee(inputs)
    budgets = (each.max_chars for each in limits)
    return translator.stream((each.text for each in texts), max_chars=budgets, **options)


@dataclass(frozen=True, kw_only=True)
class FileJob:
    places: list[Place]
    output: str  # The file, or the folder.
    format: str | None  # By default, each file's extension tells.
    format_options: FormatOptions
    encoding: str
    describes: bool  # Whether to write facts in JSON, in place of the format's own output.
    resume: bool

    def run(self, translator: Translator, options: dict[str, Any], engine: Engine | None) -> None:
        """An `engine` translates in place of the translator's own stream."""
        route, report = route_of(translator, **options), Report(self.places[0].in_folder)
        read = [path for pipeline in route.pipelines() for path in pipeline.paths]
        if isinstance(words := route.last.options.replace_unknown, Path):
            read.append(words)
        check_apart(self.places, read)
        if route.last.dictionary is not None:
            options = options | {"replace_unknown": route.last.dictionary}
        replaces = self.places[0].in_folder or self.places[0].replaceable()
        resumable = all(place.rereadable() and place.replaceable() for place in self.places)
        if self.resume and not resumable:
            raise OptionError("--resume needs a file or a folder for both -i and -o")
        with writing(self.output), ExitStack() as stack:
            if self.places[0].in_folder:
                Path(self.output).parent.mkdir(parents=True, exist_ok=True)
            # The file of the record is every job's lock on its output, even if it keeps no record.
            record = replaces and stack.enter_context(claim(Path(self.output), "resume", 0o600))
            digests = [place.rereadable() and place.digest() for place in self.places]
            counts = [self._check(place, route) for place in self.places if place.rereadable()]
            journal = None
            if record and resumable:
                facts = self._facts(route, digests)
                journal = stack.enter_context(
                    open_journal(record, self.output, facts, resume=self.resume)
                )
            # A bar would get in the way of someone who types, or who watches the lines arrive.
            watched = not counts and sys.stdin.isatty()
            watched |= self.output == STANDARD_STREAM and sys.stdout.isatty()
            hidden = watched or not sys.stderr.isatty()
            bar = stack.enter_context(
                tqdm(total=sum(counts) or None, unit=" lines", disable=hidden)
            )
            documents = [self._open(place, route) for place in self.places]
            translate = functools.partial(
                engine or functools.partial(stream_inputs, translator), options
            )
            stream = stack.enter_context(closing(_translate(documents, translate, journal, bar)))
            for place, document, digest in zip(self.places, documents, digests, strict=True):
                own: Translated = itertools.takewhile(lambda pair: pair[0] is not _END, stream)
                render = describe if self.describes else document.render
                with place.output() as file:
                    for line in render(own, functools.partial(report.note, place.name)):
                        file.write(f"{line}\n".encode())
                        if not journal:
                            file.flush()
                    if digest and digest != place.digest():
                        raise LenbeamError(f"{place.name} changed while it was being translated")
            next(stream, None)  # So that the engine ends in good order.
        report.close()

    def _open(self, place: Place, route: Route) -> Document:
        kind, language = (
            self.format or format_of(place.source),
            route.first.pipeline.source_language,
        )
        return FORMATS[kind](place.name, place.lines(self.encoding), language, self.format_options)

    def _check(self, place: Place, route: Route) -> int:
        """Finds a file's bad lines before hours are spent on its good ones. Counts its units."""
        count = 0
        for count, unit in enumerate(self._open(place, route).units(), 1):  # noqa: B007
            try:
                route.check(0, Input(unit.text, max_chars=unit.max_chars))
            except SentenceError as error:
                raise LineError(place.name, unit.line, error.cause) from None
        return count

    def _facts(self, route: Route, digests: list[Any]) -> dict[str, str]:
        """All that a resumed job must share with the one that was stopped."""
        kinds = [(Path(p.target).name, self.format or format_of(p.source)) for p in self.places]
        settings, models = route.last, " ".join(each.identity for each in route.pipelines())
        options = vars(settings.options) | vars(self.format_options)
        options |= {"length": settings.lengths, "replace_unknown": settings.dictionary}
        del options["source"], options["target"]
        return {
            "input": cache.stamp([], kinds, digests),
            "version of lenbeam": __version__,
            "model, task, precision or instruction set": models,
            "encoding": self.encoding,
            "output format": str(self.describes),
        } | {f"option {name}": cache.stamp([], value) for name, value in options.items()}


def _translate(
    documents: list[Document],
    translate: Callable[[Iterator[Input]], Iterator[Translation]],
    journal: Journal | None,
    bar: Any,
) -> Generator[tuple[Unit, Translation]]:
    entries: Iterator[_Entry] = (
        _Entry(file, *each)
        for file, document in enumerate(documents)
        for each in enumerate(itertools.chain(document.units(), [_END]))
    )
    while journal and (entry := next(entries, None)):
        is_end = entry.unit is _END
        if not (translation := Translation("", 0) if is_end else journal.replay(entry.key())):
            entries = itertools.chain([entry], entries)
            break
        bar.update(not is_end)
        yield entry.unit, translation
    waiting: deque[_Entry] = deque()

    def inputs() -> Iterator[Input]:
        for entry in entries:
            waiting.append(entry)
            yield Input(entry.unit.text, max_chars=entry.unit.max_chars)

    try:
        for translation in translate(inputs()):
            entry = waiting.popleft()
            if journal and entry.unit is not _END:
                journal.add(entry.key(), translation)
            bar.update(entry.unit is not _END)
            yield entry.unit, translation
    except SentenceError as error:
        entry = waiting[0]
        raise LineError(documents[entry.file].name, entry.unit.line, error.cause) from None
