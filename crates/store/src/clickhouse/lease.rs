//! The right to do the background work.
//!
//! A server writes its claim and then looks for others. Of two that claim at once, at least one
//! sees the other, and whoever sees a rival withdraws. Claims expire by ClickHouse's clock, and
//! their holder stops believing in them earlier, by its own.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use hopscope_model::Nanos;
use parking_lot::Mutex;

use super::NOW;
use super::client::Client;
use super::wire::text;
use crate::{Result, StoreError};

const LONGEST_STEP: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Lease {
    /// `None` in a process that has never asked for it, such as one that copies a project.
    held_until: Mutex<Option<Instant>>,
    /// Orders our claims, in case one that timed out is carried out after the next.
    turn: AtomicU64,
}

impl StoreError {
    /// For background work that another server may have taken over.
    pub fn lease_lost() -> Self {
        Self::Unavailable("this server's lease on the background work has run out".into())
    }
}

impl Lease {
    pub fn take(&self, client: &Client, holder: &str, term: Nanos) -> Result<bool> {
        let (began, client, holder) = (Instant::now(), client.within(LONGEST_STEP), text(holder));
        let claim = |Nanos(term)| {
            let turn = self.turn.fetch_add(1, Ordering::SeqCst);
            client.execute(&format!("INSERT INTO leases SELECT {holder}, {turn}, {NOW} + {term}"))
        };
        let has_rival = || {
            client.row::<bool>(&format!(
                "SELECT count() > 0 FROM leases FINAL WHERE holder != {holder} AND expires > {NOW}"
            ))
        };
        self.held_until.lock().get_or_insert(began);
        if term > Nanos::ZERO {
            if !self.is_held() && has_rival()? {
                return Ok(false);
            }
            claim(term)?;
            // With no gap since our last claim, every rival has seen one of ours.
            if self.is_held() || !has_rival()? {
                *self.held_until.lock() = Some(began + term.to_std());
                return Ok(self.is_held());
            }
        }
        *self.held_until.lock() = Some(began);
        claim(Nanos::ZERO).map(|()| false)
    }

    /// Fails in a server that may have been succeeded.
    pub fn check(&self) -> Result<()> {
        match *self.held_until.lock() {
            Some(until) if until <= Instant::now() => Err(StoreError::lease_lost()),
            _ => Ok(()),
        }
    }

    fn is_held(&self) -> bool {
        self.held_until.lock().is_some_and(|until| Instant::now() < until)
    }
}
