//! Tests that drive the real binary through OTLP, the API and the command line.

mod access;
mod accounting;
mod alerts;
mod cli;
mod clickhouse;
mod durability;
mod eval;
mod findings;
mod mcp;
mod operation;
mod otlp;
mod queries;
mod support;
mod transfer;
