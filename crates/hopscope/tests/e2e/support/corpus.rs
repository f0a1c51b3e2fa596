//! The recordings in `corpus/`.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::Value;

use super::{Server, success};

pub struct Recording {
    pub name: String,
    pub truth: Value,
    /// In order of arrival.
    pub requests: Vec<PathBuf>,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus")
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

pub fn all() -> Vec<Recording> {
    let cases = sorted_entries(&folder()).into_iter().filter(|case| case.join("truth.json").exists());
    cases.map(|case| named(case.file_name().unwrap().to_str().unwrap())).collect()
}

pub fn named(name: &str) -> Recording {
    let (truths, requests) =
        sorted_entries(&folder().join(name)).into_iter().partition::<Vec<_>, _>(|file| file.ends_with("truth.json"));
    Recording {
        name: name.into(),
        truth: serde_json::from_slice(&std::fs::read(&truths[0]).unwrap()).unwrap(),
        requests,
    }
}

impl Recording {
    /// The run's main trace first.
    pub fn trace_ids(&self) -> Vec<&str> {
        self.truth["trace_ids"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect()
    }

    pub fn send(&self, server: &Server) {
        self.requests.iter().for_each(|file| send_file(server, file));
    }
}

pub fn send_file(server: &Server, file: &Path) {
    let name = file.file_name().unwrap().to_str().unwrap();
    let path = if name.contains(".logs.") { "/v1/logs" } else { "/v1/traces" };
    let kind = if name.ends_with(".json") { "application/json" } else { "application/x-protobuf" };
    success(server.request(Method::POST, path).header("content-type", kind).body(std::fs::read(file).unwrap()));
}
