//! Every recording gives what its `truth.json` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hopscope_analysis::join;
use hopscope_ingest::{Contents, Decoder, Encoding, Packer, Signal};
use hopscope_model::{Origin, Part, Run, RunStatus, Span, Spend, Timestamp, TraceId};
use serde_json::{Value, json};

use crate::drawing::together;

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries: BTreeSet<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.into_iter().collect()
}

pub fn cases() -> Vec<PathBuf> {
    let mut cases = sorted_entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus"));
    cases.retain(|case| case.join("truth.json").exists());
    assert!(!cases.is_empty());
    cases
}

pub fn traces(case: &Path) -> Vec<(TraceId, Vec<Span>)> {
    let decoder = Decoder::new(&Default::default(), None).unwrap();
    let mut parts: BTreeMap<TraceId, Vec<Part>> = BTreeMap::new();
    for file in sorted_entries(case) {
        let (signal, encoding) = match file.file_name().unwrap().to_str().unwrap().split_once('.').unwrap().1 {
            "traces.pb" => (Signal::Traces, Encoding::Protobuf),
            "traces.json" => (Signal::Traces, Encoding::Json),
            "logs.pb" => (Signal::Logs, Encoding::Protobuf),
            _ => continue,
        };
        let batch = decoder.decode(signal, encoding, fs::read(file).unwrap().into()).unwrap();
        for part in Packer::default().pack(&[batch], Timestamp(0), Origin::Live) {
            parts.entry(part.trace_id).or_default().push(part);
        }
    }
    parts.into_iter().map(|(id, parts)| (id, Contents::of(&parts).spans)).collect()
}

/// The counts of `spend`, and those of `truth`, without what the telemetry cannot show.
fn counts(spend: Spend, truth: &Value, hidden: &Value) -> [Value; 2] {
    let mut found = json!(spend.usage);
    found["llm_calls"] = spend.llm_calls.into();
    let keys = || found.as_object().unwrap().keys().filter(|key| !hidden.as_array().unwrap().contains(&json!(key)));
    [&found, truth].map(|counts| keys().map(|key| (key.clone(), json!(counts[key].as_u64().unwrap_or(0)))).collect())
}

fn sorted(values: impl Iterator<Item = Value>) -> Value {
    let mut values: Vec<_> = values.map(|value| value.to_string()).collect();
    values.sort();
    values.into()
}

fn mismatches(run: &Run, truth: &Value) -> Vec<String> {
    let hidden = &truth["not_in_telemetry"];
    let listed = |key: &str| truth[key].as_array().into_iter().flatten();
    let tools = |count: fn(&hopscope_model::ToolTotals) -> u64| -> Value {
        run.tools.iter().filter(|tool| count(tool) > 0).map(|tool| (tool.name.as_str(), count(tool))).collect()
    };
    let mut checks = vec![
        counts(run.summary.spend(), truth, hidden),
        [json!([run.summary.span_count, run.summary.unpriced_calls]), json!([truth["span_count"], 0])],
        [json!([run.summary.status, run.summary.query]), json!([RunStatus::Ok, truth["query"]])],
        [
            sorted(run.agents.iter().map(|agent| json!(agent.name))),
            sorted(truth["agents"].as_object().unwrap().keys().map(|name| json!(name))),
        ],
        [
            sorted(run.hops.iter().map(|hop| json!([hop.from, hop.to, hop.kind]))),
            sorted(listed("hops").map(|hop| json!([hop[0], hop[1], truth["hop_kind"]]))),
        ],
        [tools(|tool| tool.calls), truth["tool_calls"].clone()],
        [tools(|tool| tool.errors), truth["failed_tools"].clone()],
        [
            sorted(run.findings.iter().map(|it| json!([it.kind, it.agent]))),
            sorted(listed("findings").map(|it| json!([it["kind"], it["agent"]]))),
        ],
    ];
    checks.extend(run.agents.iter().map(|agent| counts(agent.own, &truth["agents"][agent.name.as_str()], hidden)));
    checks
        .iter()
        .filter(|[found, wanted]| found != wanted)
        .map(|[found, wanted]| format!("{found} is not {wanted}"))
        .collect()
}

#[test]
fn every_recording_matches_its_truth() {
    let mut problems = Vec::new();
    for case in cases() {
        let truth: Value = serde_json::from_slice(&fs::read(case.join("truth.json")).unwrap()).unwrap();
        let mut runs: Vec<_> = together(traces(&case)).into_iter().map(|analysis| analysis.run).collect();
        // A trace with no agent, model or tool in it only adds to the count of spans.
        let plain = runs.extract_if(.., |run| run.summary.class == hopscope_model::RunClass::Plain);
        let plain_spans: u64 = plain.map(|run| run.summary.span_count).sum();
        let mut whole = join(runs).unwrap();
        whole.summary.span_count += plain_spans;
        let name = case.file_name().unwrap().display();
        problems.extend(mismatches(&whole, &truth).iter().map(|problem| format!("{name}: {problem}")));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
