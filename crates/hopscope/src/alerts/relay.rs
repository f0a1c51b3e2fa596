//! Events for the listeners of a server that shares a store and is not the one that analyses.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use hopscope_model::{ProjectName, RunSummary, TraceId};
use hopscope_store::{ListQuery, Result};

use crate::alerts::alert::Alert;
use crate::alerts::ledger;
use crate::app::App;
use crate::project::Project;

const POLL: Duration = Duration::from_secs(1);
/// Changes to older runs than so many are not relayed.
const NEWEST_RUNS: usize = 500;

struct Seen {
    runs: HashMap<TraceId, RunSummary>,
    latest_alert: Option<String>,
}

pub async fn relay(app: Arc<App>) {
    let mut seen: BTreeMap<ProjectName, Seen> = BTreeMap::new();
    while !app.is_stopping() {
        tokio::time::sleep(POLL).await;
        if app.background.is_leader() || Arc::strong_count(&app.alerts.listeners) == 1 {
            seen.clear();
            continue;
        }
        for project in app.projects() {
            let (app, name, before) = (app.clone(), project.name.clone(), seen.remove(&project.name));
            // After a failure it starts afresh; the store's trouble is reported by others.
            if let Ok(Ok(now)) = tokio::task::spawn_blocking(move || poll(&app, &project, before)).await {
                seen.insert(name, now);
            }
        }
    }
}

/// Publishes what differs from `before`.
fn poll(app: &App, project: &Project, before: Option<Seen>) -> Result<Seen> {
    let alerts: Vec<Alert> = match &before {
        Some(before) => ledger::alerts(project, before.latest_alert.as_deref(), false).collect::<Result<_>>()?,
        None => ledger::alerts(project, None, true).take(1).collect::<Result<_>>()?,
    };
    let runs = project.store.list(&ListQuery { limit: NEWEST_RUNS, ..ListQuery::default() })?.runs;
    if let Some(before) = &before {
        alerts.iter().for_each(|alert| app.events.publish(&project.name, "alert", alert));
        let has_alert = |run: &RunSummary| alerts.iter().any(|alert| alert.trace_id == Some(run.trace_id));
        let changed = runs.iter().rev().filter(|run| before.runs.get(&run.trace_id) != Some(run) || has_alert(run));
        changed.for_each(|run| app.events.publish(&project.name, "run", run));
    }
    let latest_alert = alerts.last().map(|alert| alert.id.clone()).or(before.and_then(|before| before.latest_alert));
    Ok(Seen { runs: runs.into_iter().map(|run| (run.trace_id, run)).collect(), latest_alert })
}
