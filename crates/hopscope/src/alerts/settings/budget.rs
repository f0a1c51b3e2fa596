//! `[[alerts.budgets]]`.

use hopscope_model::stats::Dimension;
use hopscope_model::{Money, ProjectName, Text};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Positive, checked_table, checked_value};

const WARN_AT: f64 = 0.8;

pub struct Budget {
    pub name: String,
    /// `None` gives each project this budget.
    pub project: Option<ProjectName>,
    pub period: BudgetPeriod,
    pub limit: Money,
    pub warn_at: f64,
    /// Whose spend counts, if not the whole project's. With no name, each has the limit to itself.
    pub scope: Option<(Dimension, Option<Text>)>,
    pub sinks: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetPeriod {
    Day,
    Month,
}

impl BudgetPeriod {
    pub fn adjective(self) -> &'static str {
        match self {
            Self::Day => "daily",
            Self::Month => "monthly",
        }
    }
}

impl Budget {
    pub(super) fn for_project(period: BudgetPeriod, usd: f64) -> Self {
        let (name, limit) = (period.adjective().into(), Money::from_usd(usd));
        Self { name, project: None, period, limit, warn_at: WARN_AT, scope: None, sinks: None }
    }

    pub fn covers(&self, project: &ProjectName) -> bool {
        self.project.as_ref().is_none_or(|own| own == project)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BudgetText {
    name: Option<String>,
    project: Option<ProjectName>,
    period: BudgetPeriod,
    usd: Positive,
    warn_at: Option<WarnAt>,
    workflow: Option<Text>,
    agent: Option<Text>,
    model: Option<Text>,
    user: Option<Text>,
    sinks: Option<Vec<String>>,
}

checked_value!(WarnAt(f64), |share: f64| {
    let is_share = share > 0.0 && share <= 1.0;
    is_share.then_some(share).ok_or_else(|| format!("warn_at is {share}, and must be above 0 and at most 1"))
});

impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |text: BudgetText| {
            let scopes = [
                (Dimension::Workflow, text.workflow),
                (Dimension::Agent, text.agent),
                (Dimension::Model, text.model),
                (Dimension::User, text.user),
            ];
            let mut scopes = scopes.into_iter().filter_map(|(dimension, name)| Some((dimension, name?)));
            let (scope, None) = (scopes.next(), scopes.next()) else {
                return Err("a budget takes only one of workflow, agent, model and user".into());
            };
            let plain = Self::for_project(text.period, text.usd.0);
            let of_project = text.project.as_ref().map(|project| format!(" project:{project}")).unwrap_or_default();
            let of_scope = scope.as_ref().map(|(dimension, name)| format!(" {dimension}:{name}")).unwrap_or_default();
            Ok(Self {
                name: text.name.unwrap_or_else(|| format!("{}{of_project}{of_scope}", plain.name)),
                project: text.project,
                warn_at: text.warn_at.map_or(WARN_AT, |share| share.0),
                scope: scope.map(|(dimension, name)| (dimension, Some(name).filter(|name| *name != "*"))),
                sinks: text.sinks,
                ..plain
            })
        })
    }
}
