//! An OTLP server for the tests. It stops a run once it has been sent a span named `execute_tool stuck`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::thread;

use hopscope_sdk::opentelemetry::TraceId;
use hopscope_sdk::{Config, Guard};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};

static SPANS: Mutex<Vec<Span>> = Mutex::new(Vec::new());
static FLUSHING: Mutex<()> = Mutex::new(());

static SDK: LazyLock<Guard> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Some(format!("http://{}/", listener.local_addr().unwrap()));
    thread::spawn(move || listener.incoming().for_each(|stream| answer(stream.unwrap())));
    Config { url, key: Some("k".into()), project: Some("p".into()), brake: true, ..Config::default() }.init().unwrap()
});

pub fn start() {
    LazyLock::force(&SDK);
}

/// The spans of a name in a run, in order of ending.
pub fn spans(trace: TraceId, name: &str) -> Vec<Span> {
    let _alone = FLUSHING.lock();
    assert!(SDK.flush());
    SPANS.lock().iter().filter(|span| span.trace_id == trace.to_bytes() && span.name == name).cloned().collect()
}

pub fn only(trace: TraceId, name: &str) -> Span {
    let [span] = spans(trace, name).try_into().unwrap();
    span
}

pub fn attributes(span: &Span) -> Value {
    let mut found = BTreeMap::new();
    for attribute in &span.attributes {
        let value = match attribute.value.clone().unwrap().value.unwrap() {
            any_value::Value::StringValue(text) => json!(text),
            any_value::Value::IntValue(number) => json!(number),
            any_value::Value::DoubleValue(number) => json!(number),
            any_value::Value::BoolValue(flag) => json!(flag),
            other => json!(format!("{other:?}")),
        };
        assert_eq!(found.insert(&attribute.key, value), None, "{} was sent twice", attribute.key);
    }
    json!(found)
}

pub fn error(span: &Span) -> Option<&str> {
    span.status.as_ref().filter(|status| status.code == 2).map(|status| &*status.message)
}

fn answer(stream: TcpStream) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head.contains(&"authorization: Bearer k".into()) && head.contains(&"x-hopscope-project: p".into()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).map_or(0, |n| n.parse().unwrap());
    let mut body = vec![0; length];
    reader.read_exact(&mut body).unwrap();

    let reply = if let Some(path) = head[0].strip_prefix("GET /api/runs/") {
        let trace = TraceId::from_hex(&path[..32]).unwrap().to_bytes();
        let stop = SPANS.lock().iter().any(|span| span.trace_id == trace && span.name == "execute_tool stuck");
        json!({"stop": stop, "reasons": [{"kind": "loop", "agent": null, "message": "it repeats itself"}]}).to_string()
    } else {
        assert!(head[0].starts_with("POST /v1/traces "));
        let resources = ExportTraceServiceRequest::decode(&*body).unwrap().resource_spans;
        SPANS.lock().extend(resources.into_iter().flat_map(|r| r.scope_spans).flat_map(|scope| scope.spans));
        String::new()
    };
    write!(&stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{reply}", reply.len()).unwrap();
}
