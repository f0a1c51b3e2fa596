//! How judging is set up, and how it is going.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use hopscope_eval::BUILT_IN_JUDGES;
use hopscope_model::{Money, Nanos};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::queue;
use super::spending::{DAY, JudgeSpend, days_since, is_capped};
use crate::access::Reader;
use crate::api::{ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;

const DAYS_SHOWN: i64 = 30;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_evaluation))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EvaluationStatus {
    /// The model that judges when none is named.
    pub judge: Option<String>,
    /// The models in the config. Others can be named too, if the server has their provider's key.
    pub models: Vec<String>,
    /// The built-in judges, then the rubrics.
    pub judges: Vec<String>,
    /// How many rules judge runs as they finish.
    pub online_rules: usize,
    /// Runs that wait to be judged, counted up to 10,000.
    pub queued: usize,
    pub daily_usd: Money,
    /// The queue has spent today's allowance, and waits for midnight UTC.
    pub capped: bool,
    /// The last 30 days on which the judge was called, oldest first.
    pub spend: Vec<JudgeSpend>,
}

/// The judges and models on offer, the queue, and what judging has cost
#[utoipa::path(get, path = "/api/evaluation", tag = "evaluation", responses((status = 200, body = EvaluationStatus)))]
async fn get_evaluation(State(app): State<Arc<App>>, Reader(project): Reader) -> ApiResult<EvaluationStatus> {
    blocking(move || {
        let settings = &app.config.eval;
        Ok(Json(EvaluationStatus {
            judge: settings.judge.clone(),
            models: settings.models.keys().cloned().collect(),
            judges: BUILT_IN_JUDGES.map(String::from).into_iter().chain(settings.rubrics.keys().cloned()).collect(),
            online_rules: settings.online.len(),
            queued: queue::length(&project)?,
            daily_usd: settings.daily_usd,
            capped: is_capped(&app)?,
            spend: days_since(&project, clock::now() - Nanos(DAY.0 * (DAYS_SHOWN - 1)))?,
        }))
    })
    .await
}
