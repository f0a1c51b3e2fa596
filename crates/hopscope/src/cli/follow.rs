//! `hopscope runs --follow`.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use foldhash::HashMap;
use hopscope_model::{FindingKind, RunStatus, RunSummary, TraceId};

use super::runs::{SHORT_ID, style_of};
use super::*;
use crate::alerts::print_alert;

const REMEMBERED_RUNS: usize = 100_000;

/// Prints runs and alerts until it is interrupted or the server is gone.
pub fn follow(client: &Client, filter: &str) -> anyhow::Result<()> {
    let mut printed: HashMap<TraceId, (RunStatus, Vec<FindingKind>)> = HashMap::default();
    loop {
        let stream = client.send(client.get("/api/events").query(&[("q", filter)]))?;
        eprintln!("Following {}. Ctrl-C stops.", client.url());
        let mut event = String::new();
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            match (line.split_once(": "), event.as_str()) {
                (Some(("event", name)), _) => event = name.into(),
                (Some(("data", data)), name) if client.options.json => outln!(r#"{{"event":"{name}","data":{data}}}"#),
                (Some(("data", data)), "alert") => print_alert(&serde_json::from_str(data)?),
                (Some(("data", data)), "run") => {
                    let run: RunSummary = serde_json::from_str(data)?;
                    if printed.len() >= REMEMBERED_RUNS {
                        printed.clear();
                    }
                    // A run changes with every span, and only these changes are worth a line.
                    let standing = (run.status, run.finding_kinds.clone());
                    if printed.insert(run.trace_id, standing.clone()) != Some(standing) {
                        print_run(&run);
                    }
                }
                _ => {}
            }
        }
        eprintln!("The stream ended, so some events may be missing.");
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// In columns of fixed widths, since the rows to come are not known.
fn print_run(run: &RunSummary) {
    let style = style_of(run);
    let findings: String = run.finding_kinds.iter().map(|kind| format!("[{}] ", kind.as_str())).collect();
    let line = format!(
        "{:.SHORT_ID$}  {}  {:10}  {:>9}  {:>9}  {}  {findings}{}",
        run.trace_id.to_string(),
        local_time(run.start_time),
        run.status.as_str(),
        run.duration_ms,
        cost(&run.spend()),
        fit(&printable(&run.workflow), 16),
        printable(run.query.as_deref().unwrap_or_default()),
    );
    outln!("{style}{}{style:#}", clip(line.trim_end(), width().unwrap_or(usize::MAX)));
}
