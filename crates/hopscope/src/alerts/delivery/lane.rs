//! One project's outbox for one sink. It has one message under way at a time, so order is kept.

use std::sync::Arc;

use hopscope_model::{Nanos, Timestamp};
use hopscope_store::{KeyRange, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::message::Message;
use super::pacing::{Pace, Pacing};
use super::transport::{Failure, Transport, Verdict};
use super::{News, Notice, outbox_of};
use crate::alerts::alert::new_id;
use crate::alerts::ledger::{self, COLLECTION, Edit, LANES};
use crate::alerts::settings::{Sink, SinkKind};
use crate::alerts::silence;
use crate::app::App;
use crate::clock;
use crate::project::Project;

const MAX_NOTICES: usize = 5000;
/// Seconds. The last repeats, since newer alerts wait behind a message that fails.
const RETRY_GAPS: [i64; 7] = [1, 5, 15, 30, 60, 120, 300];
const LONGEST_RETRY_AFTER: Nanos = Nanos::seconds(3600);
const GIVE_UP_AFTER: Nanos = Nanos::seconds(3 * 24 * 3600);
/// The pause after a message grows with its groups, so that a storm of unlike alerts is gathered too.
const PAUSE_PER_GROUP: Nanos = Nanos::millis(20);
const LONGEST_PAUSE: Nanos = Nanos::seconds(5);

pub struct Lane {
    project: Arc<Project>,
    key: String,
    stored: Stored,
    /// Not stored, so a restart, perhaps with a mended address, tries at once.
    rests_until: Timestamp,
}

/// It holds no run's id or text.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    under_way: Option<Draft>,
    pacing: Pacing,
    record: DeliveryRecord,
}

#[derive(Clone, Serialize, Deserialize)]
struct Draft {
    id: String,
    at: Timestamp,
    groups: Vec<Portion>,
}

/// The notices of one group that are in a message.
#[derive(Clone, Serialize, Deserialize)]
struct Portion {
    last_key: String,
    count: usize,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct DeliveryRecord {
    /// Messages that the sink took.
    pub delivered: u64,
    /// Alerts and recoveries that were given up on.
    pub dropped: u64,
    /// Attempts that have failed since the last success.
    pub failures: u64,
    /// It answered 410, so nothing is sent until the server restarts.
    pub disabled: bool,
    pub last_success: Option<Timestamp>,
    pub last_failure: Option<Timestamp>,
    /// Why the last failure failed. Never the address.
    pub last_error: Option<String>,
    /// When the failing message is tried again.
    pub next_attempt: Option<Timestamp>,
}

/// How deliveries of this project's alerts are going. The address is a secret, and is left out.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SinkHealth {
    pub name: String,
    pub kind: SinkKind,
    /// It is not disabled, and the last attempt, if any, succeeded.
    pub healthy: bool,
    /// Alerts and recoveries in its outbox, counted up to 5,000.
    pub pending: usize,
    #[serde(flatten)]
    pub record: DeliveryRecord,
}

pub fn health(project: &Arc<Project>, sink: &Sink) -> Result<SinkHealth> {
    let record = project.load::<Stored>(COLLECTION, &format!("{LANES}{}", sink.name))?.unwrap_or_default().record;
    let outbox = KeyRange { prefix: outbox_of(&sink.name), limit: Some(MAX_NOTICES), ..KeyRange::default() };
    let pending = project.store.documents(COLLECTION, &outbox)?.len();
    let healthy = !record.disabled && record.failures == 0;
    Ok(SinkHealth { name: sink.name.clone(), kind: sink.kind, healthy, pending, record })
}

impl Lane {
    pub fn resume(project: Arc<Project>, sink: &Sink) -> Result<Self> {
        let key = format!("{LANES}{}", sink.name);
        let stored = project.load(COLLECTION, &key)?.unwrap_or_default();
        let mut lane = Self { project, key, stored, rests_until: Timestamp::default() };
        if std::mem::take(&mut lane.stored.record.disabled) {
            lane.save()?;
        }
        Ok(lane)
    }

    /// Sends a message if one is due, and says when to come back.
    pub fn work(&mut self, app: &App, transport: &mut Transport) -> Result<Option<Timestamp>> {
        let now = clock::now();
        if now < self.rests_until || app.is_stopping() {
            return Ok(Some(self.rests_until));
        }
        let pace = Pace { burst: transport.sink.burst, calm_after: transport.sink.calm_after };
        let draft = match self.stored.under_way.clone() {
            Some(draft) => draft,
            None => {
                let (groups, held_until) = self.gather(&transport.sink, now, pace)?;
                if groups.is_empty() {
                    let has_told = self.announce_calm(app, &transport.sink, now, pace)?;
                    let times = [held_until, self.stored.pacing.next_calm(pace), has_told.then_some(now)];
                    return Ok(times.into_iter().flatten().min());
                }
                // Stored before it is sent, so that it has the same id and content after a crash.
                let draft =
                    self.stored.under_way.insert(Draft { id: format!("msg_{}", new_id(now)), at: now, groups }).clone();
                app.background.confirm_lead()?;
                self.save()?;
                draft
            }
        };
        self.attempt(app, transport, &draft)?;
        Ok(Some(self.rests_until))
    }

