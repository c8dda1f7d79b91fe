-- A stretch of time in which one piece of work could change one folder, between two snapshots.
-- What changed between one step and the next is somebody else's.
CREATE TABLE steps (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    session     TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The task that the user asked, or the session if there is none.
    work        TEXT NOT NULL,
    -- The task that the chat was answering, and the turn of the job.
    task        TEXT,
    turn        INTEGER NOT NULL,
    folder      TEXT NOT NULL,
    -- The patch or the undo that it holds, and their paths.
    patch       TEXT,
    undo        TEXT,
    paths       TEXT, -- json
    -- A command or a download was under way, which may have changed any path.
    commands    INTEGER NOT NULL,
    -- Worktrees inside the folder in which other work was going on.
    others      TEXT NOT NULL DEFAULT '[]', -- json
    -- What the sandbox took away during it, in sentences for the user.
    warnings    TEXT NOT NULL DEFAULT '[]', -- json
    left_out    TEXT NOT NULL, -- json
    before      TEXT NOT NULL,
    -- Unset while it is open.
    after       TEXT,
    -- A crash or a full disk kept it open past its end.
    closed_late INTEGER NOT NULL DEFAULT 0,
    undone_by   TEXT,
    -- The request of an undo that has not finished.
    pending     TEXT -- json
) STRICT;
CREATE INDEX steps_by_session ON steps (session);
CREATE INDEX steps_by_work ON steps (work);
CREATE INDEX steps_by_task ON steps (task) WHERE task IS NOT NULL;
CREATE INDEX steps_by_patch ON steps (patch) WHERE patch IS NOT NULL;
CREATE INDEX steps_by_undo ON steps (undo) WHERE undo IS NOT NULL;
CREATE INDEX open_steps ON steps (folder) WHERE after IS NULL;

-- Steps hold all that the task changed. That is not so for one from before there were snapshots.
ALTER TABLE tasks ADD COLUMN has_steps INTEGER NOT NULL DEFAULT 0;
