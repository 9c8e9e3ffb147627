-- The index file, version 1. docs/formats.md describes it.
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = 1095191625;
PRAGMA user_version = 1;

CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);

CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    label TEXT NOT NULL,
    path TEXT NOT NULL,
    named_by_stem INTEGER NOT NULL,
    file_sha256 BLOB,
    picture_sha256 BLOB NOT NULL UNIQUE
);
CREATE INDEX photos_by_label ON photos (label);
CREATE INDEX photos_by_file ON photos (file_sha256);

CREATE TABLE pictures (
    photo INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

CREATE TABLE kits (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    spec TEXT NOT NULL,
    last_fitted_photo INTEGER NOT NULL,
    rehearsal BLOB NOT NULL
);

CREATE TABLE kit_files (
    kit INTEGER PRIMARY KEY REFERENCES kits ON DELETE CASCADE,
    file BLOB NOT NULL
);

CREATE TABLE descriptions (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    recipe TEXT NOT NULL,
    arrays BLOB NOT NULL,
    PRIMARY KEY (photo, recipe)
);

CREATE TABLE records (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    kit INTEGER NOT NULL REFERENCES kits ON DELETE CASCADE,
    vector BLOB NOT NULL,
    probe BLOB,
    PRIMARY KEY (photo, kit)
);

CREATE TABLE details (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    kit INTEGER NOT NULL REFERENCES kits ON DELETE CASCADE,
    arrays BLOB NOT NULL,
    PRIMARY KEY (photo, kit)
);

CREATE TABLE calibrations (
    kit INTEGER PRIMARY KEY REFERENCES kits ON DELETE CASCADE,
    photos INTEGER NOT NULL,
    last_photo INTEGER NOT NULL,
    arrays BLOB NOT NULL
);

CREATE TABLE trials (id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT, jpeg BLOB NOT NULL);

CREATE TABLE trial_messages (
    trial INTEGER NOT NULL REFERENCES trials ON DELETE CASCADE,
    kit INTEGER NOT NULL REFERENCES kits ON DELETE CASCADE,
    message BLOB NOT NULL,
    PRIMARY KEY (trial, kit)
);
COMMIT;
