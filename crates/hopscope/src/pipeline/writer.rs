//! Packs batches into parts and commits them. Two threads, so that compression overlaps the disk.
//!
//! A part may refer to body pieces in any part packed before it. So parts are committed in the order
//! in which they were packed, and a failed commit also fails all that was packed behind it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use hopscope_ingest::Batch;
use hopscope_model::{Origin, Part, ProjectName};
use tokio::sync::oneshot;

use super::{Refusal, Reservation};
use crate::clock;
use crate::project::Project;

/// Its queue is bounded by the reservations that travel through it.
pub struct Writer {
    batches: Sender<(Batch, Origin, Waiter)>,
}

struct Waiter {
    project: Arc<Project>,
    reply: oneshot::Sender<Result<(), Refusal>>,
    _reservation: Reservation,
}

/// What one commit writes, to the project of its waiters.
struct Packed {
    parts: Vec<Part>,
    /// How many commits had failed when it was packed.
    failures: u64,
    waiters: Vec<Waiter>,
}

impl Writer {
    pub fn start() -> Self {
        let (batches, to_pack) = channel();
        // The packer waits for the disk, and what arrives meanwhile is packed together.
        let (packed, to_commit) = sync_channel(0);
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

fn pack(batches: &Receiver<(Batch, Origin, Waiter)>, packed: &SyncSender<Packed>, failures: &AtomicU64) {
    let mut cleared_at: BTreeMap<ProjectName, u64> = BTreeMap::new();
    while let Ok(first) = batches.recv() {
        let mut groups: BTreeMap<(ProjectName, Origin), (Vec<Batch>, Vec<Waiter>)> = BTreeMap::new();
        for (batch, origin, waiter) in std::iter::once(first).chain(batches.try_iter()) {
            groups.entry((waiter.project.name.clone(), origin)).or_default().extend([(batch, waiter)]);
        }
        for ((project, origin), (batches, waiters)) in groups {
            let failures = failures.load(Ordering::SeqCst);
            let mut packer = waiters[0].project.packer.lock();
            if cleared_at.insert(project, failures).is_some_and(|before| before != failures) {
                packer.clear();
            }
            let parts = packer.pack(&batches, clock::now(), origin);
            drop((packer, batches));
            if packed.send(Packed { parts, failures, waiters }).is_err() {
                return;
            }
        }
    }
}

fn commit(packed: &Receiver<Packed>, failed: &AtomicU64) {
    for Packed { parts, failures, waiters } in packed {
        let project = &waiters[0].project;
        let outcome = if failures == failed.load(Ordering::SeqCst) {
            project.append(&parts).map_err(|error| {
                tracing::error!(project = %project.name, %error, "cannot store spans");
                failed.fetch_add(1, Ordering::SeqCst);
                Refusal::NotStored(error.to_string())
            })
        } else {
            Err(Refusal::NotStored("the write before this one failed".into()))
        };
        for waiter in waiters {
            // The exporter may have hung up.
            let _ = waiter.reply.send(outcome.clone());
        }
    }
}
