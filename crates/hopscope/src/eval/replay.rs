//! Replays a case, stores the replay as a run, scores both sides and compares them.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use hopscope_eval::{
    Case, Ending, Limits, Model, Outcome, Plan, ReplayOptions, Selection, Story, ToolUse, check_expectations,
    check_tool_calls, check_tool_uses, judge, replay,
};
use hopscope_ingest::{Encoding, Signal};
use hopscope_model::{Origin, Run, SpanRef, Spend, Text, Timestamp, TraceId};
use hopscope_store::KeyRange;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::judging::JudgeRequest;
use super::recording::{self, is_erased, take_case};
use super::replay_spans::{Root, new_ids, original};
use super::spending::{Payer, charge};
use super::{detached, redacted, scores};
use crate::access::{Admin, Reader};
use crate::api::runs::{RunPath, find_run, open_run};
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;
use crate::pipeline::{self, Compression, Payload, read_run};
use crate::project::Project;

/// Keyed by `original/replay`. Each is the replay's report without its bodies, or null until it has one.
const REPLAYS: &str = "replays";

pub fn routes() -> ApiRouter {
    ApiRouter::new()
        .routes(routes!(get_run_case))
        .routes(routes!(list_replays))
        .routes(routes!(run_replay))
        .routes(routes!(start_program))
        .routes(routes!(get_replay))
}

