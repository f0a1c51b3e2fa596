//! The runs that got parts.
//!
//! ClickHouse stamps an insert when it begins, and inserts commit in any order. So the cursor stays
//! behind the clock by more than an acknowledged insert can take, and the inserts that were found
//! beyond it are remembered, to be reported only once.

use std::collections::VecDeque;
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

/// One that is forgotten hears of the latest inserts again.
const MAX_READERS: usize = 64;
/// Cursors are set back by less than this many nanoseconds, to tell readers apart.
const MAX_MARK: i64 = 1_000_000;

/// When each batch arrived.
type Batches = HashMap<u64, i64>;

/// What each cursor that was given out has seen beyond itself. Reading on uses that up, so a reader
/// that goes back to a saved cursor hears everything again.
#[derive(Default)]
pub(super) struct Readers {
    seen: VecDeque<(ChangeCursor, Batches)>,
    mark: i64,
}

impl Readers {
    fn take(&mut self, cursor: ChangeCursor) -> Batches {
        let found = self.seen.iter().position(|(other, _)| *other == cursor).and_then(|at| self.seen.remove(at));
        found.map(|(_, batches)| batches).unwrap_or_default()
    }

    /// Gives a cursor for a reader that has seen `batches`, and all that arrived by `time`.
    fn keep(&mut self, time: i64, mut batches: Batches) -> ChangeCursor {
        if batches.values().all(|arrived| *arrived <= time) {
            return ChangeCursor(time);
        }
        self.mark = self.mark % MAX_MARK + 1;
        let cursor = ChangeCursor(time - self.mark);
        batches.retain(|_, arrived| *arrived > cursor.0);
        self.seen.truncate(MAX_READERS - 1);
        self.seen.push_front((cursor, batches));
        cursor
    }
}

impl Project {
    pub(super) fn read_changes(&self, after: ChangeCursor, limit: usize) -> Result<Changes> {
        let mut batches = self.readers.lock().take(after);
        // The clock is read before the table, so whatever was stamped by the horizon is in it.
        let (horizon, parts): (i64, Vec<(i64, u64, TraceId)>) = self.client.row(&format!(
            "SELECT {}, groupArray((arrived, batch, trace_id)) FROM (
                SELECT arrived, batch, trace_id FROM parts WHERE {} AND arrived > {} AND NOT ({})
                ORDER BY arrived, batch LIMIT {} WITH TIES)",
            horizon(),
            self.own,
            after.0.max(0),
            among("batch", batches.keys()),
            signed(limit),
        ))?;
        let more = parts.len() >= limit;
        let unread_from = parts.iter().map(|(arrived, ..)| *arrived).max().filter(|_| more);
        batches.extend(parts.iter().map(|(arrived, batch, _)| (*batch, *arrived)));
        // An idle project's cursor stands still, so that nobody keeps saving it.
        let cursor = match batches.is_empty() {
            true => after,
            false => self.readers.lock().keep(horizon.min(unread_from.map_or(i64::MAX, |time| time - 1)), batches),
        };
        let mut seen = HashSet::default();
        let runs = parts.into_iter().map(|(.., run)| run).filter(|run| seen.insert(*run)).collect();
        Ok(Changes { runs, cursor, more })
    }

    /// Every acknowledged insert that was stamped by this time has been committed.
    pub(super) fn horizon(&self) -> Result<i64> {
        self.client.row(&format!("SELECT {}", horizon()))
    }
}

fn horizon() -> String {
    format!("{NOW} - {}", LAG.as_nanos())
}
