//! The runs that got parts.
//!
//! ClickHouse stamps an insert when it begins, and inserts commit in any order. So the cursor stays
//! behind the clock by more than an acknowledged insert can take, and the inserts that were found
//! beyond it are remembered, to be reported only once.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use hopscope_model::TraceId;

use super::wire::among;
use super::{NOW, Project};
use crate::paging::signed;
use crate::{ChangeCursor, Changes, Result};

/// An append that takes longer fails, and so is sent again.
pub(super) const LONGEST_APPEND: Duration = Duration::from_secs(20);
const LAG: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Reported {
    /// The cursor that was last given out. A reader with any other has lost its place, and hears all again.
    cursor: ChangeCursor,
    /// When each batch arrived.
    batches: HashMap<u64, i64>,
}

impl Project {
    pub(super) fn read_changes(&self, after: ChangeCursor, limit: usize) -> Result<Changes> {
        let mut reported = self.reported.lock();
        if reported.cursor != after {
            *reported = Reported { cursor: after, ..Reported::default() };
        }
        // The clock is read before the table, so whatever was stamped by the horizon is in it.
        let (now, parts): (i64, Vec<(i64, u64, TraceId)>) = self.client.row(&format!(
            "SELECT {NOW}, groupArray((arrived, batch, trace_id)) FROM (
                SELECT arrived, batch, trace_id FROM parts WHERE {} AND arrived > {} AND NOT ({})
                ORDER BY arrived, batch LIMIT {} WITH TIES)",
            self.own,
            after.0,
            among("batch", reported.batches.keys()),
            signed(limit),
        ))?;
        let more = parts.len() >= limit;
        reported.batches.extend(parts.iter().map(|(arrived, batch, _)| (*batch, *arrived)));
        // An idle project's cursor stands still, so that nobody keeps saving it.
        if !reported.batches.is_empty() {
            let unread = parts.iter().map(|(arrived, ..)| *arrived).max().filter(|_| more);
            let horizon = (now - signed(LAG.as_nanos())).min(unread.map_or(i64::MAX, |arrived| arrived - 1));
            let cursor = horizon.max(after.0);
            reported.batches.retain(|_, arrived| *arrived > cursor);
            reported.cursor = ChangeCursor(cursor);
        }
        let mut seen = HashSet::default();
        let runs = parts.into_iter().map(|(.., run)| run).filter(|run| seen.insert(*run)).collect();
        Ok(Changes { runs, cursor: reported.cursor, more })
    }
}
