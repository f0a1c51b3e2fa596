//! A run with its bodies, read as what each agent was asked, did and answered.

use std::collections::{HashMap, HashSet};

use hopscope_model::{Message, MessagePart, Nanos, Run, SpanContent, SpanId, SpanKind, SpanView, Text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::messages::{both_ends, filled, last_request, output_of, text_of, tool_calls};

/// Of one invocation's model calls, each of which may repeat all that came before it.
pub(crate) const MAX_TURNS: usize = 200;

pub struct Recording<'a, E> {
    pub(crate) run: &'a Run,
    /// In order of their starts.
    pub(crate) invocations: Vec<Invocation<'a>>,
    load: Box<dyn FnMut(SpanId) -> Result<SpanContent, E> + 'a>,
}

/// One spell of an agent's work, or the calls that belong to no agent.
#[derive(Clone)]
pub(crate) struct Invocation<'a> {
    pub agent: Option<&'a Text>,
    /// The agent's span, else the first call's.
    pub span: &'a SpanView,
    pub calls: Vec<&'a SpanView>,
    /// The tools, handoffs and agents that it set off.
    pub actions: Vec<&'a SpanView>,
}

/// A tool call that a model asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    pub tool: String,
    /// JSON text, as far as the model kept to that.
    pub arguments: String,
    /// What the model was told. Null if that is not known.
    pub result: Option<String>,
}

/// What an invocation's bodies say.
#[derive(Default)]
pub(crate) struct Work {
    /// The first model call.
    pub opening: SpanContent,
    pub task: Option<String>,
    pub tool_uses: Vec<ToolUse>,
    /// How many of them the last answer asked for.
    pub last_uses: usize,
    /// The model was called again although it had asked for no tool.
    pub has_own_protocol: bool,
    /// False if tools ran, but the agent's code read the calls out of the model's text.
    pub calls_tools_natively: bool,
    pub output: Option<String>,
    pub flaws: Flaws,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Flaws {
    pub truncated: bool,
    pub redacted: bool,
    pub thinned: bool,
}

impl Flaws {
    fn note(&mut self, content: &SpanContent) {
        self.truncated |= content.truncated;
        self.redacted |= content.redacted;
        self.thinned |= content.thinned;
    }
}

impl Invocation<'_> {
    pub fn spans(&self) -> impl Iterator<Item = &SpanView> {
        std::iter::once(self.span).chain(self.calls.iter().chain(&self.actions).copied())
    }
}

fn end_of(span: &SpanView) -> Nanos {
    span.start_ms + span.duration_ms.unwrap_or_default()
}

/// Some frameworks give each step of an agent a span. Analysis then counts fewer invocations than spans,
/// and only a hop starts a new one.
fn continuations(run: &Run) -> impl Fn(&SpanView) -> bool {
    let mut spans: HashMap<Option<&Text>, u64> = HashMap::new();
    for span in run.spans.iter().filter(|span| span.kind == SpanKind::Agent) {
        *spans.entry(span.agent.as_ref()).or_default() += 1;
    }
    let stepwise = run.agents.iter().filter(|agent| spans.get(&Some(&agent.name)) > Some(&agent.invocations));
    let stepwise: HashSet<&Text> = stepwise.map(|agent| &agent.name).collect();
    let receivers: HashSet<SpanId> = run.hops.iter().filter_map(|hop| hop.to_span).collect();
    move |span| span.agent.as_ref().is_some_and(|agent| stepwise.contains(agent)) && !receivers.contains(&span.span_id)
}

