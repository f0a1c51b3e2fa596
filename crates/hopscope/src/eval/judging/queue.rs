//! The durable queue of runs to judge, and the worker that empties it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hopscope_eval::{OVERALL, not_judged};
use hopscope_model::{Filter, Nanos, Timestamp, TraceId, stable_hash};
use hopscope_store::{Document, KeyRange, Result};
use serde::{Deserialize, Serialize};

use super::spending::{DAY, Payer, is_capped};
use super::{JudgeRequest, annotations, judge_stored};
use crate::api::{ApiError, ReadTurn, blocking};
use crate::app::App;
use crate::pipeline::{Background, RunUpdate, read_run};
use crate::project::{Project, document};
use crate::{clock, search};

/// Keys start with the time at which the job is due.
const QUEUE: &str = "judge_queue";
const FIRST_RETRY: Nanos = Nanos::seconds(5);
/// With each wait four times the last, these span two hours.
const MAX_ATTEMPTS: u32 = 7;
const LONGEST_WAIT: Nanos = Nanos(2 * DAY.0);
const CAPPED_PAUSE: Duration = Duration::from_secs(60);
/// Nothing rings when another server queues a run.
const SHARED_PAUSE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const MAX_COUNTED: usize = 10_000;
const EXPIRED_PER_LOOK: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
struct Job {
    run: TraceId,
    request: JudgeRequest,
    /// Phrases that the run must have, or must not, each with whether it is negated.
    phrases: Vec<(String, bool)>,
    due: Timestamp,
    attempts: u32,
}

impl Job {
    /// The same job has the same key, so hearing of a run twice queues it once.
    fn key(&self) -> String {
        let asked = serde_json::to_vec(&(&self.request, &self.phrases)).unwrap_or_default();
        format!("{:020}/{}/{:016x}", self.due.0, self.run, stable_hash(asked))
    }

    /// The job that asks only these judges again, if there are any and it has attempts left.
    fn retry(mut self, judges: Vec<String>) -> Option<Self> {
        if judges.is_empty() || self.attempts + 1 >= MAX_ATTEMPTS {
            return None;
        }
        self.request.rubrics.retain(|name, _| judges.contains(name));
        self.request.judges = judges;
        let due = clock::now() + Nanos(FIRST_RETRY.0 << (2 * self.attempts));
        Some(Self { due, attempts: self.attempts + 1, ..self })
    }

    fn document(&self) -> Result<Document> {
        document(&self.key(), Some(self.run), self)
    }
}

pub fn observe(app: &App, project: &Project, updates: &[RunUpdate]) -> Result<()> {
    let mut jobs = Vec::new();
    for rule in &app.config.eval.online {
        let Ok(filter) = Filter::parse(&rule.filter.0, clock::now()) else { continue };
        for record in
            updates.iter().filter(|update| update.live && update.has_just_settled()).map(|update| &update.record)
        {
            let run = record.run.summary.trace_id;
            if rule.sample.includes(run) && record.run.summary.replay_of.is_none() && filter.matches(&record.run) {
                let request =
                    JudgeRequest { model: rule.model.clone(), judges: rule.judges.clone(), ..JudgeRequest::default() };
                let phrases = filter.phrases().map(|(phrase, negated)| (phrase.into(), negated)).collect();
                jobs.push(Job { run, request, phrases, due: record.state.received, attempts: 0 });
            }
        }
    }
    add(app, project, &jobs)
}

pub fn add_runs(app: &App, project: &Project, runs: &[TraceId], request: &JudgeRequest) -> Result<()> {
    let job = |run: &TraceId| Job {
        run: *run,
        request: request.clone(),
        phrases: Vec::new(),
        due: clock::now(),
        attempts: 0,
    };
    add(app, project, &runs.iter().map(job).collect::<Vec<_>>())
}

fn add(app: &App, project: &Project, jobs: &[Job]) -> Result<()> {
    if !jobs.is_empty() {
        project.store.put_documents(QUEUE, &jobs.iter().map(Job::document).collect::<Result<Vec<_>>>()?)?;
        app.eval.judging.ring();
    }
    Ok(())
}

pub fn length(project: &Project) -> Result<usize> {
    Ok(project.store.documents(QUEUE, &KeyRange { limit: Some(MAX_COUNTED), ..KeyRange::default() })?.len())
}

/// The runs that wait for a judge.
pub fn unjudged_runs(project: &Project) -> Result<BTreeSet<TraceId>> {
    Ok(project.store.documents(QUEUE, &KeyRange::default())?.into_iter().filter_map(|job| job.run).collect())
}

