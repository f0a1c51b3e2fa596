//! What providers say in their own words, where an emitter passes that on and does not spell it out.

use super::{Field, Reading};
use crate::json::Json;
use crate::otlp::Value;

/// Where each count is in the usage objects of OpenAI, Anthropic, Bedrock, Gemini, LangChain and Langfuse.
const COUNTS: &[(Field, &[&[&str]])] = &[
    (
        Field::InputTokens,
        &[
            &["input_tokens"],
            &["prompt_tokens"],
            &["inputTokens"],
            &["promptTokens"],
            &["promptTokenCount"],
            &["prompt_token_count"],
        ],
    ),
    (
        Field::OutputTokens,
        &[
            &["output_tokens"],
            &["completion_tokens"],
            &["outputTokens"],
            &["completionTokens"],
            &["candidatesTokenCount"],
            &["candidates_token_count"],
        ],
    ),
    (
        Field::CacheReadTokens,
        &[
            &["prompt_tokens_details", "cached_tokens"],
            &["input_tokens_details", "cached_tokens"],
            &["input_token_details", "cache_read"],
            &["cache_read_input_tokens"],
            &["cacheReadInputTokens"],
            &["cachedContentTokenCount"],
            &["cached_content_token_count"],
            &["input_cache_read"],
            &["input_cached_tokens"],
            &["prompt_cache_hit_tokens"],
        ],
    ),
    (
        Field::CacheWriteTokens,
        &[
            &["prompt_tokens_details", "cache_write_tokens"],
            &["input_tokens_details", "cache_write_tokens"],
            &["input_token_details", "cache_creation"],
            &["cache_creation_input_tokens"],
            &["cacheWriteInputTokens"],
            &["input_cache_creation"],
        ],
    ),
    (
        Field::CacheWrite1hTokens,
        &[&["cache_creation", "ephemeral_1h_input_tokens"], &["cache_creation_input_tokens_above_1hr"]],
    ),
    (
        Field::ReasoningTokens,
        &[
            &["completion_tokens_details", "reasoning_tokens"],
            &["output_tokens_details", "reasoning_tokens"],
            &["output_tokens_details", "thinking_tokens"],
            &["output_token_details", "reasoning"],
            &["thoughtsTokenCount"],
            &["thoughts_token_count"],
            &["output_reasoning"],
            &["output_reasoning_tokens"],
        ],
    ),
];

/// Fills in the counts that are missing from a usage object.
pub fn fill_usage(reading: &mut Reading, usage: Json) {
    let members = usage.object();
    if !reading.has_usage() {
        let has = |keys| members.first(keys).is_some();
        reading.cache_apart |= has(&["input_tokens", "inputTokens"])
            && has(&[
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
                "cacheReadInputTokens",
                "cacheWriteInputTokens",
            ]);
        reading.reasoning_apart |= has(&["thoughtsTokenCount", "thoughts_token_count"]);
        reading.fill(Field::TotalTokens, members.first(&["total_tokens", "totalTokens"]));
        // Gemini bills what its built-in tools return as input, but counts it apart.
        let count = |keys| Value::from(members.first(keys)?).number();
        let parts = count(&["toolUsePromptTokenCount", "tool_use_prompt_token_count"])
            .and_then(|tools| Some(tools + count(&["promptTokenCount", "prompt_token_count"])?));
        reading.set(Field::InputTokens, parts.map(Value::Double));
    }
    for (field, paths) in COUNTS {
        if !reading.has(*field) {
            reading.set(*field, paths.iter().find_map(|path| members.get(path[0])?.at(&path[1..])));
        }
    }
}

/// Reads the id of a call, and its usage if need be, from an output that is the provider's whole response.
pub fn fill_from_output(reading: &mut Reading) {
    if reading.has(Field::ResponseId) && reading.has_usage() {
        return;
    }
    let Some(output) = reading.text(Field::Output) else { return };
    let output = Json::new(&output).object();
    // LangChain's own message ids are not the provider's.
    let message = output.get("generations").and_then(|generations| generations.at(&["message", "kwargs"]));
    let metadata = message.and_then(|message| message.get("response_metadata"));
    let is_response = output
        .first(&["choices", "candidates", "usage", "usage_metadata", "usageMetadata", "stop_reason", "object"])
        .is_some();
    let response = match metadata.filter(|metadata| metadata.get("id").is_some()).or(output.get("llm_output")) {
        Some(inner) => inner.object(),
        // The model's own answer may be an object with an id.
        None if !is_response => return,
        None => output,
    };
    reading.fill(Field::ResponseId, response.string(&["id", "responseId", "response_id"]));
    reading.fill(Field::ResponseModel, response.string(&["model", "model_name", "modelVersion", "model_version"]));
    reading.fill(Field::ServiceTier, response.string(&["service_tier"]));
    let usage = message.and_then(|message| message.get("usage_metadata"));
    if let Some(usage) = usage.or(response.first(&["usage", "token_usage", "usageMetadata", "usage_metadata"])) {
        fill_usage(reading, usage);
    }
}

/// The string or number after the last `label` in a Python repr. The last, since quoted text comes first.
pub fn repr_value(repr: &str, label: &str) -> Option<Value<'static>> {
    let value = &repr[repr.rfind(label)? + label.len()..];
    match value.strip_prefix('\'') {
        Some(quoted) => Some(crate::json::unescape(quoted.split('\'').next()?).into_owned().into()),
        None => value.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok().map(Value::Int),
    }
}
