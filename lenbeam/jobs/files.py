"""Checks some files, translates all their units as one stream, and writes each file whole."""

import itertools
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lenbeam import __version__, cache
from lenbeam.checkpoints import argos
from lenbeam.decoding.route import Route
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.files import LineError, writing
from lenbeam.formats import FORMATS, format_of
from lenbeam.formats.document import Document, FormatOptions, Translated, Unit
from lenbeam.formats.lines import describe
from lenbeam.jobs.journal import Journal, open_journal
from lenbeam.jobs.places import STANDARD_STREAM, Place, check_places, locked
from lenbeam.jobs.report import Report
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translator import Translator, route_of

Engine = Callable[[dict[str, Any], Iterator[Input]], Iterator[Translation]]
_END = Unit(0, "", None)  # Follows each file's units through the stream, at no cost.
_MODEL_FILES = "*.json", "*.model", "*.spm", "*.safetensors", "*.bin", "merges.txt"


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


def files_read(route: Route) -> list[Path]:
    """The models' files, the predictor and the dictionary."""
    files = [path for pipeline in route.pipelines() for path in pipeline.paths]
    for folder in {path.parent for path in files}:
        if argos.is_package(folder.parent):
            files += argos.package_files(folder.parent)
        elif (folder / "config.json").exists():
            files += (path for pattern in _MODEL_FILES for path in folder.glob(pattern))
    lists = route.last.options.replace_unknown, route.last.options.glossary
    return [*files, *(each for each in lists if isinstance(each, Path))]


@dataclass(frozen=True, kw_only=True)
class FileJob:
    places: list[Place]
    output: str  # The file, or the folder.
    format: str | None  # By default, each file's extension tells.
    format_options: FormatOptions
    encoding: str
    describes: bool  # Whether to write facts in JSON, in place of the format's own output.
    resume: bool

    @property
    def resumable(self) -> bool:
        """Whether it reads and writes only files."""
        return all(place.rereadable() and place.replaceable() for place in self.places)

    def run(self, translator: Translator, options: dict[str, Any], engine: Engine | None) -> None:
        """An `engine` translates in place of the translator's own stream."""
        route = route_of(translator, **options)
        check_places(self.places, self.output, files_read(route))
        if route.last.dictionary is not None:
            options = options | {"replace_unknown": route.last.dictionary}
        if route.last.glossary:  # A pipe can be read only once, and workers cannot read a file.
            options = options | {"glossary": route.last.glossary.entries}
        translate = partial(engine or partial(stream_inputs, translator), options)
        digests = {place: place.digest() for place in self.places if place.rereadable()}
        total = sum(self._check(place, route) for place in digests)
        documents = [self._open(place, route) for place in self.places]
        report = Report(self.places[0].in_folder)
        with (
            writing(self.output),
            self._journal(route, digests) as journal,
            self._bar(total) as bar,
            closing(_translate(documents, translate, journal, bar)) as stream,
        ):
            for place, document in zip(self.places, documents, strict=True):
                own: Translated = itertools.takewhile(lambda pair: pair[0] is not _END, stream)
                render = describe if self.describes else document.render
                _write(place, render(own, partial(report.note, place.name)), digests.get(place))
            next(stream, None)  # So that the engine ends in good order.
        report.close()

    @contextmanager
    def _journal(self, route: Route, digests: dict[Place, str]) -> Iterator[Journal | None]:
        """Holds the output's lock too."""
        if self.resume and not self.resumable:
            raise OptionError("--resume needs a file or a folder for both -i and -o")
        replaces = self.places[0].in_folder or self.places[0].replaceable()
        with locked(self.places, self.output) if replaces else nullcontext() as record:
            if record and self.resumable:
                facts = self._facts(route, list(digests.values()))
                with open_journal(record, self.output, facts, resume=self.resume) as journal:
                    yield journal
            else:
                yield None

    def _bar(self, total: int) -> Any:
        """Hidden from someone who types, or who watches the lines arrive."""
        watched = not self.places[0].rereadable() and sys.stdin.isatty()
        watched |= self.output == STANDARD_STREAM and sys.stdout.isatty()
        return tqdm(total=total or None, unit=" lines", disable=watched or not sys.stderr.isatty())

    def _open(self, place: Place, route: Route) -> Document:
        kind = self.format or format_of(place.source)
        language = route.first.pipeline.source_language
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

    def _facts(self, route: Route, digests: list[str]) -> dict[str, str]:
        """All that a resumed job must share with the one that was stopped."""
        kinds = [(Path(p.target).name, self.format or format_of(p.source)) for p in self.places]
        settings, models = route.last, " ".join(each.identity for each in route.pipelines())
        options = vars(settings.options) | vars(self.format_options)
        options |= {"length": settings.lengths, "replace_unknown": settings.dictionary}
        options["glossary"] = settings.glossary and settings.glossary.entries
        del options["source"], options["target"]
        return {
            "input": cache.stamp([], kinds, digests),
            "version of lenbeam": __version__,
            "model, task, precision or instruction set": models,
            "encoding": self.encoding,
            "output format": str(self.describes),
        } | {f"option {name}": cache.stamp([], value) for name, value in options.items()}


def _write(place: Place, lines: Iterable[str], digest: str | None) -> None:
    with place.output() as file:
        watched = not (digest and place.replaceable())
        for line in lines:
            file.write(f"{line}\n".encode())
            if watched:
                file.flush()
        if digest and digest != place.digest():
            raise LenbeamError(f"{place.name} changed while it was being translated")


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
