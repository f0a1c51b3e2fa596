//! Checks, judges, scores, datasets and replay, joined to the store and the API.
//!
//! ```text
//! stored run ─► recording ─┬► tool_checks ─────────► scores ─► agreement, gate
//!                          ├► judging ─────────────► scores
//!                          └► datasets ─► replay ──► a run of its own, and a report
//! ```

mod agreement;
mod commands;
mod datasets;
mod gate;
mod judging;
mod recording;
mod replay;
mod scores;
mod settings;
mod tool_checks;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use hopscope_eval::{Model, Models};
use hopscope_model::{Run, stable_hash};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{ApiError, ApiRouter};
use crate::app::App;
use crate::pipeline::{Bell, RunUpdate};
use crate::project::Project;

pub use commands::Command;
pub use datasets::dataset_runs;
pub use judging::queue::unjudged_runs;
pub use replay::replays_of;
pub use settings::Settings;

/// A case holds whole prompts, and an import many cases.
const LARGEST_REQUEST: usize = 64 << 20;

pub struct State {
    models: Models,
    fingerprint: u64,
    ledger: judging::spending::Ledger,
    tool_checks: tool_checks::Inbox,
    judging: Arc<Bell>,
}

impl State {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            models: Models::new(settings.models.clone(), settings.patience(), |name| std::env::var(name).ok()),
            fingerprint: stable_hash(serde_json::to_vec(&settings.checks)?),
            ledger: judging::spending::Ledger::default(),
            tool_checks: tool_checks::Inbox::default(),
            judging: Arc::default(),
        })
    }

    /// Changes with anything that could change the checks that analysis adds.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    fn model(&self, name: &str) -> Result<Model, ApiError> {
        self.models.get(name).map_err(ApiError::invalid)
    }
}

pub fn routes() -> ApiRouter {
    (judging::routes().merge(scores::routes()).merge(agreement::routes()))
        .merge(datasets::routes().merge(replay::routes()).layer(DefaultBodyLimit::max(LARGEST_REQUEST)))
        .merge(gate::routes())
}

pub fn start(app: &Arc<App>) {
    judging::queue::start(app);
    tool_checks::start(app);
}

pub fn add_checks(app: &App, run: &mut Run) {
    app.config.eval.checks.apply(run);
}

/// Whether [`observe`] may have work to do for this run once it has settled.
pub fn awaits(app: &App, run: &Run) -> bool {
    tool_checks::has_definitions(run)
        || app.config.eval.online.iter().any(|rule| rule.sample.includes(run.summary.trace_id))
}

pub fn observe(app: &App, project: &Arc<Project>, updates: &[RunUpdate]) -> hopscope_store::Result<()> {
    app.eval.tool_checks.observe(project, updates);
    judging::queue::observe(app, project, updates)
}

/// Work that costs money is finished and kept even if its caller hangs up.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::spawn(work).await.map_err(ApiError::internal)?
}

/// The value with every text in it redacted, for what is stored without having come as telemetry.
fn redacted<T: Serialize + DeserializeOwned>(app: &App, value: &T) -> Result<T, ApiError> {
    let mut json = serde_json::to_value(value).map_err(ApiError::internal)?;
    let mut unread = vec![&mut json];
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => *text = app.decoder.redact(text).into_owned(),
            Value::Array(items) => unread.extend(items),
            Value::Object(fields) => {
                // A rule for long numbers must not spoil an id or a time.
                let is_ours = |key: &str| {
                    matches!(key, "id" | "trace_id" | "span_id" | "time" | "type" | "source" | "target" | "ending")
                };
                let is_short = |field: &Value| field.as_str().is_some_and(|text| text.len() <= 100);
                unread.extend(
                    fields.iter_mut().filter(|(key, field)| !(is_ours(key) && is_short(field))).map(|(_, field)| field),
                );
            }
            _ => {}
        }
    }
    serde_json::from_value(json).map_err(ApiError::internal)
}
