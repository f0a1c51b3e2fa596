//! Measures how often anomalies are false, and how often outliers are caught. See docs/alerts.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value::IntValue;
use opentelemetry_proto::tonic::trace::v1::Span as WireSpan;
use prost::Message;

use super::*;

const FACTOR: u64 = 5;
const LATENCY: &str = "anomaly:latency";
const COST: &str = "anomaly:cost";
/// No outlier is planted among the first runs, when there is no baseline yet.
const WARM_UP: usize = 50;

#[test]
#[ignore = "a measurement, which needs HOPSCOPE_WORKLOAD: a folder that bench/workload.py wrote"]
fn anomaly_rates() {
    let folder = PathBuf::from(std::env::var("HOPSCOPE_WORKLOAD").expect("HOPSCOPE_WORKLOAD"));
    let truth: Value = serde_json::from_slice(&std::fs::read(folder.join("truth.json")).unwrap()).unwrap();
    let faults = truth["faults"].as_object().unwrap().values().flat_map(|runs| runs.as_array().unwrap());
    let faulty: BTreeSet<&str> = faults.map(|run| run.as_str().unwrap()).collect();

    let server = Server::start();
    // For each run without a planted fault: what it is made an outlier in, if anything, and its first time.
    let mut runs: BTreeMap<String, (Option<&str>, u64)> = BTreeMap::new();
    for index in 0..truth["requests"].as_u64().unwrap() {
        let bytes = std::fs::read(folder.join(format!("{index:06}.traces.pb"))).unwrap();
        let mut request = ExportTraceServiceRequest::decode(&bytes[..]).unwrap();
        for span in &mut request.resource_spans[0].scope_spans[0].spans {
            let run = format!("{:032x}", u128::from_be_bytes(span.trace_id[..].try_into().unwrap()));
            if !faulty.contains(run.as_str()) {
                let planted = [(0, LATENCY), (10, COST)].into_iter().find(|(turn, _)| runs.len() % 20 == *turn);
                let planted = planted.filter(|_| runs.len() >= WARM_UP).map(|(_, metric)| metric);
                let (metric, origin) = *runs.entry(run).or_insert((planted, span.start_time_unix_nano));
                inflate(span, metric, origin);
            }
        }
        let post = server.request(reqwest::Method::POST, "/v1/traces").header("content-type", "application/x-protobuf");
        post.body(request.encode_to_vec()).send().unwrap().error_for_status().unwrap();
    }
    wait_until_all_settle(&server, truth["runs"].as_u64().unwrap() as usize);

    let list = server.get("/api/alerts?kind=anomaly");
    assert!(list["next_cursor"].is_null());
    let key_of = |alert: &Value| ["trace_id", "key"].map(|field| alert[field].as_str().unwrap().to_owned());
    let flagged: BTreeSet<[String; 2]> = list["alerts"].as_array().unwrap().iter().map(key_of).collect();
    let rate = |name: &str, planted: Option<&str>, keys: &[&str]| {
        let all: Vec<&String> = runs.iter().filter(|(_, (metric, _))| *metric == planted).map(|(run, _)| run).collect();
        let hits = all
            .iter()
            .filter(|run| keys.iter().any(|key| flagged.contains(&[run.to_string(), key.to_string()])))
            .count();
        let percent = 100.0 * hits as f64 / all.len() as f64;
        println!("{name}: {hits} of {} ({percent:.2}%)", all.len());
        percent
    };
    let false_alarms = rate("false alarms", None, &[LATENCY, COST]);
    let caught = [rate("slow runs caught", Some(LATENCY), &[LATENCY]), rate("dear runs caught", Some(COST), &[COST])];
    assert!(false_alarms <= 0.5 && caught.iter().all(|percent| *percent >= 95.0));
}

fn inflate(span: &mut WireSpan, metric: Option<&str>, origin: u64) {
    if metric == Some(LATENCY) {
        for time in [&mut span.start_time_unix_nano, &mut span.end_time_unix_nano] {
            *time = origin.wrapping_add(time.wrapping_sub(origin).wrapping_mul(FACTOR));
        }
    }
    for attribute in span.attributes.iter_mut().filter(|it| metric == Some(COST) && it.key.starts_with("gen_ai.usage."))
    {
        if let Some(IntValue(tokens)) = attribute.value.as_mut().and_then(|value| value.value.as_mut()) {
            *tokens *= FACTOR as i64;
        }
    }
}
