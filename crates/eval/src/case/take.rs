//! Takes a case, and what came of it, from a recording.

use hopscope_model::{SpanId, SpanKind, SpanRef, SpanView, Spend, Text, ToolDefinition};
use serde_json::{Map, Value, json};

use super::{Case, CaseError, Outcome};
use crate::client::{SAMPLING_PARAMETERS, is_unsendable};
use crate::recording::{Invocation, MAX_TURNS, Recording, ToolUse, Work, parse_arguments};

/// Which part of a run becomes a case.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// The agent that failed, else the one that answered.
    Run,
    /// Its invocation that failed, else its first.
    Agent(&'a str),
    /// A model call alone, or the invocation that any other span is part of.
    Span(SpanId),
}

impl Case {
    /// The outer error is a failure to load bodies.
    pub fn take<E>(recording: &mut Recording<'_, E>, selection: Selection<'_>) -> Result<Result<Self, CaseError>, E> {
        let invocation = match select(recording, selection) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(error)),
        };
        let (run, work) = (recording.run, recording.work(&invocation)?);
        let whole_run = matches!(selection, Selection::Run);
        let input = if whole_run { recording.request()?.or(work.task.clone()) } else { work.task.clone() };
        if work.opening.input_messages.is_empty() && (work.flaws.thinned || input.is_none()) {
            return Ok(Err(if work.flaws.thinned { CaseError::Thinned } else { CaseError::NoInput }));
        }
        let source = SpanRef { trace_id: run.summary.trace_id, span_id: invocation.span.span_id };
        let single_call = matches!(selection, Selection::Span(_)) && invocation.span.kind == SpanKind::Llm;
        let mut case = Self {
            id: if whole_run { source.trace_id.to_string() } else { format!("{}-{}", source.trace_id, source.span_id) },
            source: Some(source),
            workflow: Some(run.summary.workflow.clone()),
            agent: invocation.agent.cloned(),
            input,
            single_call,
            model: invocation.calls.iter().find_map(|call| call.call.as_ref()?.model.clone()),
            closing_tools: if invocation.span.error.is_some() { Vec::new() } else { closing_tools(&work) },
            gaps: gaps(&work),
            recorded: Outcome {
                error: invocation.span.error.as_ref().map(Text::to_string),
                ..Outcome::of_calls(invocation.calls.iter().copied())
            },
            ..Self::default()
        };
        if whole_run {
            let mut outcome = Outcome::of_run(recording)?;
            outcome.tool_uses.iter_mut().for_each(|used| used.result = None);
            case.recorded_run = Some(outcome);
        }
        if work.has_own_protocol {
            case.caveats
                .push("the agent's own code called the model again without a tool call; a replay stops there".into());
        }
        if invocation.calls.len() > MAX_TURNS {
            case.caveats
                .push(format!("tool results were kept from {MAX_TURNS} of its {} calls", invocation.calls.len()));
        }
        (case.messages, case.tools) = (work.opening.input_messages, work.opening.tool_definitions);
        case.parameters = work.opening.parameters;
        case.parameters.retain(|name, _| SAMPLING_PARAMETERS.contains(&name.as_str()));
        (case.recorded.output, case.recorded.tool_uses) = (work.output, work.tool_uses);
        Ok(Ok(case.with_inferred_tools(work.calls_tools_natively)))
    }

    fn with_inferred_tools(mut self, calls_tools_natively: bool) -> Self {
        let mut inferred = Vec::new();
        for used in self.recorded.tool_uses.iter().filter(|_| calls_tools_natively && !self.messages.is_empty()) {
            match self.tools.iter_mut().find(|tool| tool.name == used.tool) {
                Some(tool) if tool.parameters.is_some() => continue,
                Some(tool) => tool.parameters = Some(schema_of(used)),
                None => self.tools.push(ToolDefinition {
                    name: used.tool.clone(),
                    description: None,
                    parameters: Some(schema_of(used)),
                }),
            }
            inferred.push(used.tool.as_str());
        }
        if !inferred.is_empty() {
            self.caveats.push(format!(
                "no definition was recorded for {}, so one is inferred from the calls",
                inferred.join(", ")
            ));
        }
        self
    }
}

