//! Packs batches into parts and commits them. Two threads, so that compression overlaps the disk.
//!
//! A part may refer to body pieces in any part packed before it. So parts are committed in the order
//! in which they were packed, and a failed commit also fails all that was packed behind it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use hopscope_ingest::Batch;
use hopscope_model::{Origin, Part, ProjectName};
use tokio::sync::oneshot;

use super::{Refusal, Reservation};
use crate::clock;
use crate::project::Project;

/// Its queues are bounded by the reservations that travel through them.
pub struct Writer {
    batches: Sender<(Batch, Origin, Waiter)>,
}

struct Waiter {
    project: Arc<Project>,
    reply: oneshot::Sender<Result<(), Refusal>>,
    _reservation: Reservation,
}

struct Packed {
    parts: Vec<Part>,
    /// How many commits had failed when it was packed.
    failures: u64,
    waiter: Waiter,
}

impl Writer {
    pub fn start() -> Self {
        let (batches, to_pack) = channel();
        let (packed, to_commit) = channel();
        let failures = Arc::new(AtomicU64::new(0));
        let seen_by_packer = failures.clone();
        std::thread::spawn(move || pack(&to_pack, &packed, &seen_by_packer));
        std::thread::spawn(move || commit(&to_commit, &failures));
        Self { batches }
    }

    pub async fn commit(
        &self,
        project: Arc<Project>,
        batch: Batch,
        origin: Origin,
        reservation: Reservation,
    ) -> Result<(), Refusal> {
        let stopped = || Refusal::NotStored("the writer has stopped".into());
        let (reply, answer) = oneshot::channel();
        let waiter = Waiter { project, reply, _reservation: reservation };
        self.batches.send((batch, origin, waiter)).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

fn pack(batches: &Receiver<(Batch, Origin, Waiter)>, packed: &Sender<Packed>, failures: &AtomicU64) {
    let mut cleared_at: BTreeMap<ProjectName, u64> = BTreeMap::new();
    for (batch, origin, waiter) in batches {
        let failures = failures.load(Ordering::SeqCst);
        let mut packer = waiter.project.packer.lock();
        if cleared_at.insert(waiter.project.name.clone(), failures).is_some_and(|before| before != failures) {
            packer.clear();
        }
        let parts = packer.pack(batch, clock::now(), origin);
        drop(packer);
        if packed.send(Packed { parts, failures, waiter }).is_err() {
            return;
        }
    }
}

fn commit(packed: &Receiver<Packed>, failures: &AtomicU64) {
    while let Ok(first) = packed.recv() {
        let current = failures.load(Ordering::SeqCst);
        let mut by_project: BTreeMap<ProjectName, (Vec<Part>, Vec<Waiter>)> = BTreeMap::new();
        for Packed { parts, failures, waiter } in std::iter::once(first).chain(packed.try_iter()) {
            if failures == current {
                let (all_parts, waiters) = by_project.entry(waiter.project.name.clone()).or_default();
                all_parts.extend(parts);
                waiters.push(waiter);
            } else {
                let _ = waiter.reply.send(Err(Refusal::NotStored("the write before this one failed".into())));
            }
        }
        for (project, (parts, waiters)) in by_project {
            let outcome = waiters[0].project.append(&parts).map_err(|error| {
                tracing::error!(%project, %error, "cannot store spans");
                failures.fetch_add(1, Ordering::SeqCst);
                Refusal::NotStored(error.to_string())
            });
            for waiter in waiters {
                // The exporter may have hung up.
                let _ = waiter.reply.send(outcome.clone());
            }
        }
    }
}
