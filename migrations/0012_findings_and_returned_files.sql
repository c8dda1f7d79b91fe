-- A review's findings as Handoff checked them, and the list of files that came with an answer.
ALTER TABLE answers ADD COLUMN findings TEXT; -- json
ALTER TABLE answers ADD COLUMN returned_files TEXT; -- json
ALTER TABLE addenda ADD COLUMN findings TEXT; -- json
ALTER TABLE addenda ADD COLUMN returned_files TEXT; -- json

-- The bytes of those files.
CREATE TABLE returned_files (
    task   TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    data   BLOB NOT NULL,
    PRIMARY KEY (task, sha256)
) STRICT;
