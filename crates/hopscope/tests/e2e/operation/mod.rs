//! Retention, erasure, backup, limits, metrics and TLS.

mod backup;
mod erasure;
mod formats;
mod limits;
mod metrics;
mod retention;
mod tls;

use std::path::Path;

use reqwest::Method;

use crate::support::*;

/// For tests that look at files, which a store in ClickHouse does not have.
fn embedded(config: &str) -> Server {
    Server::on(Storage::embedded(), config, &[])
}

fn copy_over(from: &Path, to: &Path) {
    for file in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|file| file.file_type().is_file()) {
        let target = to.join(file.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), target).unwrap();
    }
}

/// Sends a [`small_run`] and waits for it to settle.
fn stored_run(server: &Server, question: &str) -> Vec<Span> {
    let run = small_run(question);
    server.send(&run);
    server.settled(&run[0].trace_id);
    run
}

fn exists(server: &Server, run: &[Span]) -> bool {
    let (status, body) = answer(server.request(Method::GET, &run_path(run)));
    assert!([200, 404].contains(&status), "{body}");
    status == 200
}

/// Whether the first call of a [`small_run`] still has its prompt.
fn has_bodies(server: &Server, run: &[Span]) -> bool {
    let call = server.get(&format!("{}/spans/{}", run_path(run), run[2].id));
    assert_eq!(call["thinned"] == true, call["input_messages"] == json!([]), "{call}");
    call["thinned"] == false
}

fn metrics(server: &Server) -> String {
    server.request(Method::GET, "/metrics").send().unwrap().error_for_status().unwrap().text().unwrap()
}

/// The value of the series that is written like this, less the prefix `hopscope_`.
fn metric(server: &Server, series: &str) -> Option<f64> {
    metrics(server).lines().find_map(|line| line.strip_prefix(&format!("hopscope_{series} "))?.parse().ok())
}

/// Text that compresses to half.
fn noise(bytes: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.digit(16)).take(bytes).collect()
}

fn disk_bytes(server: &Server) -> f64 {
    metric(server, r#"disk_bytes{project="default"}"#).unwrap()
}
