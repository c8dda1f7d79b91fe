-- What Handoff tells the model beside the question.
ALTER TABLE questions ADD COLUMN brief TEXT NOT NULL DEFAULT '{}'; -- json

-- `usual`: its messages show whether it was sent whole. `copied`: the user took the whole task, to
-- paste it. `by_id`: a backend was given the whole task, and passed on only its id.
-- NULL: it was stored or imported without a record of fetches.
ALTER TABLE questions ADD COLUMN delivery TEXT;

-- The parts of a task that the connector's tools have given out.
CREATE TABLE fetches (
    task     TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    -- A file's position, with a range of its text in bytes; or -1, with a range of the question's pages.
    position INTEGER NOT NULL,
    start    INTEGER NOT NULL,
    stop     INTEGER NOT NULL,
    total    INTEGER NOT NULL,
    -- How many answers and addenda the task had when this part was first fetched.
    answers  INTEGER NOT NULL,
    PRIMARY KEY (task, position, start, stop)
) STRICT, WITHOUT ROWID;
