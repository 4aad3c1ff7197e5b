"""The formats with one text on each line. They stream."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from lenbeam.formats.document import Described, Document, Note, Translated, Unit, UnitResult
from lenbeam.formats.outline import Block, Outline, Part, collapsed

_Record = dict[str, msgspec.Raw]  # The fields that are not translated keep their very bytes.
_RECORD_DECODER = msgspec.json.Decoder(_Record)


class _Lines(Document):
    streams = True

    def outline(self) -> Outline:
        """Only LF and CRLF end a line, and each line is a block."""
        text = self._source.text()
        lines = text.removesuffix("\n").split("\n") if text else []
        blocks = []
        lead = ""
        for number, line in self._written_lines(lines):
            raw = line.removesuffix("\r")
            content = collapsed(raw)
            part = Part(number, number + 1, raw, content, bool(content), values=self._values(raw))
            blocks.append(Block(number, [part], lead))
            lead = line[len(raw) :] + "\n"
        return Outline(blocks, self._source.bom, tail=lead)

    def _written_lines(self, lines: list[str]) -> Iterable[tuple[int, str]]:
        """Gives those that have a line in the translation, with their numbers."""
        return enumerate(lines, 1)

    def _values(self, line: str) -> Sequence[str]:
        """Returns the `values` of that line's part."""
        return ()


class PlainText(_Lines):
    def units(self) -> Iterator[Unit]:
        for number, line in enumerate(self._source.lines(), 1):
            yield Unit(number, line, self._options.max_chars)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        for unit, result in translated:
            note(unit.line, result.flags)
            yield f"{result.text}\n"


class JsonLines(_Lines):
    @property
    def _field(self) -> str:
        return self._options.field or "text"

    def units(self) -> Iterator[Unit]:
        for number, line in enumerate(self._source.lines(), 1):
            if line.strip():
                record = self._read_record(number, line)
                text = self._read_text(number, record)
                is_null = text is None
                yield Unit(number, text or "", self._options.max_chars, (record, is_null))

    def render(self, translated: Translated, note: Note) -> Iterator[bytes]:
        output_field = self._options.output_field or self._field
        for unit, result in translated:
            note(unit.line, result.flags)
            record, is_null = unit.context
            translation = None if is_null else result.text
            yield _json_line(record | {output_field: translation})

    def _written_lines(self, lines: list[str]) -> Iterable[tuple[int, str]]:
        return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]

    def _values(self, line: str) -> Sequence[str]:
        try:
            record = _RECORD_DECODER.decode(line)
        except (msgspec.DecodeError, RecursionError):  # A person may have broken the line.
            return ()
        values = (bytes(value).decode() for value in record.values())
        return [value for value in values if value.startswith('"')]

    def _read_record(self, number: int, line: str) -> _Record:
        try:
            return _RECORD_DECODER.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._error(number, f"is not a JSON object: {error}") from None

    def _read_text(self, number: int, record: _Record) -> str | None:
        field = self._field
        if field not in record:
            raise self._error(number, f"has no field {field!r}; --field names another")
        try:
            text: str | None = msgspec.json.decode(record[field], type=str | None)
        except msgspec.DecodeError as error:
            raise self._error(number, f"has no text in its field {field!r}: {error}") from None
        return text


def describe(texts: Iterator[Described], note: Note, n_best: int) -> Iterator[bytes]:
    """Writes all that is known of each translation in JSON, in place of a format's own output."""
    for line, source, results in texts:
        best, *alternatives = results
        note(line, best.flags)
        record = {"line": line, "source": source, **_facts(best)}
        if n_best > 1:
            record["alternatives"] = [_facts(alternative) for alternative in alternatives]
        yield _json_line(record)


def _facts(result: UnitResult) -> dict[str, object]:
    return {
        "text": result.text,
        "score": result.translation.score,
        "length": result.translation.length,
        "predicted_length": result.translation.predicted_length,
        "flags": sorted(result.flags),
    }


def _json_line(record: object) -> bytes:
    return msgspec.json.encode(record) + b"\n"
