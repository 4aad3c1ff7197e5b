"""The formats with one text on each line. They stream."""

from collections.abc import Iterator

import msgspec

from lenbeam.formats.document import Document, Note, Translated, Unit

_RECORD = msgspec.json.Decoder(dict[str, msgspec.Raw])  # The other fields keep their very bytes.


class PlainText(Document):
    def units(self) -> Iterator[Unit]:
        for number, line in enumerate(self._lines, 1):
            yield Unit(number, line, self._options.max_chars)

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        for unit, translation in translated:
            note(unit.line, translation.flags)
            yield translation.text


class JsonLines(Document):
    def units(self) -> Iterator[Unit]:
        field = self._options.field
        for number, line in enumerate(self._lines, 1):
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

    def render(self, translated: Translated, note: Note) -> Iterator[str]:
        field = self._options.output_field or self._options.field
        for unit, translation in translated:
            note(unit.line, translation.flags)
            record, is_null = unit.context
            yield msgspec.json.encode(
                record | {field: None if is_null else translation.text}
            ).decode()


def describe(translated: Translated, note: Note) -> Iterator[str]:
    """In place of any format's own output: all that is known of each translation, in JSON."""
    for unit, found in translated:
        note(unit.line, found.flags)
        facts = {"line": unit.line, "source": unit.text, "text": found.text, "score": found.score}
        lengths = {"length": found.length, "predicted_length": found.predicted_length}
        yield msgspec.json.encode(facts | lengths | {"flags": sorted(found.flags)}).decode()
