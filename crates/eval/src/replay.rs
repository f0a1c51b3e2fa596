//! Runs one agent again: the model is real, and every tool is the recording.

use std::ops::Range;
use std::time::{Duration, Instant};

use hopscope_model::{Attributes, Message, MessagePart};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::client::Chat;
use crate::messages::{is_system, output_of, plain, tool_calls};
use crate::recording::same_arguments;
use crate::{Answer, Case, Model, ModelError, Stop, ToolUse};

/// A replay may take this many model calls more than twice the recorded number.
const SPARE_TURNS: u64 = 4;
const MAX_TURNS: u64 = 100;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayOptions<'a> {
    /// Takes the place of the system prompt.
    pub prompt: Option<&'a str>,
    /// Answer a call whose arguments are new with the tool's next recorded result.
    pub loose: bool,
}

pub struct Replay {
    /// The first prompt, then each answer and each tool result.
    pub messages: Vec<Message>,
    pub exchanges: Vec<Exchange>,
    pub ending: Ending,
    /// Why it did not complete.
    pub error: Option<String>,
    pub caveats: Vec<String>,
}

/// One request to the model.
pub struct Exchange {
    /// How many of the replay's messages were its prompt.
    pub prompt_length: usize,
    /// From the replay's start.
    pub time: Range<Duration>,
    pub answer: Result<Answer, ModelError>,
    /// The tool calls in the answer, with their ids.
    pub tool_uses: Vec<(String, ToolUse)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReplayEnding)]
pub enum Ending {
    /// The agent answered, or handed its work on.
    Completed,
    /// It made a tool call that the recording has no answer to.
    Diverged,
    /// It was still calling tools after twice the recorded number of model calls, and four more.
    Looped,
    /// The model or the program failed, refused or was cut off.
    Failed,
}

impl Replay {
    pub fn output(&self) -> Option<String> {
        output_of(std::slice::from_ref(&self.exchanges.last()?.answer.as_ref().ok()?.message))
    }

    /// The first call that the recording had no answer to.
    pub fn divergence(&self, case: &Case) -> Option<&ToolUse> {
        let last = self.exchanges.last().filter(|_| self.ending == Ending::Diverged)?;
        last.tool_uses.iter().map(|(_, used)| used).find(|used| is_unanswered(used, case))
    }
}

fn is_unanswered(used: &ToolUse, case: &Case) -> bool {
    used.result.is_none() && !case.closing_tools.contains(&used.tool)
}

pub async fn replay(model: &Model, case: &Case, options: ReplayOptions<'_>) -> Replay {
    let mut messages = case.prompt();
    if let Some(prompt) = options.prompt {
        messages.retain(|message| !is_system(message));
        messages.insert(0, plain("system", prompt));
    }
    let mut replay =
        Replay { messages, exchanges: Vec::new(), ending: Ending::Completed, error: None, caveats: Vec::new() };
    let is_recorded_model = case.model.as_ref() == Some(&model.name);
    let ends_with_assistant = replay.messages.last().is_some_and(|last| last.role == "assistant");
    if ends_with_assistant && !is_recorded_model && !model.answers_after_assistant() {
        replay.messages.push(plain("user", "Continue."));
        replay
            .caveats
            .push("this provider needs the user to speak last, so \"Continue.\" was added to the prompt".into());
    }
    // What one model took, another may refuse.
    let parameters = if is_recorded_model { case.parameters.clone() } else { Attributes::new() };
    if parameters.len() < case.parameters.len() {
        replay.caveats.push("the recorded sampling parameters were not sent to another model".into());
    }
    let chat = Chat::new(&replay.messages, &case.tools).with_parameters(&parameters);
    if let Err((ending, error)) = drive(model, case, options.loose, chat, &mut replay).await {
        (replay.ending, replay.error) = (ending, Some(error));
    }
    replay
}

