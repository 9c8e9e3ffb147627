-- A camera's outbox, version 1. docs/formats.md describes it.
BEGIN;
PRAGMA application_id = 1095191631;
PRAGMA user_version = 1;

CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);

CREATE TABLE queries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    captured_at REAL NOT NULL,
    jpeg BLOB NOT NULL,
    framed INTEGER NOT NULL,
    kit TEXT,
    message BLOB NOT NULL,
    is_picture INTEGER NOT NULL,
    asked_for INTEGER NOT NULL,
    number INTEGER,
    sent INTEGER NOT NULL,
    gap_start INTEGER NOT NULL,
    gap_end INTEGER NOT NULL,
    repairs INTEGER NOT NULL,
    done INTEGER NOT NULL,
    answered INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    airtime_s REAL NOT NULL,
    downlinks INTEGER NOT NULL,
    downlink_airtime_s REAL NOT NULL
);
CREATE INDEX queries_by_state ON queries (done, asked_for, id);
CREATE INDEX queries_by_number ON queries (number);

CREATE TABLE spent (at REAL NOT NULL, airtime_s REAL NOT NULL);

CREATE TABLE files (signature BLOB PRIMARY KEY) WITHOUT ROWID;
COMMIT;
