-- Rollups gain a level of minutes and a denser histogram, so every run is counted again.
DELETE FROM rollups;
DELETE FROM pending;

-- Runs that the rollups do not hold. It is emptied when the file is opened.
CREATE TABLE uncounted (run INTEGER PRIMARY KEY);
INSERT INTO uncounted SELECT id FROM runs;
