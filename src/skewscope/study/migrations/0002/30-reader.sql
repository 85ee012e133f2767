-- What a reader calls a source. These serve only their own filter, and are no part of the study's design.
CREATE TABLE reader_labels (
    reader TEXT NOT NULL REFERENCES readers ON DELETE CASCADE,
    source TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (reader, source)
) STRICT, WITHOUT ROWID;
