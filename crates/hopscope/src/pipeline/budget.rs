//! Bounds the bytes of all requests in progress.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Refusal;
use crate::run_locks::Hold;

/// Exporters give a batch 10 s with its retries, so a short queue beats a refusal.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const UNIT: usize = 1024;

pub struct MemoryBudget {
    free: Arc<Semaphore>,
    units: usize,
}

/// A request's share of the budget, given back when it is dropped.
pub struct Reservation {
    permit: OwnedSemaphorePermit,
    budget_units: usize,
    /// Kept here because a reservation lasts until the commit, even if the sender hangs up.
    hold: Option<Hold>,
}

impl MemoryBudget {
    pub fn new(bytes: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(bytes / UNIT)), units: bytes / UNIT }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Reservation, Refusal> {
        let acquire = self.free.clone().acquire_many_owned(bytes.div_ceil(UNIT).clamp(1, self.units) as u32);
        match tokio::time::timeout(LONGEST_WAIT, acquire).await {
            Ok(Ok(permit)) => Ok(Reservation { permit, budget_units: self.units, hold: None }),
            _ => Err(Refusal::Overloaded),
        }
    }

    pub fn reserved_bytes(&self) -> usize {
        (self.units - self.free.available_permits()) * UNIT
    }
}

impl Reservation {
    pub fn carry(&mut self, hold: Hold) {
        self.hold = Some(hold);
    }

    /// Does not wait, since two requests that did could each hold what the other needs.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let missing = bytes.div_ceil(UNIT).min(self.budget_units).saturating_sub(self.permit.num_permits());
        if missing > 0 {
            let more = self.permit.semaphore().clone().try_acquire_many_owned(missing as u32);
            self.permit.merge(more.map_err(|_| Refusal::Overloaded)?);
        }
        Ok(())
    }
}
