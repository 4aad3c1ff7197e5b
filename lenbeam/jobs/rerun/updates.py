"""The things that a run may do to an output. Each says what to translate, and what comes of it."""

import bisect
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import xxhash

from lenbeam.errors import LenbeamError
from lenbeam.formats.document import Document, Note, Translated, Unit
from lenbeam.formats.lines import describe
from lenbeam.formats.outline import Block, MergeError, Outline, collapsed
from lenbeam.jobs.report import Outcome, Report
from lenbeam.jobs.rerun.merge import Merge
from lenbeam.jobs.rerun.output import Output, RefusalError
from lenbeam.jobs.rerun.record import Record, hash_of, spelled_rows
from lenbeam.pieces import Piece, plain
from lenbeam.results import Flag

EXCERPT_CHARACTERS = 60


class Update:
    """A run calls the methods in their order here. By itself, it leaves an output as it is.

    Attributes:
        writes: Whether it may write the output or its record.
        kept_characters: Those of the source's texts that are not translated again.
        outcomes: How many texts have each. They are complete once the output has been written.
    """

    document: Document | None = None
    writes = False
    kept_characters = 0

    def __init__(self, kept: int = 0) -> None:
        self.outcomes = Counter({Outcome.KEPT: kept})

    def settled(self) -> "Update":
        """Returns one that tells the same, and holds no file. It is for one that writes nothing."""
        return self

    def units(self) -> Iterable[Unit]:
        """Gives the document's units that are to be translated."""
        return ()

    def new_output(self, translated: Translated, report: Report) -> Iterable[bytes] | None:
        """Returns None if the output stays as it is. It may raise MergeError."""
        return None

    def new_record(self) -> Record | None:
        return None

    def tell(self, report: Report) -> None:
        report.outcomes += self.outcomes

    def list_pending(self, report: Report) -> None:
        """Takes the place of all the others, for --check."""
        report.outcomes += self.outcomes

    def _count_as_recalled(self, outcome: Outcome, count: int) -> None:
        self.outcomes[outcome] -= count
        self.outcomes[Outcome.FROM_MEMORY] += count


class Refuse(Update):
    def __init__(self, error: RefusalError) -> None:
        super().__init__()
        self.error = error


class Write(Update):
    """Writes the whole translation, with no regard to what was there, and keeps no record."""

    document: Document
    writes = True
    _outcome = Outcome.NEW

    def __init__(self, document: Document, n_best: int | None = None) -> None:
        """With `n_best`, it writes facts in JSON in place of the format's own output."""
        super().__init__()
        self.document = document
        self._n_best = n_best
        self._recalled = 0

    def units(self) -> Iterator[Unit]:
        for unit in self.document.units():
            self.outcomes[self._outcome] += 1
            yield unit

    def new_output(self, translated: Translated, report: Report) -> Iterable[bytes]:
        note = partial(report.note, self.document.name)
        translated = self._with_memory_counted(translated)
        if self._n_best:
            return describe(self.document.described(translated), note, self._n_best)
        return _rendered(self.document, translated, note)

    def _with_memory_counted(self, translated: Translated) -> Translated:
        for unit, result in translated:
            self._recalled += result.translation.from_memory
            yield unit, result

    def tell(self, report: Report) -> None:
        report.counts += self.document.counts
        self._count_as_recalled(self._outcome, self._recalled)
        super().tell(report)

    def list_pending(self, report: Report) -> None:
        for unit in self.units():
            report.list_pending(
                f"{self.document.name}, line {unit.line}", "missing", _excerpt(unit)
            )
        super().list_pending(report)


class WriteAndRecord(Write):
    """Writes the whole translation, and its record.

    Without rows, as for a file that is too large to hold, a rerun can only do all of it again.
    """

    def __init__(
        self, document: Document, n_best: int | None, output: Output, record: Record, has_rows: bool
    ) -> None:
        """The record has all but what is known only once the output has been written."""
        super().__init__(document, n_best)
        self._output = output
        self._record = record
        self._has_rows = has_rows and not n_best
        self._outcome = Outcome.CHANGED if output.digest and output.record else Outcome.NEW
        self._digest = xxhash.xxh3_128()
        self._written: list[bytes] = []
        self._units: list[Unit] = []

    def units(self) -> Iterator[Unit]:
        for unit in super().units():
            if not self.document.streams:
                self._units.append(unit)
            yield unit

    def new_output(self, translated: Translated, report: Report) -> Iterator[bytes]:
        for part in super().new_output(translated, report):
            self._digest.update(part)
            if self._has_rows:
                self._written.append(part)
            yield part

    def new_record(self) -> Record:
        record = replace(self._record, output=self._digest.hexdigest())
        record = replace(record, text_count=self.outcomes.total())
        if not self._has_rows:
            return record
        try:
            source = self.document.source_outline()
            unplaced = _unplaced_units(self.document, source, self._units)
            record = replace(record, unplaced=_hash_of_units(unplaced.values()))
            fresh = self.document.outline_of(b"".join(self._written))
            return _with_rows(record, Merge(source), fresh)
        except LenbeamError:  # The output is sound all the same.
            return record

    def list_pending(self, report: Report) -> None:
        count = sum(1 for _ in self.units())
        state = "stale" if self._output.digest else "missing"
        report.list_pending(self._output.name, state, f"{count:,} text{'' if count == 1 else 's'}")
        report.outcomes += self.outcomes


