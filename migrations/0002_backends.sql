ALTER TABLE chats ADD COLUMN backend TEXT NOT NULL DEFAULT 'browser';
CREATE INDEX chats_by_url ON chats (url) WHERE url IS NOT NULL;

-- What the asker named.
ALTER TABLE tasks ADD COLUMN backend TEXT;
ALTER TABLE tasks ADD COLUMN in_chat TEXT;
-- The backend that the task waits for. NULL: that of the settings, whichever it is by then.
ALTER TABLE tasks ADD COLUMN route TEXT;
CREATE INDEX routed_tasks ON tasks (route, status, round, seq) WHERE finished_at IS NULL AND route IS NOT NULL;
CREATE INDEX open_follow_ups ON tasks (follow_up_to) WHERE finished_at IS NULL AND follow_up_to IS NOT NULL;
CREATE INDEX tasks_by_chat ON tasks (chat) WHERE chat IS NOT NULL;
