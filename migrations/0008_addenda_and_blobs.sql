-- What came for a task after its answer, or after it was cancelled.
CREATE TABLE addenda (
    task     TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    added_at INTEGER NOT NULL,
    metadata TEXT, -- json
    result   TEXT NOT NULL,
    PRIMARY KEY (task, number)
) STRICT;

-- SHA-256 digests of the ids of removed tasks, so that an import or a late call brings none back.
CREATE TABLE removed_tasks (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The task that a session posted this one for: a job, or a task whose chat hired workers.
ALTER TABLE tasks ADD COLUMN part_of TEXT;
CREATE INDEX tasks_by_owner ON tasks (part_of) WHERE part_of IS NOT NULL;

-- An earlier part belongs to the one task that was open at the time, and whose title or chat it has.
CREATE TEMP TABLE owners AS SELECT id, title, repository, chat, created_at, finished_at FROM tasks
    WHERE part IS NULL AND repository IN (SELECT repository FROM tasks WHERE part IS NOT NULL);
CREATE INDEX temp.owners_by_end ON owners (repository, finished_at);
UPDATE tasks AS p SET part_of = (
    SELECT iif(count(*) = 1, min(o.id), NULL) FROM owners o
    WHERE o.repository = p.repository AND o.created_at <= p.created_at
      AND (o.finished_at IS NULL OR o.finished_at >= p.created_at)
      AND (substr(p.title, -length(o.title) - 2) = ': ' || o.title OR o.chat = p.chat)
) WHERE part IS NOT NULL;
DROP TABLE owners;

-- How many files it has, by which a lost one shows.
ALTER TABLE questions ADD COLUMN files INTEGER NOT NULL DEFAULT 0;
UPDATE questions SET files = (SELECT count(*) FROM files WHERE task = questions.task)
    WHERE task IN (SELECT task FROM files);

-- Files with equal text share one blob, which is all the pieces that have its number.
ALTER TABLE files ADD COLUMN blob INTEGER NOT NULL DEFAULT 0;
CREATE INDEX files_by_hash ON files (sha256);
UPDATE files AS f SET stored_bytes = coalesce(stored_bytes, octet_length(content)), blob = (
    SELECT g.rowid FROM files g
    WHERE g.sha256 = f.sha256 AND g.content = f.content
      AND NOT EXISTS (SELECT start, text FROM file_pieces WHERE file = f.id
                      EXCEPT SELECT start, text FROM file_pieces WHERE file = g.id)
      AND (SELECT count(*) FROM file_pieces WHERE file = f.id) = (SELECT count(*) FROM file_pieces WHERE file = g.id)
    ORDER BY g.rowid LIMIT 1
);
CREATE INDEX files_by_blob ON files (blob);

ALTER TABLE file_pieces RENAME TO old_pieces;
-- SQLite reads a whole value to give any part of it, so a long text is kept in pieces.
CREATE TABLE file_pieces (
    blob  INTEGER NOT NULL,
    -- In bytes from the start of the text.
    start INTEGER NOT NULL,
    text  TEXT NOT NULL,
    PRIMARY KEY (blob, start)
) STRICT;
INSERT INTO file_pieces SELECT blob, 0, content FROM files WHERE blob = rowid AND content != '';
INSERT OR IGNORE INTO file_pieces
    SELECT f.blob, p.start, p.text FROM files f JOIN old_pieces p ON p.file = f.id WHERE f.blob = f.rowid;
DROP TABLE old_pieces;
ALTER TABLE files DROP COLUMN content;
