-- Holds all that the count of tasks and waiting times per day reads.
CREATE INDEX tasks_by_age ON tasks (created_at, status, finished_at);