/// Give `run` or `case`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ReplayRequest {
    /// A trace id, the start of one, or `last`. Alone, it means the agent that failed, else the one that answered.
    pub run: Option<String>,
    /// The run's agent to replay.
    pub agent: Option<String>,
    /// The run's invocation to replay, or one model call.
    pub span_id: Option<String>,
    /// A dataset's case.
    pub case: Option<Case>,
    /// By default the recorded model.
    pub model: Option<String>,
    /// Takes the place of the system prompt.
    pub prompt: Option<String>,
    /// Answer a tool call whose arguments are new with that tool's next recorded result.
    pub loose: bool,
    /// Go on although the case has `gaps`. Without it the answer is 409, and nothing is sent.
    pub force: bool,
    /// The model that scores both sides. By default `eval.judge`, if that is set.
    pub judge_model: Option<String>,
    /// Call no judge.
    pub no_judge: bool,
    /// Compare with this earlier `after`, and not with the recording.
    pub baseline: Option<Outcome>,
    pub limits: Limits,
    /// A program has done the replay, and only the report is wanted.
    pub program: Option<ProgramResult>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramResult {
    /// From `/api/replays/start`.
    pub root: SpanRef,
    /// Null to take the answer from its spans.
    pub output: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct ReplayReport {
    /// The replay's own run.
    pub trace_id: TraceId,
    pub case_id: String,
    /// What was replayed.
    pub source: Option<SpanRef>,
    pub agent: Option<Text>,
    pub time: Timestamp,
    /// Null if a program did the replay.
    pub model: Option<Text>,
    pub recorded_model: Option<Text>,
    pub ending: Ending,
    /// The tool call that the recording has no answer to.
    pub divergence: Option<ToolUse>,
    /// The recording, or the baseline.
    pub before: Outcome,
    pub after: Outcome,
    /// The gaps in the input, and other ways in which the replay was not like the original.
    pub caveats: Vec<String>,
    /// Why the replay fails as a test. Empty if it passes.
    pub regressions: Vec<String>,
    /// What it cost to judge both sides.
    pub judge_spend: Spend,
}

/// The replays of these runs, and theirs in turn.
pub fn replays_of(project: &Project, runs: &[TraceId]) -> hopscope_store::Result<Vec<TraceId>> {
    let any = project.store.documents(REPLAYS, &KeyRange { limit: Some(1), ..KeyRange::default() })?;
    let (mut found, mut unread) = (BTreeSet::new(), if any.is_empty() { Vec::new() } else { runs.to_vec() });
    while let Some(run) = unread.pop() {
        let links = project.store.documents(REPLAYS, &KeyRange { prefix: format!("{run}/"), ..KeyRange::default() })?;
        unread.extend(links.into_iter().filter_map(|link| link.run).filter(|replay| found.insert(*replay)));
    }
    Ok(found.into_iter().collect())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CaseParams {
    agent: Option<String>,
    /// An invocation, or one model call
    span_id: Option<String>,
}

/// What a replay would send, with whatever is missing from it. No model is called
#[utoipa::path(get, path = "/api/runs/{trace_id}/case", tag = "replay", params(RunPath, CaseParams), responses((status = 200, body = Case)))]
async fn get_run_case(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
    Query(params): Query<CaseParams>,
) -> ApiResult<Case> {
    blocking(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        take_case(&project, &run, params.agent.as_deref(), params.span_id.as_deref()).map(Json)
    })
    .await
}

/// Runs one agent or model call again, answering its tools from the recording
#[utoipa::path(post, path = "/api/replays", tag = "replay", request_body = ReplayRequest, responses((status = 200, body = ReplayReport)))]
async fn run_replay(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(request): Json<ReplayRequest>,
) -> ApiResult<ReplayReport> {
    detached(async move { Session::open(app, project, request).await?.report().await }).await.map(Json)
}

/// Opens a replay for a program to send its spans to. They go under the span that it returns
#[utoipa::path(post, path = "/api/replays/start", tag = "replay", request_body = ReplayRequest, responses((status = 200, body = SpanRef)))]
async fn start_program(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(request): Json<ReplayRequest>,
) -> ApiResult<SpanRef> {
    let session = Session::open(app, project, request).await?;
    let root = Root { case: &session.case, id: new_ids(), start: clock::now() };
    session.store(root.id.trace_id, root.of_program(None)).await?;
    Ok(Json(root.id))
}

/// A request that has been checked, before anything is sent.
struct Session {
    app: Arc<App>,
    project: Arc<Project>,
    request: ReplayRequest,
    case: Case,
    judge: Option<(Model, Plan)>,
}

impl Session {
    async fn open(app: Arc<App>, project: Arc<Project>, mut request: ReplayRequest) -> Result<Arc<Self>, ApiError> {
        blocking(move || {
            let case = match (request.case.take(), &request.run) {
                (Some(case), None) => case,
                (None, Some(run)) => take_case(
                    &project,
                    &open_run(&app, &project, run)?,
                    request.agent.as_deref(),
                    request.span_id.as_deref(),
                )?,
                _ => return Err(ApiError::invalid("give either run or case")),
            };
            case.validate().map_err(ApiError::invalid)?;
            if !case.gaps.is_empty() && !request.force {
                return Err(ApiError::new(
                    StatusCode::CONFLICT,
                    format!("nothing was sent: {}; force replays it anyway", case.gaps.join("; ")),
                ));
            }
            let wants_judge = !request.no_judge && (request.judge_model.is_some() || app.config.eval.judge.is_some());
            let judge = wants_judge
                .then(|| JudgeRequest { model: request.judge_model.clone(), ..JudgeRequest::default() }.resolve(&app));
            let judge = judge.transpose()?.map(|(model, plan)| (model, plan.for_cases()));
            let session = Self { app, project, request, case, judge };
            session.refuse_if_erased()?;
            Ok(Arc::new(session))
        })
        .await
    }

    fn refuse_if_erased(&self) -> Result<(), ApiError> {
        let run = original(&self.case);
        if is_erased(&self.project, run)? {
            Err(ApiError::new(StatusCode::GONE, format!("run {run} was erased")))
        } else {
            Ok(())
        }
    }

    fn key(&self, replay: TraceId) -> String {
        format!("{}/{replay}", original(&self.case))
    }

    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let session = self.clone();
        blocking(move || work(&session)).await
    }

    async fn store(self: &Arc<Self>, replay: TraceId, spans: Value) -> Result<Run, ApiError> {
        // The link comes first, so that there is never a replay that erasure cannot find.
        self.off_thread(move |it| {
            it.project.save(REPLAYS, &it.key(replay), Some(replay), &Value::Null)?;
            it.refuse_if_erased()
        })
        .await?;
        let unavailable =
            |refusal| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("the replay was not stored: {refusal}"));
        let body = spans.to_string();
        let reservation = self.app.intake.reserve(body.len()).await.map_err(unavailable)?;
        let (signal, encoding, compression) = (Signal::Traces, Encoding::Json, Compression::None);
        let payload = Payload { signal, encoding, compression, origin: Origin::Live, body: body.into(), reservation };
        pipeline::ingest(&self.app, &self.project, payload).await.map_err(unavailable)?;
        self.off_thread(move |it| open_run(&it.app, &it.project, &replay.to_string())).await
    }

    async fn report(self: Arc<Self>) -> Result<ReplayReport, ApiError> {
        let mut report = match self.request.program.clone() {
            Some(program) => self.collect(program).await?,
            None => self.drive().await?,
        };
        let mut calls = Vec::new();
        if self.request.baseline.is_none() {
            calls.extend(self.score(&mut report.before).await);
        }
        calls.extend(self.score(&mut report.after).await);
        self.off_thread(move |it| {
            report.before = it.request.baseline.clone().unwrap_or(report.before);
            report.judge_spend = charge(&it.app, &it.project, Payer::Request, &calls)?;
            report.regressions = it.request.limits.regressions(&report.before, &report.after);
            let report = redacted(&it.app, &report)?;
            it.project
                .annotate(report.trace_id, &report.after.scores.iter().map(scores::annotation).collect::<Vec<_>>())?;
            it.project.save(
                REPLAYS,
                &it.key(report.trace_id),
                Some(report.trace_id),
                &without_bodies(report.clone()),
            )?;
            Ok(report)
        })
        .await
    }

    async fn drive(self: &Arc<Self>) -> Result<ReplayReport, ApiError> {
        let (request, case) = (&self.request, &self.case);
        let name = request.model.as_deref().or(case.model.as_deref());
        let model =
            self.app.eval.model(name.ok_or_else(|| ApiError::invalid("no model was recorded, so name one"))?)?;
        let root = Root { case, id: new_ids(), start: clock::now() };
        let replay =
            replay(&model, case, ReplayOptions { prompt: request.prompt.as_deref(), loose: request.loose }).await;
        let run = self.store(root.id.trace_id, root.of_replay(&replay, &model.name)).await?;
        let after = Outcome {
            output: replay.output(),
            error: replay.error.clone(),
            tool_uses: replay
                .exchanges
                .iter()
                .flat_map(|exchange| &exchange.tool_uses)
                .map(|(_, used)| used.clone())
                .collect(),
            ..Outcome::of_calls(run.spans.iter().filter(|span| span.call.is_some()))
        };
        let mut report = self.compare(&run, case.recorded.clone(), after);
        for outcome in [&mut report.before, &mut report.after] {
            outcome.scores = Vec::from_iter(check_tool_uses(case, outcome, clock::now()));
        }
        report.caveats.extend(case.caveats.iter().chain(&replay.caveats).cloned());
        Ok(ReplayReport {
            model: Some(model.name),
            ending: replay.ending,
            divergence: replay.divergence(case).cloned(),
            ..report
        })
    }

    async fn collect(self: &Arc<Self>, program: ProgramResult) -> Result<ReplayReport, ApiError> {
        let id = program.root;
        let start = self.off_thread(move |it| {
            let run = read_run(&it.app, &it.project, id.trace_id)?
                .filter(|run| run.summary.replay_of == Some(original(&it.case)));
            let start = run.and_then(|run| {
                Some(run.summary.start_time + run.spans.iter().find(|span| span.span_id == id.span_id)?.start_ms)
            });
            start.ok_or_else(|| ApiError::not_found(format!("no replay {} of this case was started", id.trace_id)))
        });
        let root = Root { case: &self.case, id, start: start.await? };
        let run = self
            .store(
                id.trace_id,
                root.of_program(Some((clock::now(), program.output.as_deref(), program.error.as_deref()))),
            )
            .await?;
        self.off_thread(move |it| {
            let mut recording = recording::open(&it.project, &run)?;
            let after = Outcome {
                scores: check_tool_calls(&mut recording)?,
                error: program.error,
                ..Outcome::of_run(&mut recording)?
            };
            let before = it.case.recorded_run.as_ref().unwrap_or(&it.case.recorded);
            let mut report = it.compare(&run, Outcome { scores: Vec::new(), ..before.clone() }, after);
            if run.summary.span_count == 1 {
                report.caveats.push("the program sent no spans under TRACEPARENT, so its cost is unknown".into());
            }
            Ok(report)
        })
        .await
    }

    fn compare(&self, run: &Run, before: Outcome, after: Outcome) -> ReplayReport {
        ReplayReport {
            trace_id: run.summary.trace_id,
            case_id: self.case.id.clone(),
            source: self.case.source,
            agent: self.case.agent.clone(),
            time: run.summary.start_time,
            model: None,
            recorded_model: self.case.model.clone(),
            ending: if after.error.is_some() { Ending::Failed } else { Ending::Completed },
            divergence: None,
            caveats: self.case.gaps.clone(),
            regressions: Vec::new(),
            judge_spend: Spend::default(),
            before,
            after,
        }
    }

    /// An attempt that did not end is not scored on its output. Gives the judge's calls.
    async fn score(&self, outcome: &mut Outcome) -> Vec<hopscope_model::Call> {
        if outcome.error.is_some() || outcome.output.is_none() {
            return Vec::new();
        }
        outcome.scores.extend(check_expectations(&self.case, outcome, self.judge.is_some(), clock::now()));
        let Some((model, plan)) = &self.judge else { return Vec::new() };
        let judgement = judge(model, &Story::of_case(&self.case, outcome), plan, clock::now()).await;
        outcome.scores.extend(judgement.scores);
        judgement.calls
    }
}

