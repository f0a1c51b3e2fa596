//! Keeps a run's spans and the removal of its bodies out of each other's way.
//!
//! A batch leaves out the pieces that its run's earlier parts hold. Were those thinned between its
//! packing and its commit, it would be stored with holes.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hopscope_model::TraceId;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Traffic {
    runs: Mutex<Runs>,
    reopened: Condvar,
}

#[derive(Default)]
struct Runs {
    /// How many batches each has on their way to the store.
    moving: HashMap<TraceId, usize>,
    closed: HashSet<TraceId>,
}

/// Held by a batch until its commit.
pub struct Passage {
    traffic: Arc<Traffic>,
    runs: Vec<TraceId>,
}

/// While it is held, this server stores no span of these runs.
pub struct Closure<'a> {
    traffic: &'a Traffic,
    pub runs: Vec<TraceId>,
}

impl Traffic {
    /// Blocks while one of the runs is closed.
    pub fn enter(self: &Arc<Self>, runs: Vec<TraceId>) -> Passage {
        let mut all = self.runs.lock();
        self.reopened.wait_while(&mut all, |all| runs.iter().any(|run| all.closed.contains(run)));
        runs.iter().for_each(|run| *all.moving.entry(*run).or_default() += 1);
        Passage { traffic: self.clone(), runs }
    }

    /// Closes those of the runs that have no batch on its way.
    pub fn close(&self, runs: impl IntoIterator<Item = TraceId>) -> Closure<'_> {
        let mut all = self.runs.lock();
        let runs = runs.into_iter().filter(|run| !all.moving.contains_key(run) && all.closed.insert(*run)).collect();
        Closure { traffic: self, runs }
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        let mut all = self.traffic.runs.lock();
        for run in &self.runs {
            if let Entry::Occupied(mut batches) = all.moving.entry(*run) {
                *batches.get_mut() -= 1;
                if *batches.get() == 0 {
                    batches.remove();
                }
            }
        }
    }
}

impl Drop for Closure<'_> {
    fn drop(&mut self) {
        let mut all = self.traffic.runs.lock();
        self.runs.iter().for_each(|run| _ = all.closed.remove(run));
        self.traffic.reopened.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_closes_only_once_its_last_batch_is_through() {
        let traffic = Arc::new(Traffic::default());
        let [busy, quiet] = [1, 2].map(|id| TraceId::new(id).unwrap());
        let (first, second) = (traffic.enter(vec![busy]), traffic.enter(vec![busy]));
        drop(first);
        assert_eq!(traffic.close([busy, quiet]).runs, [quiet]);
        drop(second);

        let closure = traffic.close([busy, quiet]);
        assert_eq!(closure.runs, [busy, quiet]);
        std::thread::scope(|scope| {
            let late = scope.spawn(|| {
                let _passage = traffic.enter(vec![busy]);
                traffic.runs.lock().closed.len()
            });
            drop(closure);
            assert_eq!(late.join().unwrap(), 0);
        });
    }
}