class MergeInto(Update):
    """Translates what has changed, and merges that into the output, whose outline is `old`."""

    document: Document

    def __init__(
        self,
        document: Document,
        output: Output,
        old: Outline,
        record: Record,
        *,
        renews: bool,
        forced: bool,
    ) -> None:
        """Raises MergeError, or LineError for a fault of the source."""
        super().__init__()
        self.document = document
        self._output = output
        self.old = old
        self.all_units = list(document.units())
        self._source = document.source_outline()
        self.merge = Merge(self._source, renews=renews)
        rows = output.record.read_rows() if output.record else []
        add = self.merge.add_catalogue if old.has_keys else self.merge.add_document
        add(old, rows, forced=forced)
        for block in self.merge.set_aside:
            old.check_can_set_aside(block, self._source)

        self._follows_source = output.is_unedited and not old.covers_file
        self.changes_output = self._follows_source or not self.merge.leaves_as_it_is(old)
        self._unplaced = _unplaced_units(document, self._source, self.all_units)
        record = replace(record, unplaced=_hash_of_units(self._unplaced.values()))
        was_unplaced = output.record.unplaced if output.record else record.unplaced
        self._misses_unplaced = not self._follows_source and was_unplaced != record.unplaced
        self._wanted = self._wanted_units()
        self.outcomes.update(self._wanted.values())
        self.outcomes[Outcome.KEPT] = len(self.all_units) - len(self._wanted)
        self.outcomes[Outcome.SET_ASIDE] = len(self.merge.set_aside + self.merge.obsolete)
        kept = [unit for index, unit in enumerate(self.all_units) if index not in self._wanted]
        self.kept_characters = sum(len(plain(_pieces(unit))) for unit in kept)

        asides = [*record.asides, *(block.readable() for block in self.merge.set_aside)]
        self._record = replace(record, text_count=len(self.all_units))
        self._record = replace(self._record, asides=list(dict.fromkeys(asides)))
        if not self.changes_output:
            self._finish_record(self._source, output.digest)
        self.writes = self.changes_output or self._record != output.record

    def _wanted_units(self) -> dict[int, Outcome]:
        """Returns why each of them is to be translated, by its index."""
        places = sorted(
            (place, index)
            for index, unit in enumerate(self.all_units)
            for place in self.document.places(unit)
        )
        wanted = {}
        if self._follows_source:  # What lies outside the outline comes from the fresh file.
            wanted = dict.fromkeys(self._unplaced, Outcome.CHANGED)
        for part, outcome in self.merge.wanted.items():
            first = bisect.bisect_left(places, (part.start, 0))
            end = bisect.bisect_left(places, (part.end, 0))
            for _, index in places[first:end]:
                wanted[index] = outcome
        return dict(sorted(wanted.items()))

    def settled(self) -> Update:
        return Update(kept=self.outcomes[Outcome.KEPT])

    def units(self) -> list[Unit]:
        return [self.all_units[index] for index in self._wanted]

    def new_output(self, translated: Translated, report: Report) -> list[bytes] | None:
        results = dict(zip(self._wanted, (result for _, result in translated), strict=True))
        for index, result in results.items():
            self._count_as_recalled(self._wanted[index], result.translation.from_memory)
        if not self.changes_output:
            return None
        pairs = [(unit, results.get(i) or unit.kept()) for i, unit in enumerate(self.all_units)]
        kept_lines = {unit.line for unit in self.all_units} - {unit.line for unit in self.units()}

        def note(line: int, flags: frozenset[Flag]) -> None:
            if line not in kept_lines:
                report.note(self.document.name, line, flags)

        fresh = self._read_back(b"".join(_rendered(self.document, pairs, note)))
        merged = self.merge.merged(fresh, is_unedited=self._output.is_unedited)
        data = _encoded(self.old.merged(fresh, merged))
        self._read_back(data)
        digest = xxhash.xxh3_128_hexdigest(data)
        self._finish_record(fresh, digest)
        return None if digest == self._output.digest else [data]

    def _read_back(self, data: bytes) -> Outline:
        try:
            return self.document.outline_of(data)
        except LenbeamError:
            raise MergeError("its changes and the source's would not make a sound file") from None

    def _finish_record(self, fresh: Outline, digest: str | None) -> None:
        record = replace(self._record, output=digest if self._output.is_unedited else None)
        self._record = _with_rows(record, self.merge, fresh)

    def new_record(self) -> Record | None:
        return self._record

    def tell(self, report: Report) -> None:
        name = self._output.name
        homes = [
            (self.merge.set_aside, self._output.record_path.name),
            (self.merge.obsolete, "the file, behind #~"),
        ]
        for blocks, home in homes:
            for block in sorted(blocks, key=lambda block: block.line):
                what = f"{_quoted(block.readable())}{_for_label(block)}"
                report.tell(f"lenbeam: {name}, line {block.line}: set aside {what} in {home}")
        for source, block in self.merge.adopted:
            if self.old.has_other_placeholders(block, source):
                where = f"{name}, line {block.line}"
                report.tell(f"lenbeam: {where}: it has other placeholders than its source")
        if self._output.record is None:
            cause = "in a catalogue that had no record"
            taken = f"string counts as a person's, {cause}", f"strings count as people's, {cause}"
            report.counts[taken] += sum(bool(block.readable()) for _, block in self.merge.adopted)
            stay = "entry that the source lacks stays", "entries that the source lacks stay"
            report.counts[stay] += len(self.merge.strangers)
        if self._misses_unplaced:
            report.tell(
                f"lenbeam: {name} has been edited, so its texts outside the paragraphs were not"
                f" updated. Compare them with the source's: {self._unplaced_excerpts()}"
            )
        if self.changes_output:
            report.counts += self.document.counts
        super().tell(report)

    def list_pending(self, report: Report) -> None:
        wanted = self.merge.wanted
        listed = report.pending
        for block in self._source.blocks:
            outcomes = [wanted[part] for part in block.parts if part in wanted]
            if outcomes:
                is_new = all(outcome is Outcome.NEW for outcome in outcomes)
                where = f"{self._output.name}, for {self.document.name}, line {block.line}"
                report.list_pending(where, "missing" if is_new else "stale", _label(block))
        for block in self.merge.removed:
            where = f"{self._output.name}, line {block.line}"
            report.list_pending(where, "gone from the source", _label(block))
        if self.changes_output and report.pending == listed:
            report.list_pending(self._output.name, "stale", "its order, its keys or its layout")
        if self._misses_unplaced:
            where = f"{self._output.name}, outside its paragraphs"
            report.list_pending(where, "stale", self._unplaced_excerpts())
        super().list_pending(report)

    def _unplaced_excerpts(self) -> str:
        return ", ".join(dict.fromkeys(map(_excerpt, self._unplaced.values()))) or "there are none"


