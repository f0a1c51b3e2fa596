//! `hopscope diff`.

use hopscope_model::diff::{Change, Difference, Effort, RunDiff, StepDiff, StepStatus};
use hopscope_model::{Money, Nanos};

use super::*;

const MAX_STEPS: usize = 60;

#[derive(clap::Args)]
pub struct DiffOptions {
    /// The run to compare with: a trace id, the start of one, or `last`
    a: String,
    /// The run whose changes are shown
    b: String,
}

pub fn run(options: DiffOptions, client: &Client) -> anyhow::Result<()> {
    client.show(client.get("/api/diff").query(&[("a", options.a), ("b", options.b)]), |diff| print_diff(&diff))
}

pub fn print_diff(diff: &RunDiff) {
    run_table([&diff.a, &diff.b].into_iter()).print();
    outln!();
    match diff.first_divergence.and_then(|index| diff.steps.get(index)) {
        Some(step) => {
            let place = step.agent.as_ref().map(|agent| format!(" in {agent}")).unwrap_or_default();
            paragraph(YELLOW.bold(), "first divergence  ", &format!("{}{place}: {}", name(step), what_differs(step)));
        }
        None => paragraph(PLAIN, "", "The runs took the same steps, with the same inputs."),
    }
    outln!();
    print_agents(diff);

    let changed: Vec<&StepDiff> = diff.steps.iter().filter(|step| step.status != StepStatus::Same).collect();
    if !changed.is_empty() {
        let mut table = Table::new(["AGENT", "STEP", "CHANGE", "SPAN IN A", "SPAN IN B"]);
        for step in changed.iter().take(MAX_STEPS) {
            let [a, b] =
                [&step.a, &step.b].map(|side| side.as_ref().map(|side| side.span_id.to_string()).unwrap_or_default());
            let style = match step.status {
                StepStatus::Added => GREEN,
                StepStatus::Removed => RED,
                StepStatus::Changed | StepStatus::Same => PLAIN,
            };
            table.styled_row(
                style,
                [step.agent.as_deref().unwrap_or_default(), name(step), &what_differs(step), &a, &b],
            );
        }
        outln!();
        table.print();
        if changed.len() > MAX_STEPS {
            outln!("{DIM}… and {} more; --json has them all{DIM:#}", changed.len() - MAX_STEPS);
        }
    }
}

fn print_agents(diff: &RunDiff) {
    let mut table =
        Table::new(["AGENT", "COST A", "COST B", "Δ COST", "Δ TIME", "Δ TOKENS", "Δ CALLS", "PROMPTS CHANGED"]);
    let cells = |name: &str, costs: [Option<Money>; 2], change: &Change, prompts: usize| {
        let sign = |amount: i64| if amount < 0 { "-" } else { "+" };
        [
            name.into(),
            or_unknown(costs[0]),
            or_unknown(costs[1]),
            or_unknown(change.cost_usd.map(|cost| format!("{}{}", sign(cost.0), Money(cost.0.saturating_abs())))),
            format!("{}{}", sign(change.duration_ms.0), Nanos(change.duration_ms.0.saturating_abs())),
            or_unknown(change.tokens.map(|tokens| format!("{}{}", sign(tokens), count(tokens.unsigned_abs())))),
            format!("{:+}", change.llm_calls),
            prompts.to_string(),
        ]
    };
    for agent in &diff.agents {
        let costs = [agent.a, agent.b].map(|effort: Option<Effort>| effort?.cost_usd);
        table.row(cells(&agent.name, costs, &agent.change, agent.changed_prompts.len()));
    }
    let prompts = diff.agents.iter().map(|agent| agent.changed_prompts.len()).sum();
    table.styled_row(BOLD, cells("total", [diff.a.cost_usd, diff.b.cost_usd], &diff.change, prompts));
    table.print();
}

fn name(step: &StepDiff) -> &str {
    step.b.as_ref().or(step.a.as_ref()).map_or("", |side| &side.name)
}

fn what_differs(step: &StepDiff) -> String {
    let differences = step.differences.iter().map(|difference| match difference {
        Difference::Input => "other input",
        Difference::Model => "other model",
        Difference::Outcome if step.b.as_ref().is_some_and(|b| b.failed) => "failed only in B",
        Difference::Outcome => "failed only in A",
    });
    match step.status {
        StepStatus::Added => "only in B".into(),
        StepStatus::Removed => "only in A".into(),
        StepStatus::Changed | StepStatus::Same => differences.collect::<Vec<_>>().join(", "),
    }
}
