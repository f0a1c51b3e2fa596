//! Tells people what went wrong, while it is still going wrong.
//!
//! ```text
//! analysed runs ─► runs: findings, anomalies, rules ─┐
//!                                                    ├─► ledger: alerts, outbox ─► delivery: a thread a sink
//! statistics ────► watch: thresholds, budgets ───────┘
//! ```

mod alert;
mod anomalies;
mod api;
mod commands;
mod delivery;
mod ledger;
mod pruning;
mod relay;
mod runs;
mod settings;
mod silence;
mod spending;
mod summary;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::app::App;
use crate::pipeline::Bell;

pub use api::routes;
pub use commands::{Command, check_rules, print_alert};
pub use runs::{alerted_among, awaits, observe, observe_unchanged};
pub use settings::{Settings, demo_settings};
pub use summary::{AnomalySummary, CostSummary, summarise};

pub struct State {
    baselines: anomalies::Baselines,
    activity: watch::Activity,
    /// Wakes each sink's courier.
    couriers: BTreeMap<String, Arc<Bell>>,
    /// Held from reading an alert to writing it back.
    editing: Mutex<()>,
    /// Each event stream holds a clone.
    listeners: Arc<()>,
}

impl State {
    pub fn new(settings: &Settings) -> Self {
        Self {
            baselines: anomalies::Baselines::default(),
            activity: watch::Activity::default(),
            couriers: settings.sinks.iter().map(|sink| (sink.name.clone(), Arc::default())).collect(),
            editing: Mutex::default(),
            listeners: Arc::default(),
        }
    }
}

pub fn start(app: &Arc<App>) {
    anomalies::start(app);
    watch::start(app);
    pruning::start(app);
    delivery::start(app);
    if app.backend.is_shared() {
        tokio::spawn(relay::relay(app.clone()));
    }
}
