//! The conformance suite on every backend, and what is particular to each.

#[macro_use]
mod conformance;
mod clickhouse;
mod embedded;
mod samples;
