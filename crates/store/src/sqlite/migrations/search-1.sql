-- Words arrive split and lower-cased, so the simplest tokeniser will do. The rowid is that of the run.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32), ('hashsize', 4194304);

-- Deleted entries whose bytes stay in the index until it is merged.
CREATE TABLE deleted (entries INTEGER NOT NULL, erased INTEGER NOT NULL);
INSERT INTO deleted VALUES (0, 0);
