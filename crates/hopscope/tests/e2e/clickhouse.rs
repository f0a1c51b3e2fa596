//! End-to-end tests of clickhouse.
