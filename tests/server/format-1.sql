PRAGMA application_id = 1818586722;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE dictionaries (
    glossary TEXT REFERENCES glossaries ON DELETE CASCADE, source TEXT, target TEXT,
    size INTEGER, entries BLOB, PRIMARY KEY (glossary, source, target));
INSERT INTO "dictionaries" VALUES('1a15e869-845b-4318-8f6f-e46c5e19bace','en','de',1,X'7B22636172223A224B72616674776167656E227D');
CREATE TABLE documents (
    id TEXT PRIMARY KEY, owner TEXT, key TEXT, name TEXT, status TEXT, progress REAL,
    seconds_left INTEGER, error TEXT, flags BLOB, touched REAL);
CREATE TABLE glossaries (id TEXT PRIMARY KEY, owner TEXT, name TEXT, created TEXT);
INSERT INTO "glossaries" VALUES('1a15e869-845b-4318-8f6f-e46c5e19bace','8fa3aab2faa9b79e0a0398da5b5abd0780142442a5be80b9a64608d718cb1fcd','Cars','2026-12-27T12:34:53.362Z');
CREATE INDEX owners ON glossaries (owner);
COMMIT;
