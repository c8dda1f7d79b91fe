-- SQLite reads a whole value to give any part of it, so a long file is kept in pieces.
-- `files.content` is the first piece, which is all of a short file or of one stored earlier.
CREATE TABLE file_pieces (
    file  TEXT NOT NULL REFERENCES files (id) ON DELETE CASCADE,
    -- In bytes from the start of the file.
    start INTEGER NOT NULL,
    text  TEXT NOT NULL,
    PRIMARY KEY (file, start)
) STRICT;

-- The length of all pieces together, by which a lost one shows. NULL: stored earlier, in one.
ALTER TABLE files ADD COLUMN stored_bytes INTEGER;
