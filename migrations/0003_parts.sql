-- What a session posted this task as: `step` or `worker`.
ALTER TABLE tasks ADD COLUMN part TEXT;
-- The plan of a job, which is never sent itself.
ALTER TABLE tasks ADD COLUMN job TEXT; -- json
-- A session, and no chat, decides its outcome.
ALTER TABLE tasks ADD COLUMN carried INTEGER NOT NULL DEFAULT 0;
CREATE INDEX open_jobs ON tasks (seq) WHERE finished_at IS NULL AND job IS NOT NULL;
CREATE INDEX open_worker_tasks ON tasks (seq) WHERE finished_at IS NULL AND part = 'worker';
