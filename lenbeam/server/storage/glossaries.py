"""Stored glossaries. Each has a dictionary of terms for each of its language pairs."""

import csv
import hashlib
import io
import re
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from lenbeam.server.languages import language_of
from lenbeam.server.refusal import EntryRefusal, Refusal
from lenbeam.server.storage.database import Database

Entries = dict[str, str]
Direction = tuple[str, str]  # Two languages, with no script or region.
CONTROL = re.compile(r"[\x00-\x1f\x80-\x9f\u2028\u2029]")  # DeepL's clients refuse these.


class NumberedEntry(NamedTuple):
    number: int
    term: str
    translation: str


class Dictionary(msgspec.Struct):
    source_lang: str
    target_lang: str
    entry_count: int


class Glossary(msgspec.Struct):
    glossary_id: str
    name: str
    creation_time: str
    dictionaries: list[Dictionary]


def direction_of(source: str, target: str) -> Direction:
    return language_of(source), language_of(target)


def version_of(entries: Entries) -> str:
    """Returns an ETag, which changes whenever the terms do."""
    return f'"{hashlib.sha256(msgspec.json.encode(entries)).hexdigest()[:32]}"'


def numbered_entries(text: str, format: str, direction: Direction) -> Iterator[NumberedEntry]:
    """Reads them as DeepL does: with no header, and in CSV perhaps with each row's languages."""
    seen: Entries = {}
    for number, row in enumerate(_rows(text.removeprefix("\ufeff"), format), 1):
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        if format == "csv" and len(cells) == 4:
            if all(cells[2:]) and direction_of(*cells[2:]) != direction:
                continue
            del cells[2:]
        if len(cells) != 2 or not all(cells):
            raise EntryRefusal(number, "must have a term and its translation, and no more")
        if any(map(CONTROL.search, cells)):
            raise EntryRefusal(number, "has a control character")
        term, translation = cells
        if seen.setdefault(term, translation) != translation:
            raise EntryRefusal(number, f"gives a second translation for {term!r:.60}")
        yield NumberedEntry(number, term, translation)
    if not seen:
        raise Refusal(f"There are no entries from {direction[0]} to {direction[1]}.")


def _rows(text: str, format: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    try:
        yield from csv.reader(lines, strict=True) if format == "csv" else map(_cells, lines)
    except csv.Error as error:
        raise Refusal(f"The entries are not valid CSV: {error}.") from None


def _cells(line: str) -> list[str]:
    return line.split("\t")


class Glossaries:
    """Its methods block. To another owner, a glossary is as if it did not exist."""

    def __init__(self, database: Database, most: int, *, is_lasting: bool = True) -> None:
        self._database = database
        self._most = most
        self._is_lasting = is_lasting
        self.takes_any = is_lasting and most > 0

    def create(self, owner: str, name: str, parts: Mapping[Direction, Entries]) -> Glossary:
        if not self._is_lasting:
            raise Refusal(
                "This server takes no glossaries, since it cannot write its data folder and would "
                "lose them when it stops. Start it with --data and a folder that it can write.",
                409,
            )
        id = str(uuid.uuid4())
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._database.open(writing=True) as db:
            counting = db.execute("SELECT count() FROM glossaries WHERE owner=?", [owner])
            if counting.fetchone()[0] >= self._most:
                raise Refusal(f"A key may have at most {self._most:,} glossaries.", 456)
            row = id, owner, name, now.replace("+00:00", "Z")
            db.execute("INSERT INTO glossaries VALUES (?, ?, ?, ?)", row)
            for direction, entries in parts.items():
                _put(db, id, direction, entries)
            return _get(db, owner, id)

    def of(self, owner: str) -> list[Glossary]:
        with self._database.open() as db:
            ids = db.execute("SELECT id FROM glossaries WHERE owner=? ORDER BY rowid", [owner])
            return [_get(db, owner, id) for (id,) in ids.fetchall()]

    def get(self, owner: str, id: str) -> Glossary:
        with self._database.open() as db:
            return _get(db, owner, id)

    def entries(self, owner: str, id: str, direction: Direction, status: int = 404) -> Entries:
        """`status` is that of the refusal, if the glossary lacks the direction."""
        with self._database.open() as db:
            _get(db, owner, id)
            entries = _entries(db, id, direction)
        if not entries:
            raise _lacks(direction, status)
        return entries

    def add(
        self, owner: str, id: str, name: str | None, parts: Mapping[Direction, Entries]
    ) -> Glossary:
        """Keeps the terms that it has, and its name unless there is a new one."""
        with self._database.open(writing=True) as db:
            before = _get(db, owner, id)
            db.execute("UPDATE glossaries SET name=? WHERE id=?", [name or before.name, id])
            for direction, entries in parts.items():
                _put(db, id, direction, _entries(db, id, direction) | entries)
            return _get(db, owner, id)

    def replace(
        self, owner: str, id: str, direction: Direction, entries: Entries, versions: list[str]
    ) -> None:
        """If there are any `versions`, the terms that it replaces must be of one of them."""
        with self._database.open(writing=True) as db:
            _get(db, owner, id)
            if versions and version_of(_entries(db, id, direction)) not in versions:
                message = "These terms have changed since they were read, so If-Match fails."
                raise Refusal(f"{message} Read them again.", 412)
            _put(db, id, direction, entries)

    def delete(self, owner: str, id: str, direction: Direction | None = None) -> None:
        with self._database.open(writing=True) as db:
            _get(db, owner, id)
            if direction is None:
                db.execute("DELETE FROM glossaries WHERE id=?", [id])
            elif not db.execute(f"DELETE FROM {_ONE}", [id, *direction]).rowcount:
                raise _lacks(direction, 404)


_ONE = "dictionaries WHERE glossary=? AND source=? AND target=?"


def _get(db: sqlite3.Connection, owner: str, id: str) -> Glossary:
    rows = db.execute("SELECT name, created FROM glossaries WHERE id=? AND owner=?", [id, owner])
    row = rows.fetchone()
    if row is None:
        raise Refusal("There is no such glossary.", 404)
    parts = db.execute("SELECT source, target, size FROM dictionaries WHERE glossary=?", [id])
    return Glossary(id, row[0], row[1], [Dictionary(*each) for each in parts])


def _entries(db: sqlite3.Connection, id: str, direction: Direction) -> Entries:
    row = db.execute(f"SELECT entries FROM {_ONE}", [id, *direction]).fetchone()
    return msgspec.json.decode(row[0], type=Entries) if row else {}


def _put(db: sqlite3.Connection, id: str, direction: Direction, entries: Entries) -> None:
    row = id, *direction, len(entries), msgspec.json.encode(entries)
    db.execute("REPLACE INTO dictionaries VALUES (?, ?, ?, ?, ?)", row)


def _lacks(direction: Direction, status: int) -> Refusal:
    return Refusal("The glossary has no terms from {:.20} to {:.20}.".format(*direction), status)
