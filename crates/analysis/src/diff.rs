//! Two runs aligned step by step.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use hopscope_model::diff::{AgentDiff, Change, Difference, Effort, RunDiff, SpanPair, Step, StepDiff, StepStatus};
use hopscope_model::{AgentTotals, Money, Nanos, Run, RunSummary, SpanKind, SpanView, Text};
use similar::{Algorithm, DiffTag};

/// Alignment is quadratic at worst, so long runs are aligned this many steps at a time.
const WINDOW: usize = 512;

/// How `b` differs from `a`.
pub fn diff(a: &Run, b: &Run) -> RunDiff {
    let (old, new) = (steps(a), steps(b));
    let aligned = align(&signatures(&old), &signatures(&new));
    let steps: Vec<_> =
        aligned.into_iter().filter_map(|(a, b)| compare(a.map(|at| old[at]), b.map(|at| new[at]))).collect();
    RunDiff {
        change: change(Some(run_effort(&a.summary)), Some(run_effort(&b.summary))),
        agents: agents(a, b, &steps),
        first_divergence: steps.iter().position(|step| step.status != StepStatus::Same),
        steps,
        a: a.summary.clone(),
        b: b.summary.clone(),
    }
}

/// Without plumbing and twins, which differ between framework versions and say nothing of behaviour.
fn steps(run: &Run) -> Vec<&SpanView> {
    let is_step = |view: &&SpanView| match view.kind {
        SpanKind::Step | SpanKind::Workflow => false,
        SpanKind::Llm | SpanKind::Embedding => {
            view.error.is_some() || view.call.as_ref().is_some_and(|call| call.counted)
        }
        _ => true,
    };
    run.spans.iter().filter(is_step).collect()
}

/// The names of agent and model spans often hold the model, and another model is still the same step.
fn signatures(steps: &[&SpanView]) -> Vec<u64> {
    let signature = |view: &&SpanView| {
        let named = !matches!(view.kind, SpanKind::Agent | SpanKind::Llm | SpanKind::Embedding);
        FixedState::default().hash_one((
            view.kind,
            &view.agent,
            named.then(|| view.tool.as_ref().unwrap_or(&view.name)),
        ))
    };
    steps.iter().map(signature).collect()
}

fn align(old: &[u64], new: &[u64]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut pairs = Vec::with_capacity(old.len().max(new.len()));
    let (mut a, mut b) = (0, 0);
    while a < old.len() || b < new.len() {
        let (origin, ends) = ((a, b), ((a + WINDOW).min(old.len()), (b + WINDOW).min(new.len())));
        let operations = similar::capture_diff_slices(Algorithm::Myers, &old[a..ends.0], &new[b..ends.1]);
        let moves = operations.iter().map(|operation| operation.as_tag_tuple()).flat_map(|(tag, old, new)| {
            let counts = if tag == DiffTag::Equal { [old.len(), 0, 0] } else { [0, old.len(), new.len()] };
            [(true, true), (true, false), (false, true)]
                .into_iter()
                .zip(counts)
                .flat_map(|(it, n)| std::iter::repeat_n(it, n))
        });
        for (in_old, in_new) in moves {
            // The second half of a window may belong with steps beyond it.
            if ends != (old.len(), new.len()) && (a - origin.0).max(b - origin.1) >= WINDOW / 2 {
                break;
            }
            pairs.push((in_old.then_some(a), in_new.then_some(b)));
            (a, b) = (a + usize::from(in_old), b + usize::from(in_new));
        }
    }
    pairs
}

fn compare(a: Option<&SpanView>, b: Option<&SpanView>) -> Option<StepDiff> {
    let differences = a.zip(b).map(|(a, b)| differences(a, b)).unwrap_or_default();
    let status = match (a, b) {
        (None, _) => StepStatus::Added,
        (_, None) => StepStatus::Removed,
        _ if differences.is_empty() => StepStatus::Same,
        _ => StepStatus::Changed,
    };
    let step = |view: &SpanView| Step {
        span_id: view.span_id,
        name: view.name.clone(),
        depth: view.depth,
        duration_ms: view.duration_ms,
        cost_usd: view.inclusive_cost_usd,
        failed: view.error.is_some(),
    };
    let either = a.or(b)?;
    Some(StepDiff {
        status,
        kind: either.kind,
        agent: either.agent.clone(),
        a: a.map(step),
        b: b.map(step),
        differences,
    })
}

fn differences(a: &SpanView, b: &SpanView) -> Vec<Difference> {
    let [a_model, b_model] = [a, b].map(|view| view.call.as_ref().and_then(|call| call.model.as_ref()));
    let checks = [
        (Difference::Input, a.input_hash.as_ref().zip(b.input_hash.as_ref()).is_some_and(|(a, b)| a != b)),
        (Difference::Model, a_model != b_model),
        (Difference::Outcome, a.error.is_some() != b.error.is_some()),
    ];
    checks.into_iter().filter_map(|(difference, found)| found.then_some(difference)).collect()
}

fn agents(a: &Run, b: &Run, steps: &[StepDiff]) -> Vec<AgentDiff> {
    let mut prompts: HashMap<&Text, Vec<SpanPair>> = HashMap::default();
    for step in steps.iter().filter(|step| step.kind == SpanKind::Llm && step.differences.contains(&Difference::Input))
    {
        if let (Some(agent), Some(a), Some(b)) = (&step.agent, &step.a, &step.b) {
            prompts.entry(agent).or_default().push(SpanPair { a: a.span_id, b: b.span_id });
        }
    }
    let [old, new]: [HashMap<_, _>; 2] =
        [a, b].map(|run| run.agents.iter().map(|it| (&it.name, agent_effort(it))).collect());
    let names = a.agents.iter().chain(b.agents.iter().filter(|it| !old.contains_key(&it.name))).map(|it| &it.name);
    let compare = |name: &Text| {
        let (a, b) = (old.get(name).copied(), new.get(name).copied());
        let changed_prompts = prompts.get(name).cloned().unwrap_or_default();
        AgentDiff { name: name.clone(), a, b, change: change(a, b), changed_prompts }
    };
    names.map(compare).collect()
}

fn run_effort(run: &RunSummary) -> Effort {
    Effort { llm_calls: run.llm_calls, tokens: run.total_tokens, cost_usd: run.cost_usd, duration_ms: run.duration_ms }
}

fn agent_effort(agent: &AgentTotals) -> Effort {
    let own = agent.own;
    Effort {
        llm_calls: own.llm_calls,
        tokens: own.usage.total(),
        cost_usd: own.cost_usd,
        duration_ms: agent.own_duration_ms,
    }
}

/// An agent that a run does not have did nothing in it.
fn change(a: Option<Effort>, b: Option<Effort>) -> Change {
    let nothing = Effort { llm_calls: 0, tokens: Some(0), cost_usd: Some(Money(0)), duration_ms: Nanos::ZERO };
    let (a, b) = (a.unwrap_or(nothing), b.unwrap_or(nothing));
    let more = |a: u64, b: u64| (i128::from(b) - i128::from(a)).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Change {
        llm_calls: more(a.llm_calls, b.llm_calls),
        tokens: a.tokens.zip(b.tokens).map(|(a, b)| more(a, b)),
        cost_usd: a.cost_usd.zip(b.cost_usd).map(|(a, b)| b - a),
        duration_ms: b.duration_ms - a.duration_ms,
    }
}
