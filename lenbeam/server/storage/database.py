"""The SQLite file in the data folder. Several servers on one machine may share it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lenbeam import LenbeamError

VERSION = 1
APPLICATION = int.from_bytes(b"lenb")
# An owner and a document's key are SHA-256 digests. Entries and flags are JSON objects.
TABLES = """
CREATE TABLE glossaries (id TEXT PRIMARY KEY, owner TEXT, name TEXT, created TEXT);
CREATE INDEX owners ON glossaries (owner);
CREATE TABLE dictionaries (
    glossary TEXT REFERENCES glossaries ON DELETE CASCADE, source TEXT, target TEXT,
    size INTEGER, entries BLOB, PRIMARY KEY (glossary, source, target));
CREATE TABLE documents (
    id TEXT PRIMARY KEY, owner TEXT, key TEXT, name TEXT, status TEXT, progress REAL,
    seconds_left INTEGER, error TEXT, flags BLOB, touched REAL)
"""


class Database:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._path = folder / "server.sqlite"
        try:
            with self.open(writing=True) as db:
                self._prepare(db)
        except sqlite3.Error as error:
            raise LenbeamError(f"cannot use {self._path}: {error}") from None

    @contextmanager
    def open(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction, in any thread. It is on the disk when the block has ended."""
        with closing(sqlite3.connect(self._path, 30, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield db
            db.commit()

    def _prepare(self, db: sqlite3.Connection) -> None:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in TABLES.split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION}")
            db.execute(f"PRAGMA user_version = {VERSION}")
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
            raise LenbeamError(f"{self._path} is another program's database")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise LenbeamError(
                f"{self._path} has format {version}, and this lenbeam reads up to {VERSION}: "
                "upgrade lenbeam"
            )
