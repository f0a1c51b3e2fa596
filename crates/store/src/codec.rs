//! The binary encoding of stored values.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, StoreError};

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_extend(value, Vec::with_capacity(512)).map_err(|error| StoreError::Invalid(error.to_string()))
}

pub(crate) fn encode_unless_empty(list: &[impl Serialize]) -> Result<Option<Vec<u8>>> {
    (!list.is_empty()).then(|| encode(&list)).transpose()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| StoreError::Damaged(error.to_string()))
}

/// Logs and drops a damaged row, so that it cannot stop a read of the others.
pub(crate) fn readable<T>(row: Result<T>) -> Result<Option<T>> {
    match row {
        Err(StoreError::Damaged(reason)) => {
            tracing::warn!(reason, "skipped an unreadable row");
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
