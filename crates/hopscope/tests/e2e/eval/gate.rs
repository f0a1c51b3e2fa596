//! Datasets, and `hopscope check`.

use reqwest::Method;

use super::model::*;
use super::replay::researcher;
use super::*;

fn check(server: &Server, arguments: &[&str]) -> (bool, String) {
    let output = server.command(&["check"]).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Under the prompt "Be brief." the agent looks nothing up, and the judge minds.
fn agent_and_judge() -> Model {
    Model::start(|request, _| match (request.is_for_judge(), request.body.to_string()) {
        (true, body) if body.contains("No idea.") => request.verdict(&[("accuracy", 1), ("completeness", 1)]),
        (true, _) => request.verdict(&[]),
        (false, body) if body.contains("Be brief.") => text("No idea."),
        (false, _) => researcher(request, "trials"),
    })
}

#[test]
fn a_dataset_file_gates_a_change_on_a_fresh_server() {
    let production = Server::start();
    let id = send_research(&production);
    production.cli(&[
        "dataset",
        "add",
        "vague",
        &id,
        "--agent",
        "researcher",
        "--note",
        "No figures",
        "--contains",
        "cop <",
    ]);
    let case = production.get("/api/datasets/vague")["cases"][0]["id"].as_str().unwrap().to_owned();
    production.cli(&[
        "dataset",
        "edit",
        "vague",
        &case,
        "--contains",
        "cop 2.1",
        "--excludes",
        "<&>",
        "--calls",
        "search",
    ]);
    let lines = production.cli(&["dataset", "export", "vague"]);
    assert_has(&lines, "No figures");

    let model = agent_and_judge();
    let server = model.server("");
    std::fs::write(server.path("vague.jsonl"), &lines).unwrap();
    std::fs::write(server.path("brief.txt"), "Be brief.").unwrap();
    let gate = ["--dataset", "vague.jsonl", "--judge", "gpt-4.1", "--junit", "junit.xml"];
    let (passed, printed) = check(&server, &[&gate[..], &["--save-baseline", "base.json"]].concat());
    assert!(passed && printed.contains("1 passed, 0 failed"), "{printed}");

    let asked = model.requests().len();
    let (passed, printed) =
        check(&server, &[&gate[..], &["--baseline", "base.json", "--prompt", "brief.txt"]].concat());
    assert!(!passed && printed.contains("overall fell from 4 to 2.8"), "{printed}");
    assert_eq!(model.requests().len(), asked + 2, "a saved baseline is not judged again");
    let junit = std::fs::read_to_string(server.path("junit.xml")).unwrap();
    [r#"tests="1" failures="1""#, "lacks &quot;cop 2.1&quot;; search was not called"]
        .iter()
        .for_each(|part| assert_has(&junit, part));

    server.cli(&["dataset", "import", "copy", "vague.jsonl"]);
    assert_eq!(server.cli(&["dataset", "export", "copy"]), lines);
    assert!(check(&server, &["--dataset", "copy"]).0);
}

#[test]
fn cases_can_be_written_by_hand_and_a_bad_line_is_named() {
    let model = agent_and_judge();
    let server = model.server("");
    let good = json!({"id": "brief", "input": "Be brief.", "expected": {"output": "No idea."}});
    for (second, complaint) in [
        (good.clone(), "used twice"),
        (json!({"id": "a/b", "input": "a"}), "id"),
        (json!({"id": "b", "imput": "a"}), "imput"),
    ] {
        std::fs::write(server.path("cases.jsonl"), format!("{good}\n\n{second}\n")).unwrap();
        let error = failure(&mut server.command(&["dataset", "import", "own", "cases.jsonl"]));
        assert!(error.contains("cases.jsonl: line 3") && error.contains(complaint), "{error}");
    }
    assert_eq!(server.get("/api/datasets")["datasets"], json!([]));
    std::fs::write(server.path("cases.jsonl"), good.to_string()).unwrap();
    assert!(check(&server, &["--dataset", "cases.jsonl", "--model", "gpt-4.1"]).0);
    assert!(!check(&server, &["--dataset", "cases.jsonl", "--exec", "echo Some idea."]).0);
}

#[test]
fn a_filter_is_sampled_the_same_way_each_time() {
    let server = Server::start();
    (0..5).for_each(|_| drop(send_research(&server)));
    (0..2).for_each(|_| drop(server.cli(&["dataset", "add", "some", "workflow:research", "--sample", "3"])));
    assert_eq!(server.get("/api/datasets")["datasets"], json!([{"name": "some", "cases": 3}]));
    assert_has(server.cli(&["dataset", "show", "some"]), QUESTION);
    server.cli(&["dataset", "delete", "some"]);
    assert_has(failure(&mut server.command(&["dataset", "show", "some"])), "there is no dataset some");
}

#[test]
fn large_cases_are_added_and_exported_in_batches_and_keep_their_notes() {
    let server = Server::start();
    let runs = Vec::from_iter((0..4).map(|_| small_run(&"Why? ".repeat(350_000))));
    runs.iter().for_each(|run| server.send(run));
    let bare = Span::workflow("research", 0..10);
    server.send(&[bare.agent("idle", 0..10), bare.clone()]);
    let mut ids = Vec::from_iter(runs.iter().map(|run| run[0].trace_id.clone()));
    ids.iter().chain([&bare.trace_id]).for_each(|id| drop(server.settled(id)));
    ids.sort();

    server.post("/api/datasets/large/cases", &json!({"run": ids[2], "note": "kept"}));
    let outcome = server.post("/api/datasets/large/cases", &json!({"q": "workflow:research"}));
    assert_eq!(["added", "skipped"].map(|list| outcome[list].as_array().unwrap().len()), [4, 1], "{outcome}");
    assert_has(outcome["skipped"][0].as_str().unwrap(), &bare.trace_id);

    let lines = server.cli(&["dataset", "export", "large"]);
    assert!(lines.len() > 6 << 20, "{} bytes are too few for several batches", lines.len());
    let cases: Value = lines.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(column(&cases, "id"), json!(ids));
    assert_eq!(column(&cases, "note"), json!([null, null, "kept", null]));
}

#[test]
fn erasing_a_run_takes_its_cases_and_replays_for_good() {
    let model = agent_and_judge();
    let server = model.server("");
    let id = send_research(&server);
    server.cli(&["dataset", "add", "kept", &id]);
    server.cli(&["dataset", "export", "kept", "-o", "kept.jsonl"]);
    let replay = server.post("/api/replays", &json!({"run": id}));
    success(server.request(Method::DELETE, &format!("/api/runs/{id}")));

    assert_eq!(server.get("/api/datasets")["datasets"], json!([]));
    assert_eq!(
        answer(server.request(Method::GET, &format!("/api/runs/{}", replay["trace_id"].as_str().unwrap()))).0,
        404
    );
    assert_has(failure(&mut server.command(&["dataset", "import", "kept", "kept.jsonl"])), "no case was added");
    assert_has(check(&server, &["--dataset", "kept.jsonl"]).1, "was erased");
}

#[test]
fn fresh_runs_are_asserted_on() {
    let server = Server::start();
    assert_has(check(&server, &["workflow:research", "--wait", "0"]).1, "no run matches");
    server.send(&research_run(json!({"query": "trials"})));
    assert!(check(&server, &["workflow:research", "--expect", "tool:search cost<1 \"COP 2.1\""]).0);
    assert_has(check(&server, &["--expect", "cost<0.001", "--wait", "0"]).1, "it does not match cost<0.001");

    let bad = research_run(json!({}));
    server.send(&bad);
    server.settled(&bad[0].trace_id);
    let (passed, printed) = check(&server, &["workflow:research", "--wait", "0"]);
    assert!(
        !passed && printed.contains("lacks the argument \"query\"") && printed.contains("1 passed, 1 failed"),
        "{printed}"
    );
}

#[test]
fn a_check_sees_what_was_sent_just_before_it() {
    let server = Server::start();
    let run = small_run("Why?");
    server.send(&run);
    server.settled(&run[0].trace_id);
    let checked = |filter: &str| server.cli(&["check", filter, "--json"]).parse::<Value>().unwrap()["runs"].take();

    server.send(&[run[1].tool("search", "{}", "found", 391..399)]);
    let named = checked(&format!("id:{}", run[0].trace_id));
    assert_eq!((&named[0]["run"]["span_count"], &named[0]["run"]["settled"]), (&json!(6), &json!(true)));

    server.send(&small_run("How?"));
    assert_eq!(column(&column(&checked("workflow:research"), "run"), "settled"), json!([true, true]));
}
