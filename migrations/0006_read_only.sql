-- The task's chat may change nothing, whatever the settings say later.
ALTER TABLE tasks ADD COLUMN read_only INTEGER NOT NULL DEFAULT 0;
