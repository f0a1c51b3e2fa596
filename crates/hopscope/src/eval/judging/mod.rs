//! Judging a stored run, and keeping the verdicts with it.

pub mod queue;
pub mod spending;
pub mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use foldhash::HashMap;
use hopscope_eval::{Model, Plan, Rubric, Story, judge};
use hopscope_model::filter::Test;
use hopscope_model::{Annotation, Filter, Finding, Remark, Run, RunStatus, Score, SpanId, Spend, Text, TraceId};
use hopscope_store::ListQuery;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use self::spending::{Payer, charge};
use super::{detached, recording, scores};
use crate::access::Admin;
use crate::api::runs::{RunPath, open_run, page_size};
use crate::api::{ApiError, ApiResult, ApiRouter, ReadTurn, blocking, parse_filter};
use crate::app::App;
use crate::pipeline::read_run;
use crate::project::Project;
use crate::{clock, search};

const EARLIER_RUNS: usize = 20;
const DRIFT_KEY: &str = "judge/goal_drift";

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(judge_run)).routes(routes!(queue_judging)).merge(status::routes())
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct JudgeRequest {
    /// A model of the config, or a provider's. By default `eval.judge`.
    pub model: Option<String>,
    /// Of `quality`, `goal`, `thread`, `agents`, `drift` and the rubrics. By default all that apply.
    pub judges: Vec<String>,
    /// Rubrics for this request only, by name. They are asked as well as `judges`.
    pub rubrics: BTreeMap<String, Rubric>,
}

