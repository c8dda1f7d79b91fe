-- When a task in the middle of a thread is removed, this links its successors to the task before it.
ALTER TABLE tasks ADD COLUMN thread_link TEXT;
CREATE INDEX thread_links ON tasks (thread_link) WHERE thread_link IS NOT NULL;

-- The index now also holds the end of each id.
INSERT OR IGNORE INTO search_backlog SELECT seq FROM tasks;
