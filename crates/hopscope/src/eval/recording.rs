//! Opens a stored run for the judges, the checks and replay.

use foldhash::{HashMap, HashSet};
use hopscope_eval::{Case, Recording, Selection};
use hopscope_ingest::Archive;
use hopscope_model::{Run, TraceId};

use crate::api::ApiError;
use crate::api::calls::model_calls;
use crate::api::spans::find_span;
use crate::project::Project;

pub fn open<'a>(project: &'a Project, run: &'a Run) -> Result<Recording<'a, ApiError>, ApiError> {
    Ok(recording(project.archive(run.summary.trace_id)?, run))
}

fn recording<'a>(mut archive: Archive<'a>, run: &'a Run) -> Recording<'a, ApiError> {
    let calls: HashMap<_, _> = model_calls(run).into_iter().map(|call| (call.span.span_id, call)).collect();
    let ids: HashSet<_> = calls.keys().copied().collect();
    let load = move |span| match calls.get(&span) {
        Some(call) => call.content(&mut archive),
        None => Ok(archive.content(span)?.unwrap_or_default()),
    };
    Recording::new(run, |span| ids.contains(&span), load)
}

/// The run, one of its agents, or one of its spans.
pub fn take_case(project: &Project, run: &Run, agent: Option<&str>, span: Option<&str>) -> Result<Case, ApiError> {
    take_case_from(project.archive(run.summary.trace_id)?, run, agent, span)
}

/// As [`take_case`], with an archive that was opened after the run was read.
pub fn take_case_from(
    archive: Archive<'_>,
    run: &Run,
    agent: Option<&str>,
    span: Option<&str>,
) -> Result<Case, ApiError> {
    let selection = match (agent, span) {
        (Some(_), Some(_)) => return Err(ApiError::invalid("name an agent or a span, not both")),
        (Some(agent), None) => Selection::Agent(agent),
        (None, Some(span)) => Selection::Span(find_span(run, span)?.span_id),
        (None, None) => Selection::Run,
    };
    Case::take(&mut recording(archive, run), selection)?.map_err(ApiError::invalid)
}

/// What was taken from an erased run must not come back as a case or a replay.
pub fn is_erased(project: &Project, run: TraceId) -> Result<bool, ApiError> {
    Ok(project.store.erased(TraceId::new(run.get() - 1), 1)? == [run])
}
