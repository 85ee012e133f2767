-- Whatever belongs to a participant refers to this table with ON DELETE CASCADE,
-- so that `study forget` reaches it.
CREATE TABLE viewers (
    id INTEGER PRIMARY KEY,
    viewer TEXT NOT NULL UNIQUE,
    label TEXT,
    account TEXT,
    account_id TEXT,
    -- Random, so that it cannot be worked out from a guess at the name.
    pseudonym TEXT NOT NULL UNIQUE DEFAULT ('viewer-' || lower(hex(randomblob(6))))
) STRICT;

-- Digests of the names and accounts of those who withdrew, so that they are not collected again.
CREATE TABLE forgotten (
    digest TEXT PRIMARY KEY
) STRICT;

-- Only for sources that some viewers follow and others do not.
CREATE TABLE follows (
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    PRIMARY KEY (viewer, source)
) STRICT;

-- In how many rounds of a live study a viewer was found not to follow a source.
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

-- A post as a feed presented it. Captures disagree about a post's source or time now and then,
-- and an audit must see each as it was.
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

-- The platform's replies, from which a snapshot can be parsed again.
CREATE TABLE replies (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE,
    page INTEGER NOT NULL,
    platform TEXT NOT NULL,
    url TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    body BLOB NOT NULL, -- compressed with zlib
    PRIMARY KEY (snapshot, page)
) STRICT;

-- What could not be read when a file was added.
CREATE TABLE problems (
    id INTEGER PRIMARY KEY,
    viewer INTEGER REFERENCES viewers ON DELETE CASCADE,
    place TEXT NOT NULL,
    cause TEXT NOT NULL,
    UNIQUE (place, cause)
) STRICT;

-- Who got which treatment. `seed` is null when the study file named it.
CREATE TABLE assignments (
    viewer INTEGER PRIMARY KEY REFERENCES viewers ON DELETE CASCADE,
    treatment TEXT NOT NULL,
    seed INTEGER,
    at INTEGER NOT NULL
) STRICT;

-- Follows and likes made on a viewer's behalf.
CREATE TABLE actions (
    viewer INTEGER NOT NULL REFERENCES viewers ON DELETE CASCADE,
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (viewer, kind, target)
) STRICT;
