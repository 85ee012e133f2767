-- Every time in a study is an integer: microseconds since 1970, UTC.

-- Facts about the study as a whole, such as its time zone.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- The followed sources. An account that merely turned up in a feed has no row here.
CREATE TABLE sources (
    source TEXT PRIMARY KEY,
    label TEXT
) STRICT;

CREATE TABLE aliases (
    alias TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE
) STRICT;

-- The handle that a capture gave beside the name or id of a source, by which --sources may know it.
CREATE TABLE handles (
    name TEXT NOT NULL,
    handle TEXT NOT NULL,
    PRIMARY KEY (name, handle)
) STRICT;

-- One row for each post, whether it was listed, seen or both. Counts are the highest met.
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
CREATE INDEX posts_by_time ON posts (published_at);
CREATE INDEX posts_by_source ON posts (source, published_at);

-- The lists of all that the sources published. A repost is a row of its own.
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
CREATE UNIQUE INDEX published_once
    ON published (post, coalesce(source_id, source, ''), ifnull(shared_by, ''), ifnull(shared_at, 0));
CREATE INDEX published_by_time ON published (ifnull(shared_at, published_at));

-- Stretches of time in which a source's list is known to be whole. They never overlap.
CREATE TABLE coverage (
    source TEXT NOT NULL,
    complete_from INTEGER NOT NULL,
    complete_to INTEGER NOT NULL CHECK (complete_to >= complete_from),
    PRIMARY KEY (source, complete_from)
) STRICT;

-- The latest attempt to fetch each source's list. `cause` says why it fell short.
CREATE TABLE fetches (
    source TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    cause TEXT
) STRICT;

-- Who liked, commented on or shared a post. The post need not be stored.
CREATE TABLE interactions (
    id INTEGER PRIMARY KEY,
    actor TEXT NOT NULL,
    post TEXT NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER
) STRICT;
CREATE UNIQUE INDEX interactions_by_post ON interactions (post, actor, kind, ifnull(at, 0));
CREATE INDEX interactions_by_actor ON interactions (actor, at);
