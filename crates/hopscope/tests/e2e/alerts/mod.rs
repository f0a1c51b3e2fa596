//! Alerts from span to sink, with receivers on loopback.

mod anomalies;
mod delivery;
mod findings;
mod rates;
mod receiver;
mod rules;

use crate::support::*;

/// A run whose agent repeats one search. The root is last, so that it can be left out.
fn looping(agent: &str, repeats: u64) -> Vec<Span> {
    let root = Span::workflow("research", 0..1000);
    let invocation = root.agent(agent, 0..1000);
    let search = |step: u64| {
        let span = invocation.tool("search", r#"{"q":"private words"}"#, "nothing", 10 * step..10 * step + 5);
        span.with("gen_ai.agent.name", agent)
    };
    (0..repeats).map(search).chain([invocation.clone(), root]).collect()
}

/// The alerts that match the query string, once there are so many.
#[track_caller]
fn alerts(server: &Server, query: &str, count: usize) -> Value {
    wait_for(&format!("{count} alerts with {query:?}"), || {
        let alerts = server.get(&format!("/api/alerts?{query}"))["alerts"].take();
        (alerts.as_array().unwrap().len() == count).then_some(alerts)
    })
}

fn wait_until_all_settle(server: &Server, runs: usize) {
    wait_until("the runs to settle", || server.query("/api/stats", "-is:open")["runs"] == runs);
}

/// Sends the spans as `hopscope import` does.
fn import(server: &Server, spans: &[Span]) {
    success(
        server.request(reqwest::Method::POST, "/v1/traces").header("x-hopscope-origin", "import").json(&request(spans)),
    );
}
