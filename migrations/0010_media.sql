-- The bytes of images and PDFs. Equal ones are stored once.
CREATE TABLE media (
    digest BLOB PRIMARY KEY, -- SHA-256 of `data`
    data   BLOB NOT NULL
) STRICT;

ALTER TABLE files ADD COLUMN media_type TEXT NOT NULL DEFAULT 'text/plain';
ALTER TABLE files ADD COLUMN media BLOB; -- a digest in `media`
ALTER TABLE files ADD COLUMN details TEXT NOT NULL DEFAULT '{}'; -- json
