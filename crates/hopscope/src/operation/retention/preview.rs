//! The dry run: what a policy would remove from a project as it is now.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use foldhash::HashSet;
use hopscope_model::Nanos;
use hopscope_store::{ChangeCursor, Result, RunSize};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::rules::{Candidate, Rule, Rules, Verdict, candidates};
use super::settings::Policy;
use crate::access::Reader;
use crate::api::{ApiError, ApiResult, ApiRouter, blocking};
use crate::app::App;
use crate::clock;
use crate::project::Project;
use crate::sampling::Share;

const PARTS_PER_LOOK: usize = 5000;

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(preview_retention))
}

/// Settings to try in place of the server's own.
#[derive(clap::Args, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Trial {
    /// Try this bodies.sample, from 0 to 1
    #[arg(long, value_name = "SHARE")]
    sample: Option<f64>,
    /// Try this bodies.grace, such as 1h
    #[arg(long, value_name = "PERIOD")]
    grace: Option<String>,
    /// Try this bodies.max_age, such as 30d
    #[arg(long, value_name = "PERIOD")]
    bodies_max_age: Option<String>,
    /// Try this retention.max_age, such as 365d
    #[arg(long, value_name = "PERIOD")]
    max_age: Option<String>,
    /// Try this retention.max_disk_mb
    #[arg(long, value_name = "MB")]
    #[param(value_type = Option<u32>)]
    max_disk_mb: Option<NonZeroU32>,
}

impl Trial {
    fn over(self, policy: Policy) -> Result<Policy, ApiError> {
        let period =
            |text: Option<String>| text.map(|text| text.parse::<Nanos>().map_err(ApiError::invalid)).transpose();
        let sample = self.sample.map(Share::try_from).transpose().map_err(ApiError::invalid)?;
        Ok(Policy {
            sample: sample.unwrap_or(policy.sample),
            grace: period(self.grace)?.unwrap_or(policy.grace),
            bodies_max_age: period(self.bodies_max_age)?.or(policy.bodies_max_age),
            max_age: period(self.max_age)?.or(policy.max_age),
            max_disk_mb: self.max_disk_mb.or(policy.max_disk_mb),
            ..policy
        })
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct RetentionPreview {
    /// Every run of the project, of any class.
    pub stored: RunAmount,
    /// The runs that would go whole.
    pub expired: RunAmount,
    /// The runs that would lose their bodies.
    pub thinned: RunAmount,
    /// The runs that sampling would take the bodies of once their grace period is over.
    pub thinned_later: RunAmount,
    /// The size of the project's files, indexes included.
    pub disk_bytes: u64,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct RunAmount {
    /// How many runs.
    pub runs: u64,
    /// Compressed, and without indexes.
    pub bytes: u64,
}

impl RunAmount {
    fn add(&mut self, bytes: u64) {
        self.runs += u64::from(bytes > 0);
        self.bytes += bytes;
    }
}

/// What sampling and retention would remove; it removes nothing, and reads every run
#[utoipa::path(get, path = "/api/retention", tag = "operation", params(Trial), responses((status = 200, body = RetentionPreview)))]
async fn preview_retention(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(trial): Query<Trial>,
) -> ApiResult<RetentionPreview> {
    let policy = trial.over(Policy::of(&app.config, &project.name))?;
    blocking(move || Ok(Json(preview(&app, &project, &policy)?))).await
}

struct Fate {
    size: RunSize,
    /// The rule that takes the run or its bodies now.
    rule: Option<Rule>,
    may_make_room: bool,
    sampled_later: bool,
}

impl Fate {
    fn is_sampled(&self) -> bool {
        self.rule.map_or(self.sampled_later, |rule| rule == Rule::Sample)
    }
}

fn preview(app: &App, project: &Project, policy: &Policy) -> Result<RetentionPreview> {
    let mut preview = RetentionPreview { disk_bytes: project.store.disk_bytes()?, ..RetentionPreview::default() };
    let mut fates = fates(app, project, policy)?;
    let freed = |fate: &Fate| fate.rule.map_or(0, |rule| rule.frees(fate.size));
    let mut excess = policy.excess(preview.disk_bytes.saturating_sub(fates.iter().map(freed).sum()));
    for rule in [Rule::BodiesForRoom, Rule::RunsForRoom] {
        for fate in fates.iter_mut().filter(|fate| fate.may_make_room) {
            let gain = rule.frees(fate.size).saturating_sub(freed(fate));
            if excess > 0 && gain > 0 {
                (fate.rule, excess) = (Some(rule), excess.saturating_sub(gain));
            }
        }
    }
    for fate in &fates {
        preview.stored.add(fate.size.body_bytes + fate.size.metadata_bytes);
        match fate.rule {
            Some(rule) if rule.takes_whole_runs() => preview.expired.add(freed(fate)),
            Some(_) => preview.thinned.add(freed(fate)),
            None if fate.sampled_later => preview.thinned_later.add(fate.size.body_bytes),
            None => {}
        }
    }
    Ok(preview)
}

/// In order of arrival.
fn fates(app: &App, project: &Project, policy: &Policy) -> Result<Vec<Fate>> {
    let (rules, now) = (Rules::load(app, project, policy)?, clock::now());
    let fate = |run: &Candidate, size: RunSize| {
        let is_due = |rule: Rule| rule.age(policy).is_some_and(|age| run.received + age <= now);
        let applies = |rule: Rule| rule.age(policy).is_some() && rule.frees(size) > 0;
        let takes = |rule| applies(rule) && rules.verdict(rule, run) == Verdict::Remove;
        Fate {
            size,
            rule: super::BY_AGE.into_iter().find(|rule| is_due(*rule) && takes(*rule)),
            may_make_room: takes(Rule::RunsForRoom),
            sampled_later: !is_due(Rule::Sample) && takes(Rule::Sample),
        }
    };
    let (mut cursor, mut more) = (ChangeCursor::default(), true);
    let (mut seen, mut fates) = (HashSet::default(), Vec::new());
    while more && !app.is_stopping() {
        let mut changes = project.store.changes(cursor, PARTS_PER_LOOK)?;
        (cursor, more) = (changes.cursor, changes.more);
        changes.runs.retain(|run| seen.insert(*run));
        let mut runs = candidates(project, &changes.runs)?;
        let sizes = project.store.run_sizes(&runs.iter().map(|run| run.id).collect::<Vec<_>>())?;
        // A record says all that matters, except whether a low score saves its run from sampling.
        let sized = runs.iter_mut().zip(&sizes);
        let in_doubt = sized.filter(|(run, size)| run.recorded_spans.is_none() || fate(run, **size).is_sampled());
        rules.read(in_doubt.map(|(run, _)| run))?;
        fates.extend(runs.iter().zip(sizes).map(|(run, size)| fate(run, size)));
    }
    Ok(fates)
}
