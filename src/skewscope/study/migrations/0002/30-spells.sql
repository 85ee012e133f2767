-- When a source was followed, if not throughout: by one viewer or, with none, by all.
CREATE TABLE spells (
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    viewer INTEGER REFERENCES viewers ON DELETE CASCADE,
    followed_from INTEGER,
    followed_until INTEGER
) STRICT;
CREATE UNIQUE INDEX spells_once ON spells (source, ifnull(viewer, 0), ifnull(followed_from, 0));
