//! The types that every part of Hopscope shares. Nothing here knows I/O, OTLP or SQL.
//!
//! - What arrived: [`Span`] (metadata), [`SpanContent`] (bodies) and [`Annotation`], kept as [`Part`]s.
//! - What was worked out from it: [`Run`], and the [`RunRecord`] that the store indexes.
//! - What is asked of the store: [`Filter`] and [`StatsQuery`].
//!
//! Types that are stored use a positional encoding, so they avoid `flatten`, `untagged` and
//! `skip_serializing_if`.

mod annotation;
mod content;
mod finding;
mod id;
mod money;
mod part;
mod record;
mod run;
mod schema;
mod span;
mod text;
mod time;
mod usage;

pub mod diff;
pub mod filter;
pub mod stats;

pub use annotation::*;
pub use content::*;
pub use diff::RunDiff;
pub use filter::Filter;
pub use finding::*;
pub use id::*;
pub use money::*;
pub use part::*;
pub use record::*;
pub use run::*;
pub use span::*;
pub use stats::StatsQuery;
pub use text::{Text, stable_hash, stable_hash_after};
pub use time::*;
pub use usage::*;
