use std::io::Write;

use hopscope_ingest::Encoding;
use opentelemetry_proto::tonic::logs::v1::{LogRecord, LogsData, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, TracesData};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use prost::Message;
use serde_json::{Value, json};

use super::*;

/// The requests, and a line for every item.
fn items(file: &[u8]) -> (Vec<Request>, Vec<String>) {
    let (mut requests, mut lines) = (Vec::new(), Vec::new());
    // A small buffer makes values straddle its end.
    let outcome = read(&mut BufReader::with_capacity(61, file), &mut |item| {
        lines.push(match &item {
            Item::Request(request) => format!("{} {}", request.count(), request.signal_name()),
            Item::Annotations(runs) => format!("{} annotated", runs.len()),
            Item::Metrics => "metrics".into(),
            Item::Problem(problem) => problem.clone(),
        });
        if let Item::Request(request) = item {
            requests.push(request);
        }
        Ok(())
    });
    outcome.unwrap();
    (requests, lines)
}

fn traces(spans: usize, name_bytes: usize) -> TracesData {
    let span = |at: usize| Span {
        span_id: at.to_be_bytes().into(),
        name: "x".repeat(name_bytes),
        start_time_unix_nano: 1,
        ..Span::default()
    };
    let scope = ScopeSpans { spans: (0..spans).map(span).collect(), schema_url: "scope".into(), scope: None };
    TracesData {
        resource_spans: vec![ResourceSpans { scope_spans: vec![scope], schema_url: "resource".into(), resource: None }],
    }
}

fn logs() -> Vec<u8> {
    let scope = ScopeLogs {
        log_records: vec![LogRecord { observed_time_unix_nano: 1, ..LogRecord::default() }],
        ..ScopeLogs::default()
    };
    LogsData { resource_logs: vec![ResourceLogs { scope_logs: vec![scope], ..ResourceLogs::default() }] }
        .encode_to_vec()
}

/// A request with one metric, named `m`.
const METRICS: &[u8] = b"\x0a\x07\x12\x05\x12\x03\x0a\x01m";

/// Its resource and scope come after the spans.
fn json_traces(spans: usize, name: &str) -> Value {
    let scope = json!({"spans": vec![json!({"name": name}); spans], "scope": {"name": "scope"}});
    json!({"resourceSpans": [{"scopeSpans": [scope], "schemaUrl": "resource"}]})
}

fn framed(messages: &[&[u8]]) -> Vec<u8> {
    messages.iter().flat_map(|message| [&(message.len() as u32).to_be_bytes(), *message].concat()).collect()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

fn samples() -> Vec<Vec<u8>> {
    let (one, two) = (traces(1, 5).encode_to_vec(), traces(2, 5).encode_to_vec());
    let (line, lines) = (json_traces(1, "a\"}\\"), format!("{}\n{}\n", json_traces(1, "a"), json_traces(1, "b")));
    let line_bytes = line.to_string().into_bytes();
    vec![
        gzip(&two),
        framed(&[&one, b"", &one]),
        zstd(&framed(&[&one, &one])),
        framed(&[&zstd(&one), &zstd(&one)]),
        framed(&[&zstd(&line_bytes), &zstd(&line_bytes)]),
        [gzip(&line_bytes), gzip(&line_bytes)].concat(),
        zstd(lines.as_bytes()),
        format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")).into(),
        format!("\n{line:#}\n{line:#}").into(),
        format!("{:#}", json!([line, line])).replace("eSp", "e_sp").into(),
        json!({"trace_id": "a3f2b8c1e4d7", "start_time": 1, "spans": [{"span_id": "1"}, {"parent_id": "1"}]})
            .to_string()
            .into(),
        lines.into(),
        two,
    ]
}

#[test]
fn every_container_gives_its_spans() {
    for (at, file) in samples().iter().enumerate() {
        assert_eq!(items(file).1, ["2 traces"], "sample {at}");
    }
}

#[test]
fn signals_are_told_apart_by_their_records() {
    assert_eq!(items(&framed(&[&logs(), METRICS, &traces(3, 1).encode_to_vec()])).1, ["metrics", "1 logs", "3 traces"]);
}

#[test]
fn protobuf_that_begins_like_json_is_still_protobuf() {
    let file = (0..128).map(|bytes| traces(1, bytes).encode_to_vec()).find(|file| file.starts_with(b"\n{")).unwrap();
    assert_eq!(items(&file).1, ["1 traces"]);
}

#[test]
fn one_huge_resource_is_cut_into_requests_that_each_carry_it() {
    let whole = traces(100, 100_000);
    let (requests, lines) = items(&whole.encode_to_vec());
    assert_eq!(lines, ["31 traces", "31 traces", "31 traces", "7 traces"]);
    let mut spans = Vec::new();
    for request in requests {
        let mut part = TracesData::decode(&request.encode()[..]).unwrap();
        spans.append(&mut part.resource_spans[0].scope_spans[0].spans);
        assert_eq!(part, traces(0, 0));
    }
    assert!(spans == whole.resource_spans[0].scope_spans[0].spans);

    let name = "x".repeat(1_000_000);
    let (requests, lines) = items(json_traces(4, &name).to_string().as_bytes());
    assert_eq!(lines, ["3 traces", "1 traces"]);
    assert!(serde_json::from_slice::<Value>(&requests[1].encode()).unwrap() == json_traces(1, &name));
}

#[test]
fn damage_costs_only_its_own_line_or_message() {
    let (line, message) = (json_traces(1, "name").to_string(), traces(1, 5).encode_to_vec());
    for cut in 1..line.len() {
        let file = format!("{line}\n{}\n{line}\nnoise\n{line}", &line[..cut]);
        let lines = items(file.as_bytes()).1;
        assert_eq!(lines[..2], ["line 2: it is cut short", "line 4: it is not JSON"], "{file}");
        assert!(["3 traces", "4 traces"].contains(&lines[2].as_str()), "{lines:?}");
    }
    let mut file = framed(&[&message, &message[..9], &message, &message]);
    file.pop();
    assert_eq!(items(&file).1, ["message 2: it is cut short", "message 4: it is cut short", "2 traces"]);
}

#[test]
fn what_is_no_telemetry_is_named_as_such() {
    for file in
        [&br#"{"trace_ids": ["a"], "query": "?"}"#[..], b"# Notes\nSome text", b"\x89PNG\r\n\x1a\n\0\0", &[0; 64]]
    {
        assert_eq!(items(file).1, ["it is neither OTLP nor a trace record"]);
    }
}

#[test]
fn pythons_non_finite_numbers_become_strings() {
    let (requests, _) = items(br#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"a": [NaN,-Infinity, "NaN"]}]}]}]}"#);
    assert_eq!(requests[0].encoding, Encoding::Json);
    let request: Value = serde_json::from_slice(&requests[0].encode()).unwrap();
    assert_eq!(request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["a"], json!(["NaN", "-Infinity", "NaN"]));
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_never_gives_an_empty_request(sample: prop::sample::Index, edits: [(prop::sample::Index, u8); 2]) {
        static SAMPLES: std::sync::LazyLock<Vec<Vec<u8>>> = std::sync::LazyLock::new(samples);
        let mut file = sample.get(&SAMPLES).clone();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut file) = byte);
        prop_assert!(items(&file).0.iter().all(|request| request.count() > 0 && !request.encode().is_empty()));
    }
}
