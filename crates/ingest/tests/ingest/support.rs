//! Builds requests, and takes them through decoding and packing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hopscope_ingest::{Archive, Batch, Contents, Decoder, Encoding, Packer, RedactionSettings, Signal};
use hopscope_model::{Origin, Part, Span, SpanContent, Timestamp};
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList, any_value,
};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use serde_json::Value;

pub fn any(value: &Value) -> AnyValue {
    use any_value::Value::*;
    let value = match value {
        Value::Null => None,
        Value::Bool(flag) => Some(BoolValue(*flag)),
        Value::Number(number) => number.as_i64().map(IntValue).or(number.as_f64().map(DoubleValue)),
        Value::String(text) => Some(StringValue(text.clone())),
        Value::Array(items) => Some(ArrayValue(self::ArrayValue { values: items.iter().map(any).collect() })),
        Value::Object(_) => Some(KvlistValue(KeyValueList { values: attributes(value) })),
    };
    AnyValue { value }
}

pub fn attributes(object: &Value) -> Vec<KeyValue> {
    let pair =
        |(key, value): (&String, &Value)| KeyValue { key: key.clone(), value: Some(any(value)), ..Default::default() };
    object.as_object().unwrap().iter().map(pair).collect()
}

pub fn span(id: u64, name: &str, values: Value) -> otlp::Span {
    otlp::Span {
        trace_id: vec![7; 16],
        span_id: id.to_be_bytes().into(),
        name: name.into(),
        start_time_unix_nano: 1_000_000_000 * id,
        end_time_unix_nano: 1_000_000_000 * (id + 1),
        attributes: attributes(&values),
        ..Default::default()
    }
}

pub fn event(name: &str, values: Value) -> otlp::span::Event {
    otlp::span::Event { name: name.into(), attributes: attributes(&values), ..Default::default() }
}

pub fn traces(scope: &str, spans: Vec<otlp::Span>) -> otlp::TracesData {
    let scope = Some(InstrumentationScope { name: scope.into(), ..Default::default() });
    let scope_spans = vec![otlp::ScopeSpans { scope, spans, ..Default::default() }];
    otlp::TracesData { resource_spans: vec![otlp::ResourceSpans { scope_spans, ..Default::default() }] }
}

pub fn decoder() -> &'static Decoder {
    static DECODER: std::sync::LazyLock<Decoder> =
        std::sync::LazyLock::new(|| Decoder::new(&RedactionSettings::default(), None).unwrap());
    &DECODER
}

pub fn decode(decoder: &Decoder, request: &otlp::TracesData) -> Batch {
    decoder.decode(Signal::Traces, Encoding::Protobuf, request.encode_to_vec().into()).unwrap()
}

pub fn pack(batches: impl IntoIterator<Item = Batch>) -> Vec<Part> {
    let mut packer = Packer::default();
    batches.into_iter().flat_map(|batch| packer.pack(&[batch], Timestamp(1), Origin::Live)).collect()
}

/// As a store would open it: metadata first, and bodies on request.
pub fn open(parts: &[Part]) -> Archive<'static> {
    let bodies: HashMap<_, _> = parts.iter().map(|part| (part.digest, part.bodies.clone())).collect();
    let parts = parts.iter().map(|part| Part { bodies: Vec::new(), ..part.clone() }).collect();
    Archive::new(
        parts,
        Box::new(move |digests| Ok(digests.iter().map(|digest| (*digest, bodies[digest].clone())).collect())),
    )
}

pub fn export(parts: &[Part]) -> Vec<(Signal, Vec<u8>)> {
    let mut requests = Vec::new();
    open(parts).export(&mut |signal, request| requests.push((signal, request))).unwrap();
    requests
}

pub fn exported_spans(parts: &[Part]) -> Vec<otlp::Span> {
    let requests = export(parts).into_iter().filter(|(signal, _)| *signal == Signal::Traces);
    let resources = requests.flat_map(|(_, request)| otlp::TracesData::decode(&request[..]).unwrap().resource_spans);
    resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
}

