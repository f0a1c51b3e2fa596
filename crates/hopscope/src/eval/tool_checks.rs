//! The one check that reads bodies. It runs behind analysis, and only on runs that recorded tool definitions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use hopscope_eval::check_tool_calls;
use hopscope_ingest::annotation_part;
use hopscope_model::{Annotation, Run, RunClass, Score, TraceId};
use hopscope_store::KeyRange;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{recording, scores};
use crate::api::{ApiError, ReadTurn};
use crate::app::App;
use crate::clock;
use crate::pipeline::{Background, Bell, RunUpdate, read_run};
use crate::project::Project;

/// Each document is a list of runs.
const BACKLOG: &str = "tool_checks";
const RUNS_PER_BATCH: usize = 64;
/// While spans are arriving, the work takes one part of the time in so many.
const YIELD: u32 = 10;

/// Runs on their way to the backlog. The worker writes them there, so that analysis waits for no commit.
#[derive(Default)]
pub struct Inbox {
    runs: Mutex<Vec<(Arc<Project>, Vec<TraceId>)>>,
    bell: Arc<Bell>,
}

impl Inbox {
    pub fn observe(&self, project: &Arc<Project>, updates: &[RunUpdate]) {
        let settled = updates.iter().filter(|update| update.has_just_settled()).map(|update| &update.record.run);
        let runs: Vec<TraceId> = settled.filter(|run| has_definitions(run)).map(|run| run.summary.trace_id).collect();
        if !runs.is_empty() {
            self.runs.lock().extend(runs.chunks(RUNS_PER_BATCH).map(|batch| (project.clone(), batch.to_vec())));
            self.bell.ring();
        }
    }

    fn save(&self) -> hopscope_store::Result<()> {
        let next = || self.runs.lock().pop();
        while let Some((project, runs)) = next() {
            if let Err(error) = project.save(BACKLOG, &format!("{:020}/{}", clock::now().0, runs[0]), None, &runs) {
                self.runs.lock().push((project, runs));
                return Err(error);
            }
        }
        Ok(())
    }
}

pub fn has_definitions(run: &Run) -> bool {
    run.summary.class == RunClass::Agentic
        && run.spans.iter().any(|span| span.call.as_ref().is_some_and(|call| call.has_tool_definitions))
}

pub fn check(project: &Project, run: &Run) -> Result<Vec<Score>, ApiError> {
    if has_definitions(run) { check_tool_calls(&mut recording::open(project, run)?) } else { Ok(Vec::new()) }
}

pub fn start(app: &Arc<App>) {
    let (runtime, mut rest_until) = (Handle::current(), Instant::now());
    Background::spawn(app, "tool checks", app.eval.tool_checks.bell.clone(), move |app| {
        app.eval.tool_checks.save()?;
        let began = Instant::now();
        if began < rest_until {
            return Ok(Some(rest_until - began));
        }
        let mut worked = false;
        for project in app.projects() {
            worked |= check_batch(app, &project, &runtime)?;
        }
        if !app.intake.is_idle() {
            rest_until = began + YIELD * began.elapsed();
        }
        Ok(worked.then_some(Duration::ZERO))
    });
}

fn check_batch(app: &App, project: &Project, runtime: &Handle) -> anyhow::Result<bool> {
    let first = KeyRange { limit: Some(1), ..KeyRange::default() };
    let Some((key, runs)) = project.load_all::<Vec<TraceId>>(BACKLOG, &first)?.pop() else { return Ok(false) };
    let mut parts = Vec::new();
    for id in runs {
        let _turn = runtime.block_on(ReadTurn::take(app))?;
        let Some(run) = read_run(app, project, id)? else { continue };
        let annotations: Vec<Annotation> = match check(project, &run) {
            Ok(found) => found.iter().map(scores::annotation).collect(),
            Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => return Err(error.into()),
            // Damage does not pass, and has been logged.
            Err(_) => continue,
        };
        parts.extend((!annotations.is_empty()).then(|| annotation_part(id, &annotations, clock::now())));
    }
    project.append(&parts)?;
    project.store.delete_documents(BACKLOG, &[key])?;
    Ok(true)
}
