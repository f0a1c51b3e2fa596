//! The `[findings]` table of `hopscope.toml`.

use std::collections::BTreeMap;

use hopscope_model::{Budget, Nanos, Period};
use serde::Deserialize;

const REPEATS: u32 = 5;
const CYCLES: u32 = 5;
pub(crate) const MAX_HOPS: u64 = 50;
const HOP_GAP: Nanos = Nanos::seconds(30);
/// Exporters flush every 5 s.
const SETTLE_AFTER: Nanos = Nanos::seconds(7);
const INCOMPLETE_AFTER: Nanos = Nanos::seconds(300);

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("the price of {model:?} {problem}")]
    Price { model: String, problem: &'static str },
    #[error("the handoff schema of agent {agent:?} is invalid: {problem}")]
    Schema { agent: String, problem: String },
    #[error("{0} must be at least 2")]
    TooFew(String),
    #[error("{0}.budget.usd must be 0 or more")]
    NegativeBudget(String),
}

/// A tool's setting wins over an agent's, an agent's over a workflow's, and that over the default.
#[derive(Deserialize, Default, Clone, Debug)]
#[serde(deny_unknown_fields, default)]
pub struct FindingSettings {
    /// How many identical calls with no new result are a loop.
    pub repeats: Option<u32>,
    /// How many times the same work may pass the same way between agents before that is a loop.
    pub cycles: Option<u32>,
    /// The longest chain of hops that is no loop, in place of the learned limit.
    pub max_hops: Option<u64>,
    pub hop_gap: Option<Period>,
    /// For each run.
    pub budget: Budget,
    /// The quiet after which a run that has its root is settled.
    pub settle_after: Option<Period>,
    /// The quiet after which a run stops waiting for its root.
    pub incomplete_after: Option<Period>,
    pub workflows: BTreeMap<String, WorkflowSettings>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub tools: BTreeMap<String, ToolSettings>,
}

#[derive(Deserialize, Default, Clone, Debug)]
#[serde(deny_unknown_fields, default)]
pub struct WorkflowSettings {
    pub repeats: Option<u32>,
    pub cycles: Option<u32>,
    pub max_hops: Option<u64>,
    pub hop_gap: Option<Period>,
    pub budget: Budget,
}

#[derive(Deserialize, Default, Clone, Debug)]
#[serde(deny_unknown_fields, default)]
pub struct AgentSettings {
    pub repeats: Option<u32>,
    pub cycles: Option<u32>,
    /// For hops to this agent.
    pub hop_gap: Option<Period>,
    /// For all its invocations in one run, with the agents nested in them.
    pub budget: Budget,
    /// A JSON Schema for what is handed to this agent, as a table or as a string of JSON.
    pub handoff_schema: Option<serde_json::Value>,
}

#[derive(Deserialize, Default, Clone, Debug)]
#[serde(deny_unknown_fields, default)]
pub struct ToolSettings {
    pub repeats: Option<u32>,
}

/// Whose overrides apply. While a name is unknown, the most lenient that could apply does, so that
/// learning the name never takes a finding back.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Named(&'a str),
    Unknown,
    None,
}

impl Subject<'_> {
    fn limit<S, T: Ord + Copy>(self, table: &BTreeMap<String, S>, field: impl Fn(&S) -> Option<T>, wider: T) -> T {
        match self {
            Self::Named(name) => table.get(name).and_then(field).unwrap_or(wider),
            Self::Unknown => table.values().filter_map(field).fold(wider, T::max),
            Self::None => wider,
        }
    }

    fn cap<S, T: Ord + Copy>(
        self,
        table: &BTreeMap<String, S>,
        field: impl Fn(&S) -> Option<T>,
        wider: Option<T>,
    ) -> Option<T> {
        match self {
            Self::Named(name) => table.get(name).and_then(field).or(wider),
            _ => Some(self.limit(table, field, wider?)),
        }
    }
}

impl FindingSettings {
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        let check = |table: String, repeats: Option<u32>, cycles: Option<u32>, budget: Budget| {
            for (name, count) in [("repeats", repeats), ("cycles", cycles)] {
                if count.is_some_and(|count| count < 2) {
                    return Err(SettingsError::TooFew(format!("{table}.{name}")));
                }
            }
            if budget.usd.is_some_and(|usd| usd.0 < 0) { Err(SettingsError::NegativeBudget(table)) } else { Ok(()) }
        };
        check("findings".into(), self.repeats, self.cycles, self.budget)?;
        for (name, it) in &self.workflows {
            check(format!("findings.workflows.{name}"), it.repeats, it.cycles, it.budget)?;
        }
        for (name, it) in &self.agents {
            check(format!("findings.agents.{name}"), it.repeats, it.cycles, it.budget)?;
        }
        for (name, it) in &self.tools {
            check(format!("findings.tools.{name}"), it.repeats, None, Budget::default())?;
        }
        Ok(())
    }

    pub(crate) fn repeats_for(&self, workflow: Subject, agent: Subject, tool: Subject) -> u32 {
        let limit = workflow.limit(&self.workflows, |it| it.repeats, self.repeats.unwrap_or(REPEATS));
        tool.limit(&self.tools, |it| it.repeats, agent.limit(&self.agents, |it| it.repeats, limit))
    }

    pub(crate) fn cycles_for(&self, workflow: Subject, agent: Subject) -> u32 {
        let limit = workflow.limit(&self.workflows, |it| it.cycles, self.cycles.unwrap_or(CYCLES));
        agent.limit(&self.agents, |it| it.cycles, limit)
    }

    pub(crate) fn max_hops_for(&self, workflow: Subject, learned: Option<u64>) -> u64 {
        workflow.limit(&self.workflows, |it| it.max_hops, self.max_hops.or(learned).unwrap_or(MAX_HOPS))
    }

    pub(crate) fn hop_gap_for(&self, workflow: Subject, receiver: Subject) -> Nanos {
        let limit = workflow.limit(&self.workflows, |it| Some(it.hop_gap?.0), self.hop_gap.map_or(HOP_GAP, |it| it.0));
        receiver.limit(&self.agents, |it| Some(it.hop_gap?.0), limit)
    }

    pub(crate) fn budget_for(&self, workflow: Subject) -> Budget {
        Budget {
            usd: workflow.cap(&self.workflows, |it| it.budget.usd, self.budget.usd),
            tokens: workflow.cap(&self.workflows, |it| it.budget.tokens, self.budget.tokens),
            hops: workflow.cap(&self.workflows, |it| it.budget.hops, self.budget.hops),
        }
    }

    pub(crate) fn short_wait(&self) -> Nanos {
        self.settle_after.map_or(SETTLE_AFTER, |period| period.0)
    }

    pub(crate) fn long_wait(&self) -> Nanos {
        self.incomplete_after.map_or(INCOMPLETE_AFTER, |period| period.0).max(self.short_wait())
    }
}
