//! Hopscope's own attributes, which any OpenTelemetry SDK can set.

use super::{Dialect, EMPTY, Field};

pub const DIALECT: Dialect = Dialect {
    fields: &[
        (Field::HandoffFrom, &["hopscope.handoff.from"]),
        (Field::HandoffTo, &["hopscope.handoff.to"]),
        (Field::Goal, &["hopscope.handoff.goal"]),
        (Field::Payload, &["hopscope.handoff.payload"]),
        (Field::HandoffValid, &["hopscope.handoff.valid"]),
        (Field::HandoffAttempt, &["hopscope.handoff.attempt"]),
        (Field::BudgetUsd, &["hopscope.budget.usd"]),
        (Field::BudgetTokens, &["hopscope.budget.tokens"]),
        (Field::BudgetHops, &["hopscope.budget.hops"]),
        (Field::RunBudgetUsd, &["hopscope.run.budget.usd"]),
        (Field::RunBudgetTokens, &["hopscope.run.budget.tokens"]),
        (Field::RunBudgetHops, &["hopscope.run.budget.hops"]),
        (Field::AgentBudgetUsd, &["hopscope.agent.budget.usd"]),
        (Field::AgentBudgetTokens, &["hopscope.agent.budget.tokens"]),
        (Field::AgentBudgetHops, &["hopscope.agent.budget.hops"]),
        (Field::StatedTokens, &["hopscope.total.tokens"]),
        (Field::StatedCost, &["hopscope.total.usd"]),
        (Field::Decision, &["hopscope.decision"]),
        (Field::State, &["hopscope.state"]),
        (Field::ReplayOf, &["hopscope.replay.of"]),
        (Field::Complexity, &["complexity"]),
        (Field::Task, &["query"]),
    ],
    ..EMPTY
};
