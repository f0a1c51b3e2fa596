//! What each emitter calls things. A dialect is a table of keys, and code only for its real quirks.
//!
//! To support another emitter, add a file, a line to [`DIALECTS`] and a recording to `corpus/`.

mod adk;
mod claude_code;
mod crewai;
mod field;
mod hopscope;
mod langchain;
mod langfuse;
mod langsmith;
mod llamaindex;
mod mastra;
mod mlflow;
mod openinference;
mod openlit;
mod openllmetry;
mod otel;
mod plain;
mod pseudo_tools;
mod pydantic_ai;
mod reading;
mod response;
mod smolagents;
mod strands;
mod table;
mod vercel;

pub use field::Field;
use hopscope_model::{Hints, SpanKind};
pub use otel::{EVALUATION_EVENT, message_role};
pub use pseudo_tools::tool_name;
pub use reading::{Listed, Reading};
pub use table::field_of;

/// One span may mix dialects. Where two give the same field or a kind, the earlier wins; quirks run in this order.
const DIALECTS: &[Dialect] = &[
    hopscope::DIALECT,
    langsmith::DIALECT,
    openinference::DIALECT,
    langfuse::DIALECT,
    mlflow::DIALECT,
    vercel::DIALECT,
    otel::DIALECT,
    openllmetry::DIALECT,
    openlit::DIALECT,
    pydantic_ai::DIALECT,
    adk::DIALECT,
    strands::DIALECT,
    mastra::DIALECT,
    langchain::DIALECT,
    crewai::DIALECT,
    smolagents::DIALECT,
    llamaindex::DIALECT,
    claude_code::DIALECT,
    plain::DIALECT,
];

struct Dialect {
    /// The keys that give a span's kind, and what their values mean.
    kinds: &'static [(&'static str, &'static [(&'static str, SpanKind)])],
    /// For each field, the first key present wins. A key that ends in a dot stands for an indexed list.
    fields: &'static [(Field, &'static [&'static str])],
    /// How its instrumentation scopes or span names begin.
    marks: &'static [&'static str],
    /// Exceptions that steer the framework and are no failures.
    steering: &'static [(&'static str, Hints)],
    /// Runs on a span that has one of its keys or marks.
    quirks: fn(&mut Reading),
}

const EMPTY: Dialect = Dialect { kinds: &[], fields: &[], marks: &[], steering: &[], quirks: |_| {} };
const STEERS: Hints = Hints::CONTROL_FLOW;
const PAUSES: Hints = Hints::CONTROL_FLOW.union(Hints::HUMAN_PAUSE);

/// What an exception means, if it is no failure. `text` is its type, or a message that begins with that.
pub fn steering(text: &str) -> Option<Hints> {
    let name = text.split(['(', ':', ' ']).next()?.rsplit('.').next()?;
    DIALECTS.iter().flat_map(|dialect| dialect.steering).find(|(known, _)| *known == name).map(|(_, hints)| *hints)
}
