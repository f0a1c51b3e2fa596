//! One run in a few thousand tokens, the verdict first.

use std::cmp::Reverse;

use hopscope_model::{AgentTotals, Finding, Hop, HopOutcome, Run, RunSummary, Score, SpanId, Spend};

use super::page::{Page, name, sentence};
use super::tree;
use crate::wording::{cost, counted, name_of, or_unknown};

const FINDINGS_BYTES: usize = 1800;
const SECTION_BYTES: usize = 900;

pub fn whole(run: &Run) -> String {
    let mut page = heading(run);
    if let Some(failure) = &run.failure {
        let agent = failure.agent.as_ref().map(|agent| format!(" in {}", name(agent))).unwrap_or_default();
        let hop =
            failure.hop.and_then(|hop| run.hops.get(hop)).map(|hop| format!(", on the hop from {}", name(&hop.from)));
        let (span, attempts) = (failure.span_id, counted(failure.attempts.len() as u64, "attempt"));
        page.line(&format!(
            "First cause: span {span}{agent}{}, {attempts}: {}",
            hop.unwrap_or_default(),
            sentence(&failure.message)
        ));
        failure.input.iter().for_each(|input| page.line(&format!("Its input: {}", sentence(input))));
    }
    page.section("Findings", FINDINGS_BYTES, run.findings.iter().map(finding));

    let mut agents: Vec<&AgentTotals> = run.agents.iter().collect();
    agents.sort_by_key(|agent| Reverse((agent.own.cost_usd, agent.own.usage.total())));
    page.section("Agents, by their own cost", SECTION_BYTES, agents.into_iter().map(agent));
    if run.unattributed != Spend::default() {
        page.line(&format!("(unattributed): {}", spend(&run.unattributed)));
    }
    let mut hops: Vec<&Hop> = run.hops.iter().collect();
    hops.sort_by_key(|hop| hop.outcome == HopOutcome::Ok);
    page.section("Hops, troubled ones first", SECTION_BYTES, hops.into_iter().map(hop));
    page.section("Scores", SECTION_BYTES, run.scores.iter().map(score));
    let links = run
        .linked_runs
        .iter()
        .map(|link| format!("{} {}, by {}", name_of(link.relation), link.trace_id, name_of(link.evidence)));
    page.section("Linked runs", SECTION_BYTES / 3, links);
    tree::write(&mut page, run, &run.spans);
    page.finish()
}

pub fn below(run: &Run, top: SpanId) -> String {
    let spans = &run.spans[run.spans.iter().position(|span| span.span_id == top).unwrap_or_default()..];
    let inside = spans.iter().skip(1).take_while(|span| span.depth > spans[0].depth).count();
    let mut page = heading(run);
    tree::write(&mut page, run, &spans[..spans.len().min(1 + inside)]);
    page.finish()
}

fn heading(run: &Run) -> Page {
    let mut page = Page::default();
    page.line(&format!("Run {}", run_line(&run.summary)));
    run.summary.query.iter().for_each(|query| page.line(&format!("Request: {}", sentence(query))));
    let time = &run.time;
    page.line(&format!(
        "Critical path: model {}, tools {}, coordination {}, other {}",
        time.model_ms, time.tool_ms, time.coordination_ms, time.other_ms
    ));
    page
}

pub fn run_line(run: &RunSummary) -> String {
    let started = jiff::Timestamp::from(run.start_time);
    let mut facts = vec![run.duration_ms.to_string(), counted(run.span_count, "span"), counted(run.llm_calls, "call")];
    facts.extend(run.total_tokens.map(|tokens| counted(tokens, "token")));
    facts.push(format!("cost {}", cost(&run.spend())));
    facts.extend((run.error_count > 0).then(|| counted(run.error_count, "error")));
    facts.extend(run.score.map(|score| format!("score {score:.2}")));
    facts.extend(run.finding_kinds.iter().map(|kind| format!("finding:{}", kind.as_str())));
    format!("{} {} {} {started:.0}: {}", run.trace_id, run.status.as_str(), name(&run.workflow), facts.join(", "))
}

fn finding(finding: &Finding) -> String {
    let wasted = finding.cost_usd.map(|cost| format!(", wasted {cost}")).unwrap_or_default();
    format!("{} (span {}{wasted}): {}", finding.kind.as_str(), finding.span_id, sentence(&finding.message))
}

fn agent(agent: &AgentTotals) -> String {
    let mut facts =
        vec![spend(&agent.own), agent.own_duration_ms.to_string(), counted(agent.invocations, "invocation")];
    let counts = [(agent.tool_calls, "tool call"), (agent.errors, "failure"), (agent.retries, "repeated attempt")];
    facts.extend(counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)));
    format!("{}: {}", name(&agent.name), facts.join(", "))
}

fn spend(spend: &Spend) -> String {
    let [input, output] = [spend.usage.input_tokens, spend.usage.output_tokens].map(or_unknown);
    format!("cost {}, {}, tokens {input} in {output} out", cost(spend), counted(spend.llm_calls, "call"))
}

fn hop(hop: &Hop) -> String {
    let mut line = format!("{} -> {}: {}, {}", name(&hop.from), name(&hop.to), name_of(hop.kind), name_of(hop.outcome));
    line.extend(hop.gap_ms.map(|gap| format!(", gap {gap}")));
    line.extend(hop.goal.as_ref().map(|goal| format!(", goal: {}", sentence(goal))));
    line
}

fn score(score: &Score) -> String {
    let value = score.label.as_deref().map(name).or(score.value.map(|value| name(&value.to_string())));
    let reason = score.reason.as_ref().map(|reason| format!(": {}", sentence(reason))).unwrap_or_default();
    format!("{} {}{reason}", name(&score.name), or_unknown(value))
}
