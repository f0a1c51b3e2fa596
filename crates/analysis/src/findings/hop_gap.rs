//! `hop_gap`: an agent that started long after its work was ready.

use hopscope_model::{Finding, FindingKind};

use super::Case;
use crate::settings::Subject;

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    if !case.settled {
        return;
    }
    let agents = &case.facts.agents;
    let receiver = |pass: &crate::hops::Pass| (pass.hop.to_trace, pass.hop.to_span);
    for fan_in in case.facts.passes.chunk_by(|a, b| receiver(a) == receiver(b)) {
        let pass = &fan_in[fan_in.len() - 1];
        let hop = &pass.hop;
        let limit = case.settings.hop_gap_for(case.workflow(), Subject::Named(&hop.to));
        let Some((gap, to_span)) = hop.gap_ms.filter(|&gap| gap > limit).zip(hop.to_span) else { continue };
        let head = |invocation: Option<usize>| invocation.map(|at| agents.invocations[at].head);
        let Some(span) = head(pass.to).or(pass.via).or(head(pass.from)) else { continue };
        let message =
            format!("{} started {gap} after {} had the work ready, over the limit of {limit}.", hop.to, hop.from);
        findings.push(Finding {
            agent: Some(hop.to.clone()),
            time_ms: Some(gap),
            ..case.finding(FindingKind::HopGap, to_span, span, message)
        });
    }
}
