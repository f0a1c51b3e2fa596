-- Rollups gain a level of minutes and a denser histogram, so every run is counted again.
DELETE FROM rollups;
DELETE FROM pending;

-- Runs that the rollups do not hold. It is emptied when the file is opened.
CREATE TABLE uncounted (run INTEGER PRIMARY KEY);
INSERT INTO uncounted SELECT id FROM runs;

-- A run's scores come when it settles, and would have all its facts written again. Until a run is written
-- once more, they are still among its facts.
CREATE TABLE scores (run INTEGER PRIMARY KEY, scores BLOB NOT NULL);

-- The index alone tells which runs reach into a minute.
DROP INDEX runs_by_class;
CREATE INDEX runs_by_class ON runs (class, start, reach);

CREATE INDEX runs_by_cost ON runs (class, cost, start);
CREATE INDEX runs_by_duration ON runs (class, duration, start);
