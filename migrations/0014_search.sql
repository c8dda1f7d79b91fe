-- The words of each task, under its `seq`. Handoff folds and splits the text itself, because
-- SQLite's tokenizers know only Latin accents and cannot split scripts that have no spaces.
CREATE VIRTUAL TABLE search_index USING fts5 (
    text, folder, content = '', contentless_delete = 1, tokenize = 'ascii'
);

-- The `seq` of each task whose entry in the index is missing or out of date.
CREATE TABLE search_backlog (seq INTEGER PRIMARY KEY) STRICT;
INSERT INTO search_backlog SELECT seq FROM tasks;

CREATE TRIGGER index_new_task AFTER INSERT ON tasks BEGIN
    INSERT OR IGNORE INTO search_backlog VALUES (NEW.seq);
END;
CREATE TRIGGER index_changed_task AFTER UPDATE OF seq, id, title ON tasks BEGIN
    INSERT OR IGNORE INTO search_backlog VALUES (OLD.seq), (NEW.seq);
END;
CREATE TRIGGER index_removed_task AFTER DELETE ON tasks BEGIN
    INSERT OR IGNORE INTO search_backlog VALUES (OLD.seq);
END;
CREATE TRIGGER index_answer AFTER INSERT ON answers BEGIN
    INSERT OR IGNORE INTO search_backlog SELECT seq FROM tasks WHERE id = NEW.task;
END;
CREATE TRIGGER index_addendum AFTER INSERT ON addenda BEGIN
    INSERT OR IGNORE INTO search_backlog SELECT seq FROM tasks WHERE id = NEW.task;
END;

-- Threads are followed along these links.
CREATE INDEX retries ON tasks (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX follow_ups ON tasks (follow_up_to) WHERE follow_up_to IS NOT NULL;
