//! What a span lacks, filled in from the log records and model messages that describe it.

use foldhash::{HashMap, HashMapExt};
use hopscope_model::{Call, Fingerprint, Hints, SpanKind, ToolExchange, add_known};

use super::Tree;
use crate::calls::{fill, fill_call};

pub(super) fn fill_from_logs(tree: &mut Tree) {
    if tree.logs.is_empty() {
        return;
    }
    let places: HashMap<_, _> = tree.spans.iter().enumerate().map(|(at, span)| (span.id, at)).collect();
    let mut bodies: HashMap<usize, [Option<Fingerprint>; 2]> = HashMap::new();
    // Latest first, because the request is the last of the messages logged.
    for log in tree.logs.iter().rev() {
        let Some(&at) = log.parent.and_then(|parent| places.get(&parent)) else { continue };
        let span = &mut tree.spans[at];
        fill(&mut span.task, &log.task);
        fill(&mut span.thread, &log.thread);
        fill(&mut span.user, &log.user);
        span.hints |= log.hints & (Hints::TRUNCATED | Hints::DROPPED_DATA | Hints::TOOL_DEFINITIONS);
        if let (Some(call), SpanKind::Llm | SpanKind::Embedding) = (&log.call, span.kind) {
            let own = span.call.get_or_insert_default();
            fill_call(own, call);
            own.tool_requests.extend(&call.tool_requests);
            own.tool_results.extend(&call.tool_results);
        }
        let [input, output] = bodies.entry(at).or_default();
        *input = add_known(*input, log.input, concatenate);
        *output = add_known(*output, log.output, concatenate);
    }
    for (at, [input, output]) in bodies {
        fill(&mut tree.spans[at].input, &input);
        fill(&mut tree.spans[at].output, &output);
    }
}

/// Records of one instant have no order, so neither has this.
fn concatenate(a: Fingerprint, b: Fingerprint) -> Fingerprint {
    Fingerprint { bytes: a.bytes.saturating_add(b.bytes), hash: a.hash.wrapping_add(b.hash) }
}

pub(super) fn fill_tools_from_messages(tree: &mut Tree) {
    if tree.spans.iter().all(|span| span.tool.is_none() || (span.input.is_some() && span.output.is_some())) {
        return;
    }
    let arguments = by_call_id(tree, |call| &call.tool_requests);
    let results = by_call_id(tree, |call| &call.tool_results);
    for span in &mut tree.spans {
        if let Some(id) = span.tool.as_ref().and_then(|tool| tool.call_id) {
            fill(&mut span.input, arguments.get(&id).unwrap_or(&None));
            fill(&mut span.output, results.get(&id).unwrap_or(&None));
        }
    }
}

/// An id that was used for different contents, as some local servers do, identifies none of them.
fn by_call_id(tree: &Tree, exchanges: impl Fn(&Call) -> &Vec<ToolExchange>) -> HashMap<u64, Option<Fingerprint>> {
    let mut contents = HashMap::new();
    for exchange in tree.spans.iter().filter_map(|span| span.call.as_deref()).flat_map(exchanges) {
        let known = contents.entry(exchange.call_id).or_insert(Some(exchange.content));
        *known = known.filter(|known: &Fingerprint| known.hash == exchange.content.hash);
    }
    contents
}
