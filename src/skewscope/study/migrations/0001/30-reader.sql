-- Whoever reads this study through the personal filter, and their settings.
CREATE TABLE readers (
    name TEXT PRIMARY KEY,
    viewer INTEGER UNIQUE REFERENCES viewers ON DELETE CASCADE,
    strictness INTEGER NOT NULL CHECK (strictness BETWEEN 0 AND 100),
    balanced INTEGER NOT NULL
) STRICT;

CREATE TABLE ratings (
    reader TEXT NOT NULL REFERENCES readers ON DELETE CASCADE,
    post TEXT NOT NULL,
    relevant INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (reader, post)
) STRICT, WITHOUT ROWID;
CREATE INDEX ratings_by_time ON ratings (reader, at);
