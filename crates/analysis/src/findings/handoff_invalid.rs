//! `handoff_invalid`: a payload that its sender, or the receiver's schema, rejected.

use hopscope_model::{Finding, FindingKind};

use super::{Case, who};
use crate::hops::is_invalid;

pub(super) fn detect(case: &Case, findings: &mut Vec<Finding>) {
    let tree = &case.facts.tree;
    for transfer in &case.facts.transfers {
        let Some(&first) = transfer.attempts.iter().find(|&&at| is_invalid(tree, at)) else { continue };
        let (span, last) = (&tree.spans[first], transfer.last());
        let repaired = !is_invalid(tree, last) && !tree.failed(last);
        // The sender's own error text may quote the payload, so it stays on the span.
        let reason = span.handoff.as_ref().and_then(|handoff| handoff.schema_error.as_ref());
        let message = format!(
            "{} handed {} an invalid payload{}, and {}.",
            who(transfer.from.as_ref()),
            transfer.to.as_deref().unwrap_or("another agent"),
            reason.map(|reason| format!(" ({reason})")).unwrap_or_default(),
            if repaired { "a retry repaired it" } else { "no retry has repaired it" },
        );
        findings.push(Finding {
            agent: transfer.from.clone().or_else(|| transfer.to.clone()),
            time_ms: (first != last).then(|| tree.nodes[last].start - tree.nodes[first].start),
            repaired: Some(repaired),
            ..case.finding(FindingKind::HandoffInvalid, span.id, first, message)
        });
    }
}
