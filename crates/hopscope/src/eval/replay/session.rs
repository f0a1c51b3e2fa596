//! Replays a case, stores the replay as a run, scores both sides and compares them.

use std::sync::Arc;

use axum::http::StatusCode;
use hopscope_eval::{
    Case, Ending, Model, Outcome, Plan, ReplayOptions, Story, check_expectations, check_tool_calls, check_tool_uses,
    judge, replay,
};
use hopscope_ingest::{Encoding, Signal};
use hopscope_model::{Origin, Run, SpanRef, Spend, TraceId};
use serde_json::Value;

use super::report::{self, ReplayReport};
use super::request::{ProgramResult, ReplayRequest};
use super::spans::{Root, new_ids, original};
use crate::api::runs::open_run;
use crate::api::{ApiError, ReadTurn, blocking};
use crate::app::App;
use crate::clock;
use crate::eval::judging::JudgeRequest;
use crate::eval::judging::spending::{Payer, charge};
use crate::eval::recording::{self, is_erased, take_case};
use crate::eval::{redacted, scores};
use crate::pipeline::{self, Compression, Payload, read_run};
use crate::project::Project;

/// A request that has been checked, before anything is sent.
pub struct Session {
    app: Arc<App>,
    project: Arc<Project>,
    request: ReplayRequest,
    case: Case,
    judge: Option<(Model, Plan)>,
}

impl Session {
    pub async fn open(app: Arc<App>, project: Arc<Project>, mut request: ReplayRequest) -> Result<Arc<Self>, ApiError> {
        let turn = ReadTurn::take(&app).await?;
        turn.spend(move || {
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

    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let session = self.clone();
        blocking(move || work(&session)).await
    }

    /// Reads the replay's own run, which may have been paid for.
    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        replay: TraceId,
        work: impl FnOnce(&Self, Run) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (turn, it) = (ReadTurn::wait(&self.app).await?, self.clone());
        turn.spend(move || work(&it, open_run(&it.app, &it.project, &replay.to_string())?)).await
    }

    async fn store(self: &Arc<Self>, replay: TraceId, spans: Value) -> Result<(), ApiError> {
        // The link comes first, so that there is never a replay that erasure cannot find.
        self.off_thread(move |it| {
            report::save(&it.project, original(&it.case), replay, None)?;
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
        Ok(())
    }

    /// Stores the root that a program's spans go under.
    pub async fn start_program(self: Arc<Self>) -> Result<SpanRef, ApiError> {
        let root = Root { case: &self.case, id: new_ids(), start: clock::now() };
        self.store(root.id.trace_id, root.of_program(None)).await?;
        Ok(root.id)
    }

    pub async fn report(self: Arc<Self>) -> Result<ReplayReport, ApiError> {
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
            report::save(&it.project, original(&it.case), report.trace_id, Some(&report))?;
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
        self.store(root.id.trace_id, root.of_replay(&replay, &model.name)).await?;
        // It has a span for each exchange, so it is small.
        let run = self.read(root.id.trace_id, |_, run| Ok(run)).await?;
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
        let (turn, it) = (ReadTurn::wait(&self.app).await?, self.clone());
        let start = turn.spend(move || {
            let run = read_run(&it.app, &it.project, id.trace_id)?
                .filter(|run| run.summary.replay_of == Some(original(&it.case)));
            let start = run.and_then(|run| {
                Some(run.summary.start_time + run.spans.iter().find(|span| span.span_id == id.span_id)?.start_ms)
            });
            start.ok_or_else(|| ApiError::not_found(format!("no replay {} of this case was started", id.trace_id)))
        });
        let root = Root { case: &self.case, id, start: start.await? };
        self.store(
            id.trace_id,
            root.of_program(Some((clock::now(), program.output.as_deref(), program.error.as_deref()))),
        )
        .await?;
        self.read(id.trace_id, move |it, run| {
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
