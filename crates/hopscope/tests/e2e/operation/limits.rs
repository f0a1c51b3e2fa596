//! Beyond a limit, the refusal names it and the rest goes on.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;
use crate::mcp::tool_request;

fn export(server: &Server, spans: &[Span]) -> (u16, Value) {
    answer(server.request(Method::POST, "/v1/traces").json(&request(spans)))
}

fn connect(server: &Server, opening: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    stream.write_all(opening.as_bytes()).unwrap();
    stream
}

fn until_closed(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_run_stops_growing_at_its_limit_and_resends_do_not_count() {
    let mut server = Server::with_config("limits.spans_per_run = 12");
    let run = small_run("Why?");
    (0..5).for_each(|_| server.send(&run));
    let more = |count| -> Vec<Span> { (0..count).map(|_| run[1].child("step", 20..30)).collect() };
    server.send(&more(7));

    let other = small_run("Why?");
    let (status, reply) = export(&server, &[more(2), other.clone()].concat());
    assert_eq!((status, &reply["partialSuccess"]["rejectedSpans"]), (200, &json!("2")));
    assert!(reply.to_string().contains("limits.spans_per_run (12)") && exists(&server, &other));
    assert_eq!(metric(&server, r#"rejections_total{project="default",reason="run_too_large"}"#), Some(2.0));

    server.restart();
    assert_eq!(export(&server, &more(13)).1["partialSuccess"]["rejectedSpans"], "13");
    assert_eq!(server.get(&run_path(&run))["span_count"], 12);
}

#[test]
fn new_runs_wait_while_too_many_are_open_and_open_ones_can_end() {
    let mut server = Server::with_config("limits.open_runs = 2");
    let [first, second, third] = ["Why?", "Who?", "How?"].map(small_run);
    server.send(&[&first[1..], &second[1..]].concat());
    wait_until("both to be listed", || server.get("/api/runs")["total"] == 2);
    server.restart();

    let ending_and_new = [&first[..1], &third].concat();
    let (status, reply) = export(&server, &ending_and_new);
    assert!(status == 503 && reply.to_string().contains("limits.open_runs (2)"), "{reply}");
    wait_until("a retry to be taken", || export(&server, &ending_and_new).0 == 200);
    assert!([first, third].iter().all(|run| server.settled(&run[0].trace_id)["span_count"] == 5));
}

#[test]
fn only_spans_with_new_names_are_rejected_at_the_limit_on_names() {
    let server = Server::with_config("limits.names = 5");
    let run = small_run("Why?");
    server.send(&run);
    let tools = ["a", "b", "c", "a"].map(|name| run[1].tool(name, "{}", "", 20..30));
    let (_, reply) = export(&server, &tools);
    assert_eq!(reply["partialSuccess"]["rejectedSpans"], "2");
    assert!(reply.to_string().contains("limits.names (5)"));
    server.send(&small_run("Why?"));
}

#[test]
fn a_run_opens_only_in_its_turn() {
    let server = Server::with_config("limits = {run_reads = 0, patience = '1s'}");
    server.send(&small_run("Why?"));
    wait_until("it to be listed", || server.get("/api/runs")["total"] == 1);
    let get = |path| server.request(Method::GET, path);
    let post = |path, body: Value| server.request(Method::POST, path).json(&body);
    let tool = |name, arguments| tool_request(&server, name, arguments);
    let requests = [
        (503, get("/api/runs/last")),
        (503, get("/api/dashboard/traces/last")),
        (503, get("/api/check")),
        (503, get("/api/evaluation/agreement")),
        (503, get("/api/replays/last")),
        (503, post("/api/replays", json!({"run": "last"}))),
        (503, post("/api/runs/last/judge", json!({}))),
        (503, post("/api/runs/last/scores", json!({"name": "tone", "value": 1}))),
        (503, post("/api/datasets/kept/cases", json!({"run": "last"}))),
        (503, server.request(Method::PUT, "/api/runs/last/pin")),
        // These two tell of a failure inside their answer.
        (200, get("/api/export")),
        (200, tool("read_run", json!({"run": "last"}))),
    ];
    std::thread::scope(|scope| {
        for (expected, request) in requests {
            scope.spawn(move || {
                let response = request.send().unwrap();
                let (url, status, reply) = (response.url().clone(), response.status(), response.text().unwrap());
                assert!(status == expected && reply.contains("limits.run_reads"), "{url}: {status} {reply}");
            });
        }
    });
    assert_eq!(server.get(&format!("/api/runs/{}/brake", "1".repeat(32)))["stop"], false);
    assert_eq!(success(tool("find_runs", json!({})))["result"]["isError"], false);
}

#[test]
fn a_connection_beyond_the_limit_is_told_so() {
    let server = Server::with_config("limits.connections = 2");
    let crowd = [connect(&server, ""), connect(&server, "")];
    let reply = until_closed(connect(&server, ""));
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("limits.connections"), "{reply}");
    drop(crowd);
    wait_until("room", || server.request(Method::GET, "/healthz").send().is_ok_and(|reply| reply.status() == 200));
    assert!(metric(&server, r#"refusals_total{reason="too_many_connections"}"#) >= Some(1.0));
}

#[test]
fn slow_clients_lose_their_connections() {
    let server = Server::with_config("limits.patience = '1s'");
    let post = |path| {
        format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{{"
        )
    };
    let openings = ["", "PRI * HT", "GET /api/runs HTTP/1.1\r\nhost: loc", &post("/api/sql"), &post("/v1/traces")];
    let replies = openings.map(|opening| connect(&server, opening)).map(until_closed);
    assert!(replies[3..].iter().all(|reply| reply.contains("limits.patience")), "{replies:?}");

    // Far more answers than the sockets' buffers hold, to a client that reads none.
    let _deaf = connect(&server, &"GET /api/openapi.json HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(1000));
    wait_until("only this client to be left", || metric(&server, "connections") == Some(1.0));
}
