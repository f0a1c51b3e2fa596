//! Erases runs for good, with whatever else holds their text.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use hopscope_model::filter::Test;
use hopscope_model::{Evidence, Filter, Run, TraceId};
use hopscope_store::{ChangeCursor, Removal, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Counter;
use crate::access::Admin;
use crate::api::{ApiError, ApiResult, ApiRouter, blocking, parse_filter};
use crate::app::App;
use crate::pipeline::read_runs;
use crate::project::Project;
use crate::{eval, search};

const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);
const PARTS_PER_LOOK: usize = 20_000;
const RUNS_PER_STEP: usize = 1000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(erase_run)).routes(routes!(erase_runs))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Erasure {
    /// How many runs were erased; 0 in a dry run.
    pub deleted: u64,
    /// The runs that were named or that match the filter.
    pub matched: u64,
    /// Further runs that hold their prompts: replays, and copies of their model calls in traces of their own.
    pub copies: u64,
}

/// Erase a run for good, with its scores, alerts, replays and dataset cases
#[utoipa::path(delete, path = "/api/runs/{trace_id}", tag = "runs",
    params(("trace_id" = String, Path, description = "A whole trace id")), responses((status = 200, body = Erasure)))]
async fn erase_run(State(app): State<Arc<App>>, Admin(project): Admin, Path(id): Path<String>) -> ApiResult<Erasure> {
    // Not `last` or a prefix, which could mean another run when the request is repeated.
    let id: TraceId = id.parse().map_err(|error| ApiError::invalid(format!("the trace id {error}")))?;
    blocking(move || {
        catch_up(&project)?;
        let matched = u64::from(!project.parts(id)?.is_empty());
        Ok(Json(Erasure { matched, ..erase(&app, &project, BTreeSet::from([id]), false)? }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct EraseParams {
    /// A filter, such as `user:u7` or `thread:t1`. It covers every class of run unless it names one.
    q: String,
    /// Only count
    dry_run: Option<bool>,
}

/// Erase the runs that match a filter for good
#[utoipa::path(delete, path = "/api/runs", tag = "runs", params(EraseParams), responses((status = 200, body = Erasure)))]
async fn erase_runs(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Query(params): Query<EraseParams>,
) -> ApiResult<Erasure> {
    let filter = parse_filter(Some(&params.q))?;
    if filter.terms.is_empty() {
        return Err(ApiError::invalid("the filter is empty; to erase every run, say is:any"));
    }
    blocking(move || {
        let runs = matching(&app, &project, &filter.and(Test::Class(None)))?;
        Ok(Json(erase(&app, &project, runs, params.dry_run == Some(true))?))
    })
    .await
}

fn erase(app: &App, project: &Project, runs: BTreeSet<TraceId>, dry_run: bool) -> Result<Erasure> {
    let copies = copies(app, project, &runs)?;
    let mut erasure = Erasure { deleted: 0, matched: runs.len() as u64, copies: copies.len() as u64 };
    if dry_run {
        return Ok(erasure);
    }
    // Copies are found through their originals, so they go first: after a failure, asking again finishes the job.
    let all: Vec<TraceId> = copies.into_iter().rev().chain(runs).collect();
    for runs in all.chunks(RUNS_PER_STEP) {
        let _upkeep = project.upkeep.lock();
        let deleted = project.store.remove(runs, Removal::Erase)?;
        runs.iter().for_each(|run| project.packer.lock().forget(*run));
        erasure.deleted += deleted;
        app.operation.count(Counter::Erased, &project.name, deleted);
    }
    app.operation.reclaiming.ring();
    tracing::info!(project = %project.name, runs = erasure.deleted, "erased");
    Ok(erasure)
}

/// Lists lag behind what has been acknowledged, so recent runs are judged by their spans.
fn matching(app: &App, project: &Project, filter: &Filter) -> Result<BTreeSet<TraceId>> {
    let mut recent = catch_up(project)?;
    recent.extend(project.store.unsettled()?);
    let mut found = BTreeSet::new();
    for page in search::pages(project, filter.clone()) {
        found.extend(page?.iter().map(|run| run.trace_id).filter(|run| !recent.contains(run)));
    }
    for id in picked(app, project, &Vec::from_iter(recent), |run| filter.matches(run).then_some(run.summary.trace_id))?
    {
        if search::find_phrases(project, id, filter.phrases())?.is_some() {
            found.insert(id);
        }
    }
    Ok(found)
}

/// The ids that `pick` takes from each of the runs, as it is now.
fn picked<I: IntoIterator<Item = TraceId>>(
    app: &App,
    project: &Project,
    runs: &[TraceId],
    pick: impl Fn(&Run) -> I,
) -> Result<Vec<TraceId>> {
    let mut ids = Vec::new();
    for runs in runs.chunks(RUNS_PER_STEP) {
        let sizes = project.store.run_states(runs)?.into_iter().map(|stored| Some(stored?.summary.span_count));
        for batch in read_runs(app, project, runs.iter().copied().zip(sizes)) {
            ids.extend(batch?.iter().flat_map(&pick));
        }
    }
    Ok(ids)
}

/// The runs whose records may be out of date. It waits for each to have a record, through which its twins find it.
fn catch_up(project: &Project) -> Result<BTreeSet<TraceId>> {
    let (collection, key) = ChangeCursor::DOCUMENT;
    let checkpoint = || project.load::<i64>(collection, key).map(Option::unwrap_or_default);
    let (mut cursor, mut recent) = (ChangeCursor(checkpoint()?), BTreeSet::new());
    loop {
        let changes = project.store.changes(cursor, PARTS_PER_LOOK)?;
        recent.extend(changes.runs);
        cursor = changes.cursor;
        if !changes.more {
            break;
        }
    }
    let (began, mut unanalysed) = (Instant::now(), Vec::from_iter(recent.iter().copied()));
    loop {
        let states = project.store.run_states(&unanalysed)?;
        unanalysed = unanalysed.into_iter().zip(states).filter(|(_, state)| state.is_none()).map(|it| it.0).collect();
        // Parts without spans never get a record.
        if unanalysed.is_empty() || checkpoint()? >= cursor.0 || began.elapsed() > LONGEST_CATCH_UP {
            return Ok(recent);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The other runs that hold these runs' prompts, each after the run through which it was found.
fn copies(app: &App, project: &Project, runs: &BTreeSet<TraceId>) -> Result<Vec<TraceId>> {
    let (mut seen, mut copies) = (runs.clone(), Vec::new());
    let mut sources = Vec::from_iter(runs.iter().copied());
    while !sources.is_empty() {
        let mut found = eval::replays_of(project, &sources)?;
        let mut twins = picked(app, project, &sources, twins)?;
        twins.retain(|twin| !seen.contains(twin));
        // One with agents is more than a copy, and goes only when it is asked for.
        found.extend(picked(app, project, &twins, |twin| twin.agents.is_empty().then_some(twin.summary.trace_id))?);
        found.retain(|run| seen.insert(*run));
        copies.extend(&found);
        sources = found;
    }
    Ok(copies)
}

fn twins(run: &Run) -> Vec<TraceId> {
    let links = run.linked_runs.iter().filter(|link| matches!(link.evidence, Evidence::ResponseId | Evidence::Usage));
    links.map(|link| link.trace_id).collect()
}
