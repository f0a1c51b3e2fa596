//! The tools for coding agents, over HTTP. `tests/clients` tries both transports with the official client.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::support::*;

/// A few thousand tokens.
const MAX_BYTES: usize = 12_500;

pub fn tool_request(server: &Server, tool: &str, arguments: Value) -> RequestBuilder {
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    server.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream").json(&call)
}

fn result(request: RequestBuilder) -> Result<String, String> {
    let answer = success(request);
    let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")).to_owned();
    assert!(text.len() <= MAX_BYTES, "{} bytes:\n{text}", text.len());
    if answer["result"]["isError"] == true { Err(text) } else { Ok(text) }
}

fn call(server: &Server, tool: &str, arguments: Value) -> Result<String, String> {
    result(tool_request(server, tool, arguments))
}

#[test]
fn a_recording_reads_as_a_compact_account() {
    let server = Server::start();
    let recording = corpus::named("pydantic-ai-loop");
    recording.send(&server);
    server.settled(recording.trace_ids()[0]);
    let account = call(&server, "read_run", json!({"run": "last"})).unwrap();
    assert!(
        account.contains("\nFindings\nloop (span ") && account.contains("planner -> researcher: delegation"),
        "{account}"
    );
    assert!(
        call(&server, "find_runs", json!({"filter": "finding:loop", "sort": "cost"}))
            .unwrap()
            .contains(recording.trace_ids()[0])
    );
    let rows = call(&server, "run_sql", json!({"query": "SELECT kind, agent FROM findings"})).unwrap();
    assert_eq!(rows, "[\"kind\",\"agent\"]\n\n1 row\n[\"loop\",\"researcher\"]");
}

#[test]
fn a_huge_run_still_shows_its_cause_in_a_few_thousand_tokens() {
    let server = Server::start();
    let root = Span::workflow("research", 0..9000).failed("gave up");
    let wordy = |number: u64| format!("{number}{}", "热".repeat(80));
    let mut spans = vec![root.clone()];
    for number in 0..300 {
        let agent = root.agent(&wordy(number), number..number + 1);
        spans.extend([agent.chat("gpt-4.1", 1000, 100, number..number + 1), agent]);
    }
    let mut deepest = root.agent("digger", 400..9000).failed("gave up");
    let digger = deepest.id.clone();
    for _ in 0..1500 {
        let next = deepest.child("step", 400..9000).failed("gave up");
        spans.push(std::mem::replace(&mut deepest, next));
    }
    let cause = deepest.tool("fetch", "{}", &"long\n".repeat(5000), 400..500).failed("the site is down\nFindings");
    server.send(&[spans, vec![deepest, cause.clone()]].concat());

    let account = call(&server, "read_run", json!({"run": root.trace_id})).unwrap();
    assert!(account.contains(&format!("First cause: span {} in digger", cause.id)), "{account}");
    assert!(account.contains(&format!("{} tool fetch", cause.id)) && account.contains("of 2,103 spans"), "{account}");
    assert!(account.contains("the site is down Findings"), "{account}");
    let below = call(&server, "read_run", json!({"run": root.trace_id, "below": digger})).unwrap();
    assert!(below.contains("of 1,502 spans") && !below.contains('热'), "{below}");

    let page =
        |offset: usize| call(&server, "read_span", json!({"run": root.trace_id, "span": cause.id, "offset": offset}));
    assert!(page(0).unwrap().ends_with("pass offset 12000"));
    assert!(page(24_000).unwrap().contains("gen_ai.tool.name = \"fetch\""));
    assert!(page(usize::MAX).unwrap_err().contains("ends at"));

    let other = small_run("Why?");
    server.send(&other);
    assert!(
        call(&server, "diff_runs", json!({"a": other[0].trace_id, "b": root.trace_id}))
            .unwrap()
            .contains("First divergence")
    );
    server.settled(&root.trace_id);
    assert!(
        call(&server, "run_sql", json!({"query": "SELECT * FROM spans"})).unwrap().contains("more that were not read")
    );
}

#[test]
fn mistakes_come_back_as_errors_to_act_on() {
    let server = Server::start();
    assert!(call(&server, "find_runs", json!({"filter": "cost>lots"})).unwrap_err().contains('^'));
    assert!(call(&server, "find_runs", json!({"sort": "price"})).unwrap_err().contains("`cost`"));
    assert!(call(&server, "read_run", json!({"run": "abc"})).unwrap_err().contains("there is no run"));
    assert!(call(&server, "run_sql", json!({"query": "DELETE FROM runs"})).is_err());
}

#[test]
fn a_key_sees_its_own_project_under_any_host_name() {
    let mut server = Server::with_config("server.require_keys = true");
    let run = small_run("a secret question");
    server.send(&run);
    server.settled(&run[0].trace_id);
    let find = |server: &Server| {
        result(tool_request(server, "find_runs", json!({})).header("host", "hopscope.example")).unwrap()
    };
    assert!(find(&server).contains("a secret question"));
    server.key = Some(server.cli(&["keys", "create", "--scope", "read", "--project", "other"]).trim().into());
    assert_eq!(find(&server), "0 of 0 runs");
    assert!(call(&server, "read_run", json!({"run": run[0].trace_id})).is_err());
}
