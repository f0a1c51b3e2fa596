//! Hops, findings and links between runs, as the API gives them.

use crate::support::*;

#[test]
fn a_loop_is_listed_while_its_run_is_open() {
    let server = Server::start();
    let agent = Span::workflow("research", 0..1000).agent("researcher", 0..1000);
    let search = |step: u64| {
        agent
            .tool("search", r#"{"q":"x"}"#, "nothing", 10 * step..10 * step + 5)
            .with("gen_ai.agent.name", "researcher")
    };
    server.send(&(0..8).map(search).collect::<Vec<_>>());
    wait_until("the loop", || server.query("/api/runs", "finding:loop status:running")["total"] == 1);
    let run = server.get("/api/runs/last");
    assert_eq!(
        (column(&run["findings"], "kind"), column(&run["findings"], "agent")),
        (json!(["loop"]), json!(["researcher"]))
    );
}

#[test]
fn a_gap_waits_for_the_run_to_settle() {
    let server = Server::start();
    let root = Span::workflow("research", 0..200_000);
    let (planner, writer) = (root.agent("planner", 0..1000), root.agent("writer", 181_000..200_000));
    server.send(&[planner, writer]);
    assert_eq!(server.get(&format!("/api/runs/{}", root.trace_id))["findings"], json!([]));
    server.send(std::slice::from_ref(&root));
    let run = server.settled(&root.trace_id);
    assert_eq!(
        (column(&run["findings"], "kind"), column(&run["hops"], "gap_ms")),
        (json!(["hop_gap"]), json!([180_000.0]))
    );
}

#[test]
fn a_payload_is_checked_against_its_receivers_schema() {
    let server =
        Server::with_config("findings.agents.writer.handoff_schema = { type = \"object\", required = [\"sources\"] }");
    let root = Span::workflow("research", 0..100);
    let handoff =
        root.child("handoff", 40..41).with("hopscope.handoff.from", "planner").with("hopscope.handoff.to", "writer");
    server.send(&[
        root.agent("planner", 0..40),
        handoff.with("hopscope.handoff.payload", json!({"notes": "x"})),
        root.clone(),
    ]);
    let findings = &server.settled(&root.trace_id)["findings"];
    assert_eq!(column(findings, "kind"), json!(["handoff_invalid"]));
    assert!(findings[0]["message"].as_str().unwrap().contains("sources"), "{findings}");
}

#[test]
fn the_halves_of_a_broken_trace_find_each_other_in_either_order() {
    let recording = corpus::named("pydantic-ai-remote-broken");
    let [main, lost] = recording.trace_ids()[..] else { panic!("the recording has two traces") };
    for reversed in [false, true] {
        let server = Server::start();
        let mut requests = recording.requests.clone();
        if reversed {
            requests.reverse();
        }
        requests.iter().for_each(|file| corpus::send_file(&server, file));
        wait_until("the break", || server.query("/api/runs", "finding:broken_trace")["total"] != 0);
        assert_eq!(column(&server.settled(main)["linked_runs"], "trace_id"), json!([lost]));
        assert_eq!(column(&server.settled(lost)["linked_runs"], "trace_id"), json!([main]));
        let joined = server.get(&format!("/api/runs/{lost}?linked=true"));
        assert_eq!(
            (&joined["llm_calls"], &joined["span_count"]),
            (&recording.truth["llm_calls"], &recording.truth["span_count"])
        );
    }
}

#[test]
fn a_workflow_learns_how_many_hops_are_too_many() {
    let server = Server::start();
    let chain = |agents: u64| {
        let root = Span::workflow("relay", 0..10 * agents);
        let steps = (0..agents).map(|step| root.agent(&format!("agent-{step}"), 10 * step..10 * step + 9));
        std::iter::once(root.clone()).chain(steps).collect::<Vec<_>>()
    };
    let findings_of = |run: &[Span]| column(&server.settled(&run[0].trace_id)["findings"], "kind");
    let (early, late) = (chain(30), chain(30));
    server.send(&early);
    assert_eq!(findings_of(&early), json!([]));

    server.send(&(0..200).flat_map(|_| chain(3)).collect::<Vec<_>>());
    wait_until("the history to settle", || server.query("/api/runs", "-is:open")["total"] == 201);
    server.send(&late);
    assert_eq!((findings_of(&early), findings_of(&late)), (json!([]), json!(["loop"])));
}

/// A healthy run settles without being read again, and must be stored as a reading would have it.
#[test]
fn the_list_agrees_with_each_run_once_it_has_settled() {
    let server = Server::with_config("eval.checks.required_steps = ['critic']");
    let (whole, late) = (small_run("Why?"), small_run("How?"));
    server.send(&[&whole[..], &late[..4]].concat());
    wait_until("both runs", || server.get("/api/stats")["runs"] == 2);
    server.send(&late[4..]);
    wait_until("them to settle", || server.query("/api/runs", "-is:open spans>4")["total"] == 2);
    for listed in server.get("/api/runs")["runs"].as_array().unwrap() {
        let run = server.settled(listed["trace_id"].as_str().unwrap());
        listed.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&run[field], value, "{field}"));
    }
    let checked = "score.required_steps_ran<1 score.hops_in_range>0";
    assert_eq!(server.query("/api/runs", checked)["total"], 2);
}
