//! Reads messages in the formats of OpenTelemetry, OpenAI (chat and responses), Anthropic, Bedrock, Gemini,
//! LangChain and Vercel. They are told apart by their shapes, since emitters pass them on without a label.

mod parts;

use std::borrow::Cow;

use hopscope_model::{Message, MessagePart};

use crate::json::{Json, Object};

/// How many wrappers are opened.
const MAX_DEPTH: usize = 8;
const SYSTEM_KEYS: &[&str] = &["system", "system_instruction", "systemInstruction"];
const LIST_KEYS: &[&str] = &["messages", "contents", "choices", "candidates", "generations", "chat_history"];
const WRAPPER_KEYS: &[&str] = &["message", "output", "input", "prompt", "kwargs"];
/// The keys under which a request may be found in an input, best first.
const TASK_KEYS: &[&str] = &[
    "query",
    "question",
    "task",
    "prompt",
    "user_input",
    "user_msg",
    "request",
    "input",
    "inputs",
    "message",
    "goal",
    "topic",
    "text",
    "content",
    "args",
    "kwargs",
];

/// The messages in a text. What names no role of its own has `role`, and what is not JSON is one message.
pub fn read(text: &str, role: &str) -> Vec<Message> {
    let mut messages = Vec::new();
    let structure = Json::structure(text);
    if let Some(json) = structure {
        collect(json, role, 0, &mut messages);
    }
    let is_empty = structure.map_or(text.is_empty(), |json| matches!(json.raw(), "[]" | "{}"));
    if messages.is_empty() && !is_empty {
        messages.push(said(role, text));
    }
    messages
}

/// As [`read`], but an object that is no provider's response is the model's own answer.
pub fn read_answer(text: &str) -> Vec<Message> {
    let keys =
        ["role", "choices", "candidates", "generations", "output", "content", "finish_reason", "lc", "toolCalls"];
    match Json::structure(text) {
        Some(json) if json.is_object() && json.object().first(&keys).is_none() => vec![said("assistant", text)],
        _ => read(text, "assistant"),
    }
}

fn said(role: &str, text: &str) -> Message {
    Message { role: role_name(role).into(), name: None, parts: vec![MessagePart::Text { content: text.into() }] }
}

fn collect(json: Json, role: &str, depth: usize, out: &mut Vec<Message>) {
    if depth > MAX_DEPTH {
        return;
    }
    if let Some(text) = json.string() {
        return out.push(said(role, &text));
    }
    if let Some((role, content)) = pair(json) {
        return out.push(said(&role, &content.text()));
    }
    if json.is_array() {
        let mut is_loose = false;
        for item in json.items() {
            // Parts that stand alone, such as the items of a response, join up into messages.
            let object = item.object();
            let part = object.get("role").is_none().then(|| parts::known(&object)).flatten();
            let was_loose = std::mem::replace(&mut is_loose, part.is_some());
            let Some(part) = part else {
                collect(item, role, depth + 1, out);
                continue;
            };
            let role = match part {
                MessagePart::ToolResult { .. } => "tool",
                MessagePart::ToolCall { .. } | MessagePart::Reasoning { .. } => "assistant",
                _ => role_name(role),
            };
            match out.last_mut() {
                Some(last) if last.role == role && (was_loose || role == "assistant") => last.parts.push(part),
                _ => out.push(Message { role: role.into(), name: None, parts: vec![part] }),
            }
        }
        return;
    }
    let (stated, object) = open(json);
    if let Some(stated) = stated {
        return out.push(message(&stated, &object));
    }
    let instructions = object.get("instructions").filter(|_| role != "assistant");
    let configured = || object.get("config")?.object().first(SYSTEM_KEYS);
    if let Some(system) = object.first(SYSTEM_KEYS).or(instructions).or_else(configured) {
        let parts = parts::read(system.get("parts").unwrap_or(system));
        out.push(Message { role: "system".into(), name: None, parts });
    }
    let wrapped = object.get("content").filter(|content| content.get("parts").is_some());
    if let Some(inner) = object.first(LIST_KEYS).or(wrapped).or(object.first(WRAPPER_KEYS)) {
        collect(inner, role, depth + 1, out);
    } else if object.first(&["content", "parts", "tool_calls", "text"]).is_some() {
        out.push(message(role, &object));
    }
}

