//! Background threads: how they sleep, wake and stop, and which server runs them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hopscope_model::Nanos;
use hopscope_store::StoreError;
use parking_lot::{Condvar, Mutex};

use crate::app::App;

const LEASE_TERM: Nanos = Nanos::seconds(10);
const LEASE_RENEWAL: Duration = Duration::from_secs(2);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// Nothing rings when another server writes to a shared store.
const SHARED_POLL: Duration = Duration::from_millis(500);
/// A packer does not hear that another server has removed what it remembers.
const PACKERS_FORGET_EVERY: Duration = Duration::from_secs(30);

/// Wakes a worker. A ring while it is at work is kept for its next wait.
#[derive(Default)]
pub struct Bell {
    rung: Mutex<bool>,
    waiter: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.waiter.notify_all();
    }

    fn wait(&self, longest: Option<Duration>) {
        let mut rung = self.rung.lock();
        match longest {
            Some(longest) => drop(self.waiter.wait_while_for(&mut rung, |rung| !*rung, longest)),
            None => self.waiter.wait_while(&mut rung, |rung| !*rung),
        }
        *rung = false;
    }
}

pub struct Background {
    pub analysis: Arc<Bell>,
    pub indexing: Arc<Bell>,
    /// `None` if the store is not shared.
    leader_until: Option<Mutex<Instant>>,
    holder: String,
    term: AtomicU64,
    workers: Mutex<Vec<(Arc<Bell>, JoinHandle<()>)>>,
}

impl Background {
    pub fn new(leader: bool) -> Self {
        Self {
            analysis: Arc::default(),
            indexing: Arc::default(),
            leader_until: (!leader).then(|| Instant::now().into()),
            holder: format!("{:016x}", fastrand::u64(..)),
            term: 0.into(),
            workers: Mutex::default(),
        }
    }

    /// Whether this server is the one that does the background work.
    pub fn is_leader(&self) -> bool {
        self.leader_until.as_ref().is_none_or(|until| Instant::now() < *until.lock())
    }

    /// For just before a write that a successor may have made already, in case this server has stalled.
    pub fn confirm_lead(&self) -> Result<(), StoreError> {
        self.is_leader().then_some(()).ok_or_else(StoreError::lease_lost)
    }

    /// Changes when this server takes the work over. What a worker remembers from before is then stale.
    pub fn term(&self) -> u64 {
        self.term.load(Ordering::SeqCst)
    }

    /// Runs `work` on a thread of its own, while this server is the leader: at the start, whenever
    /// `bell` rings, after the time that it last returned, and soon after a failure.
    pub fn spawn(
        app: &Arc<App>,
        name: &'static str,
        bell: Arc<Bell>,
        mut work: impl FnMut(&Arc<App>) -> anyhow::Result<Option<Duration>> + Send + 'static,
    ) {
        Self::repeat(app, name, bell, move |app| if app.background.is_leader() { work(app) } else { Ok(None) });
    }

    fn repeat(
        app: &Arc<App>,
        name: &'static str,
        bell: Arc<Bell>,
        mut work: impl FnMut(&Arc<App>) -> anyhow::Result<Option<Duration>> + Send + 'static,
    ) {
        let thread = std::thread::spawn({
            let (app, bell) = (app.clone(), bell.clone());
            move || {
                while !app.is_stopping() {
                    let outcome = catch_unwind(AssertUnwindSafe(|| work(&app)));
                    match outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked"))) {
                        Ok(pause) => bell.wait(pause),
                        Err(error) => {
                            tracing::error!(worker = name, "will try again: {error:#}");
                            std::thread::sleep(RETRY_AFTER_FAILURE);
                        }
                    }
                }
            }
        });
        app.background.workers.lock().push((bell, thread));
    }

    /// Waits for the workers to finish what they are doing. `App::stopping` must be set.
    pub fn join(&self) {
        let workers = std::mem::take(&mut *self.workers.lock());
        workers.iter().for_each(|(bell, _)| bell.ring());
        for (_, thread) in workers {
            let _ = thread.join();
        }
    }
}

/// Competes for the lease of a shared store, and looks out for the other servers' writes.
pub fn hold_lease(app: &Arc<App>) {
    let (mut asked, mut forgot) = (None::<Instant>, Instant::now());
    Background::repeat(app, "lease", Arc::default(), move |app| {
        let (background, now) = (&app.background, Instant::now());
        if forgot.elapsed() >= PACKERS_FORGET_EVERY {
            app.projects().iter().for_each(|project| project.packer.lock().clear());
            forgot = now;
        }
        if asked.is_none_or(|asked| asked.elapsed() >= LEASE_RENEWAL) {
            // After a failure, what is left of the last term stands.
            let has_lease = app.backend.lease(&background.holder, LEASE_TERM)?;
            let takes_over = has_lease && !background.is_leader();
            if takes_over {
                tracing::info!("this server now does the background work");
                background.term.fetch_add(1, Ordering::SeqCst);
            }
            if let Some(until) = &background.leader_until {
                *until.lock() = if has_lease { now + LEASE_TERM.to_std() } else { now };
            }
            if takes_over {
                background.workers.lock().iter().for_each(|(bell, _)| bell.ring());
            }
            app.discover_projects()?;
            asked = Some(now);
        }
        background.analysis.ring();
        Ok(Some(SHARED_POLL))
    });
}

/// Lets another server take over at once. The workers must have stopped.
pub fn release_lease(app: &App) {
    if app.background.is_leader() {
        // If this fails, the lease runs out by itself.
        let _ = app.backend.lease(&app.background.holder, Nanos::ZERO);
    }
}
