//! Builds one generated trace, as an instrumented program would emit it.

use fastrand::Rng;
use hopscope_model::TraceId;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status, span};
use serde_json::{Value, json};

pub const MS: u64 = 1_000_000;

pub struct Trace<'a> {
    pub id: TraceId,
    pub rng: &'a mut Rng,
    /// Where the story has got to, in Unix nanoseconds. Parallel work turns it back.
    pub now: u64,
    pub spans: Vec<Span>,
    open: Vec<Span>,
}

/// Who an agent is.
pub struct Role {
    pub name: &'static str,
    pub provider: &'static str,
    pub model: &'static str,
    pub instructions: &'static str,
    /// Each tool's name and its one parameter.
    pub tools: &'static [(&'static str, &'static str)],
}

/// One invocation of an agent, with its conversation so far.
pub struct Agent<'t, 'a> {
    pub trace: &'t mut Trace<'a>,
    role: &'t Role,
    history: Vec<Value>,
    context_tokens: u64,
    cached_tokens: u64,
}

pub fn attribute(key: &str, value: Value) -> KeyValue {
    let value = match value {
        Value::String(text) => any_value::Value::StringValue(text),
        Value::Bool(flag) => any_value::Value::BoolValue(flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => any_value::Value::IntValue(whole),
            None => any_value::Value::DoubleValue(number.as_f64().unwrap_or_default()),
        },
        json => any_value::Value::StringValue(json.to_string()),
    };
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

fn attributes(object: Value) -> impl Iterator<Item = KeyValue> {
    let Value::Object(pairs) = object else { return Vec::new().into_iter() };
    pairs.into_iter().map(|(key, value)| attribute(&key, value)).collect::<Vec<_>>().into_iter()
}

pub fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": text}]})
}

impl<'a> Trace<'a> {
    pub fn new(id: TraceId, rng: &'a mut Rng, start: u64) -> Self {
        Self { id, rng, now: start, spans: Vec::new(), open: Vec::new() }
    }

    pub fn begin(&mut self, name: String, attributes: Value) {
        self.open.push(Span {
            trace_id: self.id.to_bytes().into(),
            span_id: self.rng.u64(1..).to_be_bytes().into(),
            parent_span_id: self.open.last().map(|parent| parent.span_id.clone()).unwrap_or_default(),
            name,
            start_time_unix_nano: self.now,
            ..Span::default()
        });
        self.set(attributes);
        self.wait(2);
    }

    /// Adds to the innermost open span.
    pub fn set(&mut self, more: Value) {
        if let Some(span) = self.open.last_mut() {
            span.attributes.extend(attributes(more));
        }
    }

