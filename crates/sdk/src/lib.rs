//! Traces agents with OpenTelemetry, with handoffs that keep the trace and a brake for runaway runs.
//!
//! Work runs in scopes: a [`run`] holds [`agent`]s, which hold [`step`]s, [`tool`] calls and [`llm`] calls. A
//! [`handoff`] makes an envelope that continues the run on any thread, in any process and language.
//!
//! ```no_run
//! use hopscope_sdk::{Error, Handoff, agent, handoff, run};
//!
//! # fn main() -> Result<(), Error> {
//! let _flush_on_drop = hopscope_sdk::init()?;
//!
//! let message = run("research").scope(|_| {
//!     agent("planner").scope(|_| handoff("writer", "Write the answer").send(&["a fact"]).map(|sent| sent.to_json()))
//! })?;
//!
//! let envelope = Handoff::from_json(&message)?;
//! agent("writer").handoff(&envelope).scope(|span| {
//!     let facts: Vec<String> = envelope.payload_as()?;
//!     span.output(&facts.join(" "));
//!     Ok(())
//! })
//! # }
//! ```

#![warn(missing_docs, unreachable_pub)]

mod brake;
mod budget;
mod carrier;
mod envelope;
mod error;
mod frame;
mod handoff;
mod ids;
mod processor;
mod schema;
mod scope;
mod setup;
mod span;

pub use brake::check_brake;
pub use budget::Budget;
pub use carrier::{Carrier, bind, bind_future, environ, inject, resume, trace_headers};
pub use envelope::Handoff;
pub use error::{BrakeReason, Error};
pub use handoff::{HandoffBuilder, handoff};
pub use ids::{LogWriter, trace_id, trace_metadata};
pub use opentelemetry::{self, context::FutureExt};
pub use processor::Processor;
pub use schema::Schema;
pub use scope::{Scope, agent, kind, llm, run, step, tool};
pub use setup::{Config, Guard, init};
pub use span::{Span, Usage};
