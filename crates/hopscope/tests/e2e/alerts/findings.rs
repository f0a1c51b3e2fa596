//! Findings as alerts: in the API, the command line, the brake and the event stream.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;

use super::receiver::Receiver;
use super::*;

#[test]
fn a_loop_alerts_and_brakes_while_its_run_is_open_and_only_once() {
    let sink = Receiver::answering(200);
    let mut server = Server::with_config(&sink.as_webhook("ops"));
    let spans = looping("researcher", 12);
    let (run, brake) = (&spans[0].trace_id, format!("/api/runs/{}/brake", spans[0].trace_id));
    assert_eq!(server.get(&brake), json!({"stop": false, "reasons": []}));

    server.send(&spans[..6]);
    let alert = alerts(&server, "", 1)[0].take();
    assert_eq!(
        (&alert["kind"], &alert["agent"], &alert["trace_id"]),
        (&json!("loop"), &json!("researcher"), &json!(run))
    );
    assert!(alert["time"].as_str() < alert["raised_at"].as_str());
    let answer = server.get(&brake);
    assert_eq!((&answer["stop"], column(&answer["reasons"], "kind")), (&json!(true), json!(["loop"])));

    let delivery = sink.delivery(0);
    assert!(delivery.is_signed() && !delivery.body.contains("private words"), "{}", delivery.body);
    let link = format!("{}/runs/{run}?span={}&project=default", server.url, alert["span_id"].as_str().unwrap());
    assert_eq!(sink.groups()[0]["alerts"][0]["url"], link);

    wait_until("the receipt", || server.get("/api/sinks")["sinks"][0]["delivered"] == 1);
    server.restart();
    server.send(&spans);
    server.send(&spans);
    let finding = server.settled(run)["findings"][0].take();
    let after = alerts(&server, &format!("trace_id={run}"), 1)[0].take();
    assert_eq!((&after["id"], &after["message"]), (&alert["id"], &finding["message"]));
    // Order is kept, so a second message of the first run would come before this one.
    server.send(&looping("critic", 6));
    assert_eq!(column(&sink.wait_for_groups(2), "agent"), json!(["researcher", "critic"]));
}

#[test]
fn an_ingest_key_may_ask_the_brake_about_a_budget_that_two_processes_spent() {
    let mut server = Server::with_config("server.require_keys = true\nfindings.budget.tokens = 1500");
    server.key = server.post("/api/keys", &json!({"scope": "ingest"}))["key"].as_str().map(String::from);
    let root = Span::workflow("research", 0..1000);
    let brake = format!("/api/runs/{}/brake", root.trace_id);
    server.send(&[root.chat("gpt-4.1", 900, 100, 0..10)]);
    assert_eq!(server.get(&brake)["stop"], false);
    server.send(&[root.chat("gpt-4.1", 900, 100, 20..30)]);
    wait_until("the brake", || server.get(&brake)["reasons"][0]["kind"] == "budget");
    assert_eq!(answer(server.request(Method::GET, "/api/alerts")).0, 403);
}

#[test]
fn history_raises_nothing() {
    let mut server = Server::with_config("findings.repeats = 50");
    let (old, imported) = (looping("old", 8), looping("imported", 8));
    server.send(&old);
    server.settled(&old[0].trace_id);
    server.configure("");
    server.restart();
    import(&server, &imported);
    wait_until("both loops", || server.query("/api/runs", "finding:loop -is:open")["total"] == 2);
    server.send(&old);
    server.send(&looping("new", 8));
    assert_eq!(column(&alerts(&server, "", 1), "agent"), json!(["new"]));
}

