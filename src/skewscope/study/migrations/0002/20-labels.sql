-- What `labels make` said of each post, as a JSON object.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    post TEXT NOT NULL UNIQUE,
    details TEXT
) STRICT;

-- The posts that were drawn for people to check. `question` is what --of said.
CREATE TABLE samples (
    question TEXT NOT NULL,
    post TEXT NOT NULL,
    text TEXT,
    link TEXT,
    chance REAL NOT NULL,
    round INTEGER NOT NULL,
    place INTEGER NOT NULL, -- in the order of showing
    PRIMARY KEY (question, post)
) STRICT;

CREATE TABLE answers (
    question TEXT NOT NULL,
    post TEXT NOT NULL,
    coder TEXT NOT NULL,
    answer TEXT NOT NULL CHECK (answer IN ('yes', 'no', 'skip')),
    answered_at INTEGER NOT NULL,
    PRIMARY KEY (question, post, coder)
) STRICT;