impl<'a, E> Recording<'a, E> {
    /// `is_call` is true of one span for each request to a model.
    pub fn new(
        run: &'a Run,
        is_call: impl Fn(SpanId) -> bool,
        load: impl FnMut(SpanId) -> Result<SpanContent, E> + 'a,
    ) -> Self {
        let mut invocations: Vec<Invocation<'a>> = Vec::new();
        let mut above: Vec<(u32, usize)> = Vec::new();
        let mut latest: HashMap<Option<&Text>, usize> = HashMap::new();
        let continues = continuations(run);
        for span in &run.spans {
            while above.pop_if(|(depth, _)| *depth >= span.depth).is_some() {}
            let (agent, parent) = (span.agent.as_ref(), above.last().map(|(_, at)| *at));
            let owner = parent.filter(|at| invocations[*at].agent == agent).or_else(|| latest.get(&agent).copied());
            let mut begin = |invocations: &mut Vec<Invocation<'a>>| {
                latest.insert(agent, invocations.len());
                invocations.push(Invocation { agent, span, calls: Vec::new(), actions: Vec::new() });
                invocations.len() - 1
            };
            match span.kind {
                SpanKind::Agent if owner.is_some() && continues(span) => above.extend(owner.map(|at| (span.depth, at))),
                SpanKind::Agent => {
                    parent.into_iter().for_each(|at| invocations[at].actions.push(span));
                    above.push((span.depth, begin(&mut invocations)));
                }
                SpanKind::Tool | SpanKind::Handoff | SpanKind::Retriever => {
                    owner.into_iter().for_each(|at| invocations[at].actions.push(span));
                }
                _ if is_call(span.span_id) => {
                    let at = owner.unwrap_or_else(|| begin(&mut invocations));
                    invocations[at].calls.push(span);
                }
                _ => {}
            }
        }
        invocations.iter_mut().for_each(|invocation| invocation.calls.sort_by_key(|call| call.start_ms));
        invocations.sort_by_key(|invocation| invocation.span.start_ms);
        Self { run, invocations, load: Box::new(load) }
    }

    pub(crate) fn content(&mut self, span: SpanId) -> Result<SpanContent, E> {
        (self.load)(span)
    }

    /// The invocation whose model spoke last.
    pub(crate) fn last_speaker(&self) -> Option<&Invocation<'a>> {
        self.invocations.iter().max_by_key(|invocation| invocation.calls.iter().map(|call| end_of(call)).max())
    }

    pub(crate) fn work(&mut self, invocation: &Invocation<'_>) -> Result<Work, E> {
        let mut calls = invocation.calls.clone();
        if calls.iter().any(|call| call.error.is_none()) {
            calls.retain(|call| call.error.is_none());
        }
        let mut work = Work::default();
        let mut ids: Vec<Option<String>> = Vec::new();
        let mut has_answered = false;
        for (turn, call) in both_ends(&calls, MAX_TURNS).enumerate() {
            let content = self.content(call.span_id)?;
            work.flaws.note(&content);
            let asked = work.tool_uses.len() - work.last_uses;
            fill_results(&mut work.tool_uses[asked..], &ids, &content.input_messages);
            work.has_own_protocol |= has_answered;
            ids.clear();
            for (id, tool, arguments) in tool_calls(&content.output_messages) {
                ids.push(id.map(Into::into));
                work.tool_uses.push(ToolUse { tool: tool.into(), arguments: arguments.into(), result: None });
            }
            work.last_uses = ids.len();
            has_answered = ids.is_empty() && !content.output_messages.is_empty();
            work.output = output_of(&content.output_messages).or_else(|| content.output.clone().and_then(filled));
            if turn == 0 {
                work.opening = content;
            }
        }
        work.calls_tools_natively = !work.tool_uses.is_empty() || !work.has_own_protocol;
        self.fill_from_spans(&mut work, invocation)?;
        work.task = last_request(&work.opening.input_messages);
        if work.task.is_none() || work.output.is_none() || work.opening.tool_definitions.is_empty() {
            let own = self.content(invocation.span.span_id)?;
            work.flaws.thinned |= own.thinned;
            if work.calls_tools_natively && work.opening.tool_definitions.is_empty() {
                work.opening.tool_definitions = own.tool_definitions;
            }
            work.task = work.task.or_else(|| last_request(&own.input_messages)).or(own.input.and_then(filled));
            work.output = work.output.or_else(|| output_of(&own.output_messages)).or(own.output.and_then(filled));
        }
        Ok(work)
    }

    /// Takes the results that no later prompt shows from the tools' own spans, and with no prompts the calls too.
    fn fill_from_spans(&mut self, work: &mut Work, invocation: &Invocation<'_>) -> Result<(), E> {
        let has_requests = !work.tool_uses.is_empty();
        if has_requests && work.tool_uses.iter().all(|used| used.result.is_some()) {
            return Ok(());
        }
        // What ran before the first call is in its prompt already.
        let first_call = invocation.calls.first().map(|call| call.start_ms);
        for span in both_ends(&invocation.actions, MAX_TURNS).filter(|span| Some(span.start_ms) >= first_call) {
            let content = self.content(span.span_id)?;
            let tool = action_name(span);
            let failure = span.error.as_ref().map(|error| format!("Error: {error}"));
            let result = content.output.clone().or_else(|| text_of(&content.output_messages)).or(failure);
            let arguments = content.input.clone().unwrap_or_default();
            if !has_requests && span.kind != SpanKind::Agent {
                work.tool_uses.push(ToolUse { tool: tool.to_string(), arguments, result });
                continue;
            }
            let open = work.tool_uses.iter_mut().filter(|used| used.result.is_none() && used.tool == **tool);
            // Frameworks may wrap the arguments that they record, and then only the order is left to go by.
            if let Some(used) = open.min_by_key(|used| !same_arguments(&used.arguments, &arguments)) {
                used.result = result;
                work.flaws.note(&content);
            }
        }
        Ok(())
    }

    /// The user's request in full. The run's summary holds only its start.
    pub(crate) fn request(&mut self) -> Result<Option<String>, E> {
        let query = self.run.summary.query.as_deref();
        if query.is_some_and(|query| !query.ends_with('…')) {
            return Ok(query.map(Into::into));
        }
        let stem = query.unwrap_or_default().trim_end_matches('…');
        let letters = |text: &str| text.chars().filter(|c| !c.is_whitespace()).take(40).collect::<String>();
        let first_call = self.invocations.iter().find_map(|invocation| invocation.calls.first().copied());
        let first_agent = self.invocations.first().map(|invocation| invocation.span);
        for span in [self.run.spans.first(), first_agent, first_call].into_iter().flatten() {
            let content = self.content(span.span_id)?;
            let mut candidates =
                [last_request(&content.input_messages), content.input.and_then(filled)].into_iter().flatten();
            if let Some(request) = candidates.find(|text| letters(text).starts_with(&letters(stem))) {
                return Ok(Some(request));
            }
        }
        Ok(query.map(Into::into))
    }

    /// What the run answered.
    pub(crate) fn answer(&mut self) -> Result<Option<String>, E> {
        let root = self.run.spans.first().map(|root| self.content(root.span_id)).transpose()?.unwrap_or_default();
        let stated = root.output.and_then(filled);
        let last_words = root.output_messages.iter().rev().find_map(|message| text_of([message]));
        if let Some(answer) = last_words.or_else(|| stated.as_deref().and_then(prose)) {
            return Ok(Some(answer));
        }
        let Some(speaker) = self.last_speaker().cloned() else { return Ok(stated) };
        let last_call = speaker.calls.iter().rfind(|call| call.error.is_none()).copied();
        let last_turn = Invocation { calls: last_call.into_iter().collect(), actions: Vec::new(), ..speaker };
        Ok(self.work(&last_turn)?.output.or(stated))
    }
}