#[test]
fn alerts_are_paged_acknowledged_and_silenced() {
    let sink = Receiver::answering(200);
    let server = Server::with_config(&sink.as_webhook("ops"));
    server.cli(&["alerts", "silence", "1h", "--agent", "noisy", "--reason", "known"]);
    assert!(server.cli(&["alerts", "silences"]).contains("agent noisy"));
    for (count, agent) in (1..).zip(["noisy", "noisy", "writer"]) {
        server.send(&looping(agent, 6));
        alerts(&server, "", count);
    }
    assert_eq!(column(&alerts(&server, "", 3), "silenced"), json!([false, true, true]));
    assert_eq!(column(&sink.wait_for_groups(1), "agent"), json!(["writer"]));

    let first = server.get("/api/alerts?limit=2");
    let second = server.get(&format!("/api/alerts?limit=2&cursor={}", first["next_cursor"].as_str().unwrap()));
    assert_eq!((&first["total"], &second["total"], &second["next_cursor"]), (&json!(3), &json!(1), &Value::Null));

    server.cli(&["alerts", "ack", first["alerts"][0]["id"].as_str().unwrap()]);
    assert_eq!(column(&alerts(&server, "state=acknowledged", 1), "agent"), json!(["writer"]));
    assert!(server.cli(&["alerts"]).contains("critical loop  acknowledged"));
    assert!(failure(&mut server.command(&["alerts", "ack"])).contains("required"));
    assert_eq!(server.cli(&["alerts", "ack", "--agent", "noisy"]), "Acknowledged 2 alerts.\n");
    assert_eq!(server.cli(&["alerts", "list", "--state", "open", "--kind", "loop"]), "");

    server.cli(&["alerts", "unsilence", server.get("/api/silences")["silences"][0]["id"].as_str().unwrap()]);
    server.send(&looping("noisy", 6));
    assert_eq!(column(&sink.wait_for_groups(2), "agent"), json!(["writer", "noisy"]));
}

#[test]
fn a_repaired_handoff_resolves_its_alert() {
    let server = Server::start();
    let root = Span::workflow("research", 0..100);
    let attempt = |at: u64, valid: bool| {
        let span = root.child("handoff", at..at + 1).with("hopscope.handoff.valid", valid);
        span.with("hopscope.handoff.from", "planner").with("hopscope.handoff.to", "writer")
    };
    server.send(&[root.agent("planner", 0..40), attempt(40, false)]);
    alerts(&server, "kind=handoff_invalid&state=open", 1);
    server.send(&[attempt(45, true), root.agent("writer", 50..100), root.clone()]);
    alerts(&server, "kind=handoff_invalid&state=resolved", 1);
    alerts(&server, "", 1);
}

#[test]
fn a_late_span_that_disproves_a_finding_resolves_its_alert() {
    // The first settles without being analysed again, and the second does not.
    for config in ["", "[[alerts.rules]]\nname = 'all'\nfilter = 'spans>4'"] {
        let (server, mut run) = (Server::with_config(config), small_run("Why?"));
        let planner = run.remove(1);
        server.send(&run);
        alerts(&server, "kind=broken_trace&state=open", 1);
        server.send(&[planner]);
        alerts(&server, "kind=broken_trace&state=resolved", 1);
    }
}

#[test]
fn follow_prints_the_runs_and_alerts_that_match() {
    let server = Server::start();
    let mut command = server.command(&["runs", "--follow", "tool:search", "agent:critic"]);
    let mut follower = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(follower.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().starts_with("Following"));

    let wanted = looping("critic", 6);
    server.send(&looping("writer", 6));
    server.send(&wanted);
    let lines =
        BufReader::new(follower.stdout.as_mut().unwrap()).lines().take(2).map(Result::unwrap).collect::<Vec<_>>();
    assert!(lines[0].starts_with(&wanted[0].trace_id[..12]) && lines[0].contains("[loop]"), "{lines:?}");
    assert!(lines[1].contains("critical loop") && lines[1].contains("agent critic"), "{lines:?}");
    drop(server);
    assert!(!follower.wait().unwrap().success());
}

#[test]
fn the_event_stream_ends_when_the_server_stops() {
    let mut server = Server::start();
    assert_eq!(answer(server.request(Method::GET, "/api/events?q=agnet:x")).0, 400);
    let stream = server.request(Method::GET, "/api/events").send().unwrap();
    server.send(&looping("critic", 6));
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert!(["event: alert", "event: run"].iter().all(|event| lines.any(|line| line == *event)));
    server.stop();
    lines.for_each(drop);
}