impl Outcome {
    /// The spend and the time of these model calls.
    pub fn of_calls<'a>(calls: impl Iterator<Item = &'a SpanView>) -> Self {
        let mut outcome = Self::default();
        for span in calls {
            *outcome.model_ms.get_or_insert_default() += span.duration_ms.unwrap_or_default();
            if let Some(call) = span.call.as_ref().filter(|call| call.counted) {
                let unpriced_calls = call.cost_usd.is_none().into();
                outcome.spend += Spend { llm_calls: 1, usage: call.usage, cost_usd: call.cost_usd, unpriced_calls };
            }
        }
        outcome
    }

    /// What all of a run's agents came to.
    pub fn of_run<E>(recording: &mut Recording<'_, E>) -> Result<Self, E> {
        let invocations = recording.invocations.clone();
        let mut outcome = Self::of_calls(invocations.iter().flat_map(|invocation| invocation.calls.iter().copied()));
        for invocation in invocations.iter().take(MAX_TURNS) {
            outcome.tool_uses.extend(recording.work(invocation)?.tool_uses);
        }
        outcome.output = recording.answer()?;
        outcome.error = recording.run.summary.error.as_ref().map(Text::to_string);
        Ok(outcome)
    }
}

fn select<'a, E>(recording: &Recording<'a, E>, selection: Selection<'_>) -> Result<Invocation<'a>, CaseError> {
    let all = &recording.invocations;
    let holding = |id: SpanId| {
        let own = all.iter().find(|invocation| invocation.span.span_id == id);
        own.or_else(|| all.iter().find(|invocation| invocation.spans().any(|span| span.span_id == id)))
    };
    let failed = recording.run.failure.as_ref().and_then(|failure| holding(failure.span_id));
    let failed = failed.filter(|invocation| !invocation.calls.is_empty());
    match selection {
        Selection::Run => failed.or(recording.last_speaker()).cloned().ok_or(CaseError::NoInput),
        Selection::Agent(name) => {
            let named =
                failed.into_iter().chain(all).filter(|invocation| invocation.agent.is_some_and(|agent| *agent == name));
            named.min_by_key(|invocation| invocation.calls.is_empty()).cloned().ok_or_else(|| {
                let known: Vec<&str> = recording.run.agents.iter().take(20).map(|agent| agent.name.as_str()).collect();
                CaseError::NoAgent {
                    wanted: Text::shortened(name, 60),
                    known: if known.is_empty() { "none".into() } else { known.join(", ") },
                }
            })
        }
        Selection::Span(id) => {
            let span = recording.run.spans.iter().find(|span| span.span_id == id).ok_or(CaseError::NoInvocation(id))?;
            if span.kind != SpanKind::Llm {
                return holding(id).cloned().ok_or(CaseError::NoInvocation(id));
            }
            let counted = span.call.as_ref().and_then(|call| call.counted_at).map_or(id, |at| at.span_id);
            let span = recording.run.spans.iter().find(|span| span.span_id == counted).unwrap_or(span);
            Ok(Invocation { agent: span.agent.as_ref(), span, calls: vec![span], actions: Vec::new() })
        }
    }
}

/// The tools that only the last answer called: the model never saw what they gave.
fn closing_tools(work: &Work) -> Vec<String> {
    let (earlier, last) = work.tool_uses.split_at(work.tool_uses.len() - work.last_uses);
    let mut tools: Vec<String> = last.iter().map(|used| used.tool.clone()).collect();
    tools.retain(|tool| earlier.iter().all(|used| used.tool != *tool));
    tools.dedup();
    tools
}

fn gaps(work: &Work) -> Vec<String> {
    let prompt = &work.opening.input_messages;
    let all = [
        (work.flaws.truncated, "the input was truncated by its sender"),
        (work.flaws.redacted, "part of the input was redacted"),
        (work.flaws.thinned, "part of the input was thinned"),
        (prompt.is_empty(), "no prompt was recorded, only the agent's task"),
        (
            prompt.iter().flat_map(|message| &message.parts).any(is_unsendable),
            "the prompt has linked media or parts of an unknown kind, which are left out",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into()).collect()
}

fn schema_of(used: &ToolUse) -> Value {
    let arguments = parse_arguments(&used.arguments).unwrap_or_default();
    let describe = |value: &Value| match value {
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "number"}),
        Value::String(_) => json!({"type": "string"}),
        Value::Array(_) => json!({"type": "array", "items": {}}),
        Value::Object(_) => json!({"type": "object"}),
        Value::Null => json!({}),
    };
    let properties: Map<_, _> =
        arguments.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), describe(value))).collect();
    json!({"type": "object", "properties": properties})
}
