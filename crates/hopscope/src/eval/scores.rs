//! Scores from people and other programs.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use hopscope_eval::THUMBS;
use hopscope_model::{Annotation, Remark, Run, Score, ScoreSource, ScoreTarget, Text};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::agreement;
use crate::access::{Admin, Ingester};
use crate::api::runs::{RunPath, open_run};
use crate::api::spans::find_span;
use crate::api::{ApiError, ApiResult, ApiRouter, ReadTurn};
use crate::app::App;
use crate::clock;

const LONGEST_NAME: usize = 100;
const LONGEST_REASON: usize = 10_000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(add_score, withdraw_score))
}

/// Each person and program has a say of its own. A judge's verdict replaces that of any other model.
pub fn key(score: &Score) -> Text {
    let author = score.author.as_ref().filter(|_| score.source != ScoreSource::Judge);
    serde_json::json!([score.source, score.name, author, score.target, score.span_id]).to_string().into()
}

pub fn annotation(score: &Score) -> Annotation {
    Annotation { key: key(score), at: clock::now(), remark: Remark::Score(score.clone()) }
}

/// It replaces the score that has the same name, source, author and target.
#[derive(Default, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NewScore {
    /// `thumbs` is 1 for up and 0 for down. `overall` counts towards the run's own score.
    pub name: String,
    pub value: Option<f64>,
    pub label: Option<String>,
    /// A note, such as what went wrong.
    pub reason: Option<String>,
    /// `person` or, by default, `external`.
    pub source: Option<ScoreSource>,
    pub author: Option<String>,
    /// The span that it is about, if not the whole run.
    pub span_id: Option<String>,
    /// It is about the conversation up to and including the run.
    pub thread: Option<bool>,
}

impl NewScore {
    fn for_run(self, app: &App, run: &Run) -> Result<Score, ApiError> {
        let short = [("name", Some(&self.name)), ("label", self.label.as_ref()), ("author", self.author.as_ref())];
        let limits = short.map(|(field, text)| (field, text, LONGEST_NAME)).into_iter().chain([(
            "reason",
            self.reason.as_ref(),
            LONGEST_REASON,
        )]);
        for (field, text, most) in limits {
            if text.is_some_and(|text| !(1..=most).contains(&text.chars().count())) {
                return Err(ApiError::invalid(format!("a score's {field} has 1 to {most} characters")));
            }
        }
        let source = self.source.unwrap_or(ScoreSource::External);
        if !matches!(source, ScoreSource::Person | ScoreSource::External) {
            return Err(ApiError::invalid("a score's source is person or external"));
        }
        let span_id = self.span_id.map(|span| find_span(run, &span).map(|span| span.span_id)).transpose()?;
        let target = match (span_id, self.thread == Some(true)) {
            (Some(_), true) => return Err(ApiError::invalid("a score is about a span or a thread, not both")),
            (None, true) if run.summary.thread.is_none() => return Err(ApiError::invalid("the run is in no thread")),
            (None, true) => ScoreTarget::Thread,
            (Some(_), false) => ScoreTarget::Span,
            (None, false) => ScoreTarget::Run,
        };
        let clean = |text: String| app.decoder.redact(&text).into_owned();
        Ok(Score {
            name: clean(self.name).into(),
            value: self.value,
            label: self.label.map(clean).map(Text::from),
            reason: self.reason.map(clean),
            author: self.author.map(clean).map(Text::from),
            time: clock::now(),
            source,
            target,
            span_id,
        })
    }
}

/// Scores a run, one of its spans or its thread
#[utoipa::path(post, path = "/api/runs/{trace_id}/scores", tag = "evaluation", params(RunPath), request_body = NewScore, responses((status = 200, body = Score)))]
async fn add_score(
    State(app): State<Arc<App>>,
    Ingester(project): Ingester,
    Path(path): Path<RunPath>,
    Json(new): Json<NewScore>,
) -> ApiResult<Score> {
    if new.value.is_none() && new.label.is_none() && new.reason.is_none() {
        return Err(ApiError::invalid("a score needs a value, a label or a reason"));
    }
    if new.name == THUMBS && new.value.is_some_and(|value| value != 0.0 && value != 1.0) {
        return Err(ApiError::invalid("thumbs is 1 for up or 0 for down"));
    }
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        let (score, id) = (new.for_run(&app, &run)?, run.summary.trace_id);
        if score.source == ScoreSource::Person {
            agreement::note_review(&project, &run.summary)?;
        }
        project.annotate(id, &[annotation(&score)])?;
        Ok(Json(score))
    })
    .await
}

/// Takes back the score that has this name, source, author and target
#[utoipa::path(delete, path = "/api/runs/{trace_id}/scores", tag = "evaluation", params(RunPath, NewScore), responses((status = 204)))]
async fn withdraw_score(
    State(app): State<Arc<App>>,
    Admin(project): Admin,
    Path(path): Path<RunPath>,
    Query(named): Query<NewScore>,
) -> Result<StatusCode, ApiError> {
    let turn = ReadTurn::take(&app).await?;
    turn.spend(move || {
        let run = open_run(&app, &project, &path.trace_id)?;
        let named = named.for_run(&app, &run)?;
        if run.scores.iter().all(|score| key(score) != key(&named)) {
            return Err(ApiError::not_found(format!(
                "the run has no score {:?} from that source and author",
                named.name
            )));
        }
        project.annotate(run.summary.trace_id, &[Annotation { remark: Remark::Withdrawn, ..annotation(&named) }])?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