def _unplaced_units(document: Document, outline: Outline, units: list[Unit]) -> dict[int, Unit]:
    """Returns those that lie in no block, by their index."""
    if outline.covers_file:
        return {}
    return {index: unit for index, unit in enumerate(units) if not list(document.places(unit))}


def _hash_of_units(units: Iterable[Unit]) -> str | None:
    texts = sorted({plain(_pieces(unit)) for unit in units})
    return hash_of(repr(texts)) if texts else None


def _rendered(document: Document, translated: Translated, note: Note) -> Iterator[bytes]:
    if not document.streams:
        translated = iter(list(translated))
    return map(_encoded, document.render(translated, note))


def _encoded(part: str | bytes) -> bytes:
    return part.encode() if isinstance(part, str) else part


def _with_rows(record: Record, merge: Merge, fresh: Outline) -> Record:
    record = replace(record, rows=spelled_rows(merge.rows(fresh), has_keys=fresh.has_keys))
    return replace(record, source=None, text_count=0, output=None) if fresh.has_keys else record


def _pieces(unit: Unit) -> Iterable[Piece]:
    return [unit.text] if isinstance(unit.text, str) else unit.text


def _excerpt(unit: Unit) -> str:
    return _quoted(plain(_pieces(unit)))


def _label(block: Block) -> str:
    return _quoted(block.label or block.readable())


def _for_label(block: Block) -> str:
    return f" for {_quoted(block.label)}" if block.label else ""


def _quoted(text: str) -> str:
    """Returns its beginning, on one line and with no control character."""
    text = collapsed(text)
    if len(text) > EXCERPT_CHARACTERS:
        text = text[: EXCERPT_CHARACTERS - 3] + "..."
    return json.dumps(text, ensure_ascii=False)
