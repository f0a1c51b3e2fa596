//! The order of a list of runs, and the cursors that continue it.

use std::ops::RangeInclusive;

use hopscope_model::filter::SortKey;
use hopscope_model::{RunSummary, Text, Timestamp, TraceId};
use serde::{Deserialize, Serialize};

use crate::codec::{decode, encode, hex};
use crate::{ListQuery, Result, RunPage, StoreError};

/// Lists count no further than this.
pub(crate) const MAX_TOTAL: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum SortValue {
    Integer(i64),
    Real(f64),
    Text(Text),
}

/// What a run is sorted by, if that is known.
pub(crate) fn sort_value(summary: &RunSummary, key: SortKey) -> Option<SortValue> {
    match key {
        SortKey::StartTime => Some(SortValue::Integer(summary.start_time.0)),
        SortKey::Duration => Some(SortValue::Integer(summary.duration_ms.0)),
        SortKey::Cost => summary.cost_usd.map(|cost| SortValue::Integer(cost.0)),
        SortKey::Tokens => summary.total_tokens.map(|tokens| SortValue::Integer(signed(tokens))),
        SortKey::Score => summary.score.filter(|score| !score.is_nan()).map(SortValue::Real),
        SortKey::Findings => Some(SortValue::Integer(summary.finding_kinds.len() as i64)),
        SortKey::Agents => Some(SortValue::Integer(summary.agent_names.len() as i64)),
        SortKey::Status => Some(SortValue::Integer(summary.status as i64)),
        SortKey::Workflow => Some(SortValue::Text(summary.workflow.clone())),
        SortKey::Query => summary.query.as_ref().map(|query| SortValue::Text(query.to_lowercase().into())),
    }
}

/// A count as a database's integer.
pub(crate) fn signed(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// The last run of the page before.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    order: (SortKey, bool),
    pub value: Option<SortValue>,
    pub trace_id: TraceId,
}

impl Cursor {
    pub fn of(query: &ListQuery) -> Result<Option<Self>> {
        let Some(text) = &query.cursor else { return Ok(None) };
        let bytes = (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok());
        let cursor = bytes.collect::<Option<Vec<u8>>>().and_then(|bytes| decode::<Self>(&bytes).ok());
        match cursor.filter(|cursor| cursor.order == (query.sort, query.ascending)) {
            None => Err(StoreError::Invalid(format!("cursor {:?} is not from this list", Text::shortened(text, 80)))),
            cursor => Ok(cursor),
        }
    }

    /// Those of `times` at which the runs after it can start.
    pub fn narrow(&self, times: RangeInclusive<Timestamp>) -> RangeInclusive<Timestamp> {
        let (first, last) = times.into_inner();
        match (self.order, &self.value) {
            ((SortKey::StartTime, true), Some(SortValue::Integer(start))) => first.max(Timestamp(*start))..=last,
            ((SortKey::StartTime, false), Some(SortValue::Integer(start))) => first..=last.min(Timestamp(*start)),
            _ => first..=last,
        }
    }
}

/// Makes a page of `runs`, which hold one more than the limit if there is another page.
pub(crate) fn page(query: &ListQuery, mut runs: Vec<RunSummary>, total: u64) -> Result<RunPage> {
    let more = runs.len() > query.limit;
    runs.truncate(query.limit);
    let mut next_cursor = None;
    if let Some(last) = runs.last().filter(|_| more) {
        let (order, value) = ((query.sort, query.ascending), sort_value(last, query.sort));
        let bytes = encode(&Cursor { order, value, trace_id: last.trace_id })?;
        next_cursor = Some(hex(&bytes));
    }
    Ok(RunPage { runs, total: total.min(MAX_TOTAL), total_capped: total > MAX_TOTAL, next_cursor })
}

/// The first and last ids that begin with these hexadecimal digits, if any can.
pub(crate) fn id_range(prefix: &str) -> Option<[[u8; 16]; 2]> {
    let well_formed = prefix.len() <= 32 && prefix.bytes().all(|byte| byte.is_ascii_hexdigit());
    let bound = |hex: String| u128::from_str_radix(&hex, 16).ok().filter(|_| well_formed).map(u128::to_be_bytes);
    Some([bound(format!("{prefix:0<32}"))?, bound(format!("{prefix:f<32}"))?])
}
