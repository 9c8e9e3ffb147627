-- What lets a large index be changed and opened without reading all of it. Triggers keep these
-- tables, so they stay true whichever release writes the file. docs/formats.md describes them.
CREATE TABLE tally AS SELECT count(*) AS photos, count(DISTINCT label) AS labels FROM photos;

CREATE TABLE unenrolled (
    photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,
    kit INTEGER NOT NULL REFERENCES kits ON DELETE CASCADE,
    PRIMARY KEY (photo, kit)
) WITHOUT ROWID;

INSERT INTO unenrolled SELECT id, number FROM (SELECT id FROM photos), (SELECT number FROM kits)
EXCEPT SELECT photo, kit FROM records;

CREATE TABLE changes (
    kit INTEGER NOT NULL REFERENCES kits ON DELETE CASCADE,
    number INTEGER NOT NULL,
    photo INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    PRIMARY KEY (kit, number)
) WITHOUT ROWID;

INSERT INTO changes SELECT number, 0, 0, random() FROM kits;

CREATE TRIGGER photo_came AFTER INSERT ON photos BEGIN
    UPDATE tally SET photos = photos + 1, labels = labels + NOT EXISTS
        (SELECT 1 FROM photos WHERE label = new.label AND id != new.id);
    INSERT INTO unenrolled SELECT new.id, number FROM kits;
END;

CREATE TRIGGER photo_went AFTER DELETE ON photos BEGIN
    UPDATE tally SET photos = photos - 1, labels = labels - NOT EXISTS
        (SELECT 1 FROM photos WHERE label = old.label);
END;

CREATE TRIGGER kit_came AFTER INSERT ON kits BEGIN
    INSERT INTO unenrolled SELECT id, new.number FROM photos;
    INSERT INTO changes VALUES (new.number, 0, 0, random());
END;

CREATE TRIGGER record_came AFTER INSERT ON records BEGIN
    DELETE FROM unenrolled WHERE photo = new.photo AND kit = new.kit;
    INSERT INTO changes SELECT kit, number + 1, new.photo, random() FROM changes
    WHERE kit = new.kit ORDER BY number DESC LIMIT 1;
END;

CREATE TRIGGER record_went AFTER DELETE ON records
WHEN EXISTS (SELECT 1 FROM kits WHERE number = old.kit) BEGIN
    INSERT INTO changes SELECT kit, number + 1, old.photo, random() FROM changes
    WHERE kit = old.kit ORDER BY number DESC LIMIT 1;
END;