    pub fn score(&mut self, name: &str, value: f64) {
        let result = json!({"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value, "gen_ai.evaluation.explanation": "A made-up score, for the demo."});
        let event = span::Event {
            time_unix_nano: self.now,
            name: "gen_ai.evaluation.result".into(),
            attributes: attributes(result).collect(),
            ..span::Event::default()
        };
        self.open.last_mut().into_iter().for_each(|span| span.events.push(event.clone()));
    }

    pub fn end(&mut self, error: Option<&str>) {
        let status = error.map(|message| Status { code: StatusCode::Error.into(), message: message.into() });
        self.spans.extend(self.open.pop().map(|span| Span { end_time_unix_nano: self.now, status, ..span }));
        self.wait(1);
    }

    /// Lets about this much time pass.
    pub fn wait(&mut self, typical_ms: u64) {
        let spread = ((self.rng.f64() + self.rng.f64() - 1.0) * 0.7).exp();
        self.now += ((typical_ms * MS) as f64 * spread) as u64;
    }

    pub fn handoff(&mut self, from: &Role, to: &Role, goal: &str, attempt: u32, invalid: Option<&str>) {
        self.begin(format!("handoff {} to {}", from.name, to.name), json!({
            "hopscope.handoff.from": from.name,
            "hopscope.handoff.to": to.name,
            "hopscope.handoff.goal": goal,
            "hopscope.handoff.payload": if invalid.is_some() { json!({"goal": goal}) } else { json!({"goal": goal, "sources": ["https://example.com/1"]}) },
            "hopscope.handoff.valid": invalid.is_none(),
            "hopscope.handoff.attempt": attempt,
        }));
        self.end(invalid);
        self.wait(25);
    }

    /// Runs `work` as one invocation. It gives the agent's answer, or the error that ended it.
    pub fn agent(&mut self, role: &Role, task: &str, work: impl FnOnce(&mut Agent<'_, 'a>) -> Outcome) -> Outcome {
        let request = message("user", task);
        self.begin(format!("invoke_agent {}", role.name), json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": role.name, "gen_ai.input.messages": [request]}));
        let context_tokens = self.rng.u64(1500..2600);
        let history = vec![message("system", role.instructions), request];
        let outcome = work(&mut Agent { trace: self, role, history, context_tokens, cached_tokens: 0 });
        if let Ok(answer) = &outcome {
            self.set(json!({"gen_ai.output.messages": [message("assistant", answer)]}));
        }
        self.end(outcome.as_ref().err().copied());
        outcome
    }
}

pub type Outcome = Result<String, &'static str>;

impl<'a> Agent<'_, 'a> {
    pub fn answer(&mut self, text: &str, typical_tokens: u64) -> Outcome {
        self.chat(message("assistant", text), "stop", typical_tokens);
        Ok(text.into())
    }

    /// The model asks for a tool, and `work` is what the tool does.
    pub fn tool(&mut self, name: &str, argument: &str, work: impl FnOnce(&mut Trace<'a>) -> Outcome) -> Outcome {
        let parameter =
            self.role.tools.iter().find(|(tool, _)| *tool == name).map_or("input", |(_, parameter)| parameter);
        let (id, arguments) = (format!("call_{:012x}", self.trace.rng.u64(..1 << 48)), json!({parameter: argument}));
        self.chat(json!({"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": name, "arguments": arguments}]}), "tool_call", 60);
        self.trace.begin(format!("execute_tool {name}"), json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": id, "gen_ai.tool.call.arguments": arguments}));
        let outcome = work(self.trace);
        let result = outcome.as_deref().unwrap_or_else(|error| error);
        self.trace.set(json!({"gen_ai.tool.call.result": result}));
        self.trace.end(outcome.as_ref().err().copied());
        self.history
            .push(json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": result}]}));
        self.context_tokens += self.trace.rng.u64(600..2400);
        outcome
    }

    /// A call that the provider refuses.
    pub fn refused_call(&mut self, error: &str) {
        self.begin_chat();
        self.trace.wait(300);
        self.trace.end(Some(error));
        self.trace.wait(900);
    }

    fn begin_chat(&mut self) {
        let Role { provider, model, tools, .. } = self.role;
        self.trace.begin(
            format!("chat {model}"),
            json!({
                "gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model,
                "gen_ai.request.temperature": 0.2, "gen_ai.input.messages": self.history,
            }),
        );
        if !tools.is_empty() {
            let definitions = tools.iter().map(|(name, parameter)| {
                json!({"type": "function", "name": name, "parameters": {"type": "object", "properties": {*parameter: {"type": "string"}}, "required": [parameter]}})
            });
            self.trace.set(json!({"gen_ai.tool.definitions": definitions.collect::<Value>()}));
        }
    }

    fn chat(&mut self, reply: Value, finish_reason: &str, typical_tokens: u64) {
        self.begin_chat();
        let rng = &mut *self.trace.rng;
        let (output, first_token_ms) = (rng.u64(typical_tokens * 2 / 3..typical_tokens * 3 / 2), rng.u64(180..450));
        let response = json!({
            "gen_ai.response.id": format!("resp_{:016x}", rng.u64(..)),
            "gen_ai.response.finish_reasons": finish_reason,
            "gen_ai.response.time_to_first_chunk": first_token_ms as f64 / 1e3,
            "gen_ai.usage.input_tokens": self.context_tokens,
            "gen_ai.usage.cache_read.input_tokens": self.cached_tokens,
            "gen_ai.usage.output_tokens": output,
            "gen_ai.output.messages": [reply],
        });
        self.trace.set(response);
        self.trace.now += first_token_ms * MS;
        self.trace.wait(output * 4);
        self.trace.end(None);
        self.history.push(reply);
        self.cached_tokens = self.context_tokens / 128 * 128;
        self.context_tokens += output;
    }
}
