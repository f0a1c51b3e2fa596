//! What a judge is told about a run.

use std::collections::{HashMap, HashSet};

use hopscope_model::{Hop, MessagePart, SpanId, Text};

use crate::messages::{abridged, both_ends, is_system, last_request, text_of};
use crate::recording::Recording;
use crate::{Case, Outcome, ToolUse};

const MAX_INVOCATIONS: usize = 200;
pub(crate) const MAX_HOPS: usize = 100;
/// Of one tool result or task. No judge is shown more, so no more is held.
const LONGEST_ITEM: usize = 32 << 10;

#[derive(Debug, Default)]
pub struct Story {
    pub(crate) request: Option<String>,
    pub(crate) answer: Option<String>,
    pub(crate) failure: Option<String>,
    pub(crate) agents: Vec<AgentStory>,
    /// The hops that passed on something new, each with its place among all hops, from 1.
    pub(crate) hops: Vec<(usize, Hop, Option<String>)>,
    pub(crate) has_unread_hops: bool,
    /// The thread's earlier requests and answers. `None` outside a thread.
    pub(crate) earlier: Option<Vec<String>>,
    /// A right answer.
    pub(crate) reference: Option<String>,
    pub(crate) thinned: bool,
}

/// All of one agent's invocations.
#[derive(Debug, Default)]
pub(crate) struct AgentStory {
    pub name: Option<Text>,
    pub span: Option<SpanId>,
    pub instructions: Option<String>,
    pub tools: Vec<String>,
    pub tasks: Vec<String>,
    pub tool_uses: Vec<String>,
    pub outputs: Vec<String>,
}

impl Story {
    pub fn of_run<E>(recording: &mut Recording<'_, E>) -> Result<Self, E> {
        let run = recording.run;
        let mut story = Self {
            request: recording.request()?,
            answer: recording.answer()?,
            failure: run.failure.as_ref().map(|failure| failure.message.to_string()),
            earlier: run.summary.thread.as_ref().map(|_| Vec::new()),
            ..Self::default()
        };
        let mut tasks: HashMap<SpanId, String> = HashMap::new();
        for invocation in both_ends(&recording.invocations.clone(), MAX_INVOCATIONS) {
            let work = recording.work(invocation)?;
            story.thinned |= work.flaws.thinned;
            let at =
                story.agents.iter().position(|agent| agent.name.as_ref() == invocation.agent).unwrap_or_else(|| {
                    story.agents.push(AgentStory {
                        name: invocation.agent.cloned(),
                        span: Some(invocation.span.span_id),
                        ..AgentStory::default()
                    });
                    story.agents.len() - 1
                });
            let agent = &mut story.agents[at];
            if agent.instructions.is_none() && agent.tools.is_empty() {
                agent.instructions = text_of(work.opening.input_messages.iter().filter(|message| is_system(message)));
                agent.tools =
                    work.opening.tool_definitions.iter().filter_map(|tool| serde_json::to_string(tool).ok()).collect();
            }
            let task = work.task.as_deref().map(item);
            tasks.extend(task.clone().map(|task| (invocation.span.span_id, task)));
            agent.tasks.extend(task);
            agent.tool_uses.extend(work.tool_uses.iter().map(describe));
            agent.outputs.extend(work.output.as_deref().map(item));
        }
        story.read_hops(recording, &tasks)?;
        Ok(story)
    }

    fn read_hops<E>(&mut self, recording: &mut Recording<'_, E>, tasks: &HashMap<SpanId, String>) -> Result<(), E> {
        let (hops, mut seen) = (&recording.run.hops, HashSet::new());
        for (position, hop) in hops.iter().enumerate() {
            if self.hops.len() == MAX_HOPS || position == 10 * MAX_HOPS {
                self.has_unread_hops = true;
                break;
            }
            let via = hop.via_span.map(|span| recording.content(span)).transpose()?.unwrap_or_default();
            let parts = [
                ("goal", via.goal.or(hop.goal.as_ref().map(Text::to_string))),
                ("handed over", via.input),
                ("the receiver's task", hop.to_span.and_then(|span| tasks.get(&span).cloned())),
            ];
            let lines: Vec<String> =
                parts.into_iter().filter_map(|(name, text)| Some(format!("{name}: {}", item(&text?)))).collect();
            let passed = (!lines.is_empty()).then(|| lines.join("\n"));
            if seen.insert((&hop.from, &hop.to, passed.clone())) {
                self.hops.push((position + 1, hop.clone(), passed));
            }
        }
        Ok(())
    }

    /// Adds a run that came before this one in its thread. Add them in order.
    pub fn add_earlier<E>(&mut self, recording: &mut Recording<'_, E>) -> Result<(), E> {
        let known = |text: Option<String>| text.as_deref().map_or("(not recorded)".into(), item);
        let turn = format!("user: {}\nassistant: {}", known(recording.request()?), known(recording.answer()?));
        self.earlier.get_or_insert_default().push(turn);
        Ok(())
    }

    /// One attempt at a case. The recorded attempt and a replay are told alike, so that their scores compare.
    pub fn of_case(case: &Case, outcome: &Outcome) -> Self {
        let request = case.input.clone().or_else(|| last_request(&case.messages));
        let agent = AgentStory {
            name: case.agent.clone(),
            instructions: text_of(case.messages.iter().filter(|message| is_system(message))),
            tasks: request.iter().cloned().collect(),
            tool_uses: outcome.tool_uses.iter().map(describe).collect(),
            outputs: outcome.output.iter().cloned().collect(),
            ..AgentStory::default()
        };
        // What earlier agents found is in the prompt, and the answer rests on it.
        let context = case.messages.iter().filter(|message| !is_system(message)).flat_map(|message| &message.parts);
        let context = context.filter_map(|part| match part {
            MessagePart::Text { content } | MessagePart::ToolResult { content, .. } => {
                (Some(content) != request.as_ref()).then(|| item(content))
            }
            _ => None,
        });
        let given = AgentStory { tool_uses: context.collect(), ..AgentStory::default() };
        Self {
            answer: outcome.output.clone(),
            failure: outcome.error.clone(),
            agents: vec![given, agent],
            reference: case.expected.output.clone(),
            request,
            ..Self::default()
        }
    }
}

fn item(text: &str) -> String {
    abridged(text, LONGEST_ITEM)
}

fn describe(used: &ToolUse) -> String {
    format!(
        "{}({})\ngave: {}",
        used.tool,
        item(&used.arguments),
        used.result.as_deref().map_or("(not recorded)".into(), item)
    )
}
