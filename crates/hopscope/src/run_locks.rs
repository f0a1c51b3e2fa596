//! A lock for each run, which many may hold at once, or one may close to all others.
//!
//! Closing never waits, so that a slow holder cannot hold up background work.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hopscope_model::TraceId;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct RunLocks {
    runs: Mutex<Runs>,
    reopened: Condvar,
}

#[derive(Default)]
struct Runs {
    /// How many holds each has.
    held: HashMap<TraceId, usize>,
    closed: HashSet<TraceId>,
}

impl Runs {
    fn any_closed(&self, runs: &[TraceId]) -> bool {
        runs.iter().any(|run| self.closed.contains(run))
    }
}

/// While it lasts, its runs cannot be closed.
pub struct Hold {
    locks: Arc<RunLocks>,
    runs: Vec<TraceId>,
}

/// While it lasts, nobody else holds or closes its runs.
pub struct Closure<'a> {
    locks: &'a RunLocks,
    pub runs: Vec<TraceId>,
}

impl RunLocks {
    /// Blocks while one of the runs is closed.
    pub fn hold(self: &Arc<Self>, runs: impl IntoIterator<Item = TraceId>) -> Hold {
        let runs = Vec::from_iter(runs);
        let mut all = self.runs.lock();
        self.reopened.wait_while(&mut all, |all| all.any_closed(&runs));
        self.hold_open(&mut all, runs)
    }

    /// `None` if one of the runs is closed.
    pub fn try_hold(self: &Arc<Self>, runs: impl IntoIterator<Item = TraceId>) -> Option<Hold> {
        let runs = Vec::from_iter(runs);
        let mut all = self.runs.lock();
        (!all.any_closed(&runs)).then(|| self.hold_open(&mut all, runs))
    }

    fn hold_open(self: &Arc<Self>, all: &mut Runs, runs: Vec<TraceId>) -> Hold {
        runs.iter().for_each(|run| *all.held.entry(*run).or_default() += 1);
        Hold { locks: self.clone(), runs }
    }

    /// Closes those of the runs that are neither held nor closed already.
    pub fn close(&self, runs: impl IntoIterator<Item = TraceId>) -> Closure<'_> {
        let mut all = self.runs.lock();
        let runs = runs.into_iter().filter(|run| !all.held.contains_key(run) && all.closed.insert(*run)).collect();
        Closure { locks: self, runs }
    }

    /// `None` if the run is held or closed already.
    pub fn close_one(&self, run: TraceId) -> Option<Closure<'_>> {
        Some(self.close([run])).filter(|closure| !closure.runs.is_empty())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut all = self.locks.runs.lock();
        for run in &self.runs {
            if let Entry::Occupied(mut holds) = all.held.entry(*run) {
                *holds.get_mut() -= 1;
                if *holds.get() == 0 {
                    holds.remove();
                }
            }
        }
    }
}

impl Drop for Closure<'_> {
    fn drop(&mut self) {
        let mut all = self.locks.runs.lock();
        self.runs.iter().for_each(|run| _ = all.closed.remove(run));
        self.locks.reopened.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_closes_only_once_its_last_hold_is_gone() {
        let locks = Arc::new(RunLocks::default());
        let [busy, quiet] = [1, 2].map(|id| TraceId::new(id).unwrap());
        let (first, second) = (locks.hold([busy]), locks.try_hold([busy]));
        drop(first);
        assert_eq!(locks.close([busy, quiet]).runs, [quiet]);
        assert_eq!([busy, quiet].map(|run| locks.close_one(run).is_some()), [false, true]);
        drop(second);

        let closure = locks.close([busy, quiet]);
        assert_eq!(closure.runs, [busy, quiet]);
        assert!(locks.close_one(busy).is_none() && locks.try_hold([busy]).is_none());
        std::thread::scope(|scope| {
            let late = scope.spawn(|| {
                let _hold = locks.hold([busy]);
                locks.runs.lock().closed.len()
            });
            drop(closure);
            assert_eq!(late.join().unwrap(), 0);
        });
    }
}
