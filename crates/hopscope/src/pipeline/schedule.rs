//! When each run is next to be analysed.

use std::collections::BTreeMap;

use foldhash::HashMap;
use hopscope_model::{Nanos, Timestamp, TraceId};

/// About five times what a span costs to load, analyse and store, so that one huge run that keeps
/// growing takes a fifth of a core at most.
const REST_PER_SPAN: i64 = 10_000;

#[derive(Default)]
pub struct Schedule {
    entries: HashMap<TraceId, Entry>,
    /// Runs that are due together come in the order of their waking, so that a batch lies together in the store.
    by_time: BTreeMap<(Timestamp, u64), TraceId>,
    turns: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    due: Timestamp,
    turn: u64,
    rests_until: Timestamp,
    cause: Cause,
}

/// The later a variant, the more its analysis has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The analyser or its settings changed.
    Outdated,
    /// A related run changed.
    Related,
    /// It got a part, or has been quiet long enough to settle.
    Changed,
}

impl Schedule {
    /// Analyse the run as soon as it has rested.
    pub fn wake(&mut self, run: TraceId, cause: Cause, now: Timestamp) {
        match self.entries.get(&run) {
            Some(old) => self.set(run, old.due.min(now.max(old.rests_until)), old.rests_until, cause.max(old.cause)),
            None => self.set(run, now, now, cause),
        }
    }

    /// An open run of `spans` spans was analysed just now.
    pub fn await_settling(&mut self, run: TraceId, settles_at: Timestamp, spans: u64, now: Timestamp) {
        let rests_until = now + Nanos(REST_PER_SPAN.saturating_mul(spans as i64));
        self.set(run, settles_at, rests_until, Cause::Changed);
    }

    pub fn take_due(&mut self, now: Timestamp, limit: usize) -> HashMap<TraceId, Cause> {
        let mut taken = HashMap::default();
        while taken.len() < limit && self.next_due().is_some_and(|due| due <= now) {
            let run = self.by_time.pop_first().map(|(_, run)| run);
            taken.extend(run.and_then(|run| Some((run, self.entries.remove(&run)?.cause))));
        }
        taken
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.by_time.first_key_value().map(|((due, _), _)| *due)
    }

    fn set(&mut self, run: TraceId, due: Timestamp, rests_until: Timestamp, cause: Cause) {
        self.turns += 1;
        if let Some(old) = self.entries.insert(run, Entry { due, turn: self.turns, rests_until, cause }) {
            self.by_time.remove(&(old.due, old.turn));
        }
        self.by_time.insert((due, self.turns), run);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_are_due_together_are_taken_in_the_order_of_their_waking() {
        let (mut schedule, runs) = (Schedule::default(), [9, 2, 5].map(|id| TraceId::new(id).unwrap()));
        runs.iter().for_each(|run| schedule.wake(*run, Cause::Changed, Timestamp(0)));
        assert_eq!(runs.map(|_| schedule.take_due(Timestamp(0), 1).into_keys().next()), runs.map(Some));
    }

    #[test]
    fn a_huge_run_rests_between_analyses_and_a_small_one_does_not() {
        let at = |millis| Timestamp(0) + Nanos::millis(millis);
        let (small, huge) = (TraceId::new(1).unwrap(), TraceId::new(2).unwrap());
        let mut schedule = Schedule::default();
        schedule.await_settling(small, at(7000), 30, at(0));
        schedule.await_settling(huge, at(7000), 100_000, at(0));
        assert!(schedule.take_due(at(50), 10).is_empty());

        schedule.wake(small, Cause::Related, at(50));
        schedule.wake(huge, Cause::Changed, at(50));
        assert_eq!(Vec::from_iter(schedule.take_due(at(50), 10)), [(small, Cause::Changed)]);
        assert_eq!(schedule.next_due(), Some(at(1000)));
    }
}
