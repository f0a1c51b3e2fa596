//! The queue that judges runs as they finish.

use super::model::*;
use super::*;

const RULE: &str = "[[eval.online]]\nmodel = 'gpt-4.1'\njudges = ['quality']\n";

fn is_drained(server: &Server) -> bool {
    server.get("/api/evaluation")["queued"] == 0
}

#[test]
fn only_the_runs_of_a_rule_are_judged() {
    let model = Model::start(|request, _| request.verdict(&[]));
    let server = model.server(&format!("{RULE}filter = 'agent:writer \"pumps\"'\n{RULE}sample = 0"));
    let (wanted, other) = (small_run(QUESTION), small_run("Why is the sky blue?"));
    server.send(&[wanted.clone(), other.clone()].concat());
    send_research(&server);
    server.settled(&other[0].trace_id);
    wait_until("the verdict", || server.settled(&wanted[0].trace_id)["score"] == 4.0 && is_drained(&server));
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn the_queue_outlives_a_crash_and_an_outage() {
    let model = Model::start(|request, before| match before {
        0 => Reply::Silence,
        1 => Reply::Status(503, json!({})),
        _ => request.verdict(&[]),
    });
    let mut server = model.server(&format!("[eval]\nretries = 0\n{RULE}"));
    let id = send_research(&server);
    wait_until("the first request", || model.requests().len() == 1);
    server.restart();
    wait_until("the verdict", || server.settled(&id)["score"] == 4.0 && is_drained(&server));
}

#[test]
fn the_daily_cap_holds_across_restarts() {
    let model = Model::start(|request, _| request.verdict(&[]));
    let capped_at = |usd: f64| format!("[eval]\nconcurrency = 1\ndaily_usd = {usd}\n{RULE}");
    let mut server = model.server(&capped_at(0.005));
    (0..3).for_each(|_| drop(send_research(&server)));
    let is_held = |status: Value| status["capped"] == true && status["queued"] == 1;
    wait_until("the cap", || is_held(server.get("/api/evaluation")));
    server.stop();
    server.launch();
    assert!(is_held(server.get("/api/evaluation")));
    assert_eq!(model.requests().len(), 2);

    server.configure(&capped_at(1.0));
    server.restart();
    wait_until("the rest", || server.query("/api/runs", "score=4")["total"] == 3);
}

#[test]
fn a_filter_is_queued_on_request_and_a_stop_does_not_wait_for_the_model() {
    let model = Model::start(|_, _| Reply::Silence);
    let mut server = model.server("[eval]\nconcurrency = 2\ntimeout = '1h'");
    (0..3).for_each(|_| drop(send_research(&server)));
    assert_eq!(server.post("/api/judge", &json!({"q": "", "judge": {"model": "gpt-4.1"}}))["queued"], 3);
    wait_until("two requests", || model.requests().len() >= 2);
    server.stop();
    assert_eq!(model.requests().len(), 2);
}