async fn drive(
    model: &Model,
    case: &Case,
    loose: bool,
    mut chat: Chat,
    replay: &mut Replay,
) -> Result<(), (Ending, String)> {
    let began = Instant::now();
    let mut results =
        RecordedResults { recorded: case.recorded.tool_uses.iter().map(|used| (used, false)).collect(), loose };
    let recorded_turns = case.recorded.spend.llm_calls.max(case.recorded.tool_uses.len() as u64);
    let turns = (2 * recorded_turns.min(MAX_TURNS) + SPARE_TURNS).min(MAX_TURNS);
    for _ in 0..turns {
        let (asked, answer) = (began.elapsed(), model.ask(&mut chat).await);
        let said: Vec<Message> = answer.iter().map(|answer| answer.message.clone()).collect();
        let failure = match answer.as_ref().map(|answer| &answer.stop) {
            Ok(Stop::Finished) => None,
            Ok(Stop::CutOff) => Some("the model's answer was cut off".into()),
            Ok(Stop::Refused(words)) => Some(format!("the model refused: {words}")),
            Err(error) => Some(error.to_string()),
        };
        let mut tool_uses = Vec::new();
        for (id, tool, arguments) in tool_calls(&said) {
            let is_answered = !case.single_call && !case.closing_tools.iter().any(|closing| closing == tool);
            let result = if is_answered { results.take(tool, arguments, &mut replay.caveats) } else { None };
            tool_uses.push((
                id.unwrap_or_default().to_owned(),
                ToolUse { tool: tool.into(), arguments: arguments.into(), result },
            ));
        }
        let (prompt_length, time) = (replay.messages.len(), asked..began.elapsed());
        replay.exchanges.push(Exchange { prompt_length, time, answer, tool_uses: tool_uses.clone() });
        replay.messages.extend(said);

        if let Some(failure) = failure {
            return Err((Ending::Failed, failure));
        }
        if let Some((_, used)) = tool_uses.iter().find(|(_, used)| !case.single_call && is_unanswered(used, case)) {
            let turn = replay.exchanges.len();
            return Err((
                Ending::Diverged,
                format!("model call {turn} asked for {}, and the recording has no answer to that call", used.tool),
            ));
        }
        let answered: Vec<_> = tool_uses
            .iter()
            .filter_map(|(id, used)| Some((id.as_str(), used.tool.as_str(), used.result.as_deref()?)))
            .collect();
        if answered.is_empty() || answered.len() < tool_uses.len() {
            return Ok(());
        }
        chat.answer_tools(answered.iter().copied());
        replay.messages.extend(answered.iter().map(|(id, _, result)| Message {
            role: "tool".into(),
            name: None,
            parts: vec![MessagePart::ToolResult { id: Some((*id).into()), content: (*result).into() }],
        }));
    }
    Err((Ending::Looped, format!("the agent was still calling tools after {turns} model calls")))
}

struct RecordedResults<'a> {
    /// Each with whether it has been given.
    recorded: Vec<(&'a ToolUse, bool)>,
    loose: bool,
}

impl RecordedResults<'_> {
    /// A call that was made several times gets its results in order, and then the last of them again.
    fn take(&mut self, tool: &str, arguments: &str, caveats: &mut Vec<String>) -> Option<String> {
        let is_usable = |used: &ToolUse| used.tool == tool && used.result.is_some();
        let is_same = |used: &ToolUse| is_usable(used) && same_arguments(&used.arguments, arguments);
        let all = &self.recorded;
        let exact = all
            .iter()
            .position(|(used, given)| !given && is_same(used))
            .or_else(|| all.iter().rposition(|(used, _)| is_same(used)));
        let at = exact.or_else(|| all.iter().position(|(used, given)| self.loose && !given && is_usable(used)))?;
        if exact.is_none() {
            caveats.push(format!("a call to {tool} got the result that was recorded for other arguments"));
        }
        self.recorded[at].1 = true;
        self.recorded[at].0.result.clone()
    }
}
