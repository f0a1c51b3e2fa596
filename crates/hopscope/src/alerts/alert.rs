//! An alert, as it is stored, served and sent.

use hopscope_model::{FindingKind, ProjectName, SpanId, Text, Timestamp, TraceId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::clock;

/// One problem. It holds names and numbers, never a body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    /// Ids sort in the order in which the alerts were raised.
    pub id: String,
    pub kind: AlertKind,
    /// Names the problem within its run or rule, such as `anomaly:latency`.
    pub key: Text,
    pub severity: Severity,
    pub state: AlertState,
    /// One plain sentence.
    pub message: String,
    /// The rule or spending budget that raised or routed it.
    pub rule: Option<Text>,
    pub workflow: Option<Text>,
    /// The agent at fault, if one is.
    pub agent: Option<Text>,
    /// Null for a threshold. For a spending budget of each user, agent, model or workflow, its latest run.
    pub trace_id: Option<TraceId>,
    /// The offending span.
    pub span_id: Option<SpanId>,
    /// When it happened: the start of the offending span, by the sender's clock, or else `raised_at`.
    pub time: Timestamp,
    /// When the server raised it.
    pub raised_at: Timestamp,
    /// When someone took it on.
    pub acknowledged_at: Option<Timestamp>,
    /// When the problem ended.
    pub resolved_at: Option<Timestamp>,
    /// A silence covered it when it was raised, so no sink was told.
    pub silenced: bool,
    /// The sinks that it is routed to.
    pub sinks: Vec<String>,
}

impl Alert {
    pub fn new(kind: AlertKind, key: Text, severity: Severity, message: String) -> Self {
        let now = clock::now();
        Self {
            id: new_id(now),
            kind,
            key,
            severity,
            state: AlertState::Open,
            message,
            rule: None,
            workflow: None,
            agent: None,
            trace_id: None,
            span_id: None,
            time: now,
            raised_at: now,
            acknowledged_at: None,
            resolved_at: None,
            silenced: false,
            sinks: Vec::new(),
        }
    }

    pub fn set_acknowledged(&mut self, acknowledged: bool) {
        self.acknowledged_at = acknowledged.then(|| self.acknowledged_at.unwrap_or_else(clock::now));
        self.restate();
    }

    pub fn set_resolved(&mut self, resolved: bool) {
        self.resolved_at = resolved.then(|| self.resolved_at.unwrap_or_else(clock::now));
        self.restate();
    }

    fn restate(&mut self) {
        self.state = match (self.resolved_at, self.acknowledged_at) {
            (Some(_), _) => AlertState::Resolved,
            (None, Some(_)) => AlertState::Acknowledged,
            (None, None) => AlertState::Open,
        };
    }

    /// Its span in the dashboard, or else the list of alerts.
    pub fn link(&self, public_url: &str, project: &ProjectName) -> String {
        let page = self.trace_id.map_or("alerts".into(), |run| format!("runs/{run}"));
        let span = self.span_id.filter(|_| self.trace_id.is_some()).map(|span| format!("span={span}&"));
        format!("{public_url}/{page}?{}project={project}", span.unwrap_or_default())
    }
}

/// Sorts by time.
pub fn new_id(now: Timestamp) -> String {
    format!("{:016x}{:04x}", now.0, fastrand::u16(..))
}

/// A kind of finding; `rule` for a run that matches a rule; `threshold` for a rule over a window; or
/// `spending` for a daily or monthly budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum AlertKind {
    Loop,
    Budget,
    HandoffInvalid,
    HopGap,
    BrokenTrace,
    GoalDrift,
    Anomaly,
    Rule,
    Threshold,
    Spending,
}

impl AlertKind {
    /// The others are about many runs, and last until their limit is kept again.
    pub fn is_of_run(self) -> bool {
        !matches!(self, Self::Threshold | Self::Spending)
    }
}

impl From<FindingKind> for AlertKind {
    fn from(kind: FindingKind) -> Self {
        match kind {
            FindingKind::Loop => Self::Loop,
            FindingKind::Budget => Self::Budget,
            FindingKind::HandoffInvalid => Self::HandoffInvalid,
            FindingKind::HopGap => Self::HopGap,
            FindingKind::BrokenTrace => Self::BrokenTrace,
            FindingKind::GoalDrift => Self::GoalDrift,
            FindingKind::Anomaly => Self::Anomaly,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = AlertSeverity)]
pub enum Severity {
    Info,
    #[default]
    Warning,
    Critical,
}

impl Severity {
    /// A run that is still spending is the most urgent.
    pub fn of(kind: FindingKind) -> Self {
        match kind {
            FindingKind::Loop | FindingKind::Budget => Self::Critical,
            _ => Self::Warning,
        }
    }
}

/// `resolved`: the threshold or budget recovered, the handoff was repaired, or later data undid the finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum AlertState {
    Open,
    Acknowledged,
    Resolved,
}
