"""Checks some files, translates all their units as one stream, and writes each file whole."""

import io
import itertools
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from tqdm import tqdm

from lenbeam import __version__
from lenbeam._util import cache
from lenbeam._util.checks import check_choice
from lenbeam._util.files import LineError, writing
from lenbeam.errors import LenbeamError, OptionError, SentenceError
from lenbeam.formats import FORMATS, format_of
from lenbeam.formats.document import Document, FormatOptions, Languages, Result, Translated, Unit
from lenbeam.formats.lines import describe
from lenbeam.formats.messages import choices
from lenbeam.jobs.journal import Journal, open_journal
from lenbeam.jobs.paths import STANDARD_STREAM, Place, check_places, find_places, locked
from lenbeam.jobs.report import Report
from lenbeam.models.importers.argos.package import is_package, package_files
from lenbeam.options import Input
from lenbeam.results import Translation
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Plan

Engine = Callable[[Plan, Iterator[Input]], Iterator[Translation]]
Progress = Callable[[int, int], object]  # Is told how many units are done, and of how many.
_END = Unit(0, "")  # Follows each file's units through the stream, at no cost.
_MODEL_FILES = "*.json", "*.model", "*.spm", "*.safetensors", "*.bin", "merges.txt"


class _Entry(NamedTuple):
    file: int
    unit: Unit
    given: Input

    def key(self) -> object:
        return self.file, self.unit.line, self.given.text


def translate_here(plan: Plan, inputs: Iterator[Input]) -> Iterator[Translation]:
    return Call(plan).stream(inputs)


def files_read(call: Call) -> list[Path]:
    """The models' files, the predictor and the dictionary."""
    files = [path for pipeline in call.pipelines for path in pipeline.paths]
    for folder in {path.parent for path in files}:
        if is_package(folder.parent):
            files += package_files(folder.parent)
        elif (folder / "config.json").exists():
            files += (path for pattern in _MODEL_FILES for path in folder.glob(pattern))
    lists = call.plan.options.replace_unknown, call.plan.options.glossary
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
    skipped: list[str]  # The files of a folder that lenbeam cannot keep whole.

    @classmethod
    def prepare(
        cls,
        source: str,
        output: str,
        format: str | None,
        options: FormatOptions,
        encoding: str,
        *,
        describes: bool = False,
        resume: bool = False,
    ) -> Self:
        """Finds what is wrong with the names and the options, for which no model is needed."""
        if format is not None:
            check_choice("format", format, tuple(FORMATS))
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, TypeError, ValueError):
            raise OptionError(f"there is no text encoding {encoding!r}") from None
        found = {
            place: format_of(place.source, format, in_folder=place.in_folder)
            for place in find_places(source, output)
        }
        places = [place for place, kind in found.items() if kind]
        skipped = [place.source for place, kind in found.items() if not kind]
        if not places:
            what = f"has only files such as {skipped[0]}" if skipped != [source] else "is"
            raise OptionError(
                f"{source} {what} of a format ({Path(skipped[0]).suffix}) that lenbeam cannot keep"
                " whole. With --format text, it translates each line as plain text"
            )
        for name, value in vars(options).items():
            owners = [kind for kind, row in FORMATS.items() if name in row.options]
            is_given = value is not None and value is not False
            if owners and is_given and set(found.values()).isdisjoint(owners):
                flag = name.replace("_", "-")
                raise OptionError(f"--{flag} is for --format {' or '.join(owners)}")
        return cls(
            places=places,
            output=output,
            format=format,
            format_options=options,
            encoding=encoding,
            describes=describes,
            resume=resume,
            skipped=skipped,
        )

    @property
    def resumable(self) -> bool:
        """Whether it reads and writes only files."""
        return all(place.rereadable() and place.replaceable() for place in self.places)

    def run(
        self,
        plan: Plan,
        report: Report,
        progress: Progress | None = None,
        engine: Engine | None = None,
    ) -> None:
        """`progress` takes the place of the bar, and an `engine` of this process's own models."""
        checking = Call(plan)
        check_places(self.places, self.output, files_read(checking))
        translate = partial(engine or translate_here, plan)
        digests = {place: place.digest() for place in self.places if place.rereadable()}
        opened = partial(self._open, checking)
        total = sum(_checked_units(opened(place), checking) for place in digests)
        documents = dict(enumerate(map(opened, self.places)))
        for name in self.skipped:
            report.tell(f"lenbeam: skipping {name}, whose format lenbeam cannot keep whole")
        for name in (place.name for place in self.places if self._gets_lines(checking, place)):
            report.tell(f"lenbeam: text handling is off, so {name} is read as plain lines")
        report.counts["file was skipped", "files were skipped"] += len(self.skipped)
        with (
            writing(self.output),
            self._journal(checking, digests, report) as journal,
            self._counter(total, progress) as advance,
            closing(_translate(documents, translate, journal, advance)) as stream,
        ):
            for file, place in enumerate(self.places):
                document, note = documents[file], partial(report.note, place.name)
                own: Translated = itertools.takewhile(lambda pair: pair[0] is not _END, stream)
                own = choices.joined(own)
                if self.describes:
                    n_best = plan.options.n_best
                    parts: Iterable[str | bytes] = describe(document.described(own), note, n_best)
                else:
                    parts = document.render(own if document.streams else iter(list(own)), note)
                _write(place, parts, digests.get(place))
                report.counts += documents.pop(file).counts
            next(stream, None)  # So that the engine ends in good order.
        report.close()

    @contextmanager
    def _journal(
        self, call: Call, digests: dict[Place, str], report: Report
    ) -> Iterator[Journal | None]:
        """Holds the output's lock too."""
        if self.resume and not self.resumable:
            raise OptionError("--resume needs a file or a folder for both -i and -o")
        replaces = self.places[0].in_folder or self.places[0].replaceable()
        with locked(self.places, self.output) if replaces else nullcontext() as record:
            if record and self.resumable:
                facts = self._facts(call, list(digests.values()))
                with open_journal(
                    record, self.output, facts, report.tell, resume=self.resume
                ) as journal:
                    yield journal
            else:
                yield None

    @contextmanager
    def _counter(self, total: int, progress: Progress | None) -> Iterator[Callable[[], object]]:
        """What to call after each unit. No bar for one who types, or watches the lines."""
        if progress:
            done = itertools.count(1)
            progress(0, total)
            yield lambda: progress(next(done), total)
            return
        watched = not self.places[0].rereadable() and sys.stdin.isatty()
        watched |= self.output == STANDARD_STREAM and sys.stdout.isatty()
        hidden = watched or not sys.stderr.isatty()
        with tqdm(total=total or None, unit=" lines", disable=hidden) as bar:
            yield bar.update

    def _kind(self, place: Place) -> str:
        return self.format or format_of(place.source) or "text"

    def _gets_lines(self, call: Call, place: Place) -> bool:
        """Without text handling nothing can place a page's markup, so its lines go as they are."""
        return not (call.handles_text or self.format) and self._kind(place) in ("html", "markdown")

    def _open(self, call: Call, place: Place) -> Document:
        """A source that is detected is known only once the files have been checked."""
        languages = Languages(*call.languages(), call.plan.target or "")
        kind = FORMATS["text" if self._gets_lines(call, place) else self._kind(place)].load()
        earlier = None if self.describes else place.earlier()
        document = kind(place.opened(self.encoding), languages, self.format_options, earlier)
        document.is_verbatim = not call.handles_text
        return document

    def _facts(self, call: Call, digests: list[str]) -> dict[str, str]:
        """All that a resumed job must share with the one that was stopped."""
        kinds = [(Path(place.target).name, self._kind(place)) for place in self.places]
        settings = [route.last for route in call.routes]
        models = " ".join(pipeline.identity for pipeline in call.pipelines)
        options = vars(call.plan.options) | vars(self.format_options)
        options["length"] = [each.lengths for each in settings]
        options["replace_unknown"] = [each.dictionary for each in settings]
        options["glossary"] = [each.glossary and each.glossary.entries for each in settings]
        del options["source"], options["target"]
        return {
            "input": cache.stamp([], kinds, digests),
            "version of lenbeam": __version__,
            "model, task, precision or instruction set": models,
            "encoding": self.encoding,
            "output format": str(self.describes),
        } | {f"option {name}": cache.stamp([], value) for name, value in options.items()}


