//! Ordinary damage is ordinary input.

use hopscope_ingest::{Batch, Contents, DecodeError, Encoding, Signal};
use hopscope_model::{Hints, MessagePart, Timestamp};
use prost::Message;
use serde_json::json;

use crate::support::*;

const IDS: &str = r#""traceId": "5B8EFFF798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174""#;

fn decode_json(body: impl Into<Vec<u8>>) -> Result<Batch, DecodeError> {
    decoder().decode(Signal::Traces, Encoding::Json, body.into().into())
}

fn json_spans(spans: &str) -> Batch {
    decode_json(format!(r#"{{"resourceSpans": [{{"scopeSpans": [{{"spans": [{spans}]}}]}}]}}"#)).unwrap()
}

fn reasons(batch: &Batch) -> Vec<(&str, u64)> {
    batch.rejections().iter().map(|rejection| (rejection.reason, rejection.count)).collect()
}

#[test]
fn generic_printers_json_is_read() {
    let body = "\u{feff}".to_owned()
        + r#"{"resource_spans": [{"scope_spans": [{"unknown": [{"a": "]"}], "spans": [{
        "trace_id": "W47/95gDgQPSabYzgT/GDA==", "span_id": "7uGbfsPBsXQ=", "parent_span_id": null, "kind": "SPAN_KIND_SERVER",
        "start_time_unix_nano": 1798873678123456789, "status": {"code": "STATUS_CODE_ERROR"}, "flags": "256"}]}]}]}"#;
    let parts = pack([decode_json(body).unwrap()]);
    let (span, _) = first(&parts);
    assert_eq!(format!("{} {}", parts[0].trace_id, span.id), "5b8efff798038103d269b633813fc60c eee19b7ec3c1b174");
    assert_eq!((span.start, span.end, span.parent), (Timestamp(1_798_873_678_123_456_789), None, None));
    assert_eq!((span.hints, span.error), (Hints::SERVER, Some("".into())));
}

