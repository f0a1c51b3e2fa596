//! What the judges are shown, and what becomes of their verdicts.

use reqwest::Method;

use super::model::*;
use super::*;

#[test]
fn every_judge_scores_a_run_and_its_cost_stays_apart() {
    let model = Model::start(|request, _| {
        request.verdict(&[("accuracy", 2), ("citations", 1), ("first_drift", 1), ("tone", 5)])
    });
    let server = model.server("[eval.rubrics.tone]\nprompt = 'Is it polite?'\nagent = 'researcher'");
    let id = send_research(&server);
    let before = server.settled(&id);
    assert!(model.requests().is_empty());

    assert_has(server.cli(&["judge", &id[..8], "--model", "gpt-4.1"]), "researcher: tool_call_accuracy");
    let run = server.settled(&id);
    let values = ["overall", "accuracy", "goal_achieved", "goal_accuracy", "tool_call_accuracy", "goal_kept", "tone"];
    assert_eq!(values.map(|name| score(&run, name)["value"].clone()), [3.0, 2.0, 1.0, 4.0, 4.0, 0.0, 5.0]);
    assert_eq!([&run["findings"][0]["kind"], &run["findings"][0]["agent"]], ["goal_drift", "planner"]);
    assert_has(&run["findings"][0]["message"], "hop 1, from planner to researcher");
    wait_until("filters to see it", || server.query("/api/runs", "score.overall=3 finding:goal_drift")["total"] == 1);

    let quality = &model.requests()[0];
    for shown in [QUESTION, "COP 2.1 at -15 C", "They work well."] {
        assert_has(quality.last_message(), shown);
        assert!(!quality.body["messages"][0].to_string().contains(shown), "trace text is among the instructions");
    }
    assert_eq!(run["cost_usd"], before["cost_usd"]);
    let spend = &server.get("/api/evaluation")["spend"][0]["requested"];
    assert_eq!((&spend["llm_calls"], &spend["cost_usd"]), (&json!(6), &json!(0.0168)));
}

#[test]
fn a_new_verdict_replaces_the_old_and_a_failure_does_not() {
    let model = Model::start(|request, before| match before {
        0 => request.verdict(&[("first_drift", 1)]),
        1 => text(r#"{"first_drift": {"reason": "…", "score": 0}}"#),
        2 => Reply::Status(400, json!({})),
        _ => request.verdict(&[]),
    });
    let server = model.server("[eval]\njudge = 'gpt-4.1'");
    let id = send_research(&server);
    for (succeeds, kept, findings) in [(true, 0.0, 1), (false, 0.0, 1), (true, 1.0, 0)] {
        assert_eq!(
            server.command(&["judge", "workflow:research", "--only", "drift"]).output().unwrap().status.success(),
            succeeds
        );
        let run = server.settled(&id);
        assert_eq!(
            (&score(&run, "goal_kept")["value"], run["findings"].as_array().unwrap().len()),
            (&json!(kept), findings)
        );
    }
}

#[test]
fn a_run_without_bodies_is_not_judged() {
    let model = Model::start(|request, _| request.verdict(&[]));
    let server = model.server("");
    let root = Span::workflow("research", 0..100);
    server.send(&[root.chat("gpt-4.1", 10, 1, 10..90), root.clone()]);
    server.post(&format!("/api/runs/{}/judge", root.trace_id), &json!({"model": "gpt-4.1"}));
    let run = server.settled(&root.trace_id);
    assert_eq!(score(&run, "overall")["reason"], "not judged, because the request was not recorded");
    assert!(run["score"].is_null() && model.requests().is_empty());
}

#[test]
fn a_long_run_is_shortened_until_the_model_takes_it() {
    let model = Model::start(|request, _| match request.body.to_string().len() {
        ..8000 => request.verdict(&[]),
        _ => Reply::Status(400, json!({"error": {"message": "the request exceeds the available context size"}})),
    });
    let server = model.server("");
    let root = Span::workflow("research", 0..100);
    let call = root.chat("gpt-4.1", 10, 1, 10..90).saying(QUESTION, &format!("Start. {} End.", "word ".repeat(50_000)));
    server.send(&[call, root.clone()]);
    let report =
        server.post(&format!("/api/runs/{}/judge", root.trace_id), &json!({"model": "gpt-4.1", "judges": ["goal"]}));
    assert_has(&score(&report, "goal_achieved")["reason"], "shortened to fit");
    [QUESTION, "Start.", "End."]
        .iter()
        .for_each(|kept| assert_has(model.requests().last().unwrap().last_message(), kept));
}

#[test]
fn a_thread_is_judged_up_to_the_run() {
    let model = Model::start(|request, _| request.verdict(&[]));
    let server = model.server("");
    let turns = [(3, "Book a table."), (2, "Make it four."), (1, "Cancel it.")].map(|(minutes_ago, request)| {
        let root =
            Span::workflow_at(now_ms() - minutes_ago * 60_000, "chat", 0..100).with("gen_ai.conversation.id", "t1");
        server.send(&[root.chat("gpt-4.1", 10, 1, 10..90).saying(request, "Done."), root.clone()]);
        server.settled(&root.trace_id);
        root.trace_id
    });
    let report =
        server.post(&format!("/api/runs/{}/judge", turns[1]), &json!({"model": "gpt-4.1", "judges": ["thread"]}));
    assert_eq!(score(&report, "thread_goal_achieved")["target"], "thread");
    let shown = model.requests()[0].last_message().to_string();
    assert!(
        shown.contains("Book a table.") && shown.contains("Make it four.") && !shown.contains("Cancel it."),
        "{shown}"
    );
}

#[test]
fn agreement_sets_thumbs_against_the_judge() {
    let model = Model::start(|request, _| request.verdict(&[]));
    let server = model.server("");
    let runs = ["1", "1", "1", "0"].map(|thumb| {
        let id = send_research(&server);
        server.cli(&["score", &id, "thumbs", thumb]);
        id
    });
    server.cli(&["judge", "since:1h", "--model", "gpt-4.1", "--only", "quality"]);
    let agreement = &server.get("/api/evaluation/agreement")["agreements"][0];
    assert_eq!((&agreement["rate"], &agreement["disagreements"]), (&json!(0.75), &json!([runs[3]])));
    assert_has(server.cli(&["judge", "--status"]), "75%");
}

#[test]
fn a_request_names_a_model_and_nothing_else() {
    let server = Server::start();
    let path = format!("/api/runs/{}/judge", send_research(&server));
    for (body, complaint) in [
        (json!({}), "name a model"),
        (json!({"model": "gpt-4.1"}), "OPENAI_API_KEY"),
        (json!({"model": server.url}), "not a model's name"),
        (json!({"model": "gpt-4.1", "url": server.url}), "unknown field `url`"),
        (json!({"model": "gpt-4.1", "judges": ["taste"]}), "there is no judge"),
    ] {
        let (status, error) = answer(server.request(Method::POST, &path).json(&body));
        assert_eq!(status, 400);
        assert_has(error, complaint);
    }
}
