//! What the SDK returns when it refuses.

use serde::Deserialize;

/// Why a step, a handoff or the set-up was refused. A refused handoff has been recorded as invalid.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server has found that this run loops or has spent a budget.
    #[error("the brake stopped this run: {}", .0.iter().map(|r| &*r.message).collect::<Vec<_>>().join("; "))]
    Brake(Vec<BrakeReason>),
    /// There is no trace for the handoff to continue.
    #[error("{0}")]
    MissingContext(String),
    /// The message is not a handoff envelope.
    #[error("the envelope is malformed: {0}")]
    MalformedEnvelope(String),
    /// The payload fails its schema, or is not JSON.
    #[error("{0}")]
    InvalidPayload(String),
    /// A setting or a schema cannot be used.
    #[error("{0}")]
    Setup(String),
}

/// One finding behind the brake.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct BrakeReason {
    /// `loop` or `budget`.
    pub kind: String,
    /// The agent at fault, if it is one agent.
    pub agent: Option<String>,
    /// One plain sentence.
    pub message: String,
}
