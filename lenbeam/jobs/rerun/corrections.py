"""What people have translated or corrected in an output serves as a memory for its new texts."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lenbeam.formats.document import Document, FileLanguages, StringSource, Unit
from lenbeam.formats.messages.choices import may_have_choice
from lenbeam.formats.messages.po.outline import PoOutline
from lenbeam.formats.outline import Block, Merged, MergedBlock, Outline, Part
from lenbeam.jobs.rerun.alignment import is_edited, key_hash
from lenbeam.jobs.rerun.output import Output
from lenbeam.jobs.rerun.record import PERSONS
from lenbeam.jobs.rerun.updates import MergeInto
from lenbeam.pieces import Piece, merged, partners, spans_of
from lenbeam.translate.memory.entries import Entry, Text, marked_span, stripped
from lenbeam.translate.memory.plural_forms import MANY
from lenbeam.translate.memory.sides import Sides
from lenbeam.translate.memory.spans import spelled
from lenbeam.translate.memory.text_files import read_po
from lenbeam.translate.memory.xml_files import read_xml


def corrections_in(update: MergeInto, output: Output) -> Iterator[Entry]:
    """Raises LenbeamError if the output cannot be read."""
    if any(block.origin is not None for block in update.old.blocks):
        return _beside_their_sources(update.old, output, update.document.languages)
    return _paired_with_source(update, output)


def _beside_their_sources(
    old: Outline, output: Output, languages: FileLanguages
) -> Iterator[Entry]:
    """A draft, such as a fuzzy entry, counts only if it has changed since lenbeam wrote it."""
    rows = {row.place: row for row in output.record.read_rows()} if output.record else {}
    translated = []
    corrected = []
    for block in old.blocks:
        row = rows.get(key_hash(block))
        if block.is_stale:
            continue
        if row is None or any(part.written == PERSONS for part in row.parts):
            translated.append(block)
        elif is_edited([row], Block(block.line, block.texts())):
            corrected.append(block)

    read = read_po if isinstance(old, PoOutline) else read_xml
    for blocks in filter(None, [translated, corrected]):
        kept = [MergedBlock(block, None, block.parts) for block in blocks]
        content = old.merged(old, Merged(kept, obsolete=[], is_unedited=False))
        assert isinstance(content, str)
        source = StringSource(output.name, content)
        for _, text, translation in read(
            source, Sides(languages), takes_drafts=blocks is corrected
        ):
            yield Entry(text, translation)


def _paired_with_source(update: MergeInto, output: Output) -> Iterator[Entry]:
    """The output is read as a source is. A part with several texts, or half of one, gives none."""
    corrected = update.merge.corrected
    if not corrected or update.document.options.output_field:
        return
    translated = update.document.in_target_language(output.source())
    sources = _sole_units(update.document, update.all_units, corrected.keys())
    translations = _sole_units(translated, list(translated.units()), corrected.values())
    for source, old in corrected.items():
        if update.old.has_keys and may_have_choice(source.readable()):
            yield Entry(source.readable(), old.readable())
        elif source in sources and old in translations:
            text = _as_entry_text(sources[source])
            translation = _as_entry_text(translations[old])
            if text and translation:
                yield Entry(text, translation)


def _sole_units(
    document: Document, units: Sequence[Unit], parts: Iterable[Part]
) -> dict[Part, Unit]:
    """Returns the unit of each of those parts that has just one, and has all of it."""
    ordered = sorted(parts, key=lambda part: part.start)
    starts = [part.start for part in ordered]
    found: dict[Part, list[Unit | None]] = defaultdict(list)
    for unit in units:
        places = set(document.places(unit))
        for place in places:
            index = bisect.bisect_right(starts, place) - 1
            if index >= 0 and place < ordered[index].end:
                found[ordered[index]].append(unit if len(places) == 1 else None)
    return {part: each[0] for part, each in found.items() if len(each) == 1 and each[0]}


def _as_entry_text(unit: Unit) -> Text:
    """It is empty for one form of a plural, and if nothing tells two tags, such as links, apart."""
    if isinstance(unit.text, str):
        return unit.text.strip()
    if any(span.count not in (None, MANY) for span in spans_of(unit.text)):
        return ""
    pieces = spelled(merged(unit.text))
    closers = set(partners(pieces).values())
    marked: list[Piece] = []
    for index, piece in enumerate(pieces):
        span = piece if isinstance(piece, str) else marked_span(piece.role, piece.name, piece.name)
        if span in spans_of(marked) and index not in closers:
            return ""
        marked.append(span)
    return stripped(marked)
