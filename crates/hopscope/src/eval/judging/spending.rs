//! What judging has cost. It is kept apart from the runs, so it is in none of their figures.

use std::collections::BTreeMap;

use hopscope_model::{Call, Nanos, Spend, Timestamp};
use hopscope_store::{KeyRange, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::clock;
use crate::project::Project;

/// By day, then by the process that spent it, so that servers do not overwrite each other's sums.
const LEDGER: &str = "judge_spend";
pub const DAY: Nanos = Nanos::seconds(86_400);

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

pub fn days_since(project: &Project, first: Timestamp) -> Result<Vec<JudgeSpend>> {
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
