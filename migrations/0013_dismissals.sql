-- The outcome that the user has dealt with. A failed task needs the user until this equals `outcome`.
ALTER TABLE tasks ADD COLUMN dismissed_outcome INTEGER;

-- Of the failures stored so far, only those that the dashboard already showed still need the user:
-- the last week's unknown deliveries that nobody has retried.
UPDATE tasks SET dismissed_outcome = outcome
WHERE status IN ('FAILED', 'TIMED_OUT') AND (
    iif(json_valid(problem), problem ->> 'reason', NULL) IS NOT 'DELIVERY_UNKNOWN'
    OR created_at < (unixepoch() - 7 * 24 * 60 * 60) * 1000
    OR id IN (SELECT retry_of FROM tasks WHERE retry_of IS NOT NULL)
);

CREATE INDEX undismissed_failures ON tasks (finished_at)
    WHERE status IN ('FAILED', 'TIMED_OUT') AND dismissed_outcome IS NOT outcome AND part_of IS NULL;
