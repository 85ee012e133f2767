-- A study in format 1, with made-up data. Never edit it: every release must open it.
PRAGMA application_id = 1936418167;
PRAGMA user_version = 1;
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO facts VALUES ('created_at', '2026-01-01T00:00:00+00:00');
INSERT INTO facts VALUES ('timezone', 'Europe/Rome');
CREATE TABLE sources (
    source TEXT PRIMARY KEY,
    label TEXT
) STRICT;
INSERT INTO sources VALUES ('The Post', 'left');
CREATE TABLE aliases (
    alias TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE
) STRICT;
INSERT INTO aliases VALUES ('thepost', 'The Post');
CREATE TABLE handles (
    name TEXT NOT NULL,
    handle TEXT NOT NULL,
    PRIMARY KEY (name, handle)
) STRICT;
CREATE TABLE posts (
    id INTEGER PRIMARY KEY,
    post TEXT NOT NULL UNIQUE,
    source TEXT,
    published_at INTEGER,
    type TEXT,
    text TEXT,
    url TEXT, -- its permalink
    link TEXT, -- the page that it points to
    picture TEXT, -- the public address of its first image
    likes INTEGER,
    comments INTEGER,
    shares INTEGER
) STRICT;
INSERT INTO posts VALUES (1, 'p0-1', '=1+1', 1767603540000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO posts VALUES (2, 'p0-2', '<script>', 1767603480000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE INDEX posts_by_time ON posts (published_at);
CREATE INDEX posts_by_source ON posts (source, published_at);
CREATE TABLE published (
    id INTEGER PRIMARY KEY,
    post TEXT NOT NULL,
    source TEXT,
    source_id TEXT,
    published_at INTEGER,
    shared_by TEXT,
    shared_at INTEGER,
    available_at INTEGER,
    removed_at INTEGER, -- when it was last in the list, if it has since been deleted
    sponsored INTEGER,
    likes INTEGER,
    comments INTEGER,
    shares INTEGER
) STRICT;
INSERT INTO published VALUES (1, 'p0-1', '=1+1', NULL, 1767603540000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO published VALUES (2, 'p0-2', '<script>', NULL, 1767603480000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE UNIQUE INDEX published_once
    ON published (post, coalesce(source_id, source, ''), ifnull(shared_by, ''), ifnull(shared_at, 0));
CREATE INDEX published_by_time ON published (ifnull(shared_at, published_at));
CREATE TABLE coverage (
    source TEXT NOT NULL,
    complete_from INTEGER NOT NULL,
    complete_to INTEGER NOT NULL CHECK (complete_to >= complete_from),
    PRIMARY KEY (source, complete_from)
) STRICT;
INSERT INTO coverage VALUES ('The Post', 1767517200000000, 1767603600000000);
CREATE TABLE fetches (
    source TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    cause TEXT
) STRICT;
CREATE TABLE interactions (
    id INTEGER PRIMARY KEY,
    actor TEXT NOT NULL,
    post TEXT NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER
) STRICT;
INSERT INTO interactions VALUES (1, 'anna', 'p0-1', 'like', NULL);
CREATE UNIQUE INDEX interactions_by_post ON interactions (post, actor, kind, ifnull(at, 0));
CREATE INDEX interactions_by_actor ON interactions (actor, at);
CREATE TABLE viewers (
    id INTEGER PRIMARY KEY,
    viewer TEXT NOT NULL UNIQUE,
    label TEXT,
    account TEXT,
    account_id TEXT,
    -- Random, so that it cannot be worked out from a guess at the name.
    pseudonym TEXT NOT NULL UNIQUE DEFAULT ('viewer-' || lower(hex(randomblob(6))))
) STRICT;
INSERT INTO viewers VALUES (1, 'anna', NULL, NULL, NULL, 'viewer-000000000001');
INSERT INTO viewers VALUES (2, 'bruno', NULL, NULL, NULL, 'viewer-000000000002');
CREATE TABLE forgotten (
    digest TEXT PRIMARY KEY
) STRICT;
CREATE TABLE follows (
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (viewer, source)
) STRICT;
CREATE TABLE unfollowed (
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    rounds INTEGER NOT NULL,
    PRIMARY KEY (viewer, source)
) STRICT;
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    feed TEXT NOT NULL, -- '' when the viewer has only one
    snapshot TEXT NOT NULL,
    slot INTEGER, -- when it was due, if it was scheduled
    seen_at INTEGER, -- when it began
    depth INTEGER, -- how many posts were asked for, if it was collected live
    status TEXT NOT NULL CHECK (status IN ('ok', 'partial', 'failed', 'missed')),
    cause TEXT,
    UNIQUE (viewer, feed, snapshot),
    UNIQUE (viewer, feed, slot)
) STRICT;
INSERT INTO snapshots VALUES (1, 1, '', 'anna-0', NULL, 1767603600000000, NULL, 'ok', NULL);
INSERT INTO snapshots VALUES (2, 2, '', 'bruno-0', NULL, 1767603600000000, NULL, 'ok', NULL);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    post TEXT,
    source TEXT,
    source_id TEXT,
    published_at INTEGER,
    shared_by TEXT,
    shared_at INTEGER,
    available_at INTEGER,
    removed_at INTEGER
) STRICT;
INSERT INTO entries VALUES (1, 'p0-1', '=1+1', NULL, 1767603540000000, NULL, NULL, NULL, NULL);
INSERT INTO entries VALUES (2, 'p0-2', '<script>', NULL, 1767603480000000, NULL, NULL, NULL, NULL);
CREATE INDEX entries_by_post ON entries (post);
CREATE TABLE impressions (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
    position INTEGER NOT NULL,
    copy INTEGER NOT NULL DEFAULT 0, -- above 0 when a capture gives one position more than once
    entry INTEGER NOT NULL, -- entries.id
    seen_at INTEGER,
    sponsored INTEGER,
    likes INTEGER,
    comments INTEGER,
    shares INTEGER,
    details TEXT, -- the other columns of the file that it came from, as a JSON object
    PRIMARY KEY (snapshot, position, copy)
) STRICT, WITHOUT ROWID;
INSERT INTO impressions VALUES (1, 1, 0, 1, 1767603600000000, NULL, NULL, NULL, NULL, '{"language":"it"}');
INSERT INTO impressions VALUES (1, 2, 0, 2, 1767603600000000, NULL, NULL, NULL, NULL, NULL);
INSERT INTO impressions VALUES (2, 1, 0, 1, 1767603600000000, NULL, NULL, NULL, NULL, NULL);
INSERT INTO impressions VALUES (2, 2, 0, 2, 1767603600000000, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE replies (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
    page INTEGER NOT NULL,
    platform TEXT NOT NULL,
    url TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    body BLOB NOT NULL, -- compressed with zlib
    PRIMARY KEY (snapshot, page)
) STRICT;
INSERT INTO replies VALUES (1, 0, 'bluesky', 'https://pds.example/xrpc/app.bsky.feed.getTimeline', 1767603600000000, X'789CAB564A4B4D4D51B28A8EAD0500165B03C3');
CREATE TABLE problems (
    id INTEGER PRIMARY KEY,
    viewer INTEGER REFERENCES viewers ON DELETE CASCADE,
    place TEXT NOT NULL,
    cause TEXT NOT NULL,
    UNIQUE (place, cause)
) STRICT;
CREATE TABLE assignments (
    viewer INTEGER PRIMARY KEY REFERENCES viewers ON DELETE CASCADE,
    treatment TEXT NOT NULL,
    seed INTEGER,
    at INTEGER NOT NULL
) STRICT;
INSERT INTO assignments VALUES (1, 'control', 7, 1767603600000000);
CREATE TABLE actions (
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (viewer, kind, target)
) STRICT;
INSERT INTO actions VALUES (1, 'follow', 'The Post', 1767603600000000);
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