/// LangChain's shorthand `["user", "text"]`.
fn pair(json: Json<'_>) -> Option<(Cow<'_, str>, Json<'_>)> {
    json.raw().strip_prefix('[')?.trim_ascii_start().strip_prefix('"')?;
    let mut items = json.items();
    let role = items.next()?.string().filter(|role| matches!(role_name(role), "system" | "user" | "assistant"))?;
    Some((role, items.next()?))
}

/// An object's role, if it is a message, and its members once LangChain's wrappers are off.
fn open(json: Json<'_>) -> (Option<Cow<'_, str>>, Object<'_>) {
    let object = json.object();
    if let Some(role) = object.get("role").and_then(Json::string) {
        return (Some(role), object);
    }
    let class = object.get("lc").and(object.get("id")).and_then(|path| path.items().last());
    let kind = class.or(object.get("type")).and_then(Json::string);
    let kind = kind.filter(|kind| matches!(role_name(kind), "system" | "user" | "assistant" | "tool"));
    match object.first(&["kwargs", "data"]) {
        Some(inner) if kind.is_some() => (kind, inner.object()),
        _ => (kind, object),
    }
}

pub fn role_name(sent: &str) -> &str {
    match sent {
        "human" | "Human" | "USER" | "HumanMessage" => "user",
        "ai" | "model" | "ASSISTANT" | "AIMessage" | "AIMessageChunk" | "tool-call" => "assistant",
        "developer" | "SYSTEM" | "SystemMessage" => "system",
        "ToolMessage" | "tool-response" => "tool",
        other => other,
    }
}

fn message(role: &str, object: &Object) -> Message {
    let mut role = role_name(role);
    let content = object.first(&["parts", "contents", "content", "text"]);
    let mut parts = content.map(parts::read).unwrap_or_default();
    if role == "tool" && parts.iter().all(|part| matches!(part, MessagePart::Text { .. } | MessagePart::Other { .. })) {
        let id = object.string(&["tool_call_id", "toolCallId", "id"]);
        parts = vec![MessagePart::ToolResult { id, content: content.map(parts::result_text).unwrap_or_default() }];
    }
    // LangChain lists a call both among Anthropic's blocks and on its own.
    let calls = object.first(&["tool_calls", "toolCalls"]).into_iter().flat_map(Json::items);
    if !parts.iter().any(|part| matches!(part, MessagePart::ToolCall { .. })) {
        parts.extend(calls.chain(object.get("function_call")).filter_map(|call| parts::tool_call(&call.object())));
    }
    // Anthropic, Bedrock and Gemini send results as the user's.
    if !parts.is_empty() && parts.iter().all(|part| matches!(part, MessagePart::ToolResult { .. })) {
        role = "tool";
    }
    Message { role: role.into(), name: object.string(&["name"]), parts }
}

/// The first text of a message, if it is the user's.
pub fn text_of(message: Message) -> Option<String> {
    let text = |part| if let MessagePart::Text { content } = part { Some(content) } else { None };
    message.parts.into_iter().filter(|_| message.role == "user").find_map(text)
}

/// The request in an input: its last message if that is the user's, or else a member with a likely name.
pub fn task(json: Json<'_>) -> Option<Cow<'_, str>> {
    find_task(json, 0)
}

fn find_task(json: Json<'_>, depth: usize) -> Option<Cow<'_, str>> {
    if depth > MAX_DEPTH {
        return None;
    }
    if let Some((role, content)) = pair(json) {
        return content.string().filter(|_| role_name(&role) == "user");
    }
    if json.is_array() {
        return find_task(json.items().last()?, depth + 1);
    }
    if !json.is_object() {
        return json.string().filter(|text| !text.is_empty() && !is_repr(text));
    }
    match open(json) {
        (Some(role), _) if role_name(&role) != "user" => None,
        (Some(_), message) => parts::first_text(message.first(&["parts", "contents", "content"])?),
        // A tool's call or result on its own, as the Responses API has them.
        (None, object) if object.get("call_id").is_some() => None,
        (None, object) => match object.first(LIST_KEYS).filter(|list| list.raw() != "[]") {
            Some(messages) => find_task(messages, depth + 1),
            None => TASK_KEYS.iter().find_map(|key| match object.get(key)? {
                arguments if *key == "args" => arguments.items().find_map(|item| find_task(item, depth + 1)),
                member => find_task(member, depth + 1),
            }),
        },
    }
}

/// Python's rendering of an object, such as `ChatMessage(role=...)`.
fn is_repr(text: &str) -> bool {
    let name = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    text.starts_with(|first: char| first.is_ascii_uppercase()) && text[name..].starts_with('(') && text.ends_with(')')
}
