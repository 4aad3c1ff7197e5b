"""Checks some files, translates all their units as one stream, and writes each file whole."""

import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from lenbeam import __version__, cache
from lenbeam.errors import OptionError, SentenceError
from lenbeam.jobs.journal import Journal, open_journal
from lenbeam.jobs.places import STANDARD_STREAM, Place
from lenbeam.jobs.report import Report
from lenbeam.options import SearchOptions
from lenbeam.pipeline import Order, Pipeline
from lenbeam.results import Translation
from lenbeam.text.files import LineError, writing
from lenbeam.text.formats import FORMATS, format_of
from lenbeam.text.formats.document import Document, Settings, Translated, Unit
from lenbeam.text.formats.lines import describe

Engine = Callable[[Iterator[Order]], Iterator[Translation]]


@dataclass(frozen=True, kw_only=True)
class FileJob:
    places: list[Place]
    output: str  # The file, or the folder.
    pipeline: Pipeline
    options: SearchOptions
    settings: Settings
    format: str | None  # By default, each file's extension tells.
    encoding: str
    describes: bool  # Whether to write facts in JSON, in place of the format's own output.

    def run(self, engine: Engine, *, resume: bool) -> None:
        counts = [self._check(place) for place in self.places]
        report = Report(several_files=self.places[0].makes_folders)
        # A bar would get in the way of someone who types, or who watches the lines arrive.
        watched = None in counts and sys.stdin.isatty()
        watched |= self.output == STANDARD_STREAM and sys.stdout.isatty()
        with self._journal(resume) as journal:
            documents = list(map(self._open, self.places))
            pairs = tqdm(
                _translate(documents, engine, journal),
                total=None if None in counts else sum(filter(None, counts)),
                unit=" lines",
                disable=watched or not sys.stderr.isatty(),
            )
            stream = iter(pairs)
            for place, document, count in zip(self.places, documents, counts, strict=True):
                # The last one drains the stream, so that the engine ends in good order.
                own = stream if place is self.places[-1] else itertools.islice(stream, count)
                if count == 0:  # No translation would show that it has been read.
                    document = self._open(place)
                    deque(document.units(), 0)
                render = describe if self.describes else document.render
                with place.output() as file:
                    for line in render(own, functools.partial(report.note, place.name)):
                        file.write(f"{line}\n".encode())
                        if not journal:
                            file.flush()
        report.close()

    def _open(self, place: Place) -> Document:
        kind = FORMATS[self.format or format_of(place.source)]
        return kind(place.name, place.lines(self.encoding), self.settings)

    def _check(self, place: Place) -> int | None:
        """Finds a file's bad lines before hours are spent on its good ones, and counts its units.

        A pipe can be read only once, so it gives None.
        """
        if not place.rereadable():
            return None
        count, whole = 0, not self.options.split or self.pipeline.habits
        for count, unit in enumerate(self._open(place).units(), 1):  # noqa: B007
            # Only a long text is worth tokenising twice. The rest are checked in their turn.
            if whole and len(unit.text) > self.pipeline.spec.max_source // 4:
                try:
                    self.pipeline.prepare(0, unit.text, self.options)
                except SentenceError as error:
                    raise LineError(place.name, unit.line, error.cause) from None
        return count

    @contextmanager
    def _journal(self, resume: bool) -> Iterator[Journal | None]:
        if not all(place.rereadable() and place.replaceable() for place in self.places):
            if resume:
                raise OptionError("--resume needs a file or a folder for both -i and -o")
            yield None
            return
        inputs = [
            (place.target, place.digest(), self.format or format_of(place.source))
            for place in self.places
        ]
        facts = {
            "input": cache.stamp([], [(Path(target).name, *rest) for target, *rest in inputs]),
            "version of lenbeam": __version__,
            "model, task, precision or instruction set": self.pipeline.identity,
            "encoding": self.encoding,
            "output format": self.describes,
        }
        options = (
            asdict(self.settings) | asdict(self.options) | {"policy": repr(self.options.policy)}
        )
        facts |= {f"option {name}": value for name, value in options.items()}
        with writing(self.output):
            if self.places[0].makes_folders:
                Path(self.output).mkdir(parents=True, exist_ok=True)
            with open_journal(Path(self.output).resolve(), facts, resume=resume) as journal:
                for place in self.places:
                    place.remove_partial_files()
                yield journal


def _translate(documents: list[Document], engine: Engine, journal: Journal | None) -> Translated:
    units = ((document.name, unit) for document in documents for unit in document.units())
    for translation in journal.replay() if journal else ():
        yield next(units)[1], translation
    waiting: deque[tuple[str, Unit]] = deque()

    def orders() -> Iterator[Order]:
        for name, unit in units:
            waiting.append((name, unit))
            yield Order(unit.text, max_chars=unit.max_chars)

    try:
        for translation in engine(orders()):
            if journal:
                journal.add(translation)
            yield waiting.popleft()[1], translation
    except SentenceError as error:
        name, unit = waiting[0]
        raise LineError(name, unit.line, error.cause) from None
