//! Turns OTLP from any agent framework into Hopscope's spans. It knows neither storage nor HTTP.
//!
//! A [`Decoder`] redacts and normalises a request into a [`Batch`], and a [`Packer`] compresses that into
//! parts for the store. [`Contents`] gives back what analysis needs, and an [`Archive`] all that was sent.
//!
//! ```
//! use hopscope_ingest::{Contents, Decoder, Encoding, Packer, RedactionSettings, Signal};
//! use hopscope_model::{Origin, SpanKind, Timestamp};
//!
//! let request = r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{
//!     "traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174", "name": "invoke_agent writer"
//! }]}]}]}"#;
//! let decoder = Decoder::new(&RedactionSettings::default(), None)?;
//! let batch = decoder.decode(Signal::Traces, Encoding::Json, request.into())?;
//! let parts = Packer::default().pack(&[batch], Timestamp(0), Origin::Live);
//! assert_eq!(Contents::of(&parts).spans[0].kind, SpanKind::Agent);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod decode;
mod dialect;
mod json;
mod normalise;
mod otlp;
mod redact;
mod storage;

pub use batch::{Batch, Rejection};
pub use decode::{Decoder, PayloadCheck};
pub use normalise::messages::read_answer;
pub use otlp::{DecodeError, Encoding, Signal};
pub use redact::{RedactionSettings, SettingsError};
pub use storage::{Archive, ArchiveError, BodyLoader, CommonPieces, Contents, Hit, Packer, annotation_part};

/// The version of the dialects. Raise it when the same bytes would give different spans.
pub const VERSION: u32 = 2;
