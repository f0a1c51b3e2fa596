//! What judging has cost. It is kept apart from the runs, so it is in none of their figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use hopscope_eval::BUILT_IN_JUDGES;
use hopscope_model::{Call, Money, Nanos, Spend, Timestamp};
use hopscope_store::{KeyRange, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::online;
use crate::access::Reader;
use crate::api::{ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;
use crate::project::Project;

/// By day, then by the process that spent it, so that servers do not overwrite each other's sums.
const LEDGER: &str = "judge_spend";
const DAYS_SHOWN: i64 = 30;
pub const DAY: Nanos = Nanos::seconds(86_400);

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(get_evaluation))
}

pub struct Ledger {
    process: u64,
    writing: Mutex<()>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { process: fastrand::u64(..), writing: Mutex::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Payer {
    Queue,
    Request,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct JudgeSpend {
    /// In UTC, as `2026-01-31`.
    pub day: String,
    /// By the queue. The daily cap applies to this.
    pub queued: Spend,
    /// By requests to judge one run or replay.
    pub requested: Spend,
}

fn day_of(time: Timestamp) -> String {
    jiff::Timestamp::from(time).strftime("%Y-%m-%d").to_string()
}

/// Prices the calls and adds them to the day's sum.
pub fn charge(app: &App, project: &Project, payer: Payer, calls: &[Call]) -> Result<Spend> {
    let (now, mut spend) = (clock::now(), Spend::default());
    for call in calls {
        let cost_usd = app.analyser.price(call, now);
        spend += Spend { llm_calls: 1, usage: call.usage, cost_usd, unpriced_calls: cost_usd.is_none().into() };
    }
    if !calls.is_empty() {
        let (ledger, day) = (&app.eval.ledger, day_of(now));
        let key = format!("{day}/{:016x}", ledger.process);
        let _writing = ledger.writing.lock();
        let mut entry = project.load(LEDGER, &key)?.unwrap_or(JudgeSpend { day, ..JudgeSpend::default() });
        *if payer == Payer::Queue { &mut entry.queued } else { &mut entry.requested } += spend;
        project.save(LEDGER, &key, None, &entry)?;
    }
    Ok(spend)
}

fn days_since(project: &Project, first: Timestamp) -> Result<Vec<JudgeSpend>> {
    let mut days: BTreeMap<String, JudgeSpend> = BTreeMap::new();
    for (_, entry) in
        project.load_all::<JudgeSpend>(LEDGER, &KeyRange { after: Some(day_of(first)), ..KeyRange::default() })?
    {
        let sum = days.entry(entry.day.clone()).or_insert(JudgeSpend { day: entry.day, ..JudgeSpend::default() });
        sum.queued += entry.queued;
        sum.requested += entry.requested;
    }
    Ok(days.into_values().collect())
}

/// Whether the queue has spent today's allowance, in all projects together.
pub fn is_capped(app: &App) -> Result<bool> {
    let mut today = Spend::default();
    for project in app.projects() {
        days_since(&project, clock::now())?.into_iter().for_each(|day| today += day.queued);
    }
    Ok(today.cost_usd.unwrap_or_default() >= app.config.eval.daily_usd
        || today.llm_calls >= app.config.eval.daily_calls)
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
            queued: online::waiting(&project)?,
            daily_usd: settings.daily_usd,
            capped: is_capped(&app)?,
            spend: days_since(&project, clock::now() - Nanos(DAY.0 * (DAYS_SHOWN - 1)))?,
        }))
    })
    .await
}
