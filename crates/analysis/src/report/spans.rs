//! Each span in its place in the run.

use hopscope_model::{CallView, Fingerprint, Hints, Nanos, SpanKind, SpanView, Text, Timestamp, add_known};

use crate::Facts;
use crate::calls::{Entry, Standing};
use crate::failure::Retries;
use crate::timing::Timing;
use crate::tree::{Node, Tree};

const HINT_WARNINGS: [(Hints, &str); 5] = [
    (Hints::ADDED_CACHE, "cache tokens were added to the input that was sent without them"),
    (Hints::ADDED_REASONING, "reasoning tokens were added to the output that was sent without them"),
    (Hints::REMOVED_REASONING, "reasoning tokens were sent twice in the output, and are counted once"),
    (Hints::DROPPED_DATA, "the sender dropped attributes, events or links"),
    (Hints::TRUNCATED, "the sender cut a body short"),
];

/// Moves the long texts out of `facts`.
pub(super) fn views(facts: &mut Facts, timing: &Timing, retries: &Retries, origin: Timestamp) -> Vec<SpanView> {
    let Facts { tree, agents, calls, root, .. } = facts;
    let mut entries = calls.iter().peekable();
    let mut views = Vec::with_capacity(tree.len());
    for at in 0..tree.len() {
        let entry = entries.next_if(|entry| entry.span == at);
        let (span, node) = (&tree.spans[at], &tree.nodes[at]);
        let mut view = SpanView {
            span_id: span.id,
            parent_id: span.parent.filter(|_| node.parent.is_some()),
            trace_id: None,
            depth: node.depth,
            name: Text::default(),
            kind: node.kind,
            agent: agents.name_at(at).cloned(),
            tool: (span.tool.is_some() || node.kind == SpanKind::Tool).then(|| tree.tool_name(at).clone()),
            service: span.service.clone(),
            start_ms: node.start - origin,
            duration_ms: span.end.map(|_| node.duration()),
            self_ms: timing.self_time[at],
            critical: timing.critical[at],
            error: None,
            retry_of: retries.get(&at).map(|&attempt| tree.spans[attempt].id),
            task: None,
            decision: span.extras.as_ref().and_then(|extras| extras.decision.clone()),
            input_bytes: span.input.map(|body| body.bytes),
            input_hash: span.input.filter(|_| node.kind != SpanKind::Step).map(short_hash),
            output_bytes: span.output.map(|body| body.bytes),
            call: entry.and_then(|entry| call_view(tree, entry)),
            inclusive_cost_usd: None,
            warnings: warnings(tree, at, root.covers(tree, at)),
        };
        let span = &mut tree.spans[at];
        (view.name, view.error, view.task) = (std::mem::take(&mut span.name), span.error.take(), span.task.take());
        views.push(view);
    }
    add_up_costs(&tree.nodes, &mut views);
    views
}

pub(crate) fn add_up_costs(nodes: &[Node], views: &mut [SpanView]) {
    for view in views.iter_mut() {
        view.inclusive_cost_usd = view.call.as_ref().and_then(|call| call.cost_usd);
    }
    for (at, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = node.parent {
            let (outer, inner) = (views[parent].inclusive_cost_usd, views[at].inclusive_cost_usd);
            views[parent].inclusive_cost_usd = add_known(outer, inner, |a, b| a + b);
        }
    }
}

/// Eight digits are enough to compare two prompts, and are stored with every span.
fn short_hash(body: Fingerprint) -> Text {
    let digits: [u8; 8] = std::array::from_fn(|place| b"0123456789abcdef"[(body.hash >> (4 * place)) as usize & 15]);
    str::from_utf8(&digits).unwrap_or_default().into()
}

fn call_view(tree: &Tree, entry: &Entry) -> Option<Box<CallView>> {
    let call = tree.spans[entry.span].call.as_ref()?;
    let (not_counted, counted_at) = match entry.standing {
        Standing::NoCall => return None,
        Standing::Counted => (None, None),
        Standing::Twin(owner) => (Some("another span describes the same call"), Some(owner)),
        Standing::Sum => (Some("its usage is counted in the spans below it"), None),
        Standing::Unbilled => (Some("it failed with no usage, so it was not billed"), None),
    };
    Some(Box::new(CallView {
        model: call.model.clone(),
        provider: call.provider.clone(),
        usage: call.usage,
        counted: entry.is_counted(),
        not_counted: not_counted.map(Text::from),
        counted_at,
        cost_usd: entry.cost(),
        pricing: entry.pricing.map(|pricing| pricing.explain().into()),
        finish_reason: call.finish_reason.clone(),
        time_to_first_token_ms: call.time_to_first_token,
        has_tool_definitions: tree.spans[entry.span].hints.contains(Hints::TOOL_DEFINITIONS),
    }))
}

fn warnings(tree: &Tree, at: usize, has_its_root: bool) -> Vec<Text> {
    let (span, node) = (&tree.spans[at], &tree.nodes[at]);
    let mut warnings: Vec<Text> = Vec::new();
    match span.parent.filter(|_| node.parent.is_none()) {
        Some(_) if node.cut => warnings.push("it was its own ancestor, and was cut from its parent".into()),
        Some(parent) if !has_its_root => warnings.push(format!("its parent {parent} has not arrived").into()),
        _ => {}
    }
    if node.skew != Nanos::ZERO && node.parent.is_some_and(|parent| tree.nodes[parent].skew != node.skew) {
        let (amount, way) = (Nanos(node.skew.0.saturating_abs()), if node.skew.0 > 0 { "later" } else { "earlier" });
        warnings.push(format!("its clock disagrees with its parent's, so it is shown {amount} {way}").into());
    }
    match span.end {
        None => warnings.push("it has no end time".into()),
        Some(end) if end < span.start => warnings.push("it ends before it starts".into()),
        Some(_) => {}
    }
    warnings.extend(HINT_WARNINGS.iter().filter(|(hint, _)| span.hints.contains(*hint)).map(|&(_, text)| text.into()));
    warnings
}
