//! A test case: its own copy of all that it takes to run one agent again.

mod take;

use std::collections::HashSet;

use hopscope_model::{Attributes, Message, Nanos, Score, SpanId, SpanRef, Spend, Text, ToolDefinition};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::messages::plain;
use crate::recording::ToolUse;

pub use take::Selection;

/// One line of a dataset. Only `id` and one of `input` and `messages` are needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Case {
    /// Letters, digits, `.`, `_` and `-`.
    #[schema(required)]
    pub id: String,
    /// Why the case is kept.
    pub note: Option<String>,
    #[schema(required)]
    pub expected: Expected,
    /// The invocation or model call that it was taken from.
    pub source: Option<SpanRef>,
    pub workflow: Option<Text>,
    pub agent: Option<Text>,
    /// What the agent was asked; for a whole run, the user's request.
    pub input: Option<String>,
    /// It is one model call, so tools are not answered.
    #[schema(required)]
    pub single_call: bool,
    pub model: Option<Text>,
    /// `temperature`, `top_p`, `max_tokens` and `stop_sequences`.
    #[schema(value_type = HashMap<String, Value>, required)]
    pub parameters: Attributes,
    /// The prompt of the first model call.
    #[schema(required)]
    pub messages: Vec<Message>,
    #[schema(required)]
    pub tools: Vec<ToolDefinition>,
    /// Calling one of these ends the agent's work, as a handoff does.
    #[schema(required)]
    pub closing_tools: Vec<String>,
    /// What happened then. A replay's tool calls are answered from its `tool_uses`.
    #[schema(required)]
    pub recorded: Outcome,
    /// For a case that stands for a whole run, what all its agents came to. A program is compared with this.
    pub recorded_run: Option<Outcome>,
    /// What is missing from the input: truncated, redacted or thinned text. Replay then needs `force`.
    #[schema(required)]
    pub gaps: Vec<String>,
    /// Other ways in which a replay will differ from the original.
    #[schema(required)]
    pub caveats: Vec<String>,
}

/// What a replay has to do in order to pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expected {
    /// A right answer. A judge compares meanings; with no judge, the texts must be equal.
    pub output: Option<String>,
    /// Texts that the output has, in any case.
    pub contains: Vec<String>,
    /// Texts that it does not have.
    pub excludes: Vec<String>,
    /// Tools that are called.
    pub tools: Vec<String>,
}

/// What one attempt at a case came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = CaseOutcome)]
pub struct Outcome {
    /// The last answer: its text, or else the tools that it calls.
    pub output: Option<String>,
    pub error: Option<String>,
    #[schema(required)]
    pub tool_uses: Vec<ToolUse>,
    /// The agent's own calls.
    #[schema(required)]
    pub spend: Spend,
    /// The time in those calls. It leaves out tools, which take none in a replay.
    pub model_ms: Option<Nanos>,
    #[schema(required)]
    pub scores: Vec<Score>,
}

#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error("the run has no agent {wanted:?}; it has {known}")]
    NoAgent { wanted: Text, known: String },
    #[error("span {0} is neither a model call nor part of an agent")]
    NoInvocation(SpanId),
    #[error("the input was thinned, so there is nothing to replay")]
    Thinned,
    #[error("no input was recorded, so there is nothing to replay; turn on content capture in the instrumentation")]
    NoInput,
    #[error("a case's id is 1 to 100 letters, digits, '.', '_' and '-', not {0:?}")]
    BadId(Text),
    #[error("line {line}: {problem}")]
    BadLine { line: usize, problem: Text },
}

/// Safe as a file's name and in a URL.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    is_plain && name.len() <= 100 && name.bytes().any(|byte| byte != b'.')
}

/// Reads JSON Lines.
pub fn read_cases(lines: &str) -> Result<Vec<Case>, CaseError> {
    let mut ids = HashSet::new();
    let read = |(position, line): (usize, &str)| {
        let bad = |problem: String| CaseError::BadLine { line: position + 1, problem: Text::shortened(&problem, 400) };
        let case: Case = serde_json::from_str(line).map_err(|error| bad(error.to_string().replace("line 1 ", "")))?;
        case.validate().map_err(|error| bad(error.to_string()))?;
        if ids.insert(case.id.clone()) { Ok(case) } else { Err(bad(format!("the id {} is used twice", case.id))) }
    };
    lines.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(read).collect()
}

impl Case {
    /// For a case that came from outside.
    pub fn validate(&self) -> Result<(), CaseError> {
        if !is_plain_name(&self.id) {
            return Err(CaseError::BadId(Text::shortened(&self.id, 40)));
        }
        if self.input.is_none() && self.messages.is_empty() { Err(CaseError::NoInput) } else { Ok(()) }
    }

    pub(crate) fn prompt(&self) -> Vec<Message> {
        match &self.input {
            Some(input) if self.messages.is_empty() => vec![plain("user", input)],
            _ => self.messages.clone(),
        }
    }
}
