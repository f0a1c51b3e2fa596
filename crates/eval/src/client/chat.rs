//! A conversation in the shape that every provider takes, whichever of them it was recorded with.

use std::collections::VecDeque;

use genai::chat::{Binary, ChatMessage, ChatOptions, ChatRequest, ChatRole, ContentPart, Tool, ToolCall, ToolResponse};
use hopscope_model::{Attributes, Message, MessagePart, ToolDefinition};
use serde_json::{Value, json};

use crate::messages::{is_system, text_of};

pub(crate) const SAMPLING_PARAMETERS: [&str; 4] = ["temperature", "top_p", "max_tokens", "stop_sequences"];

pub(crate) struct Chat {
    pub(super) request: ChatRequest,
    pub(super) options: ChatOptions,
    pub(super) schema: Option<Value>,
}

impl Chat {
    pub fn new(messages: &[Message], tools: &[ToolDefinition]) -> Self {
        let mut request = ChatRequest::default();
        let mut rest = messages;
        while let [message, later @ ..] = rest {
            rest = later;
            if is_system(message) {
                request.messages.extend(text_of([message]).map(ChatMessage::system));
            } else if message.role == "assistant" {
                // Some frameworks record each of an answer's tool calls as a message of its own.
                let (more, later) = later.split_at(later.iter().take_while(|next| next.role == "assistant").count());
                let (replies, later) = later.split_at(later.iter().take_while(|next| has_results(next)).count());
                rest = later;
                let said = std::iter::once(message).chain(more).flat_map(|message| &message.parts);
                push_exchange(&mut request.messages, said, replies);
            } else {
                push(&mut request.messages, ChatRole::User, message.parts.iter().filter_map(as_content).collect());
            }
        }
        request.tools = (!tools.is_empty()).then(|| tools.iter().map(tool).collect());
        Self { request, options: ChatOptions::default(), schema: None }
    }

    /// Asks for an answer that is JSON of this shape.
    pub fn with_schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    pub fn with_parameters(mut self, parameters: &Attributes) -> Self {
        let [temperature, top_p, max_tokens, stop_sequences] =
            SAMPLING_PARAMETERS.map(|name| parameters.get(name).unwrap_or(&Value::Null));
        self.options.temperature = temperature.as_f64();
        self.options.top_p = top_p.as_f64();
        self.options.max_tokens = max_tokens.as_u64().and_then(|tokens| tokens.try_into().ok());
        self.options.stop_sequences = serde_json::from_value(stop_sequences.clone()).unwrap_or_default();
        self
    }

    pub fn say(&mut self, text: String) {
        self.request.messages.push(ChatMessage::user(text));
    }

    /// The id, tool and result of each call in the last answer.
    pub fn answer_tools<'a>(&mut self, results: impl Iterator<Item = (&'a str, &'a str, &'a str)>) {
        let responses = results.map(|(id, name, result)| ToolResponse::new(id, result).with_fn_name(name));
        self.request.messages.push(responses.collect::<Vec<_>>().into());
    }
}

fn has_results(message: &Message) -> bool {
    message.parts.iter().any(|part| matches!(part, MessagePart::ToolResult { .. }))
}

/// Providers refuse a tool call without its result, and a result without its call, so those become text.
fn push_exchange<'a>(
    messages: &mut Vec<ChatMessage>,
    said: impl Iterator<Item = &'a MessagePart>,
    replies: &[Message],
) {
    let mut replies: VecDeque<&MessagePart> = replies.iter().flat_map(|reply| &reply.parts).collect();
    let (mut answer, mut results) = (Vec::new(), Vec::new());
    for part in said {
        let MessagePart::ToolCall { id, name, arguments } = part else {
            answer.extend(as_content(part));
            continue;
        };
        let answers_it = |reply: &&MessagePart| matches!(reply, MessagePart::ToolResult { id: other, .. } if other == id || other.is_none() || id.is_none());
        let Some(MessagePart::ToolResult { content, .. }) =
            replies.iter().position(answers_it).and_then(|at| replies.remove(at))
        else {
            answer.extend(as_content(part));
            continue;
        };
        // Providers differ in the ids that they take, and nothing else refers to these.
        let call_id = format!("c{:05}{:03}", messages.len(), results.len());
        let fn_arguments = serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
        results.push(ToolResponse::new(&call_id, content).with_fn_name(name).into());
        answer.push(ToolCall { call_id, fn_name: name.clone(), fn_arguments, thought_signatures: None }.into());
    }
    push(messages, ChatRole::Assistant, answer);
    push(messages, ChatRole::Tool, results);
    push(messages, ChatRole::User, replies.into_iter().filter_map(as_content).collect());
}

fn push(messages: &mut Vec<ChatMessage>, role: ChatRole, parts: Vec<ContentPart>) {
    if !parts.is_empty() {
        messages.push(ChatMessage::new(role, parts));
    }
}

/// Reasoning is void without its signature, and media by address would have a server fetch what a trace names.
fn as_content(part: &MessagePart) -> Option<ContentPart> {
    match part {
        MessagePart::Text { content } | MessagePart::ToolResult { content, .. } => {
            (!content.is_empty()).then(|| content.into())
        }
        MessagePart::ToolCall { name, arguments, .. } => Some(format!("{name}({arguments})").into()),
        MessagePart::Media { uri, .. } => {
            let (mime_type, data) = uri.strip_prefix("data:")?.split_once(";base64,")?;
            Some(Binary::from_base64(mime_type, data, None).into())
        }
        MessagePart::Reasoning { .. } | MessagePart::Other { .. } => None,
    }
}

/// Whether the model would miss something if this part were sent.
pub(crate) fn is_unsendable(part: &MessagePart) -> bool {
    matches!(part, MessagePart::Media { .. } | MessagePart::Other { .. }) && as_content(part).is_none()
}

fn tool(definition: &ToolDefinition) -> Tool {
    let schema = definition.parameters.clone().unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    Tool { description: definition.description.clone(), ..Tool::new(definition.name.as_str()).with_schema(schema) }
}