#[test]
fn odd_json_values_are_kept() {
    let cases = [
        (r#"{"doubleValue": NaN}"#, json!("NaN")),
        (r#"{"doubleValue": "-Infinity"}"#, json!("-Infinity")),
        (r#"{"intValue": "9007199254740993"}"#, json!(9_007_199_254_740_993_i64)),
        (r#"{"intValue": -9007199254740993}"#, json!(-9_007_199_254_740_993_i64)),
        (r#"{"intValue": 18446744073709551616}"#, json!("18446744073709551616")),
        (r#"{"stringValue": "a\u0000b\ud83d"}"#, json!("a\0b\u{fffd}")),
        (r#"{"bytesValue": "/w=="}"#, json!("/w==")),
        (r#"{"arrayValue": {}}"#, json!([])),
        (r#"{"kvlistValue": {"values": [{"key": "k"}]}}"#, json!({"k": null})),
        (r#""bare""#, json!("bare")),
        ("{}", json!(null)),
    ];
    for (sent, expected) in cases {
        let batch = json_spans(&format!(r#"{{{IDS}, "attributes": [{{"value": {sent}, "key": "a"}}]}}"#));
        assert_eq!(first(&pack([batch])).1.attributes["a"], expected, "{sent}");
    }
}

#[test]
fn one_bad_span_costs_only_itself() {
    let nested = |levels| r#"{"kvlistValue": {"values": [{"value": "#.repeat(levels) + "{}" + &"}]}}".repeat(levels);
    let deep = |levels| format!(r#"{{{IDS}, "attributes": [{{"key": "a", "value": {}}}]}}"#, nested(levels));
    let spans = [
        format!("{{{IDS}}}"),
        r#"{"traceId": "not hex, 16 long", "spanId": "eee19b7ec3c1b174"}"#.into(),
        format!(r#"{{{IDS}, "spanId": "0000000000000000"}}"#),
        format!(r#"{{{IDS}, "attributes": {{"a": 1}}}}"#),
        "7".into(),
        deep(64),
        deep(65),
        deep(100_000),
    ];
    let batch = json_spans(&spans.join(","));
    assert_eq!(reasons(&batch), [("invalid_trace_id", 1), ("invalid_span_id", 1), ("malformed", 2), ("too_deep", 2)]);
    assert_eq!(batch.accepted(), 2);
}

#[test]
fn an_undecodable_request_names_its_cause() {
    let error = |body: &str| decode_json(body).err().map(|error| error.to_string()).unwrap_or_default();
    assert!(
        error(r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "cut"#).ends_with("complete value at byte 55")
    );
    assert!(error(r#"{"resourceLogs": []}"#).ends_with("it has no resourceSpans"));
    assert!(error(r#"{"resourceSpans": {}}"#).contains("expected a list"));
    assert!(error("{} {}").contains("expected the end"));
    assert!(error("<html>").contains("expected an object"));
    assert_eq!(["", "{}", r#"{"resourceSpans": []}"#].map(error), ["", "", ""]);

    let whole = traces("", vec![span(1, "a", json!({}))]).encode_to_vec();
    let cut = decoder().decode(Signal::Traces, Encoding::Protobuf, whole[..whole.len() - 1].to_vec().into());
    assert_eq!(cut.err(), Some(DecodeError::Protobuf));
}

#[test]
fn broken_unicode_is_replaced() {
    let mut sent = span(1, "a~", json!({"list": ["b~"]}));
    sent.events.push(event("c~", json!({})));
    let request = traces("d~", vec![sent]).encode_to_vec();
    let broken: Vec<_> = request.iter().map(|&byte| if byte == b'~' { 0xff } else { byte }).collect();
    let parts = pack([decoder().decode(Signal::Traces, Encoding::Protobuf, broken.into()).unwrap()]);
    let (span, content) = first(&parts);
    let texts = [&span.name, content.attributes["list"][0].as_str().unwrap(), &content.events[0].name, &content.scope];
    assert_eq!(texts, ["a\u{fffd}", "b\u{fffd}", "c\u{fffd}", "d\u{fffd}"]);
    assert_eq!((exported_spans(&parts).len(), content.redacted), (1, false));
}

#[test]
fn counts_may_be_strings_and_absurd_ones_are_unknown() {
    for (sent, expected) in [
        (json!("12"), Some(12)),
        (json!(12.0), Some(12)),
        (json!(-1), None),
        (json!(i64::MAX), None),
        (json!("NaN"), None),
    ] {
        let values = json!({"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": sent});
        assert_eq!(normalise("", span(1, "", values)).0.call.unwrap().usage.input_tokens, expected);
    }
}

#[test]
fn cut_off_messages_give_what_they_hold() {
    let cut = r#"[{"role": "user", "parts": [{"type": "text", "content": "What is the c"#;
    let (span, content) =
        normalise("", span(1, "", json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": cut})));
    assert_eq!(span.task.unwrap(), "What is the c");
    assert_eq!(content.input_messages[0].parts, [MessagePart::Text { content: "What is the c".into() }]);
    assert!(content.truncated && content.attributes["gen_ai.input.messages"] == cut);
}

#[test]
fn flattened_indexes_only_give_the_order() {
    let mut values = json!({"openinference.span.kind": "LLM"});
    for index in ["99999999999999999999999", "10", "2"] {
        values[format!("llm.input_messages.{index}.message.role")] = json!("user");
        values[format!("llm.input_messages.{index}.message.content")] = json!(index);
    }
    let mut sent = span(1, "", values);
    sent.dropped_attributes_count = 3;
    let (span, content) = normalise("", sent);
    let texts: Vec<_> =
        content.input_messages.iter().map(|message| json!(message.parts[0])["content"].clone()).collect();
    assert_eq!(texts, ["2", "10", "99999999999999999999999"]);
    assert_eq!((span.task.unwrap().len(), span.hints, content.dropped.attributes), (23, Hints::DROPPED_DATA, 3));
}

#[test]
fn times_and_parents_are_kept_as_sent() {
    let mut spans =
        vec![span(1, "own parent", json!({})), span(2, "ends first", json!({})), span(3, "garbled", json!({}))];
    spans[0].parent_span_id = spans[0].span_id.clone();
    (spans[1].start_time_unix_nano, spans[1].end_time_unix_nano, spans[1].parent_span_id) = (u64::MAX, 1, vec![0; 8]);
    spans[2].parent_span_id = vec![1, 2, 3];
    let spans = Contents::of(&pack([decode(decoder(), &traces("", spans))])).spans;
    assert_eq!(spans[0].parent, Some(spans[0].id));
    assert_eq!((spans[1].start, spans[1].end, spans[1].parent), (Timestamp(i64::MAX), Some(Timestamp(1)), None));
    assert!(spans[2].parent.is_some());
}

#[test]
fn a_very_deep_chain_is_packed_in_several_parts() {
    let link = |id: u64| opentelemetry_proto::tonic::trace::v1::Span {
        parent_span_id: (id - 1).to_be_bytes().into(),
        ..span(id, "", json!({}))
    };
    let parts = pack([decode(decoder(), &traces("", (1..=100_000).map(link).collect()))]);
    assert!(parts.len() > 1);
    assert_eq!(Contents::of(&parts).spans.len(), 100_000);
}

#[test]
fn an_oversized_resource_is_refused() {
    let batch = decode(decoder(), &traces(&"x".repeat(70_000), vec![span(1, "", json!({})), span(2, "", json!({}))]));
    assert_eq!(reasons(&batch), [("resource_too_large", 2)]);
}