    /// The groups that are due, and when the first of the others will be.
    fn gather(&mut self, sink: &Sink, now: Timestamp, pace: Pace) -> Result<(Vec<Portion>, Option<Timestamp>)> {
        let mut next = KeyRange { prefix: outbox_of(&sink.name), limit: Some(1), ..KeyRange::default() };
        let (mut due, mut held, mut room) = (Vec::new(), Vec::new(), MAX_NOTICES);
        while room > 0
            && let Some(first) = self.project.store.documents(COLLECTION, &next)?.pop()
        {
            let group = group_of(&first.key);
            // No key of the group sorts after this.
            next.after = Some(format!("{group}~"));
            if self.stored.pacing.held_until(group) > now {
                held.push(self.stored.pacing.held_until(group));
                continue;
            }
            let notices = ledger::under::<Notice>(&self.project, group, Some(room))?;
            let (Some((_, oldest)), Some((last_key, latest))) = (notices.first(), notices.last()) else { continue };
            if latest.news == News::Raised {
                self.stored.pacing.note(group, notices.len() as u64, &latest.alert.id, oldest.at, now, pace);
            }
            due.push(Portion { last_key: last_key.clone(), count: notices.len() });
            room -= notices.len();
        }
        Ok((due, held.into_iter().min()))
    }

    fn announce_calm(&mut self, app: &App, sink: &Sink, now: Timestamp, pace: Pace) -> Result<bool> {
        let storms = self.stored.pacing.take_calmed(now, pace);
        if storms.is_empty() {
            return Ok(false);
        }
        let mut edit = Edit::begin(app, &self.project);
        for storm in storms {
            // Thresholds and budgets have recoveries of their own.
            let latest = ledger::alert(&self.project, &storm.latest_alert)?;
            if let Some(alert) = latest.filter(|alert| alert.kind.is_of_run()) {
                edit.tell(std::slice::from_ref(&sink.name), News::Calmed(storm.alerts), &alert)?;
            }
        }
        edit.put(&self.key, None, &self.stored)?;
        edit.commit_as_leader().map(|()| true)
    }

    fn attempt(&mut self, app: &App, transport: &mut Transport, draft: &Draft) -> Result<()> {
        // Read afresh each time, so that nothing is sent of a run that was erased, or against a new silence.
        let mut notices = Vec::new();
        for Portion { last_key, count } in &draft.groups {
            let group = ledger::under::<Notice>(&self.project, group_of(last_key), Some(*count))?;
            notices.extend(group.into_iter().filter(|(key, _)| key <= last_key));
        }
        let silences = silence::in_force(&self.project)?;
        let wanted: Vec<&Notice> =
            notices.iter().map(|it| &it.1).filter(|it| !silence::covers(&silences, &it.alert)).collect();
        let (mut done_before, mut retry_at) = (Timestamp(i64::MAX), None);
        if !wanted.is_empty() {
            let message = Message::new(&self.project.name, &app.public_url, draft.at, &wanted);
            let Some(outcome) = transport.send(app, &draft.id, &message) else { return Ok(()) };
            let (now, record) = (clock::now(), &mut self.stored.record);
            let groups = Nanos(PAUSE_PER_GROUP.0 * draft.groups.len() as i64);
            self.rests_until = now + LONGEST_PAUSE.min(transport.least_pause() + groups);
            match outcome {
                Ok(()) => {
                    (record.delivered, record.failures, record.last_success) = (record.delivered + 1, 0, Some(now))
                }
                Err(Failure { reason, verdict }) => {
                    tracing::warn!(sink = transport.sink.name, project = %self.project.name, "cannot deliver alerts: {reason}");
                    if let Verdict::Retry(asked) = verdict {
                        let gap = Nanos::seconds(RETRY_GAPS[(record.failures as usize).min(RETRY_GAPS.len() - 1)]);
                        self.rests_until = now + gap.max(asked.min(LONGEST_RETRY_AFTER));
                        (done_before, retry_at) = (now - GIVE_UP_AFTER, Some(self.rests_until));
                    }
                    record.dropped += wanted.iter().filter(|notice| notice.at < done_before).count() as u64;
                    (record.failures, record.disabled) = (record.failures + 1, verdict == Verdict::Gone);
                    (record.last_failure, record.last_error) = (Some(now), Some(reason));
                }
            }
        }
        let done: Vec<String> = notices.into_iter().filter(|(_, it)| it.at < done_before).map(|(key, _)| key).collect();
        app.background.confirm_lead()?;
        ledger::delete(&self.project, &done)?;
        self.stored.under_way.take_if(|_| retry_at.is_none());
        self.stored.record.next_attempt = retry_at;
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.project.save(COLLECTION, &self.key, None, &self.stored)
    }
}

/// The prefix that a notice's key shares with the rest of its group.
fn group_of(key: &str) -> &str {
    key.trim_end_matches(|c| c != '/')
}
