//! The parts of a message.

use std::borrow::Cow;

use hopscope_model::MessagePart;

use crate::json::{Json, Object};

const ID_KEYS: &[&str] = &["call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id"];

/// The parts of a message's content, which is a string or a list.
pub fn read(content: Json) -> Vec<MessagePart> {
    let part = |item: Json| match item.string() {
        Some(text) => MessagePart::Text { content: text.into() },
        None => known(&item.object()).unwrap_or_else(|| MessagePart::Other { value: item.to_value() }),
    };
    let mut parts: Vec<_> = if content.is_array() { content.items().map(part).collect() } else { vec![part(content)] };
    parts.retain(|part| !matches!(part, MessagePart::Text { content } if content.is_empty()));
    parts
}

pub fn first_text(content: Json<'_>) -> Option<Cow<'_, str>> {
    content
        .string()
        .or_else(|| content.items().find_map(|item| item.string().or_else(|| text(&unwrapped(item.object())))))
}

/// OpenInference wraps each part.
fn unwrapped(part: Object) -> Object {
    part.get("message_content").map_or(part, Json::object)
}

fn text<'a>(part: &Object<'a>) -> Option<Cow<'a, str>> {
    match part.get("type").map(|kind| kind.raw().trim_matches('"')) {
        Some("text" | "input_text" | "output_text" | "refusal") => {
            part.first(&["content", "text", "refusal"])?.string()
        }
        // Bedrock and Gemini have no types. A LangChain generation has its text beside its message.
        None if part.first(&["thought", "message"]).is_none() => part.get("text")?.string(),
        _ => None,
    }
}

pub fn known(part: &Object) -> Option<MessagePart> {
    let inner = part.get("message_content").map(Json::object);
    let part = inner.as_ref().unwrap_or(part);
    if let Some(text) = text(part) {
        return Some(MessagePart::Text { content: text.into() });
    }
    match part.string(&["type"]).as_deref() {
        Some("reasoning" | "thinking") => {
            let content = part.first(&["content", "text", "thinking", "summary"]).map(result_text);
            Some(MessagePart::Reasoning { content: content.unwrap_or_default() })
        }
        Some("tool_call" | "tool-call" | "tool_use" | "function_call" | "function") => tool_call(part),
        Some("tool_call_response" | "tool-result" | "tool_result" | "function_call_output") => Some(tool_result(part)),
        Some(
            "image" | "image_url" | "input_image" | "input_audio" | "input_file" | "document" | "file" | "blob" | "uri",
        ) => media(part),
        Some(_) => None,
        None => {
            if let Some(call) = part.first(&["toolUse", "functionCall", "function_call"]) {
                tool_call(&call.object())
            } else if let Some(result) = part.first(&["toolResult", "functionResponse", "function_response"]) {
                Some(tool_result(&result.object()))
            } else if let Some(data) = part.first(&["inlineData", "inline_data", "fileData", "file_data", "image"]) {
                media(&data.object())
            } else if let Some(thought) = part.get("reasoningContent").or(part.get("thought").and(part.get("text"))) {
                Some(MessagePart::Reasoning {
                    content: thought.at(&["reasoningText", "text"]).unwrap_or(thought).text().into(),
                })
            } else {
                part.get("toolName").and_then(|_| tool_call(part))
            }
        }
    }
}

pub fn tool_call(call: &Object) -> Option<MessagePart> {
    let inner = call.get("tool_call").map(Json::object);
    let call = inner.as_ref().unwrap_or(call);
    let function = call.get("function").map(Json::object);
    let function = function.as_ref().unwrap_or(call);
    let arguments = function.first(&["arguments", "args", "input"]).map_or("{}".into(), Json::text);
    Some(MessagePart::ToolCall {
        id: call.string(ID_KEYS),
        name: function.string(&["name", "toolName"])?,
        arguments: arguments.into(),
    })
}

fn tool_result(result: &Object) -> MessagePart {
    let content = result.first(&["response", "result", "output", "content"]);
    // Vercel wraps it as `{type, value}`.
    let content = content.map(|content| content.get("type").and(content.get("value")).unwrap_or(content));
    MessagePart::ToolResult { id: result.string(ID_KEYS), content: content.map(result_text).unwrap_or_default() }
}

/// A list of text blocks as their text, and anything else as it is.
pub fn result_text(content: Json) -> String {
    let block = |item: Json| {
        let item = item.get("message_content").unwrap_or(item);
        let is_text_block =
            item.members().all(|(key, _)| matches!(key, "type" | "text" | "annotations" | "cache_control"));
        Some(item.get("text").filter(|_| is_text_block)?.string()?.into_owned())
    };
    let blocks: Option<Vec<_>> = content.items().map(block).collect();
    blocks.filter(|blocks| !blocks.is_empty()).map_or_else(|| content.text().into(), |blocks| blocks.join("\n"))
}

fn media(part: &Object) -> Option<MessagePart> {
    const TYPE_KEYS: &[&str] = &["mime_type", "mimeType", "media_type", "mediaType"];
    const DATA_KEYS: &[&str] =
        &["uri", "url", "fileUri", "file_uri", "image_url", "file_data", "data", "base64", "bytes", "content", "image"];
    let nested = |object: &Object<'_>| -> Option<String> {
        let inner = object.first(&["source", "image_url", "image", "input_audio", "file"])?;
        inner.get("image").unwrap_or(inner).object().string(DATA_KEYS)
    };
    let data = part.string(DATA_KEYS).or_else(|| nested(part))?;
    let mime_type = part.string(TYPE_KEYS).or_else(|| part.get("source")?.object().string(TYPE_KEYS));
    // Base64 has no colons.
    let uri = match data.contains(':') {
        true => data,
        false => format!("data:{};base64,{data}", mime_type.as_deref().unwrap_or("application/octet-stream")),
    };
    Some(MessagePart::Media { mime_type, uri })
}
