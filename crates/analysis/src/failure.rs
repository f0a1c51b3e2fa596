//! Retries, and the first cause of a failed run.

use std::iter::successors;

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{Failure, SpanKind};

use crate::agents::{Agents, task_of};
use crate::hops::Pass;
use crate::tree::Tree;

/// For each span that repeats a failed attempt, that attempt.
pub(crate) type Retries = HashMap<usize, usize>;

pub(crate) fn retries(tree: &Tree, agents: &Agents) -> Retries {
    let mut retries = HashMap::new();
    let Some(first_failure) = (0..tree.len()).find(|&at| tree.failed(at)) else { return retries };
    let mut failed: HashMap<_, usize> = HashMap::new();
    for at in first_failure..tree.len() {
        let (span, node) = (&tree.spans[at], &tree.nodes[at]);
        // Calls may each sit in a step of their own, but steps are alike only among siblings.
        let (scope, name) = match (node.kind, agents.of[at]) {
            (SpanKind::Agent, Some(own)) => ((agents.invocations[own].parent, None), agents.name(own)),
            (SpanKind::Step, _) | (_, None) => ((None, span.parent), tree.tool_name(at)),
            (_, invocation) => ((invocation, None), tree.tool_name(at)),
        };
        let work = (scope, node.kind, name, span.input.filter(|_| node.kind != SpanKind::Handoff));
        if let Some(&attempt) = failed.get(&work).filter(|&&attempt| tree.nodes[attempt].end <= node.start) {
            retries.insert(at, attempt);
            failed.remove(&work);
        }
        if tree.failed(at) {
            failed.insert(work, at);
        }
    }
    retries
}

pub(crate) fn explain(tree: &Tree, agents: &Agents, passes: &[Pass], retries: &Retries, root: usize) -> Failure {
    let cause = first_cause(tree, root);
    let upwards = || successors(Some(cause), |&at| tree.nodes[at].parent);
    let message = upwards().find_map(|at| tree.spans[at].error.clone().filter(|message| !message.is_empty()));
    let invocation = agents.of[cause];
    let hop = passes.iter().rposition(|pass| invocation.is_some() && pass.to == invocation);
    let task = invocation.and_then(|it| task_of(tree, agents, it));
    let mut attempts: Vec<_> =
        successors(Some(cause), |at| retries.get(at).copied()).map(|at| tree.spans[at].id).collect();
    attempts.reverse();
    Failure {
        span_id: tree.spans[cause].id,
        message: message.unwrap_or_default(),
        agent: agents.name_at(cause).cloned(),
        hop,
        input: task.or_else(|| passes[hop?].hop.goal.as_ref()).cloned(),
        attempts,
    }
}

/// A failure that its siblings carried on after was recovered from. Of the rest, the first to end
/// brought the others down. Ancestors only passed it up.
fn first_cause(tree: &Tree, root: usize) -> usize {
    let mut cause: Vec<Option<usize>> = vec![None; tree.len()];
    let mut works = vec![false; tree.len()];
    for at in (root..tree.nodes[root].after).rev() {
        let last_start = tree.children(at).filter(|&child| works[child]).map(|child| tree.nodes[child].start).max();
        let fatal = tree.children(at).filter(|&child| {
            let node = &tree.nodes[child];
            cause[child].is_some() && last_start.is_some_and(|start| start < node.end || start == node.start)
        });
        let first = fatal.min_by_key(|&child| (!tree.failed(child), tree.nodes[child].end));
        cause[at] = first.and_then(|child| cause[child]).or(tree.failed(at).then_some(at));
        works[at] = last_start.is_some() || tree.failed(at) || tree.nodes[at].kind != SpanKind::Step;
    }
    cause[root].unwrap_or(root)
}
