//! Running one agent again.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;

use super::model::*;
use super::*;

/// Searches for `query`, then says what it was told.
pub fn researcher(request: &Request, query: &str) -> Reply {
    match request.last_message() {
        last if last["role"] == "tool" => text(&format!("They reach {}.", last["content"].as_str().unwrap())),
        _ => tool_calls([("search", format!("{{ \"query\" : {query:?} }}"))]),
    }
}

fn replay(server: &Server, arguments: &[&str]) -> Value {
    let output = server.command(&["replay", "--json"]).args(arguments).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(output.status.success(), report["ending"] == "completed");
    report
}

#[test]
fn an_agent_runs_again_on_recorded_tools_and_stays_out_of_production() {
    let model = Model::start(
        |request, _| if request.is_for_judge() { request.verdict(&[]) } else { researcher(request, "trials") },
    );
    let server = model.server("");
    let id = send_research(&server);
    let production = server.get("/api/stats");
    std::fs::write(server.path("prompt.txt"), "Give figures.").unwrap();

    let printed = server.cli(&["replay", &id, "--agent", "researcher", "--prompt", "prompt.txt", "--judge", "gpt-4.1"]);
    ["- They work well.", "+ They reach COP 2.1 at -15 C.", "Tool calls (the same)", "overall"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
    let first = &model.requests()[0].body;
    assert_eq!(column(&first["messages"], "content"), json!(["Give figures.", "Find field trials."]));
    assert_eq!((&first["model"], &first["temperature"]), (&json!("gpt-4.1"), &json!(0.25)));

    let listed = server.get(&format!("/api/runs/{id}/replays"));
    let replay_id = listed["replays"][0]["trace_id"].as_str().unwrap();
    let run = server.settled(replay_id);
    assert_eq!([&run["class"], &run["replay_of"], &run["status"]], ["replay", &id, "ok"]);
    assert_eq!([&run["llm_calls"], &run["cost_usd"], &run["score"]], [2.0, 0.0056, 4.0]);
    assert_eq!(server.get("/api/stats")["cost_usd"], production["cost_usd"]);
    assert_eq!(server.get("/api/runs")["total"], 1);

    let report = server.get(&format!("/api/replays/{replay_id}"));
    assert_eq!(
        [&report["before"]["output"], &report["after"]["output"]],
        ["They work well.", "They reach COP 2.1 at -15 C."]
    );
    assert_eq!(score(&report["before"], "overall")["value"], 4.0);
}

#[test]
fn a_call_with_no_recorded_answer_is_the_point_of_divergence() {
    let model = Model::start(|request, _| researcher(request, "prices"));
    let server = model.server("");
    let id = send_research(&server);
    let report = replay(&server, &[&id, "--model", "qwen-max"]);
    assert_eq!([&report["ending"], &report["divergence"]["arguments"]], ["diverged", r#"{"query":"prices"}"#]);
    assert_eq!(
        server.get(&format!("/api/replays/{}", report["trace_id"].as_str().unwrap()))["divergence"],
        report["divergence"]
    );
    let sent = &model.requests()[0].body;
    assert!(sent["model"] == "qwen-max" && sent["temperature"].is_null(), "{sent}");

    let loose = replay(&server, &[&id, "--loose"]);
    assert_eq!(loose["ending"], "completed");
    assert_has(&loose["caveats"], "recorded for other arguments");
}

#[test]
fn a_replay_that_loops_is_stopped_and_one_call_is_only_one() {
    let model = Model::start(|_, _| tool_calls([("search", r#"{"query": "trials"}"#.into())]));
    let server = model.server("");
    let spans = research_run(json!({"query": "trials"}));
    server.send(&spans);
    assert_eq!(replay(&server, &[&spans[0].trace_id, "--span", &spans[6].id])["ending"], "completed");
    assert_eq!(column(&model.requests()[0].body["messages"], "role"), json!(["system", "user", "assistant", "tool"]));
    assert_eq!(replay(&server, &[&spans[0].trace_id])["ending"], "looped");
    assert_eq!(model.requests().len(), 1 + 8);
}

#[test]
fn incomplete_input_is_named_before_anything_is_sent() {
    let model = Model::start(|_, _| text("Yes."));
    let server = model.server("");
    let root = Span::workflow("research", 0..100);
    let mut call = root.chat("gpt-4.1", 10, 1, 10..90).saying(&format!("Use sk-proj-{}", "a1B2".repeat(12)), "No.");
    call.json["droppedAttributesCount"] = json!(2);
    server.send(&[call, root.clone()]);
    let complaint = failure(&mut server.command(&["replay", &root.trace_id]));
    ["truncated", "redacted", "--force"].iter().for_each(|part| assert_has(&complaint, part));
    assert_eq!(answer(server.request(Method::POST, "/api/replays").json(&json!({"run": root.trace_id}))).0, 409);
    assert!(model.requests().is_empty());
    assert_has(&replay(&server, &[&root.trace_id, "--force"])["caveats"], "redacted");
    assert_has(failure(&mut server.command(&["replay", &root.trace_id, "--agent", "editor"])), "no agent \"editor\"");
}

#[test]
fn a_program_gets_the_input_and_a_trace_context() {
    let server = Server::start();
    let id = send_research(&server);
    let script = "cat > input; echo $TRACEPARENT $OTEL_EXPORTER_OTLP_ENDPOINT > c; mv c context; \
                  while [ ! -e sent ]; do sleep 0.05; done; echo Mostly.";
    let report = std::thread::scope(|scope| {
        let replaying = scope.spawn(|| replay(&server, &[&id, "--exec", script, "--timeout", "90s"]));
        let context = wait_for("the program", || std::fs::read_to_string(server.path("context")).ok());
        assert_has(&context, &server.url);
        let mut call = Span::workflow_at(now_ms(), "", 0..1).chat("gpt-4.1", 1000, 100, 0..1);
        (call.json["traceId"], call.json["parentSpanId"]) = (json!(context[3..35]), json!(context[36..52]));
        server.send(&[call]);
        assert_eq!(server.get(&format!("/api/runs/{}", &context[3..35]))["class"], "replay");
        std::fs::write(server.path("sent"), "").unwrap();
        replaying.join().unwrap()
    });
    let input: Value = serde_json::from_slice(&std::fs::read(server.path("input")).unwrap()).unwrap();
    assert_eq!([&input["input"], &report["after"]["output"]], [QUESTION, "Mostly."]);
    assert_eq!([&report["before"]["spend"]["llm_calls"], &report["after"]["spend"]["llm_calls"]], [3, 1]);
    assert_eq!(server.settled(report["trace_id"].as_str().unwrap())["status"], "ok");

    assert_has(&replay(&server, &[&id, "--exec", "exit 3"])["after"]["error"], "3");
    assert_has(
        &replay(&server, &[&id, "--exec", "exec sleep 60", "--timeout", "50ms"])["after"]["error"],
        "did not end",
    );
}

/// The model makes the recorded tool calls one by one, and each must get its recorded answer.
#[test]
fn every_agent_in_the_corpus_replays() {
    let script = Arc::<Mutex<Vec<Reply>>>::default();
    let replies = script.clone();
    let model = Model::start(move |_, _| replies.lock().pop().unwrap_or_else(|| text("Done.")));
    let server = model.server("");
    let mut faults = Vec::new();
    for recording in corpus::all() {
        recording.send(&server);
        let mut real_tools = 0;
        for id in recording.trace_ids() {
            let run = server.get(&format!("/api/runs/{id}"));
            for agent in run["agents"].as_array().unwrap().iter().filter(|agent| agent["llm_calls"] != 0) {
                let case = server.get(&format!("/api/runs/{id}/case?agent={}", agent["name"].as_str().unwrap()));
                if agent["invocations"] == 1 && case["recorded"]["spend"]["llm_calls"] != agent["llm_calls"] {
                    faults.push(format!("{} {}: the case lacks some of its calls", recording.name, agent["name"]));
                }
                let uses = case["recorded"]["tool_uses"].as_array().unwrap();
                let call = |used: &Value| {
                    tool_calls([(used["tool"].as_str().unwrap(), used["arguments"].as_str().unwrap().into())])
                };
                *script.lock() = uses.iter().rev().map(call).collect();
                let report = server.post("/api/replays", &json!({"case": case, "model": "gpt-4.1", "force": true}));
                let answered =
                    report["after"]["tool_uses"].as_array().unwrap().iter().filter(|used| used["result"].is_string());
                real_tools += answered
                    .filter(|used| recording.truth["tool_calls"].get(used["tool"].as_str().unwrap()).is_some())
                    .count();
                let offers_tools = model.requests().last().unwrap().body["tools"].is_array();
                if !uses.is_empty() && !offers_tools
                    || report["regressions"] != json!([])
                    || case["gaps"] != json!([])
                    || case["recorded"]["output"].is_null()
                {
                    faults.push(format!(
                        "{} {}: {} {}",
                        recording.name, agent["name"], report["regressions"], case["gaps"]
                    ));
                }
            }
        }
        // That run stops between a tool call and its result, which is in the next trace.
        if real_tools == 0 && recording.truth["tool_calls"] != json!({}) && recording.name != "langgraph-interrupt" {
            faults.push(format!("{}: no tool call was answered", recording.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn nothing_needs_two_turns_at_reading() {
    let model = Model::start(|request, _| researcher(request, "trials"));
    let server = model.server("limits.run_reads = 1");
    let run = send_research(&server);
    let report = replay(&server, &[&run]);
    assert_eq!(report["ending"], "completed");
    let stored = server.get(&format!("/api/replays/{}", report["trace_id"].as_str().unwrap()));
    assert_eq!(stored["after"]["output"], report["after"]["output"]);
    assert_has(server.cli(&["export", "--out", "out"]), "Exported");
}
