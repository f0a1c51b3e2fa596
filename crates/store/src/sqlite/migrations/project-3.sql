-- A row wastes a share of a page, so a new part's bodies are in its own row. Older ones stay in `bodies`.
-- `common` lists the stretches that follow `own_bodies`.
ALTER TABLE parts ADD common BLOB;
ALTER TABLE parts ADD own_bodies BLOB;

-- Stretches of bodies that several parts have. A row goes with its last use.
CREATE TABLE common (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, uses INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX common_by_hash ON common (hash);

-- Open runs are listed newest first.
DROP INDEX runs_unsettled;
CREATE INDEX runs_unsettled ON runs (class, start) WHERE NOT settled;

CREATE INDEX runs_by_tokens ON runs (class, tokens, start);
