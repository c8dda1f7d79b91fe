-- Times are milliseconds since the Unix epoch. Tasks are in the queue's database.

CREATE TABLE sessions (
    number        INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    title         TEXT NOT NULL,
    access        TEXT NOT NULL,
    blocked       INTEGER NOT NULL DEFAULT 0,
    -- It was refused for want of admission.
    asked         INTEGER NOT NULL DEFAULT 0,
    workspace     TEXT, -- json
    repository    TEXT,
    prime         TEXT,
    -- Every folder that its calls could reach.
    reach         TEXT NOT NULL DEFAULT '[]', -- json
    -- A prime's turn, workers, job and move.
    run           TEXT, -- json
    -- The run can move without a call.
    live          INTEGER NOT NULL DEFAULT 0,
    calls         INTEGER NOT NULL DEFAULT 0,
    errors        INTEGER NOT NULL DEFAULT 0,
    bytes         INTEGER NOT NULL DEFAULT 0,
    -- Of the present chat.
    tokens        INTEGER NOT NULL DEFAULT 0,
    messages_read INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX sessions_by_age ON sessions (updated_at);
CREATE INDEX sessions_by_repository ON sessions (repository, updated_at);
CREATE INDEX live_sessions ON sessions (id) WHERE live;
CREATE INDEX sessions_by_prime ON sessions (prime) WHERE prime IS NOT NULL;

CREATE TABLE chats (
    -- A digest of what the caller names its chat.
    key     TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The session has moved on.
    retired INTEGER NOT NULL
) STRICT;
CREATE INDEX chats_by_session ON chats (session);

CREATE TABLE tasks (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The session posted it, as against fetched it.
    posted  INTEGER NOT NULL
) STRICT;
CREATE INDEX tasks_by_session ON tasks (session);

CREATE TABLE entries (
    number    INTEGER PRIMARY KEY AUTOINCREMENT,
    session   TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    at        INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    headline  TEXT NOT NULL,
    tool      TEXT,
    outcome   TEXT,
    -- The task whose contents it repeats.
    task      TEXT,
    patch     TEXT,
    undone    INTEGER NOT NULL DEFAULT 0,
    images    INTEGER NOT NULL DEFAULT 0,
    -- With its images, and what undoing its patch takes.
    bytes     INTEGER NOT NULL,
    -- The same for a message that is met twice.
    identity  TEXT,
    arguments TEXT, -- json
    text      TEXT NOT NULL
) STRICT;
CREATE INDEX entries_by_session ON entries (session, number);
CREATE INDEX entries_by_task ON entries (task) WHERE task IS NOT NULL;
CREATE INDEX patches ON entries (number, patch) WHERE patch IS NOT NULL;
CREATE INDEX running_calls ON entries (number) WHERE outcome = 'running';
CREATE UNIQUE INDEX one_of_each_message ON entries (session, identity) WHERE identity IS NOT NULL;

CREATE TABLE images (
    entry      INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    media_type TEXT NOT NULL,
    bytes      BLOB NOT NULL,
    PRIMARY KEY (entry, position)
) STRICT;

CREATE VIRTUAL TABLE words USING fts5(headline, text, content = 'entries', content_rowid = 'number', detail = 'none');

CREATE TRIGGER entry_added AFTER INSERT ON entries
BEGIN
    INSERT INTO words (rowid, headline, text) VALUES (new.number, new.headline, coalesce(replace(new.arguments, '\n', ' '), '') || ' ' || new.text);
    UPDATE sessions SET bytes = bytes + new.bytes WHERE id = new.session;
END;
CREATE TRIGGER entry_removed AFTER DELETE ON entries
BEGIN
    INSERT INTO words (words, rowid, headline, text) VALUES ('delete', old.number, old.headline, coalesce(replace(old.arguments, '\n', ' '), '') || ' ' || old.text);
    UPDATE sessions SET bytes = bytes - old.bytes WHERE id = old.session;
END;
