//! Spans in OpenTelemetry's GenAI dialect, built from a few words.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

/// Times are milliseconds from the start of the run.
#[derive(Clone)]
pub struct Span {
    pub trace_id: String,
    pub id: String,
    /// As it is sent.
    pub json: Value,
    run_start_ms: u64,
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

fn new_id() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{:016x}", NEXT.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

pub fn messages(role: &str, text: &str) -> String {
    json!([{"role": role, "parts": [{"type": "text", "content": text}]}]).to_string()
}

impl Span {
    /// The root of a new run, which started ten minutes ago.
    pub fn workflow(name: &str, time: Range<u64>) -> Self {
        Self::workflow_at(now_ms() - 600_000, name, time)
    }

    pub fn workflow_at(unix_ms: u64, name: &str, time: Range<u64>) -> Self {
        let nothing =
            Self { trace_id: new_id() + &new_id(), id: String::new(), json: Value::Null, run_start_ms: unix_ms };
        nothing.operation("invoke_workflow", name, time).with("gen_ai.workflow.name", name)
    }

    pub fn child(&self, name: &str, time: Range<u64>) -> Self {
        let (id, nanos) = (new_id(), |ms: u64| ((self.run_start_ms + ms) * 1_000_000).to_string());
        let json = json!({
            "traceId": self.trace_id, "spanId": id, "parentSpanId": self.id, "name": name, "attributes": [],
            "startTimeUnixNano": nanos(time.start), "endTimeUnixNano": nanos(time.end),
        });
        Self { trace_id: self.trace_id.clone(), id, json, run_start_ms: self.run_start_ms }
    }

    fn operation(&self, operation: &str, subject: &str, time: Range<u64>) -> Self {
        self.child(&format!("{operation} {subject}"), time).with("gen_ai.operation.name", operation)
    }

    pub fn agent(&self, name: &str, time: Range<u64>) -> Self {
        self.operation("invoke_agent", name, time).with("gen_ai.agent.name", name)
    }

    pub fn chat(&self, model: &str, input_tokens: u64, output_tokens: u64, time: Range<u64>) -> Self {
        self.operation("chat", model, time)
            .with("gen_ai.request.model", model)
            .with("gen_ai.response.id", new_id())
            .with("gen_ai.usage.input_tokens", input_tokens)
            .with("gen_ai.usage.output_tokens", output_tokens)
    }

    pub fn tool(&self, name: &str, arguments: &str, result: &str, time: Range<u64>) -> Self {
        self.operation("execute_tool", name, time)
            .with("gen_ai.tool.name", name)
            .with("gen_ai.tool.call.arguments", arguments)
            .with("gen_ai.tool.call.result", result)
    }

    /// Sets an attribute.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::String(text) => json!({"stringValue": text}),
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
            Value::Number(number) => json!({"intValue": number.to_string()}),
            other => json!({"stringValue": other.to_string()}),
        };
        let attributes = self.json["attributes"].as_array_mut().unwrap();
        attributes.retain(|attribute| attribute["key"] != key);
        attributes.push(json!({"key": key, "value": value}));
        self
    }

    pub fn saying(self, prompt: &str, answer: &str) -> Self {
        self.with("gen_ai.input.messages", messages("user", prompt))
            .with("gen_ai.output.messages", messages("assistant", answer))
    }

    pub fn failed(mut self, message: &str) -> Self {
        self.json["status"] = json!({"code": 2, "message": message});
        self
    }
}

/// An OTLP/JSON request.
pub fn request(spans: &[Span]) -> Value {
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "tests"}}]});
    let spans: Value = spans.iter().map(|span| span.json.clone()).collect();
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "tests"}, "spans": spans}]}]})
}

/// A root, a planner and a writer with one call each: 3,000 input tokens, 300 output tokens and $0.0084.
pub fn small_run(question: &str) -> Vec<Span> {
    let root = Span::workflow("research", 0..1000).with("gen_ai.input.messages", messages("user", question));
    let (planner, writer) = (root.agent("planner", 10..400), root.agent("writer", 420..990));
    let plan = planner.chat("gpt-4.1", 1000, 100, 20..390).saying(question, "Look it up.");
    let answer = writer.chat("gpt-4.1", 2000, 200, 430..980).saying("Look it up.", "It depends.");
    vec![root, planner, plan, writer, answer]
}

pub fn run_path(run: &[Span]) -> String {
    format!("/api/runs/{}", run[0].trace_id)
}
