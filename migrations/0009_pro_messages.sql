-- The Pro messages that were, or may have been, sent. A row outlives its task, as the allowance is spent either way.
CREATE TABLE pro_messages (
    message INTEGER PRIMARY KEY, -- the id that it has, or had, in `messages`
    sent_at INTEGER NOT NULL
) STRICT;

INSERT INTO pro_messages
SELECT id, fenced_at FROM messages
WHERE state != 'void'
    AND CASE WHEN json_valid(intent) THEN intent ->> '$.selected.effort' = 'pro' END;
