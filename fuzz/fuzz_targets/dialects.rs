//! Always a valid request, so that the time goes into dialects and not into framing.
//!
//! A blank line separates spans. A span's lines are its scope, its name, and then `key=value` for each attribute.

#![no_main]

use hopscope_ingest::{Encoding, Signal};
use serde_json::{Value, json};

fn attribute(line: &str) -> Option<Value> {
    let (key, text) = line.split_once('=')?;
    let value = match (text.parse::<i64>(), text.parse::<f64>(), text.parse::<bool>()) {
        (Ok(number), ..) => json!({"intValue": number}),
        (_, Ok(number), _) => json!({"doubleValue": number}),
        (.., Ok(flag)) => json!({"boolValue": flag}),
        _ => json!({"stringValue": text}),
    };
    Some(json!({"key": key, "value": value}))
}

fn scope((index, text): (usize, &str)) -> Value {
    let (mut lines, number) = (text.lines(), index + 1);
    let (scope, name) = (lines.next(), lines.next());
    let span = json!({
        "traceId": "1".repeat(32), "spanId": format!("{number:016x}"), "parentSpanId": format!("{:016x}", number / 2),
        "startTimeUnixNano": number * 1000, "endTimeUnixNano": 1_000_000 / number,
        "name": name, "attributes": lines.filter_map(attribute).collect::<Value>(),
    });
    json!({"scope": {"name": scope}, "spans": [span]})
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let scopes: Value = String::from_utf8_lossy(text).split("\n\n").enumerate().map(scope).collect();
    let request = json!({"resourceSpans": [{"scopeSpans": scopes}]});
    hopscope_fuzz::ingest(Signal::Traces, Encoding::Json, request.to_string().as_bytes());
});
