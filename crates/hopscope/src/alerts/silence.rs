//! Silences, which keep alerts from the sinks for a while.

use hopscope_model::{Text, Timestamp};
use hopscope_store::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::alert::{Alert, AlertKind};
use super::ledger::{self, SILENCES};
use crate::clock;
use crate::project::Project;

/// The alerts that match every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct AlertMatcher {
    /// Only this kind of alert
    #[arg(long, value_enum)]
    pub kind: Option<AlertKind>,
    /// Only this workflow's
    #[arg(long)]
    pub workflow: Option<Text>,
    /// Only this agent's
    #[arg(long)]
    pub agent: Option<Text>,
    /// Only those of this rule or spending budget
    #[arg(long)]
    pub rule: Option<Text>,
}

impl AlertMatcher {
    pub fn matches(&self, alert: &Alert) -> bool {
        let names = [(&self.workflow, &alert.workflow), (&self.agent, &alert.agent), (&self.rule, &alert.rule)];
        self.kind.is_none_or(|kind| kind == alert.kind)
            && names.iter().all(|(wanted, is)| wanted.is_none() || wanted == is)
    }
}

/// While it lasts, matching alerts are still listed, but no sink is told.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Silence {
    pub id: String,
    pub matcher: AlertMatcher,
    /// Why, in the words of whoever made it.
    pub reason: Option<String>,
    pub created_at: Timestamp,
    /// When it ends.
    pub until: Timestamp,
}

/// Oldest first.
pub fn in_force(project: &Project) -> Result<Vec<Silence>> {
    let now = clock::now();
    let all = ledger::under::<Silence>(project, SILENCES, None)?;
    Ok(all.into_iter().map(|(_, silence)| silence).filter(|silence| silence.until > now).collect())
}

pub fn covers(silences: &[Silence], alert: &Alert) -> bool {
    silences.iter().any(|silence| silence.matcher.matches(alert))
}
