-- Times are milliseconds since the Unix epoch.

CREATE TABLE chats (
    id      INTEGER PRIMARY KEY,
    -- Set when tasks share the chat: the pinned URL, or the workspace.
    pool    TEXT,
    url     TEXT,
    handle  TEXT,
    tasks   INTEGER NOT NULL DEFAULT 0,
    retired INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX chats_by_pool ON chats (pool, id) WHERE pool IS NOT NULL;

CREATE TABLE tasks (
    seq             INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    type            TEXT NOT NULL,
    title           TEXT NOT NULL,
    workspace       TEXT NOT NULL, -- json
    repository      TEXT NOT NULL,
    requested       TEXT NOT NULL, -- json
    fingerprint     TEXT NOT NULL,
    -- Askers take turns: tasks leave the queue by round, then by age.
    asker           TEXT NOT NULL,
    round           INTEGER NOT NULL DEFAULT 0,
    manual          INTEGER NOT NULL,
    retry_of        TEXT,
    follow_up_to    TEXT,
    chat            INTEGER REFERENCES chats,
    answered_by     TEXT, -- json
    fetched_outcome INTEGER NOT NULL DEFAULT 0,
    created_at      INTEGER NOT NULL,
    -- The lifecycle's state.
    status          TEXT NOT NULL DEFAULT 'QUEUED',
    problem         TEXT, -- json
    fenced          INTEGER NOT NULL DEFAULT 0,
    outcome         INTEGER NOT NULL DEFAULT 0,
    timed_out       INTEGER NOT NULL DEFAULT 0,
    dispatched_at   INTEGER,
    processing_at   INTEGER,
    finished_at     INTEGER
) STRICT;
CREATE INDEX open_tasks ON tasks (status, round, seq) WHERE finished_at IS NULL;
CREATE INDEX open_tasks_by_fingerprint ON tasks (fingerprint) WHERE finished_at IS NULL;
CREATE INDEX open_tasks_by_asker ON tasks (asker, round) WHERE finished_at IS NULL;
CREATE INDEX tasks_by_repository ON tasks (repository, seq);

-- Lets a client repeat a create whose reply it lost.
CREATE TABLE request_keys (
    key      TEXT PRIMARY KEY,
    task     TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    existing INTEGER NOT NULL
) STRICT;
CREATE INDEX request_keys_by_task ON request_keys (task);

CREATE TABLE questions (
    task    TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    prompt  TEXT NOT NULL,
    context TEXT NOT NULL -- json
) STRICT;

CREATE TABLE files (
    id            TEXT PRIMARY KEY,
    task          TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    position      INTEGER NOT NULL,
    relative_path TEXT NOT NULL,
    size          INTEGER NOT NULL,
    sha256        TEXT NOT NULL,
    content       TEXT NOT NULL,
    UNIQUE (task, position)
) STRICT;

CREATE TABLE answers (
    task     TEXT PRIMARY KEY REFERENCES tasks (id) ON DELETE CASCADE,
    via      TEXT NOT NULL,
    metadata TEXT, -- json
    result   TEXT NOT NULL
) STRICT;
CREATE TRIGGER answers_never_change BEFORE UPDATE ON answers
BEGIN
    SELECT RAISE(ABORT, 'an accepted result never changes');
END;

-- The outbox. A row is written before its click.
CREATE TABLE messages (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    task         TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    chat         INTEGER NOT NULL REFERENCES chats,
    kind         TEXT NOT NULL,
    after_outage INTEGER NOT NULL,
    intent       TEXT NOT NULL, -- json
    -- `void`: proven not sent, or turned away by a full chat.
    state        TEXT NOT NULL CHECK (state IN ('fenced', 'sent', 'void')),
    fenced_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX messages_by_task ON messages (task, id);
CREATE UNIQUE INDEX one_message_of_a_kind ON messages (task, kind)
    WHERE state != 'void' AND NOT after_outage;

-- Which IDE conversations to resume for a task.
CREATE TABLE bindings (
    conversation      TEXT NOT NULL,
    task              TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    by_hook           INTEGER NOT NULL,
    announced_outcome INTEGER NOT NULL DEFAULT 0,
    announcements     INTEGER NOT NULL DEFAULT 0,
    -- Nothing is awaited or left to announce.
    done              INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task, conversation)
) STRICT;
CREATE INDEX bindings_by_conversation ON bindings (conversation, done);
CREATE INDEX pending_bindings ON bindings (conversation) WHERE NOT done;

CREATE TABLE account (
    id              INTEGER PRIMARY KEY CHECK (id = 1),
    throttled_until INTEGER NOT NULL,
    throttles       INTEGER NOT NULL,
    warned          INTEGER NOT NULL
) STRICT;
INSERT INTO account VALUES (1, 0, 0, 0);

-- Models whose answers came only by the page.
CREATE TABLE page_only_models (
    model      TEXT PRIMARY KEY,
    learned_at INTEGER NOT NULL
) STRICT;
