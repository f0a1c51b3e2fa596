//! Checks that need no model, and scores from outside.

use reqwest::Method;

use super::*;

#[test]
fn finished_runs_are_checked_and_history_follows_the_config() {
    let mut server = Server::start();
    let mut spans = research_run(json!({"query": "trials"}));
    spans[0] = spans[0].clone().with("hopscope.budget.tokens", 500);
    server.send(&spans);
    let run = server.settled(&spans[0].trace_id);
    let labels = |run: &Value| {
        ["on_budget", "hops_in_range", "handoffs_valid", "required_steps_ran"]
            .map(|name| score(run, name)["label"].clone())
    };
    assert_eq!(json!(labels(&run)), json!(["fail", "pass", "pass", null]));

    server.configure(
        "[eval.checks.workflows.research]\nhops = [2, 4]\nrequired_steps = ['search', 'planner', 'reviewer']",
    );
    server.restart();
    wait_until("the run to be checked again", || server.query("/api/runs", "score.required_steps_ran=0")["total"] == 1);
    let run = server.settled(&spans[0].trace_id);
    assert_eq!(score(&run, "required_steps_ran")["reason"], "reviewer did not run");
    assert_eq!(score(&run, "hops_in_range")["label"], "fail");
}

#[test]
fn tool_calls_are_checked_against_their_definitions() {
    let server = Server::start();
    for (arguments, label) in [(json!({"query": "trials"}), "pass"), (json!({"q": "trials"}), "fail")] {
        let spans = research_run(arguments);
        server.send(&spans);
        let found = || Some(score(&server.settled(&spans[0].trace_id), "tool_calls_valid")).filter(Value::is_object);
        let check = wait_for("the check", found);
        assert_eq!([&check["label"], &check["span_id"]], [label, &spans[3].id]);
    }
}

#[test]
fn no_tool_call_in_the_corpus_is_taken_for_invalid() {
    let server = Server::start();
    corpus::all().iter().for_each(|recording| recording.send(&server));
    let checked = server.get("/api/check");
    assert!(!checked.to_string().contains("tool_calls_valid"), "{}", column(&checked["runs"], "problems"));
    wait_until("most runs to pass the check", || {
        server.query("/api/runs", "score.tool_calls_valid=1")["total"].as_u64() > Some(20)
    });
}

#[test]
fn a_mistake_in_the_config_is_refused_with_its_line() {
    let mut server = Server::start();
    server.stop();
    for (config, complaint) in [
        ("[eval]\njuge = 'a'", ":4: unknown field `juge`"),
        ("[eval.models.a]\nurl = 'localhost:1'", ":4: a model's url"),
        ("[[eval.online]]\nsample = 2", ":4: sample is from 0 to 1"),
        ("[[eval.online]]\nfilter = 'agnet:a'", ":4: unknown key"),
        ("[[eval.online]]\nmodel = 'a'\njudges = ['tone']", ":3: there is no judge \"tone\""),
        ("[[eval.online]]", ":3: eval.online needs a model"),
        ("[eval.checks]\nhops = [3, 1]", ":4: hops is [least, most]"),
        ("[eval.rubrics.overall]\nprompt = 'a'", ":3: a rubric's name"),
    ] {
        server.configure(config);
        assert_has(failure(&mut server.serve_command()), &format!("hopscope.toml{complaint}"));
    }
}

#[test]
fn a_score_is_redacted_replaced_and_withdrawn() {
    let server = Server::start();
    let id = send_research(&server);
    let key = format!("sk-proj-{}", "a1B2".repeat(12));
    server.cli(&["score", &id, "overall", "5", "--author", "a"]);
    server.cli(&["score", &id, "overall", "1", "--author", "a", "--note", &format!("It leaked {key}")]);
    server.post(&format!("/api/runs/{id}/scores"), &json!({"name": "overall", "value": 2}));
    let run = server.settled(&id);
    assert_eq!(run["score"], 1.5);
    assert!(run.to_string().contains("It leaked") && !run.to_string().contains(&key));

    server.cli(&["score", &id, "overall", "--author", "a", "--withdraw"]);
    assert_eq!(server.settled(&id)["score"], 2.0);
    for bad in [
        json!({"name": "a"}),
        json!({"name": "", "value": 1}),
        json!({"name": "thumbs", "value": 3}),
        json!({"name": "a", "value": 1, "source": "judge"}),
        json!({"name": "a", "value": 1, "thread": true}),
    ] {
        assert_eq!(answer(server.request(Method::POST, &format!("/api/runs/{id}/scores")).json(&bad)).0, 400, "{bad}");
    }
}

#[test]
fn only_an_admin_calls_models_and_a_reader_gives_no_scores() {
    let server = Server::with_config("[server]\nrequire_keys = true");
    let id = send_research(&server);
    for (scope, scoring) in [("ingest", 200), ("read", 403)] {
        let key: Value = serde_json::from_str(&server.cli(&["keys", "create", "--scope", scope, "--json"])).unwrap();
        let status = |path: &str, body: Value| {
            answer(
                server.http.post(format!("{}{path}", server.url)).bearer_auth(key["key"].as_str().unwrap()).json(&body),
            )
            .0
        };
        assert_eq!(status(&format!("/api/runs/{id}/scores"), json!({"name": "thumbs", "value": 1})), scoring);
        for path in [
            &format!("/api/runs/{id}/judge"),
            "/api/judge",
            "/api/replays",
            "/api/replays/start",
            "/api/datasets/a/cases",
        ] {
            assert_eq!(status(path, json!({})), 403, "{path}");
        }
    }
}
