//! What Prometheus sees.

use super::*;

#[test]
fn metrics_count_spend_findings_and_rejections() {
    let server = Server::start();
    let mut run = small_run("Why?");
    run[0] = run[0].clone().with("hopscope.budget.tokens", 10);
    server.send(&run);
    server.settled(&run[0].trace_id);
    server.request(Method::POST, "/v1/traces").header("content-type", "application/json").body("{").send().unwrap();
    for (series, value) in [
        (r#"spans_stored_total{project="default"}"#, 5.0),
        (r#"runs{project="default",status="ok"}"#, 1.0),
        (r#"runs_with_finding{project="default",kind="budget"}"#, 1.0),
        (r#"agent_cost_usd{project="default",agent="writer"}"#, 0.0056),
        (r#"agent_tokens{project="default",agent="planner",direction="input"}"#, 1000.0),
        (r#"rejections_total{project="default",reason="request_undecodable"}"#, 1.0),
    ] {
        assert_eq!(metric(&server, series), Some(value), "{series} in {}", metrics(&server));
    }
}

#[test]
fn agents_are_escaped_and_bounded_and_still_add_up() {
    let server = Server::start();
    let root = Span::workflow("crowd", 0..1000);
    let mut spans = vec![root.clone()];
    for number in 0..130 {
        let agent = root.agent(&format!("a\"}} {number}\\"), number..number + 1);
        spans.extend([agent.chat("gpt-4.1", 1000 + number, 1, number..number + 1), agent]);
    }
    server.send(&spans);
    server.settled(&root.trace_id);
    assert_eq!(metrics(&server).lines().filter(|line| line.starts_with("hopscope_agent_llm_calls")).count(), 101);
    assert_eq!(metric(&server, r#"agent_llm_calls{project="default",agent="a\"} 129\\"}"#), Some(1.0));
    assert_eq!(metric(&server, r#"agent_llm_calls{project="default",agent="(other)"}"#), Some(30.0));
}

#[test]
fn a_project_key_sees_only_its_own_metrics() {
    let mut server = Server::with_config("server.require_keys = true");
    server.key = Some(server.cli(&["keys", "create", "--scope", "read", "--project", "shop"]).trim().into());
    let text = metrics(&server);
    assert!(text.contains(r#"project="shop""#) && !text.contains("default") && !text.contains("connections"), "{text}");
}
