//! OTLP as bytes. Generated decoders copy everything and fail a whole request on one bad string,
//! so requests are read in place, a span at a time.

mod record;
pub mod schema;
mod transcode;
mod value;
pub mod wire;

pub use record::{Attribute, Record};
pub use transcode::transcode;
pub use value::Value;
use wire::{Wire, entries};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Signal {
    Traces,
    Logs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

/// Why a whole request is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the body is not valid OTLP protobuf: it is cut short, or in another format")]
    Protobuf,
    #[error("the body is not valid OTLP JSON: expected {expected} at byte {offset}")]
    Json { expected: &'static str, offset: usize },
    #[error("the body is not an OTLP request for this signal: it has no {0}")]
    NotOtlp(&'static str),
}

/// What can be wrong inside one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Malformed,
    TooDeep,
    /// A string that is not UTF-8, which can be repaired.
    BrokenText,
}

pub const STATUS_UNSET: u64 = 0;
pub const STATUS_ERROR: u64 = 2;

/// The field of a request that lists resources.
pub const RESOURCES: u64 = 1;
/// The field of a resource that lists scopes, and of a scope that lists spans or log records.
pub const CHILDREN: u64 = 2;

/// Splits a message into the items of its list and, still encoded, all its other fields.
pub fn split_list(message: &[u8], list: u64) -> Result<(Vec<&[u8]>, Vec<u8>), DecodeError> {
    let (mut items, mut rest) = (Vec::new(), Vec::new());
    for entry in entries(message) {
        let entry = entry.map_err(|_| DecodeError::Protobuf)?;
        match entry.value {
            _ if entry.number != list => rest.extend_from_slice(entry.raw),
            Wire::Bytes(item) => items.push(item),
            _ => return Err(DecodeError::Protobuf),
        }
    }
    Ok((items, rest))
}

/// Appends the status of a failure to an encoded span.
pub fn put_error_status(span: &mut Vec<u8>, message: &str) {
    let start = span.len();
    wire::put(span, 2, Wire::Bytes(message.as_bytes()));
    wire::put(span, 3, Wire::Varint(STATUS_ERROR));
    wire::wrap(span, start, 15);
}
