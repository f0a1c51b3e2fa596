//! A replay as OTLP, so that it is stored, priced and shown like any other run.

use std::ops::Range;
use std::time::Duration;

use hopscope_eval::{Case, Exchange, Replay, Stop};
use hopscope_model::{Message, MessagePart, Nanos, SpanId, SpanRef, Timestamp, TraceId, stable_hash};
use serde_json::{Value, json};

/// The span at the top of a replay.
pub struct Root<'a> {
    pub case: &'a Case,
    pub id: SpanRef,
    pub start: Timestamp,
}

/// The run that a case's replays belong to. A case written by hand has none, and gets one from its id.
pub fn original(case: &Case) -> TraceId {
    case.source.map_or_else(
        || TraceId::from(std::num::NonZeroU128::MIN.saturating_add(stable_hash(&case.id).into())),
        |source| source.trace_id,
    )
}

pub fn new_ids() -> SpanRef {
    SpanRef { trace_id: std::num::NonZeroU128::MIN.saturating_add(fastrand::u128(..)).into(), span_id: new_span_id() }
}

fn new_span_id() -> SpanId {
    std::num::NonZeroU64::MIN.saturating_add(fastrand::u64(..)).into()
}

impl Root<'_> {
    /// A program's root, which is sent before the program starts and again, with its end, afterwards.
    pub fn of_program(&self, ended: Option<(Timestamp, Option<&str>, Option<&str>)>) -> Value {
        let (end, output, error) = ended.unwrap_or_default();
        request(vec![self.span("invoke_workflow", end, output, error)])
    }

    pub fn of_replay(&self, replay: &Replay, model: &str) -> Value {
        let end = replay.exchanges.last().map_or(self.start, |last| self.at(last.time.end));
        let mut spans = vec![self.span("invoke_agent", end, replay.output().as_deref(), replay.error.as_deref())];
        for exchange in &replay.exchanges {
            spans.push(self.model_call(exchange, &replay.messages[..exchange.prompt_length], model));
            for (id, used) in exchange.tool_uses.iter().filter(|(_, used)| used.result.is_some()) {
                let attributes = json!({
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": used.tool,
                    "gen_ai.tool.call.id": id,
                    "gen_ai.tool.call.arguments": used.arguments,
                    "gen_ai.tool.call.result": used.result,
                });
                spans.push(self.child(
                    format!("execute_tool {}", used.tool),
                    exchange.time.end..exchange.time.end,
                    attributes,
                    None,
                ));
            }
        }
        request(spans)
    }

    fn span(&self, operation: &str, end: Timestamp, output: Option<&str>, error: Option<&str>) -> Value {
        let case = self.case;
        let said = |role, text| json!([{"role": role, "parts": [{"type": "text", "content": text}]}]);
        let agent = case.agent.as_deref().unwrap_or("agent");
        let attributes = json!({
            "hopscope.replay.of": original(case),
            "hopscope.replay.case": case.id,
            "gen_ai.operation.name": operation,
            "gen_ai.workflow.name": case.workflow,
            "gen_ai.agent.name": (operation == "invoke_agent").then_some(agent),
            "gen_ai.input.messages": case.input.as_deref().map(|input| said("user", input)),
            "gen_ai.output.messages": output.map(|output| said("assistant", output)),
        });
        let mut span = span(self.id, format!("replay {agent}"), self.start..end, attributes, error);
        span["links"] =
            case.source.iter().map(|source| json!({"traceId": source.trace_id, "spanId": source.span_id})).collect();
        span
    }

    fn model_call(&self, exchange: &Exchange, prompt: &[Message], model: &str) -> Value {
        let answer = exchange.answer.as_ref().ok();
        let call = answer.map(|answer| answer.call.clone()).unwrap_or_default();
        let finish = answer.map(|answer| match answer.stop {
            Stop::Finished if exchange.tool_uses.is_empty() => "stop",
            Stop::Finished => "tool_call",
            Stop::CutOff => "length",
            Stop::Refused(_) => "content_filter",
        });
        let define = |tool: &hopscope_model::ToolDefinition| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters});
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": call.provider,
            "gen_ai.request.model": call.requested_model.as_deref().unwrap_or(model),
            "gen_ai.response.model": call.model,
            "gen_ai.response.finish_reasons": finish,
            "gen_ai.usage.input_tokens": call.usage.input_tokens,
            "gen_ai.usage.output_tokens": call.usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": call.usage.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": call.usage.cache_write_tokens,
            "gen_ai.usage.reasoning.output_tokens": call.usage.reasoning_tokens,
            "gen_ai.input.messages": prompt.iter().map(message).collect::<Value>(),
            "gen_ai.output.messages": answer.map(|answer| [message(&answer.message)]),
            "gen_ai.tool.definitions": (!self.case.tools.is_empty()).then(|| self.case.tools.iter().map(define).collect::<Value>()),
        });
        let error = exchange.answer.as_ref().err().map(ToString::to_string);
        self.child(format!("chat {model}"), exchange.time.clone(), attributes, error.as_deref())
    }

    fn child(&self, name: String, time: Range<Duration>, attributes: Value, error: Option<&str>) -> Value {
        let id = SpanRef { span_id: new_span_id(), ..self.id };
        let mut span = span(id, name, self.at(time.start)..self.at(time.end), attributes, error);
        span["parentSpanId"] = json!(self.id.span_id);
        span
    }

    fn at(&self, offset: Duration) -> Timestamp {
        self.start + Nanos(offset.as_nanos().try_into().unwrap_or(i64::MAX))
    }
}

fn span(id: SpanRef, name: String, time: Range<Timestamp>, attributes: Value, error: Option<&str>) -> Value {
    let attribute = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Number(count) => json!({"intValue": count.to_string()}),
            Value::String(text) => json!({"stringValue": text}),
            structure => json!({"stringValue": structure.to_string()}),
        };
        Some(json!({"key": key, "value": value}))
    };
    json!({
        "traceId": id.trace_id,
        "spanId": id.span_id,
        "name": name,
        "startTimeUnixNano": time.start.0.to_string(),
        "endTimeUnixNano": time.end.0.to_string(),
        "attributes": attributes.as_object().into_iter().flatten().filter_map(attribute).collect::<Value>(),
        "status": error.map_or(json!({}), |message| json!({"code": 2, "message": message})),
    })
}

fn message(message: &Message) -> Value {
    let part = |part: &MessagePart| match part {
        MessagePart::ToolResult { id, content } => json!({"type": "tool_call_response", "id": id, "response": content}),
        MessagePart::Media { mime_type, uri } => json!({"type": "uri", "mime_type": mime_type, "uri": uri}),
        MessagePart::Other { value } => value.clone(),
        alike => json!(alike),
    };
    json!({"role": message.role, "parts": message.parts.iter().map(part).collect::<Value>()})
}

fn request(spans: Vec<Value>) -> Value {
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "hopscope"}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "hopscope.replay"}, "spans": spans}]}]})
}
