//! Looking after a server in production: retention, erasure, backup and metrics.

mod backup;
mod commands;
mod erasure;
mod metrics;
mod pins;
mod retention;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use hopscope_model::ProjectName;
use parking_lot::Mutex;

use crate::api::ApiRouter;
use crate::pipeline::Bell;
use crate::run_locks::RunLocks;

pub use commands::Command;
pub use metrics::Counter;
pub use retention::{BodySettings, RetentionSettings, start};

pub fn routes() -> ApiRouter {
    erasure::routes().merge(pins::routes()).merge(retention::routes()).merge(backup::routes()).merge(metrics::routes())
}

#[derive(Default)]
pub struct State {
    /// A batch holds its runs until its commit, and retention closes those that it removes. A batch leaves out the
    /// pieces that earlier parts hold, so it would be stored with holes if those were thinned on its way.
    pub traffic: Arc<RunLocks>,
    /// Open on both ports together.
    pub connections: AtomicUsize,
    /// Has removed bytes cleared out of the files at once.
    reclaiming: Arc<Bell>,
    refusals: Mutex<BTreeMap<&'static str, u64>>,
    counters: Mutex<BTreeMap<(Counter, ProjectName), u64>>,
}

impl State {
    /// For what is turned away before its project is known.
    pub fn count_refusal(&self, reason: &'static str) {
        *self.refusals.lock().entry(reason).or_default() += 1;
    }

    pub fn count(&self, counter: Counter, project: &ProjectName, more: u64) {
        *self.counters.lock().entry((counter, project.clone())).or_default() += more;
    }
}
