//! Telemetry recorded from real frameworks, moved to the last hour.

use std::collections::BTreeMap;

use hopscope_model::{Nanos, Timestamp};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

use super::{Request, label};

#[derive(rust_embed::Embed)]
#[folder = "demo-recordings"]
struct Files;

const APART: Nanos = Nanos::seconds(420);

pub struct Recordings {
    pub count: u64,
    pub requests: Vec<Request>,
}

#[derive(Default)]
struct Recording {
    traces: ExportTraceServiceRequest,
    logs: ExportLogsServiceRequest,
}

pub fn load(now: Timestamp) -> anyhow::Result<Recordings> {
    let mut by_name: BTreeMap<String, Recording> = BTreeMap::new();
    for (path, file) in Files::iter().filter_map(|path| Files::get(&path).map(|file| (path, file))) {
        let recording = by_name.entry(path.split('/').next().unwrap_or_default().into()).or_default();
        if path.ends_with(".traces.pb") {
            recording.traces.merge(&*file.data)?;
        } else if path.ends_with(".logs.pb") {
            recording.logs.merge(&*file.data)?;
        }
    }
    let mut recordings = Recordings { count: by_name.len() as u64, requests: Vec::new() };
    let mut start = now;
    for mut recording in by_name.into_values() {
        start = start - APART;
        recording.move_to(start);
        recordings.requests.push(Request { path: "/v1/logs", body: recording.logs.encode_to_vec() });
        recordings.requests.push(Request { path: "/v1/traces", body: recording.traces.encode_to_vec() });
    }
    Ok(recordings)
}

impl Recording {
    fn move_to(&mut self, start: Timestamp) {
        let mut times: Vec<&mut u64> = Vec::new();
        for resource in &mut self.traces.resource_spans {
            resource.resource.get_or_insert_default().attributes.push(label());
            for span in resource.scope_spans.iter_mut().flat_map(|scope| &mut scope.spans) {
                times.extend([&mut span.start_time_unix_nano, &mut span.end_time_unix_nano]);
                times.extend(span.events.iter_mut().map(|event| &mut event.time_unix_nano));
            }
        }
        let scopes = self.logs.resource_logs.iter_mut().flat_map(|resource| &mut resource.scope_logs);
        for log in scopes.flat_map(|scope| &mut scope.log_records) {
            times.extend([&mut log.time_unix_nano, &mut log.observed_time_unix_nano]);
        }
        times.retain(|time| **time != 0);
        let first = times.iter().map(|time| **time).min().unwrap_or_default();
        times.into_iter().for_each(|time| *time = *time - first + start.0.unsigned_abs());
    }
}
