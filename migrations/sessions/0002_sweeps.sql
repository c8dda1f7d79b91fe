-- The time by which the record was last aged, from which a leap of the clock can be told.
CREATE TABLE sweep (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    at INTEGER
) STRICT;
INSERT INTO sweep SELECT 1, max(updated_at) FROM sessions;