/// Bodies stay in the two runs only, where thinning and expiry reach them.
fn without_bodies(mut report: ReplayReport) -> ReplayReport {
    for outcome in [&mut report.before, &mut report.after] {
        (outcome.output, outcome.tool_uses) = Default::default();
    }
    report.divergence.iter_mut().for_each(|used| used.arguments.clear());
    report
}

#[derive(Serialize, ToSchema)]
struct ReplayList {
    /// Newest first, without outputs and tool calls.
    replays: Vec<ReplayReport>,
}

/// A run's replays
#[utoipa::path(get, path = "/api/runs/{trace_id}/replays", tag = "replay", params(RunPath), responses((status = 200, body = ReplayList)))]
async fn list_replays(Reader(project): Reader, Path(path): Path<RunPath>) -> ApiResult<ReplayList> {
    blocking(move || {
        let range = KeyRange { prefix: format!("{}/", find_run(&project, &path.trace_id)?), ..KeyRange::default() };
        let mut replays: Vec<ReplayReport> =
            project.load_all(REPLAYS, &range)?.into_iter().filter_map(|(_, report)| report).collect();
        replays.sort_by_key(|replay| std::cmp::Reverse(replay.time));
        Ok(Json(ReplayList { replays }))
    })
    .await
}

/// A replay's report, with the outputs and tool calls that the two runs still hold
#[utoipa::path(get, path = "/api/replays/{trace_id}", tag = "replay", params(RunPath), responses((status = 200, body = ReplayReport)))]
async fn get_replay(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Path(path): Path<RunPath>,
) -> ApiResult<ReplayReport> {
    blocking(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        let id = run.summary.trace_id;
        let stored = run
            .summary
            .replay_of
            .map(|of| project.load::<Option<ReplayReport>>(REPLAYS, &format!("{of}/{id}")))
            .transpose()?;
        let mut report =
            stored.flatten().flatten().ok_or_else(|| ApiError::not_found(format!("run {id} is no finished replay")))?;
        let after = Outcome::of_run(&mut recording::open(&project, &run)?)?;
        if let Some(divergence) = &mut report.divergence
            && let Some(used) =
                after.tool_uses.iter().find(|used| used.tool == divergence.tool && used.result.is_none())
        {
            divergence.clone_from(used);
        }
        (report.after.output, report.after.tool_uses) = (after.output, after.tool_uses);
        if let Some(before) = recorded_side(&app, &project, &report)? {
            (report.before.output, report.before.tool_uses) = (before.output, before.tool_uses);
        }
        Ok(Json(report))
    })
    .await
}

fn recorded_side(app: &App, project: &Project, report: &ReplayReport) -> Result<Option<Outcome>, ApiError> {
    let Some(source) = report.source else { return Ok(None) };
    let Some(run) = read_run(app, project, source.trace_id)? else { return Ok(None) };
    let mut recording = recording::open(project, &run)?;
    let is_whole_run = report.case_id == source.trace_id.to_string();
    if is_whole_run && report.model.is_none() {
        return Outcome::of_run(&mut recording).map(Some);
    }
    let selection = if is_whole_run { Selection::Run } else { Selection::Span(source.span_id) };
    Ok(Case::take(&mut recording, selection)?.ok().map(|case| case.recorded))
}
