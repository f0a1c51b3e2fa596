//! The facts of a run, as the model's types.

mod agents;
mod remarks;
mod spans;
pub(crate) mod symptoms;

use std::collections::BTreeMap;

use hopscope_model::{
    Annotation, Budget, Finding, FindingKind, LinkedRun, PathSegment, Run, RunClass, RunStatus, RunSummary, SpanId,
    SpanKind, Spend, Text, Timestamp,
};

use crate::calls::counted;
use crate::status::Progress;
use crate::timing::{self, Stretch};
use crate::tree::shape::extent;
use crate::{Facts, failure, tools};
use remarks::Remarks;
pub(crate) use spans::add_up_costs;

const MAX_ATTRIBUTES: usize = 64;

/// What was concluded from the facts.
pub(crate) struct Verdict {
    pub progress: Progress,
    pub findings: Vec<Finding>,
    pub budget: Budget,
    pub linked_runs: Vec<LinkedRun>,
}

pub(crate) fn run(facts: Facts, verdict: Verdict, annotations: Vec<Annotation>) -> Run {
    let Verdict { progress, mut findings, budget, linked_runs } = verdict;
    let tree = &facts.tree;
    let (start, end) = extent(&tree.nodes);
    let timing = timing::measure(&tree.nodes, |at| facts.is_pause(at));
    let retries = failure::retries(tree, &facts.agents);
    let failed_root = progress.root.filter(|_| progress.status == RunStatus::Error);
    let failure = failed_root.map(|root| failure::explain(tree, &facts.agents, &facts.passes, &retries, root));
    let agents = agents::totals(&facts, &timing, &retries);
    let remarks = Remarks::gather(tree, annotations);
    let score = remarks.overall();
    findings.extend(remarks.findings);

    let (mut total, mut unattributed) = (Spend::default(), Spend::default());
    for entry in counted(&facts.calls).filter(|entry| facts.agents.of[entry.span].is_none()) {
        unattributed += entry.spend(tree);
    }
    total += unattributed;
    agents.iter().for_each(|agent| total += agent.own);
    let total_tokens = facts.stated.tokens.or(total.usage.total());
    apply_stated_cost(&facts, &mut total, &mut unattributed);

    let replay_of = tree.extras().find_map(|(_, extras)| extras.replay_of);
    let summary = RunSummary {
        trace_id: facts.trace_id,
        workflow: facts.workflow.clone(),
        query: facts.query.clone(),
        status: progress.status,
        settled: progress.settled,
        class: match replay_of {
            Some(_) => RunClass::Replay,
            None if facts.is_agentic => RunClass::Agentic,
            None => RunClass::Plain,
        },
        start_time: start,
        duration_ms: end - start,
        span_count: tree.len() as u64,
        error_count: tree.spans.iter().filter(|span| span.error.is_some()).count() as u64,
        error: failure.as_ref().map(|failure| failure.message.clone()),
        llm_calls: total.llm_calls,
        usage: total.usage,
        total_tokens,
        cost_usd: total.cost_usd,
        unpriced_calls: total.unpriced_calls,
        hop_count: facts.passes.len() as u64,
        agent_names: agents.iter().map(|agent| agent.name.clone()).collect(),
        finding_kinds: finding_kinds(&findings),
        score,
        thread: facts.thread.clone(),
        user: tree.topmost(|_, span| span.user.clone()),
        service: tree.topmost(|_, span| span.service.clone()),
        complexity: tree.extras().find_map(|(_, extras)| extras.complexity.clone()),
        replay_of,
        pinned: remarks.pinned,
        attributes: attributes(&facts),
    };
    let tools = tools::totals(tree, &facts.tools);
    let critical_path = segments(&timing.path, start, |at| tree.spans[at].id);
    let mut facts = facts;
    let spans = spans::views(&mut facts, &timing, &retries, start);
    Run {
        summary,
        agents,
        tools,
        hops: facts.passes.into_iter().map(|pass| pass.hop).collect(),
        findings,
        critical_path,
        time: timing.split,
        failure,
        linked_runs,
        scores: remarks.scores,
        budget,
        unattributed,
        spans,
    }
}

pub(crate) fn finding_kinds(findings: &[Finding]) -> Vec<FindingKind> {
    FindingKind::ALL.into_iter().filter(|&kind| findings.iter().any(|finding| finding.kind == kind)).collect()
}

pub(crate) fn segments(path: &[Stretch], origin: Timestamp, id: impl Fn(usize) -> SpanId) -> Vec<PathSegment> {
    let segment = |it: &Stretch| PathSegment {
        span_id: id(it.span),
        start_ms: it.start - origin,
        duration_ms: it.end - it.start,
    };
    path.iter().map(segment).collect()
}

fn apply_stated_cost(facts: &Facts, total: &mut Spend, unattributed: &mut Spend) {
    let Some(stated) = facts.stated.cost else { return };
    let cost_usd = Some(stated - total.cost_usd.unwrap_or_default()).filter(|cost| cost.0 > 0);
    *unattributed += Spend { cost_usd, ..Spend::default() };
    (total.cost_usd, total.unpriced_calls) = (Some(stated), 0);
}

/// The labels of the spans that stand for the run come first, so that they win and are never cut.
fn attributes(facts: &Facts) -> BTreeMap<Text, Text> {
    let Facts { tree, agents, .. } = facts;
    let top_agent = agents.first().map(|first| agents.invocations[first].head);
    let stands_for_run = |&at: &usize| {
        tree.nodes[at].parent.is_none() || tree.nodes[at].kind == SpanKind::Workflow || Some(at) == top_agent
    };
    let mut attributes = BTreeMap::new();
    let mut previous: &[(Text, Text)] = &[];
    for at in (0..tree.len()).filter(stands_for_run).chain(0..tree.len()) {
        let labels = &tree.spans[at].labels;
        // Most spans repeat their resource's labels and have no others.
        if labels.is_empty() || std::mem::replace(&mut previous, labels) == labels {
            continue;
        }
        for (key, value) in labels {
            if attributes.len() == MAX_ATTRIBUTES {
                return attributes;
            }
            if !attributes.contains_key(key) {
                attributes.insert(key.clone(), value.clone());
            }
        }
    }
    attributes
}
