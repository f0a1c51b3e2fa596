//! `hopscope doctor`.

use super::*;
use crate::api::doctor::Diagnosis;

pub fn run(filter: FilterArguments, client: &Client) -> anyhow::Result<()> {
    client.show(client.get("/api/doctor").query(&[("q", filter.text())]), |diagnosis: Diagnosis| {
        if diagnosis.problems.is_empty() {
            outln!("Nothing is wrong with the telemetry that has arrived.");
        }
        for problem in diagnosis.problems {
            paragraph(YELLOW.bold(), "problem  ", &problem.message);
            let seen = match problem.example {
                Some(run) => {
                    format!("{} in {}, such as {run}", counted(problem.count, "span"), counted(problem.runs, "run"))
                }
                None => counted(problem.count, "time"),
            };
            paragraph(DIM, "seen     ", &seen);
            paragraph(GREEN, "fix      ", &problem.fix);
            outln!();
        }
    })
}
