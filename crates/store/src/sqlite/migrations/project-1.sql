-- Ids only grow: they are the cursor of changes, and the key of the search index.
CREATE TABLE parts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id BLOB NOT NULL,
    digest INTEGER NOT NULL,
    received INTEGER NOT NULL,
    origin INTEGER NOT NULL,
    is_change INTEGER NOT NULL,
    metadata BLOB NOT NULL
);
CREATE UNIQUE INDEX parts_by_run ON parts (trace_id, digest);

CREATE TABLE bodies (part INTEGER PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    trace_id BLOB NOT NULL,
    class INTEGER NOT NULL,
    start INTEGER NOT NULL,
    analyser INTEGER NOT NULL,
    -- How far from `start` its furthest call is.
    reach INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    received INTEGER NOT NULL,
    -- What `received` was when the run's words were last indexed, and when its bodies were removed.
    indexed INTEGER,
    thinned INTEGER,
    duration INTEGER NOT NULL,
    cost INTEGER,
    tokens INTEGER,
    spans INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    score REAL,
    -- Eight bytes a tag.
    tags BLOB NOT NULL,
    -- Eight bytes for each time bucket, other than that of its start, in which the run made a call.
    spills BLOB NOT NULL,
    scores BLOB,
    state BLOB NOT NULL,
    summary BLOB NOT NULL
);
CREATE UNIQUE INDEX runs_by_id ON runs (trace_id);
CREATE INDEX runs_by_class ON runs (class, start);
CREATE INDEX runs_by_start ON runs (start, class);
CREATE INDEX runs_by_analyser ON runs (analyser, start);
CREATE INDEX runs_unsettled ON runs (id) WHERE NOT settled;
CREATE INDEX runs_unindexed ON runs (received) WHERE indexed IS NOT received;

CREATE TABLE details (run INTEGER PRIMARY KEY, clues BLOB NOT NULL, facts BLOB NOT NULL);

-- Selective tags by the start of their run, and spills by the start of their bucket.
CREATE TABLE labels (
    tag INTEGER,
    time INTEGER,
    class INTEGER,
    run INTEGER,
    PRIMARY KEY (tag, time, class, run)
) WITHOUT ROWID;

CREATE TABLE clues (period INTEGER, hash INTEGER, run INTEGER, PRIMARY KEY (period, hash, run)) WITHOUT ROWID;

CREATE TABLE rollups (
    id INTEGER PRIMARY KEY,
    facet INTEGER NOT NULL,
    level INTEGER NOT NULL,
    bucket INTEGER NOT NULL,
    cohort BLOB NOT NULL,
    name BLOB NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    cell BLOB NOT NULL
);
CREATE UNIQUE INDEX rollups_by_bucket ON rollups (level, facet, bucket, cohort, name);

-- Runs that have changed since the rollups were written, each with the version that they hold, if any.
CREATE TABLE pending (run INTEGER PRIMARY KEY, summary BLOB, facts BLOB);

CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    collection TEXT NOT NULL,
    key BLOB NOT NULL,
    trace_id BLOB,
    json TEXT NOT NULL
);
CREATE UNIQUE INDEX documents_by_key ON documents (collection, key);
CREATE INDEX documents_by_run ON documents (trace_id) WHERE trace_id IS NOT NULL;

CREATE TABLE erased (trace_id BLOB PRIMARY KEY) WITHOUT ROWID;

-- Runs whose words have yet to be deleted from the search index.
CREATE TABLE stale_words (run INTEGER PRIMARY KEY, erased INTEGER NOT NULL);
