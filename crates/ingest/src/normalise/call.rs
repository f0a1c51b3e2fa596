//! A request to a model, with its tokens brought to one meaning.

use hopscope_model::{Call, Hints, Money, Nanos, SpanKind, Text, Timestamp, Usage, stable_hash};

use super::{conversation, name};
use crate::dialect::{Field, Reading};
use crate::json::Json;
use crate::otlp::{Signal, Value};

/// Beyond these, a number is a sentinel or a mistake.
const MAX_TOKENS: f64 = 1e9;
const MAX_USD: f64 = 1e6;

/// How a provider's name begins, and OpenTelemetry's spelling of it. A framework is no provider.
const PROVIDERS: &[(&[&str], Option<&str>)] = &[
    (&["openai_agents", "openai-agents"], None),
    (&["openai"], Some("openai")),
    (&["anthropic"], Some("anthropic")),
    (&["strands", "microsoft.agent_framework", "gcp.vertex.agent", "langchain", "langgraph", "crewai"], None),
    (&["pydantic", "llamaindex", "llama_index", "mastra", "autogen", "smolagents", "litellm"], None),
    (&["az.ai.inference", "azure.ai.inference"], Some("azure.ai.inference")),
    (&["az.ai", "azure"], Some("azure.ai.openai")),
    (&["aws", "amazon", "bedrock"], Some("aws.bedrock")),
    (&["vertex", "google.vertex", "google-vertex", "google_vertex"], Some("gcp.vertex_ai")),
    (&["gemini", "google.generative", "google-gla", "google_genai"], Some("gcp.gemini")),
    (&["google"], Some("gcp.gen_ai")),
    (&["mistral"], Some("mistral_ai")),
    (&["xai"], Some("x_ai")),
];

pub fn call(reading: &Reading, hints: &mut Hints) -> Option<Box<Call>> {
    let is_call = matches!(reading.kind, SpanKind::Llm | SpanKind::Embedding);
    let is_log = reading.signal == Signal::Logs;
    if !(is_call || is_log || reading.has_model() || reading.has_usage() || reading.has(Field::Cost)) {
        return None;
    }
    let named = |field| reading.text(field).and_then(|text| name(&text));
    let (answered, requested) = (named(Field::ResponseModel), named(Field::RequestModel));
    let usage = usage(reading, hints);
    let mut call = Call {
        requested_model: requested
            .clone()
            .filter(|requested| answered.as_ref().is_some_and(|model| model != requested)),
        model: answered.or(requested),
        provider: reading.text(Field::Provider).and_then(|text| provider(&text)),
        response_id: reading.text(Field::ResponseId).map(|id| stable_hash(&*id)),
        usage,
        cache_write_1h_tokens: count(reading, Field::CacheWrite1hTokens)
            .map(|count| count.min(usage.cache_write_tokens.unwrap_or(0))),
        service_tier: named(Field::ServiceTier),
        reported_cost: money(reading, Field::Cost),
        finish_reason: reading.get(Field::FinishReason).and_then(finish_reason),
        time_to_first_token: time_to_first_token(reading),
        ..Call::default()
    };
    if is_call || is_log {
        call.tool_requests = conversation::tool_requests(reading);
    }
    if is_log {
        call.tool_results = conversation::tool_results(reading);
    }
    // An evaluation names the response that it judges, and is no call itself.
    let is_empty = is_log && (call == Call::default() || reading.has(Field::ScoreName));
    (!is_empty).then(|| Box::new(call))
}

fn count(reading: &Reading, field: Field) -> Option<u64> {
    reading.number(field).filter(|count| (0.0..=MAX_TOKENS).contains(count)).map(|count| count as u64)
}

pub fn money(reading: &Reading, field: Field) -> Option<Money> {
    reading.number(field).filter(|usd| (0.0..=MAX_USD).contains(usd)).map(Money::from_usd)
}

/// Goes by what the dialect is known to do, and otherwise by what the numbers prove.
fn usage(reading: &Reading, hints: &mut Hints) -> Usage {
    let mut usage = Usage {
        input_tokens: count(reading, Field::InputTokens),
        output_tokens: count(reading, Field::OutputTokens),
        cache_read_tokens: count(reading, Field::CacheReadTokens),
        cache_write_tokens: count(reading, Field::CacheWriteTokens),
        reasoning_tokens: count(reading, Field::ReasoningTokens),
    };
    let cache = usage.cache_read_tokens.unwrap_or(0) + usage.cache_write_tokens.unwrap_or(0);
    let reasoning = usage.reasoning_tokens.unwrap_or(0);
    let unexplained =
        count(reading, Field::TotalTokens).zip(usage.total()).and_then(|(total, sum)| total.checked_sub(sum));

    if let Some(input) = &mut usage.input_tokens
        && cache > 0
        && (reading.cache_apart || cache > *input || unexplained == Some(cache))
    {
        *input += cache;
        *hints |= Hints::ADDED_CACHE;
    }
    if let Some(output) = usage.output_tokens.as_mut().filter(|_| reasoning > 0) {
        if reading.reasoning_apart || reasoning > *output || unexplained == Some(reasoning) {
            *output += reasoning;
            *hints |= Hints::ADDED_REASONING;
        } else if reading.reasoning_twice && *output >= 2 * reasoning {
            *output -= reasoning;
            *hints |= Hints::REMOVED_REASONING;
        }
    }
    usage
}

fn provider(sent: &str) -> Option<Text> {
    let begins = |start: &&str| sent.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start));
    match PROVIDERS.iter().find(|(starts, _)| starts.iter().any(begins)) {
        Some((_, spelling)) => spelling.map(Text::from),
        // Vercel and Mastra add the name of the API.
        None => name(sent.to_lowercase().trim_end_matches(".chat").trim_end_matches(".responses")),
    }
}

fn finish_reason(value: &Value) -> Option<Text> {
    const FOLDS: &[(&str, &[&str])] = &[
        ("stop", &["stop", "end_turn", "stop_sequence", "completed"]),
        ("tool_call", &["tool_call", "tool_calls", "tool-calls", "tool_use", "function_call"]),
        ("length", &["length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"]),
        (
            "content_filter",
            &["content_filter", "content-filter", "content_filtered", "refusal", "guardrail_intervened", "safety"],
        ),
        ("error", &["error"]),
    ];
    let text = if let Value::Array(_) = value { value.items().next()?.text()? } else { value.text()? };
    let json = Json::new(&text);
    let sent = if json.is_array() { json.items().next()?.text() } else { json.text() };
    let folded = FOLDS.iter().find(|(_, spellings)| spellings.iter().any(|known| known.eq_ignore_ascii_case(&sent)));
    name(folded.map_or(&sent, |(reason, _)| reason))
}

fn time_to_first_token(reading: &Reading) -> Option<Nanos> {
    let millis = reading
        .number(Field::FirstTokenSeconds)
        .map(|seconds| seconds * 1e3)
        .or(reading.number(Field::FirstTokenMillis));
    let from_time = || {
        let time: jiff::Timestamp = reading.text(Field::FirstTokenTime)?.trim_matches('"').parse().ok()?;
        Some(Timestamp::from(time) - reading.record.start?)
    };
    millis.map(Nanos::from_millis_f64).or_else(from_time).filter(|wait| *wait >= Nanos::ZERO)
}
