-- Room for a whole batch, so that it makes one segment.
INSERT INTO words (words, rank) VALUES ('hashsize', 8388608);
