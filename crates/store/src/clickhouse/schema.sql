-- {replacing} is ReplacingMergeTree, or its replicated form. {now} is the server's clock.
-- A statement ends with a semicolon, and its table is the word after CREATE TABLE.

-- What arrived. A resend that another server took is a row of its own; reads take the oldest.
CREATE TABLE parts (
    project LowCardinality(String),
    trace_id UInt128,
    digest UInt64,
    received Int64 CODEC(T64, ZSTD(1)),
    origin UInt8,
    -- Names the insert, for the reader of changes.
    batch UInt64 CODEC(ZSTD(1)),
    version Int64 DEFAULT {now} CODEC(ZSTD(1)),
    -- A replacement keeps it, so that a merge cannot hide a change.
    arrived Int64 DEFAULT if(batch = 0, 0, version) CODEC(ZSTD(1)),
    deleted UInt8,
    -- Both are compressed already.
    metadata String CODEC(NONE),
    bodies String CODEC(NONE),
    body_bytes UInt64 MATERIALIZED length(bodies) CODEC(T64, ZSTD(1)),
    INDEX by_run trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_arrival arrived TYPE minmax GRANULARITY 8
) ENGINE = {replacing}(version, deleted)
PARTITION BY (project, intDiv(received, {week}))
ORDER BY (project, trace_id, digest, received)
SETTINGS {durable}, index_granularity = 128, index_granularity_bytes = 1048576;

-- A run's summary, its share of the statistics and its rows of the views, replaced as one.
CREATE TABLE records (
    project LowCardinality(String),
    start Int64 CODEC(Delta, ZSTD(1)),
    trace_id UInt128,
    version Int64 CODEC(ZSTD(1)),
    deleted UInt8,
    {record},
    INDEX by_tag tags TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_earliest earliest TYPE minmax GRANULARITY 1,
    INDEX by_latest latest TYPE minmax GRANULARITY 1,
    INDEX by_version version TYPE minmax GRANULARITY 1,
    INDEX by_settled settled TYPE minmax GRANULARITY 1,
    INDEX by_analyser analyser TYPE minmax GRANULARITY 1
) ENGINE = {replacing}(version, deleted)
PARTITION BY (project, intDiv(start, 4 * {week}))
ORDER BY (project, start, trace_id)
SETTINGS {durable}, index_granularity = 512, min_bytes_for_wide_part = 67108864;

-- Every start that a run's record has had, which is how it is found by id.
CREATE TABLE starts (
    project LowCardinality(String),
    trace_id UInt128,
    start Int64,
    version Int64 DEFAULT {now} CODEC(ZSTD(1))
) ENGINE = {replacing}(version)
PARTITION BY project
ORDER BY (project, trace_id, start)
SETTINGS {durable}, index_granularity = 256;

-- The records that have had a clue with a key. Each record says whether it still has.
CREATE TABLE clues (
    project LowCardinality(String),
    period Int64 CODEC(ZSTD(1)),
    hash UInt64,
    start Int64 CODEC(ZSTD(1)),
    trace_id UInt128 CODEC(ZSTD(1)),
    version Int64 DEFAULT {now} CODEC(ZSTD(1))
) ENGINE = {replacing}(version)
PARTITION BY project
ORDER BY (project, period, hash, start, trace_id)
SETTINGS {durable}, index_granularity = 1024;

-- Settled runs, and whether their words have been indexed.
CREATE TABLE backlog (
    project LowCardinality(String),
    received Int64 CODEC(Delta, ZSTD(1)),
    trace_id UInt128,
    done UInt8,
    version Int64 DEFAULT {now} CODEC(ZSTD(1)),
    INDEX by_done done TYPE minmax GRANULARITY 1
) ENGINE = {replacing}(done)
PARTITION BY project
ORDER BY (project, received, trace_id)
SETTINGS {durable}, index_granularity = 1024;

-- A run's distinct words. Thinning outranks words that were read before it.
CREATE TABLE words (
    project LowCardinality(String),
    trace_id UInt128,
    received Int64,
    thinned UInt8,
    rank Int128 DEFAULT toInt128(received) * 2 + thinned,
    version Int64 DEFAULT {now} CODEC(ZSTD(1)),
    words String CODEC(ZSTD(1)),
    INDEX by_word words TYPE text(tokenizer = 'splitByNonAlpha')
) ENGINE = {replacing}(rank)
PARTITION BY (project, intDiv(received, {week}))
ORDER BY (project, trace_id)
SETTINGS {durable}, index_granularity = 64;

CREATE TABLE documents (
    project LowCardinality(String),
    collection LowCardinality(String),
    key String CODEC(ZSTD(1)),
    trace_id Nullable(UInt128),
    version Int64 DEFAULT {now} CODEC(ZSTD(1)),
    deleted UInt8,
    json String CODEC(ZSTD(1))
) ENGINE = {replacing}(version, deleted)
PARTITION BY project
ORDER BY (project, collection, key)
SETTINGS {durable}, index_granularity = 256;

CREATE TABLE erased (project LowCardinality(String), trace_id UInt128)
ENGINE = {replacing}
PARTITION BY project
ORDER BY (project, trace_id)
SETTINGS {durable}, index_granularity = 1024;

-- Removals, and how many times their bytes have been purged.
CREATE TABLE removals (
    project LowCardinality(String),
    time Int64,
    id UInt64,
    kind UInt8,
    passes UInt8,
    runs Array(UInt128)
) ENGINE = {replacing}(passes)
PARTITION BY project
ORDER BY (project, time, id)
SETTINGS {durable};

CREATE TABLE leases (holder String, turn UInt64, expires Int64)
ENGINE = {replacing}(turn)
ORDER BY holder
TTL toDateTime(intDiv(expires, 1000000000)) + INTERVAL 1 DAY
SETTINGS {durable};

CREATE TABLE projects (name String) ENGINE = {replacing} ORDER BY name SETTINGS {durable};
