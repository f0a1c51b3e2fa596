//! Calls, tokens and cost, from OTLP to the API.

use crate::support::*;

const COUNTS: [&str; 5] =
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"];

/// Calls and the token counts that the telemetry holds.
fn counts(recording: &corpus::Recording, figures: &Value) -> Vec<u64> {
    let is_known = |count: &&&str| !recording.truth["not_in_telemetry"].as_array().unwrap().contains(&json!(count));
    let usage = figures.get("usage").unwrap_or(figures);
    let tokens = COUNTS.iter().filter(is_known).map(|count| usage[count].as_u64().unwrap_or(0));
    figures["llm_calls"].as_u64().into_iter().chain(tokens).collect()
}

#[test]
fn every_recording_adds_up_in_the_statistics() {
    let server = Server::start();
    let recordings = corpus::all();
    recordings.iter().for_each(|recording| recording.send(&server));
    let calls: u64 = recordings.iter().map(|recording| recording.truth["llm_calls"].as_u64().unwrap()).sum();
    wait_until("every call to be counted once", || {
        server.query("/api/runs", "is:open")["total"] == 0 && server.get("/api/stats")["llm_calls"] == calls
    });
    for recording in &recordings {
        let (mut totals, mut agents) = (Vec::new(), std::collections::BTreeMap::<String, Vec<u64>>::new());
        let add = |sum: &mut Vec<u64>, more: Vec<u64>| {
            sum.resize(more.len(), 0);
            sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        };
        for id in recording.trace_ids() {
            let (run, stats) =
                (server.get(&format!("/api/runs/{id}")), server.query("/api/stats", &format!("id:{id}")));
            assert_eq!(counts(recording, &run), counts(recording, &stats), "{}", recording.name);
            add(&mut totals, counts(recording, &stats));
            for agent in stats["agents"].as_array().unwrap().iter().filter(|agent| agent["llm_calls"] != 0) {
                add(agents.entry(agent["name"].as_str().unwrap().into()).or_default(), counts(recording, agent));
            }
        }
        assert_eq!(totals, counts(recording, &recording.truth), "{}", recording.name);
        let truth = recording.truth["agents"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, agent)| (name.clone(), counts(recording, agent)));
        assert_eq!(agents, truth.collect(), "{}", recording.name);
    }
}

#[test]
fn order_batching_and_resending_change_nothing() {
    let files: Vec<_> = ["langgraph-double", "google-adk", "openai-otel-logs", "vercel-ai"].map(corpus::named).into();
    let outcome = |seed: Option<u64>| {
        let server = Server::start();
        let mut requests: Vec<_> = files.iter().flat_map(|recording| &recording.requests).collect();
        if let Some(seed) = seed {
            requests.extend(requests.clone());
            fastrand::Rng::with_seed(seed).shuffle(&mut requests);
        }
        requests.into_iter().for_each(|file| corpus::send_file(&server, file));
        let ids = files.iter().flat_map(|recording| recording.trace_ids());
        ids.clone().for_each(|id| drop(server.settled(id)));
        wait_until("twins to be found", || server.get("/api/stats")["llm_calls"] == 22);
        let without_checks = |mut run: Value| {
            run["scores"].take();
            run
        };
        (ids.map(|id| without_checks(server.settled(id))).collect::<Vec<_>>(), server.get("/api/stats"))
    };
    let in_order = outcome(None);
    for seed in 1..=3 {
        assert_eq!(outcome(Some(seed)), in_order, "seed {seed}");
    }
}

#[test]
fn an_unknown_model_is_unpriced_until_a_price_is_added() {
    let mut server = Server::start();
    let root = Span::workflow("research", 0..100);
    let agent = root.agent("planner", 0..100);
    server.send(&[agent.chat("in-house-7b", 1_000_000, 500_000, 0..50), agent, root.clone()]);
    let run = server.settled(&root.trace_id);
    assert_eq!((&run["cost_usd"], &run["unpriced_calls"]), (&Value::Null, &json!(1)));
    assert_eq!(server.get("/api/stats")["unpriced_calls"], 1);
    assert!(server.cli(&["doctor"]).contains("in-house-7b has no known price"));

    server.configure("[[prices]]\nmodel = \"in-house-7b\"\ninput = 1.0\noutput = 4.0\n");
    server.restart();
    wait_until("history to be repriced", || server.get("/api/stats")["cost_usd"] == 3.0);
    assert_eq!(server.get("/api/stats")["unpriced_calls"], 0);
}

#[test]
fn a_call_is_charged_to_its_agent_when_that_arrives() {
    let server = Server::start();
    let run = small_run("Why?");
    let path = format!("/api/runs/{}", run[0].trace_id);
    server.send(&[run[2].clone(), run[4].clone()]);
    let open = server.get(&path);
    assert_eq!((&open["status"], &open["cost_usd"], &open["agents"]), (&json!("running"), &json!(0.0084), &json!([])));

    server.send(&run);
    let whole = server.get(&path);
    assert_eq!((&whole["status"], &whole["span_count"], &whole["query"]), (&json!("ok"), &json!(5), &json!("Why?")));
    assert_eq!(column(&whole["agents"], "cost_usd"), json!([0.0028, 0.0056]));
}
