-- The task asked for the right to change files. Every job does, unless it is read-only.
ALTER TABLE tasks ADD COLUMN write INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET write = 1 WHERE finished_at IS NULL AND job IS NOT NULL AND NOT read_only;
CREATE INDEX open_writers ON tasks (seq) WHERE write AND finished_at IS NULL;