impl JudgeRequest {
    pub fn resolve(&self, app: &App) -> Result<(Model, Plan), ApiError> {
        let settings = &app.config.eval;
        let model = self.model.as_ref().or(settings.judge.as_ref());
        let model = model
            .ok_or_else(|| ApiError::invalid("name a model to judge with, or set eval.judge in the server's config"))?;
        let rubrics = settings.rubrics.clone().into_iter().chain(self.rubrics.clone()).collect();
        let mut names = self.judges.clone();
        if !names.is_empty() {
            names.extend(self.rubrics.keys().cloned());
        }
        let plan = Plan::new(&names, &rubrics).map_err(ApiError::invalid)?;
        Ok((app.eval.model(model)?, plan))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JudgeReport {
    pub trace_id: TraceId,
    /// One that could not be judged has no value, and a reason that starts with "not judged, because".
    pub scores: Vec<Score>,
    /// The name of the agent that each judged span is, by span id.
    pub agents: BTreeMap<String, Text>,
    pub goal_drift: Option<Finding>,
    /// The judge's own cost. It is no part of the run's.
    pub spend: Spend,
    /// The judges that failed for a reason that may pass, such as a rate limit.
    pub worth_retrying: Vec<String>,
}

/// Has a model judge a run, and keeps the scores
#[utoipa::path(post, path = "/api/runs/{trace_id}/judge", tag = "evaluation", params(RunPath), request_body = JudgeRequest, responses((status = 200, body = JudgeReport)))]
async fn judge_run(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(path): Path<RunPath>,
    Json(request): Json<JudgeRequest>,
) -> ApiResult<JudgeReport> {
    detached(judge_stored(app, project, path.trace_id, request, Payer::Request)).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct QueueRequest {
    /// A filter.
    q: String,
    /// The newest so many; up to 1,000, and 50 by default.
    limit: Option<usize>,
    #[serde(default)]
    judge: JudgeRequest,
}

#[derive(Serialize, ToSchema)]
struct Queued {
    queued: usize,
}

/// Puts the finished runs that match a filter in the queue for judging, under its daily cap
#[utoipa::path(post, path = "/api/judge", tag = "evaluation", request_body = QueueRequest, responses((status = 200, body = Queued)))]
async fn queue_judging(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Json(request): Json<QueueRequest>,
) -> ApiResult<Queued> {
    let query =
        ListQuery { filter: parse_filter(Some(&request.q))?, limit: page_size(request.limit)?, ..ListQuery::default() };
    blocking(move || {
        request.judge.resolve(&app)?;
        let listed = search::list(&project, query)?.runs.into_iter().map(|run| run.summary);
        let runs: Vec<TraceId> =
            listed.filter(|run| run.status != RunStatus::Running).map(|run| run.trace_id).collect();
        queue::add_runs(&app, &project, &runs, &request.judge)?;
        Ok(Json(Queued { queued: runs.len() }))
    })
    .await
}

/// What is kept of a run while the model is asked, since the run itself goes with its turn.
struct Subject {
    trace_id: TraceId,
    scores: Vec<Score>,
    agents: HashMap<SpanId, Text>,
}

impl Subject {
    fn of(run: Run) -> Self {
        let agents = run.spans.into_iter().filter_map(|span| Some((span.span_id, span.agent?))).collect();
        Self { trace_id: run.summary.trace_id, scores: run.scores, agents }
    }
}

async fn judge_stored(
    app: Arc<App>,
    project: Arc<Project>,
    run: String,
    request: JudgeRequest,
    payer: Payer,
) -> Result<JudgeReport, ApiError> {
    let turn = match payer {
        Payer::Request => ReadTurn::take(&app).await?,
        Payer::Queue => ReadTurn::wait(&app).await?,
    };
    let prepare = {
        let (app, project) = (app.clone(), project.clone());
        move || {
            let (model, plan) = request.resolve(&app)?;
            let run = open_run(&app, &project, &run)?;
            let story = tell(&app, &project, &run, &plan)?;
            Ok((model, plan, story, Subject::of(run)))
        }
    };
    let (model, plan, story, subject) = turn.spend(prepare).await?;
    let judgement = judge(&model, &story, &plan, clock::now()).await;
    blocking(move || {
        let spend = charge(&app, &project, payer, &judgement.calls)?;
        let scores = super::redacted(&app, &judgement.scores)?;
        let mut annotations = annotations(&subject.scores, &scores);
        annotations.extend(judgement.drift.clone().map(|finding| Annotation {
            key: DRIFT_KEY.into(),
            at: clock::now(),
            remark: finding.map_or(Remark::Withdrawn, Remark::Finding),
        }));
        if !annotations.is_empty() {
            project.annotate(subject.trace_id, &annotations)?;
        }
        let judged = scores.iter().filter_map(|score| subject.agents.get_key_value(&score.span_id?));
        Ok(JudgeReport {
            trace_id: subject.trace_id,
            agents: judged.map(|(span, agent)| (span.to_string(), agent.clone())).collect(),
            goal_drift: judgement.drift.flatten(),
            worth_retrying: judgement.worth_retrying,
            scores,
            spend,
        })
    })
    .await
}

/// A failure to judge does not take the place of an earlier verdict.
fn annotations(earlier: &[Score], scores: &[Score]) -> Vec<Annotation> {
    let has_verdict =
        |new: &Score| earlier.iter().any(|old| old.value.is_some() && scores::key(old) == scores::key(new));
    scores.iter().filter(|score| score.value.is_some() || !has_verdict(score)).map(scores::annotation).collect()
}

fn tell(app: &App, project: &Project, run: &Run, plan: &Plan) -> Result<Story, ApiError> {
    let summary = &run.summary;
    if summary.status == RunStatus::Running {
        return Err(ApiError::new(StatusCode::CONFLICT, format!("run {} is still running", summary.trace_id)));
    }
    let mut story = Story::of_run(&mut recording::open(project, run)?)?;
    if let Some(thread) = summary.thread.clone().filter(|_| plan.reads_thread()) {
        let filter = Filter::default().and(Test::Thread(thread)).and(Test::Until(summary.start_time));
        for earlier in
            project.store.list(&ListQuery { filter, limit: EARLIER_RUNS, ..ListQuery::default() })?.runs.iter().rev()
        {
            if let Some(earlier) = read_run(app, project, earlier.trace_id)? {
                story.add_earlier(&mut recording::open(project, &earlier)?)?;
            }
        }
    }
    Ok(story)
}