/// The jobs that are due first, in any project.
fn first_jobs(app: &App, limit: usize) -> Result<Vec<(Arc<Project>, String, Job)>> {
    let mut jobs = Vec::new();
    for project in app.projects() {
        let first = project.load_all::<Job>(QUEUE, &KeyRange { limit: Some(limit), ..KeyRange::default() })?;
        jobs.extend(first.into_iter().map(|(key, job)| (project.clone(), key, job)));
    }
    jobs.sort_by_key(|(_, _, job)| job.due);
    Ok(jobs)
}

pub fn start(app: &Arc<App>) {
    let runtime = tokio::runtime::Handle::current();
    Background::spawn(app, "judging", app.eval.judging.clone(), move |app| {
        // A job that is cut short stays in the queue.
        let pause = runtime.block_on(async {
            tokio::select! {
                () = app.until_stopping() => Ok(None),
                pause = drain(app) => pause,
            }
        })?;
        Ok(pause.into_iter().chain(app.backend.is_shared().then_some(SHARED_PAUSE)).min())
    });
}

/// Works until nothing is due, and says how long it is until something will be.
async fn drain(app: &Arc<App>) -> anyhow::Result<Option<Duration>> {
    let concurrency = usize::from(app.config.eval.concurrency.get());
    let (mut running, mut taken) = (FuturesUnordered::new(), HashSet::new());
    loop {
        let (jobs, now) = (first_jobs(app, concurrency + 1)?, clock::now());
        let may_start = !jobs.is_empty() && app.background.is_leader() && !is_capped(app)?;
        for (project, key, job) in jobs.iter().filter(|(_, _, job)| may_start && job.due <= now) {
            let place = (project.name.clone(), key.clone());
            if running.len() < concurrency && taken.insert(place.clone()) {
                let work = attempt(app.clone(), project.clone(), key.clone(), job.clone());
                running.push(async move { work.await.map(|()| place) });
            }
        }
        // The bell is not heard from here, so a slow model must not keep new jobs from the free places.
        let Ok(finished) = tokio::time::timeout(LOOK_EVERY, running.next()).await else { continue };
        match (finished, jobs.first()) {
            (Some(done), _) => drop(taken.remove(&done?)),
            (None, None) => return Ok(None),
            (None, Some((_, _, next))) if may_start => return Ok(Some((next.due - now).to_std())),
            (None, Some(_)) => return Ok(Some(if expire(app).await? { Duration::ZERO } else { CAPPED_PAUSE })),
        }
    }
}

async fn attempt(app: Arc<App>, project: Arc<Project>, key: String, job: Job) -> Result<(), ApiError> {
    let again = match judge_if_matching(&app, &project, &job).await {
        Ok(unfinished) => job.retry(unfinished),
        Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => return Err(error),
        Err(error) => give_up(&app, &project, job.run, error.message).await.map(|()| None)?,
    };
    blocking(move || {
        add(&app, &project, again.as_slice())?;
        Ok(project.store.delete_documents(QUEUE, &[key])?)
    })
    .await
}

/// Gives the judges that are worth retrying.
async fn judge_if_matching(app: &Arc<App>, project: &Arc<Project>, job: &Job) -> Result<Vec<String>, ApiError> {
    if !job.phrases.is_empty() {
        let (project, run, phrases) = (project.clone(), job.run, job.phrases.clone());
        let find = move || {
            let phrases = phrases.iter().map(|(phrase, negated)| (phrase.as_str(), *negated));
            Ok(search::find_phrases(&project, run, phrases)?)
        };
        if ReadTurn::wait(app).await?.spend(find).await?.is_none() {
            return Ok(Vec::new());
        }
    }
    let judging = judge_stored(app.clone(), project.clone(), job.run.to_string(), job.request.clone(), Payer::Queue);
    Ok(judging.await?.worth_retrying)
}

/// Keeps the queue from growing for ever under a cap that is always reached. True if it took any job out.
async fn expire(app: &Arc<App>) -> Result<bool, ApiError> {
    let mut old = first_jobs(app, EXPIRED_PER_LOOK)?;
    old.retain(|(_, _, job)| clock::now() - job.due > LONGEST_WAIT);
    for (project, key, job) in &old {
        give_up(app, project, job.run, "the daily cap kept it waiting for two days".into()).await?;
        project.store.delete_documents(QUEUE, std::slice::from_ref(key))?;
    }
    Ok(!old.is_empty())
}

async fn give_up(app: &Arc<App>, project: &Arc<Project>, id: TraceId, why: String) -> Result<(), ApiError> {
    let (turn, app, project) = (ReadTurn::wait(app).await?, app.clone(), project.clone());
    turn.spend(move || {
        let Some(run) = read_run(&app, &project, id)? else { return Ok(()) };
        Ok(project.annotate(id, &annotations(&run.scores, &[not_judged(OVERALL, &why, clock::now())]))?)
    })
    .await
}
