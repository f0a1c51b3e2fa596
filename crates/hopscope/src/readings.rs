//! Keeps a run's parts from being replaced while someone reads them.
//!
//! A reader lists the parts first and loads their bodies as it goes. Had they gone, it would take the run for thinned.

use hopscope_model::TraceId;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Readings {
    holds: Mutex<Vec<(TraceId, Purpose)>>,
    released: Condvar,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Reading,
    Replacing,
}

pub struct Hold<'a> {
    readings: &'a Readings,
    held: (TraceId, Purpose),
}

impl Readings {
    /// Waits while the run's parts are being replaced.
    pub fn read(&self, run: TraceId) -> Hold<'_> {
        let mut holds = self.holds.lock();
        self.released.wait_while(&mut holds, |holds| holds.contains(&(run, Purpose::Replacing)));
        holds.push((run, Purpose::Reading));
        Hold { readings: self, held: (run, Purpose::Reading) }
    }

    /// `None` if the run is held already. A slow reader must not hold up background work.
    pub fn try_replace(&self, run: TraceId) -> Option<Hold<'_>> {
        let mut holds = self.holds.lock();
        holds.iter().all(|(other, _)| *other != run).then(|| {
            holds.push((run, Purpose::Replacing));
            Hold { readings: self, held: (run, Purpose::Replacing) }
        })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut holds = self.readings.holds.lock();
        if let Some(at) = holds.iter().position(|held| *held == self.held) {
            holds.swap_remove(at);
        }
        self.readings.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_replaced_only_once_its_last_reader_is_done() {
        let (readings, [read, other]) = (Readings::default(), [1, 2].map(|id| TraceId::new(id).unwrap()));
        let (first, second) = (readings.read(read), readings.read(read));
        drop(first);
        assert_eq!([read, other].map(|run| readings.try_replace(run).is_some()), [false, true]);
        drop(second);
        assert!(readings.try_replace(read).is_some());
    }
}