/// What a model would call a tool, a handoff or an agent.
pub(crate) fn action_name(span: &SpanView) -> &Text {
    span.tool.as_ref().or(span.agent.as_ref().filter(|_| span.kind == SpanKind::Agent)).unwrap_or(&span.name)
}

/// JSON, or an object printed as `Result(…)`, is most often a framework's whole state and not its answer.
fn prose(text: &str) -> Option<String> {
    let is_object =
        text.split_once('(').is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic()));
    match serde_json::from_str(text) {
        Ok(Value::String(inner)) => filled(inner),
        Ok(Value::Object(_) | Value::Array(_)) => None,
        _ => (!is_object).then(|| text.into()),
    }
}

/// Finds the results of one answer's tool calls in the prompt that followed it.
fn fill_results(uses: &mut [ToolUse], ids: &[Option<String>], prompt: &[Message]) {
    let fresh = prompt.iter().rposition(|message| message.role == "assistant").map_or(0, |at| at + 1);
    let results = prompt[fresh..].iter().flat_map(|message| &message.parts).filter_map(|part| match part {
        MessagePart::ToolResult { id, content } => Some((id, content)),
        _ => None,
    });
    let results: Vec<_> = results.collect();
    let by_id: HashMap<&String, &String> =
        results.iter().filter_map(|(id, content)| Some((id.as_ref()?, *content))).collect();
    let has_ids = ids.iter().flatten().any(|id| by_id.contains_key(id));
    for (position, (used, id)) in uses.iter_mut().zip(ids).enumerate() {
        let by_position =
            || results.get(position).filter(|_| !has_ids && results.len() == ids.len()).map(|(_, content)| *content);
        used.result = id.as_ref().and_then(|id| by_id.get(id).copied()).or_else(by_position).cloned();
    }
}

/// Spacing and the order of keys do not count.
pub(crate) fn same_arguments(a: &str, b: &str) -> bool {
    a == b || parse_arguments(a).is_some_and(|a| Some(a) == parse_arguments(b))
}

pub(crate) fn parse_arguments(arguments: &str) -> Option<Value> {
    serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }).ok()
}
