//! Asks the server, on a thread of its own, whether the runs in this process should stop.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Weak;
use std::time::{Duration, Instant};
use std::{mem, thread};

use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, TraceId};
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanProcessor};
use parking_lot::{Condvar, Mutex, RwLock};
use reqwest::blocking::Client;
use serde::Deserialize;

use crate::{BrakeReason, Error};

/// Between rounds, which lets a burst of spans share one.
const PAUSE: Duration = Duration::from_millis(50);
/// A run that is quiet here may be looping in another process.
const IDLE_POLL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_VERDICTS: usize = 1024;

static VERDICTS: RwLock<VecDeque<(TraceId, Vec<BrakeReason>)>> = RwLock::new(VecDeque::new());

/// Fails if the current run has been stopped. Every scope does this; call it in a framework's own loop.
pub fn check_brake() -> Result<(), Error> {
    Context::map_current(check)
}

pub(crate) fn check(context: &Context) -> Result<(), Error> {
    verdict(context.span().span_context().trace_id()).map_or(Ok(()), |reasons| Err(Error::Brake(reasons)))
}

fn verdict(trace: TraceId) -> Option<Vec<BrakeReason>> {
    VERDICTS.read().iter().find(|(stopped, _)| *stopped == trace).map(|(_, reasons)| reasons.clone())
}

/// The runs to ask about.
#[derive(Debug, Default)]
pub(crate) struct Watchlist {
    runs: Mutex<Runs>,
    wake: Condvar,
}

#[derive(Debug, Default)]
struct Runs {
    spans_open: HashMap<TraceId, usize>,
    changed: HashSet<TraceId>,
}

impl Watchlist {
    pub(crate) fn opened(&self, trace: TraceId) {
        let mut runs = self.runs.lock();
        let open = runs.spans_open.entry(trace).or_default();
        *open += 1;
        // Work handed to this process may already be stopped.
        if *open == 1 && runs.changed.insert(trace) {
            self.wake.notify_one();
        }
    }

    pub(crate) fn closed(&self, trace: TraceId) {
        let mut runs = self.runs.lock();
        match runs.spans_open.get_mut(&trace) {
            Some(open) if *open > 1 => *open -= 1,
            _ => _ = runs.spans_open.remove(&trace),
        }
        if runs.changed.insert(trace) {
            self.wake.notify_one();
        }
    }

    fn next_round(&self, last_sweep: &mut Instant) -> HashSet<TraceId> {
        let mut runs = self.runs.lock();
        if runs.changed.is_empty() {
            self.wake.wait_for(&mut runs, IDLE_POLL);
        }
        let mut due = mem::take(&mut runs.changed);
        if last_sweep.elapsed() >= IDLE_POLL {
            due.extend(runs.spans_open.keys());
            *last_sweep = Instant::now();
        }
        due
    }
}

/// The server to ask.
pub(crate) struct Poller {
    pub(crate) client: Client,
    pub(crate) url: String,
}

#[derive(Deserialize)]
struct Verdict {
    stop: bool,
    reasons: Vec<BrakeReason>,
}

impl Poller {
    /// Runs until the processor is dropped.
    pub(crate) fn watch(self, watchlist: &Watchlist, batch: &Weak<RwLock<BatchSpanProcessor>>) {
        let _untraced = Context::enter_telemetry_suppressed_scope();
        let (mut last_sweep, mut failing) = (Instant::now(), false);
        loop {
            let mut due = watchlist.next_round(&mut last_sweep);
            due.retain(|&trace| verdict(trace).is_none());
            let Some(batch) = batch.upgrade() else { return };
            if !due.is_empty() {
                // If the spans cannot be sent, the poll fails too and says why.
                _ = batch.read().force_flush();
                let outcome = due.into_iter().try_for_each(|trace| self.poll(trace));
                if let (Err(error), false) = (&outcome, failing) {
                    eprintln!("hopscope: the brake is off until {} answers: {error}", self.url);
                }
                failing = outcome.is_err();
            }
            thread::sleep(if failing { IDLE_POLL } else { PAUSE });
        }
    }

    fn poll(&self, trace: TraceId) -> reqwest::Result<()> {
        let request = self.client.get(format!("{}/api/runs/{trace}/brake", self.url)).timeout(TIMEOUT);
        let verdict: Verdict = request.send()?.error_for_status()?.json()?;
        if verdict.stop {
            let mut verdicts = VERDICTS.write();
            verdicts.truncate(MAX_VERDICTS - 1);
            verdicts.push_front((trace, verdict.reasons));
        }
        Ok(())
    }
}
