//! Takes what is old out of the ledger.

use std::sync::Arc;
use std::time::Duration;

use hopscope_store::Result;

use super::alert::AlertState;
use super::delivery::Notice;
use super::ledger::{ALERTS, OUTBOX, PAGE, RUNS, SILENCES, alerts, delete, under};
use super::silence::Silence;
use crate::app::App;
use crate::clock;
use crate::pipeline::Background;
use crate::project::Project;

const PRUNE_EVERY: Duration = Duration::from_secs(3600);

pub fn start(app: &Arc<App>) {
    Background::spawn(app, "alert pruning", Arc::default(), |app| {
        app.projects().iter().try_for_each(|project| prune(app, project))?;
        Ok(Some(PRUNE_EVERY))
    });
}

/// Removes ended silences, and what is older than `alerts.keep`.
fn prune(app: &App, project: &Project) -> Result<()> {
    let (now, mut keys) = (clock::now(), Vec::new());
    let oldest = now - app.config.alerts.keep;
    for alert in alerts(project, None, false) {
        let alert = alert?;
        if alert.raised_at >= oldest {
            break;
        }
        let is_of_run = alert.kind.is_of_run();
        if is_of_run || alert.state == AlertState::Resolved {
            keys.push(format!("{ALERTS}{}", alert.id));
            keys.extend(alert.trace_id.filter(|_| is_of_run).map(|run| format!("{RUNS}{run}")));
        }
    }
    // Only the outbox of a sink that is no longer configured gets so old.
    keys.extend(
        under::<Notice>(project, OUTBOX, Some(PAGE))?.into_iter().filter(|(_, it)| it.at < oldest).map(|it| it.0),
    );
    keys.extend(under::<Silence>(project, SILENCES, None)?.into_iter().filter(|(_, it)| it.until < now).map(|it| it.0));
    keys.chunks(PAGE).try_for_each(|keys| delete(project, keys))
}
