//! An observability server for multi-agent LLM systems.
fn main() {}
