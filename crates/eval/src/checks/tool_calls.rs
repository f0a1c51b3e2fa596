//! Whether each agent's tool calls fit the definitions that its model was given.

use std::collections::BTreeMap;

use hopscope_model::{Score, ScoreTarget, SpanId, Text, Timestamp};

use super::arguments::Validators;
use super::{check, end_time};
use crate::messages::{both_ends, tool_calls};
use crate::recording::action_name;
use crate::{Case, Outcome, Recording};

pub const TOOL_CALLS_VALID: &str = "tool_calls_valid";
const MAX_CALLS: usize = 1000;

struct Tally {
    span: SpanId,
    calls: u64,
    invalid: u64,
    first_fault: Option<String>,
}

/// A score for each agent that called tools whose definitions were recorded.
pub fn check_tool_calls<E>(recording: &mut Recording<'_, E>) -> Result<Vec<Score>, E> {
    let invocations = recording.invocations.clone();
    let calls: Vec<_> = invocations.iter().flat_map(|it| it.calls.iter().map(move |call| (it, call.span_id))).collect();
    let mut validators = Validators::default();
    let mut agents: BTreeMap<Option<&Text>, Tally> = BTreeMap::new();
    for &(invocation, call) in both_ends(&calls, MAX_CALLS) {
        let (mut content, span) = (recording.content(call)?, invocation.span.span_id);
        if content.tool_definitions.is_empty() && tool_calls(&content.output_messages).next().is_some() {
            content.tool_definitions = recording.content(span)?.tool_definitions;
        }
        // With definitions missing or cut short, a good call would look like a bad one.
        if content.tool_definitions.is_empty() || content.truncated {
            continue;
        }
        for (_, tool, arguments) in tool_calls(&content.output_messages) {
            // So would one that ran well, although the instrumentation left its definition out.
            let is_defined = content.tool_definitions.iter().any(|definition| definition.name == tool);
            if !is_defined
                && invocation.actions.iter().any(|action| action.error.is_none() && *action_name(action) == tool)
            {
                continue;
            }
            let tally =
                agents.entry(invocation.agent).or_insert(Tally { span, calls: 0, invalid: 0, first_fault: None });
            tally.calls += 1;
            if let Some(fault) = validators.fault(&content.tool_definitions, tool, arguments, content.redacted) {
                tally.invalid += 1;
                tally
                    .first_fault
                    .get_or_insert_with(|| format!("in span {call}, {} {fault}", Text::shortened(tool, 80)));
            }
        }
    }
    let score = |tally: Tally| {
        let fault = tally
            .first_fault
            .map(|fault| format!("{} of {} tool calls are invalid: {fault}", tally.invalid, tally.calls));
        Score {
            target: ScoreTarget::Span,
            span_id: Some(tally.span),
            ..check(TOOL_CALLS_VALID, fault, end_time(recording.run))
        }
    };
    Ok(agents.into_values().map(score).collect())
}

/// The same for one attempt at a case. `None` if it called no tool.
pub fn check_tool_uses(case: &Case, outcome: &Outcome, time: Timestamp) -> Option<Score> {
    let mut validators = Validators::default();
    let fault = outcome.tool_uses.iter().find_map(|used| {
        let fault = validators.fault(&case.tools, &used.tool, &used.arguments, !case.gaps.is_empty())?;
        Some(format!("{} {fault}", Text::shortened(&used.tool, 80)))
    });
    (!outcome.tool_uses.is_empty()).then(|| check(TOOL_CALLS_VALID, fault, time))
}
