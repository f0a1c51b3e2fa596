//! The crate through its public interface.

mod archive;
mod corpus;
mod damage;
mod dialects;
mod properties;
mod redaction;
mod support;