pub fn first(parts: &[Part]) -> (Span, SpanContent) {
    let span = Contents::of(parts).spans.remove(0);
    let content = open(parts).content(span.id).unwrap().unwrap();
    (span, content)
}

pub fn normalise(scope: &str, span: otlp::Span) -> (Span, SpanContent) {
    first(&pack([decode(decoder(), &traces(scope, vec![span]))]))
}

pub fn sorted_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn recordings() -> Vec<PathBuf> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus");
    sorted_files(&corpus).into_iter().filter(|case| case.join("truth.json").exists()).collect()
}

pub fn requests(case: &Path) -> Vec<(Signal, Encoding, Vec<u8>)> {
    let request = |path: PathBuf| {
        let (signal, encoding) = match path.file_name()?.to_str()?.split_once('.')?.1 {
            "traces.pb" => (Signal::Traces, Encoding::Protobuf),
            "traces.json" => (Signal::Traces, Encoding::Json),
            "logs.pb" => (Signal::Logs, Encoding::Protobuf),
            _ => return None,
        };
        Some((signal, encoding, std::fs::read(path).unwrap()))
    };
    sorted_files(case).into_iter().filter_map(request).collect()
}

/// One line with all that analysis goes by. Hashes are cut to four digits.
pub fn describe(span: &Span) -> String {
    let mut words = vec![span.kind.as_str().to_owned(), format!("{:?}", span.name)];
    let mut add = |name: &str, value: Option<String>| words.extend(value.map(|value| format!("{name}={value}")));
    let text = |text: &Option<hopscope_model::Text>| {
        text.as_ref().map(|text| hopscope_model::Text::shortened(text, 24).replace('\n', " "))
    };
    let hash = |hash: u64| format!("{:04x}", hash >> 48);
    add("agent", text(&span.agent));
    add("workflow", text(&span.workflow));
    add("thread", text(&span.thread));
    add("user", text(&span.user));
    add("task", text(&span.task));
    add("error", text(&span.error));
    if let Some(call) = &span.call {
        let usage = call.usage;
        let counts = [
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            usage.reasoning_tokens,
        ];
        add("provider", text(&call.provider));
        add("model", text(&call.model));
        add(
            "tokens",
            usage
                .total()
                .is_some()
                .then(|| counts.map(|count| count.map_or("-".into(), |count| count.to_string())).join("/")),
        );
        add("cost", call.reported_cost.map(|cost| cost.to_string()));
        add("response", call.response_id.map(hash));
        add("finish", text(&call.finish_reason));
        add("ttft", call.time_to_first_token.map(|wait| format!("{:.0}", wait.as_millis_f64())));
        call.tool_requests.iter().for_each(|request| add("asks", Some(hash(request.content.hash))));
        call.tool_results.iter().for_each(|result| add("gets", Some(hash(result.content.hash))));
    }
    if let Some(tool) = &span.tool {
        add("tool", Some(tool.name.to_string()));
        add("in", span.input.map(|input| hash(input.hash)));
        add("out", span.output.map(|output| hash(output.hash)));
    }
    if let Some(handoff) = &span.handoff {
        add("from", text(&handoff.from));
        add("to", text(&handoff.to));
        add("goal", text(&handoff.goal));
    }
    words.extend(
        span.hints
            .iter_names()
            .map(|(name, _)| name.to_owned())
            .filter(|name| name != "LOCAL_PARENT" && name != "TOOL_DEFINITIONS"),
    );
    words.join(" ")
}

/// Each message as its role and the kinds of its parts.
pub fn outline(messages: &[hopscope_model::Message]) -> String {
    let kind = |part| serde_json::to_value(part).unwrap()["type"].as_str().unwrap().to_owned();
    let outlines = messages
        .iter()
        .map(|message| format!("{}({})", message.role, message.parts.iter().map(kind).collect::<Vec<_>>().join(",")));
    outlines.collect::<Vec<_>>().join(" ")
}
