//! Trace records: one self-contained JSON document for each run, as small hand-made collectors keep them.
//!
//! They are stored as OTLP. What an import has to add to a span is noted on it, so that it can be taken off again.

mod dates;
mod from_run;
mod layout;
#[cfg(test)]
mod tests;
mod to_otlp;
mod values;

use hopscope_model::{Attributes, OVERALL, TraceId, stable_hash};

pub use dates::iso;
pub use from_run::{TraceRecord, from_run};
pub use to_otlp::to_otlp;

/// The instrumentation scope of spans that name none.
const SCOPE: &str = "hopscope.record";
/// Marks a root that stands for the record itself, since its spans had no single one.
pub const MADE_ROOT: &str = "hopscope.record.made_root";
/// Marks a span whose start is an estimate.
const UNTIMED: &str = "hopscope.record.untimed";
/// What the attributes that an import set were before: a map, with null for those that were not there.
const REPLACED: &str = "hopscope.record.replaced";
const QUERY: &str = "query";
const EVALUATION_EVENT: &str = "gen_ai.evaluation.result";
const OVERALL_FIELD: &str = "overall_score";
const SHORT_DIGITS: usize = 12;
/// Shorter ids are likely to be counters, and 1 and 10 must not be padded to the same.
const FEWEST_DIGITS: usize = 8;

pub fn is_trace_record(fields: &Attributes) -> bool {
    fields.contains_key("trace_id") && (fields.contains_key("spans") || fields.contains_key("query"))
}

/// Padded on the right, so that the short id is a prefix of the whole. Any other name is hashed.
fn widen(id: &str, digits: usize) -> u128 {
    let hex = id.trim().trim_start_matches("0x").replace('-', "");
    let is_hex = (FEWEST_DIGITS..=digits).contains(&hex.len()) && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    let padded = u128::from_str_radix(&format!("{hex:0<digits$}"), 16).ok().filter(|wide| is_hex && *wide != 0);
    padded.unwrap_or_else(|| u128::from(stable_hash(id)) << 64 | u128::from(stable_hash(format!("{id}/")) | 1))
}

/// The run that a record with this id becomes.
pub fn trace_id_of(id: &str) -> Option<TraceId> {
    TraceId::new(widen(id, 32))
}

pub fn short_trace_id(id: TraceId) -> String {
    shorten(id.to_string())
}

fn shorten(mut id: String) -> String {
    if id.bytes().skip(SHORT_DIGITS).all(|digit| digit == b'0') {
        id.truncate(SHORT_DIGITS);
    }
    id
}
