"""The formats with one text on each line. They stream."""

from collections.abc import Iterator

import msgspec

from lenbeam.formats.document import Described, Document, Note, Translated, Unit, UnitResult

_RECORD = msgspec.json.Decoder(dict[str, msgspec.Raw])  # The other fields keep their very bytes.


class PlainText(Document):
    streams = True

    def units(self) -> Iterator[Unit]:
        for number, line in enumerate(self._source.lines(), 1):
            yield Unit(number, line, self._options.max_chars)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        for unit, translation in translated:
            note(unit.line, translation.flags)
            yield f"{translation.text}\n"


class JsonLines(Document):
    streams = True

    def units(self) -> Iterator[Unit]:
        field = self._options.field or "text"
        for number, line in enumerate(self._source.lines(), 1):
            if not line.strip():
                continue
            try:
                record = _RECORD.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise self._error(number, f"is not a JSON object: {error}") from None
            if field not in record:
                raise self._error(number, f"has no field {field!r}; --field names another")
            try:
                text = msgspec.json.decode(record[field], type=str | None)
            except msgspec.DecodeError as error:
                raise self._error(number, f"has no text in its field {field!r}: {error}") from None
            yield Unit(number, text or "", self._options.max_chars, (record, text is None))

    def render(self, translated: Translated, note: Note) -> Iterator[bytes]:
        field = self._options.output_field or self._options.field or "text"
        for unit, translation in translated:
            note(unit.line, translation.flags)
            record, is_null = unit.context
            yield _line(record | {field: None if is_null else translation.text})


def describe(texts: Iterator[Described], note: Note, n_best: int) -> Iterator[bytes]:
    """In place of any format's own output: all that is known of each translation, in JSON."""
    for line, source, (best, *others) in texts:
        note(line, best.flags)
        facts = {"line": line, "source": source} | _facts(best)
        if n_best > 1:
            facts["alternatives"] = list(map(_facts, others))
        yield _line(facts)


def _facts(result: UnitResult) -> dict[str, object]:
    found = result.translation
    return {
        "text": result.text,
        "score": found.score,
        "length": found.length,
        "predicted_length": found.predicted_length,
        "flags": sorted(result.flags),
    }


def _line(record: object) -> bytes:
    return msgspec.json.encode(record) + b"\n"
