-- The journal beside an index, version 1. docs/formats.md describes it.
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA application_id = 1095191635;
PRAGMA user_version = 1;

CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);

CREATE TABLE tokens (name TEXT PRIMARY KEY, role TEXT NOT NULL, key BLOB NOT NULL UNIQUE);

CREATE TABLE devices (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    kit TEXT,
    listens INTEGER NOT NULL,
    network TEXT,
    address TEXT,
    heard_at REAL,
    packets INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    downlinks INTEGER NOT NULL,
    downlink_bytes INTEGER NOT NULL
);

CREATE TABLE sightings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL UNIQUE,
    device TEXT NOT NULL,
    network TEXT NOT NULL,
    number INTEGER NOT NULL,
    captured_at REAL NOT NULL,
    received_at REAL NOT NULL,
    heard_at REAL NOT NULL,
    state TEXT NOT NULL,
    label TEXT,
    confidence REAL NOT NULL,
    matches TEXT NOT NULL,
    problem TEXT,
    given_kit TEXT,
    kit TEXT,
    newest_photo INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    downlinks INTEGER NOT NULL,
    told_at_packet INTEGER NOT NULL,
    announced TEXT,
    picture TEXT NOT NULL,
    picture_bytes INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    message BLOB NOT NULL,
    held BLOB NOT NULL
);
CREATE INDEX sightings_by_device ON sightings (device, id);
CREATE INDEX sightings_by_number ON sightings (device, number, id);
CREATE INDEX sightings_by_label ON sightings (label, id);
CREATE INDEX open_sightings ON sightings (heard_at) WHERE state = 'open';
CREATE INDEX coming_pictures ON sightings (heard_at) WHERE picture = 'coming';
CREATE INDEX asked_pictures ON sightings (device, id) WHERE picture = 'asked';

CREATE TABLE pictures (sighting INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);

CREATE TABLE parcels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    device TEXT NOT NULL,
    session TEXT NOT NULL,
    tag BLOB NOT NULL,
    heard_at REAL NOT NULL,
    sighting INTEGER,
    asked_for INTEGER NOT NULL,
    length INTEGER,
    data BLOB NOT NULL,
    held BLOB NOT NULL
);
CREATE INDEX parcels_by_device ON parcels (device, id);

CREATE TABLE uplinks (digest BLOB PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX uplinks_by_time ON uplinks (at);

CREATE TABLE downlinks (device TEXT NOT NULL, at REAL NOT NULL);
CREATE INDEX downlinks_by_device ON downlinks (device, at);

CREATE TABLE letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    expires_at REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX letters_by_destination ON letters (destination, id);
COMMIT;