def _checked_units(document: Document, call: Call) -> int:
    """Finds a file's bad lines before hours are spent on its good ones. Counts its units."""
    count = 0
    for count, unit in enumerate(choices.expanded(document), 1):  # noqa: B007
        try:
            call.check(0, unit.input())
        except SentenceError as error:
            raise LineError(document.name, unit.line, error.cause) from None
    return count


def _write(place: Place, parts: Iterable[str | bytes], digest: str | None) -> None:
    with place.output() as file:
        watched = not (digest and place.replaceable())
        for part in parts:
            file.write(part.encode() if isinstance(part, str) else part)
            if watched:
                file.flush()
        if digest and digest != place.digest():
            raise LenbeamError(f"{place.name} changed while it was being translated")


def _translate(
    documents: dict[int, Document],
    translate: Callable[[Iterator[Input]], Iterator[Translation]],
    journal: Journal | None,
    advance: Callable[[], object],
) -> Generator[tuple[Unit, Result]]:
    entries: Iterator[_Entry] = (
        _Entry(file, unit, unit.input())
        for file in range(len(documents))
        for unit in itertools.chain(choices.expanded(documents[file]), [_END])
    )
    while journal and (entry := next(entries, None)):
        is_end = entry.unit is _END
        if not (translation := Translation("", 0) if is_end else journal.replay(entry.key())):
            entries = itertools.chain([entry], entries)
            break
        if not is_end:
            advance()
        yield entry.unit, entry.unit.result(translation)
    waiting: deque[_Entry] = deque()

    def inputs() -> Iterator[Input]:
        for entry in entries:
            waiting.append(entry)
            yield entry.given

    try:
        for translation in translate(inputs()):
            entry = waiting.popleft()
            if entry.unit is not _END:
                if journal:
                    journal.add(entry.key(), translation)
                advance()
            yield entry.unit, entry.unit.result(translation)
    except SentenceError as error:
        entry = waiting[0]
        raise LineError(documents[entry.file].name, entry.unit.line, error.cause) from None
