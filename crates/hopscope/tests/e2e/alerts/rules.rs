//! Rules, thresholds and spending budgets.

use super::receiver::Receiver;
use super::*;

/// Starts now, and costs $2.
fn run_of(user: &str, failed: bool) -> Vec<Span> {
    let root = Span::workflow_at(now_ms(), "research", 0..10).with("user.id", user);
    let writer = root.agent("writer", 0..10);
    let calls = (0..10).map(|at| writer.chat("gpt-4.1", 0, 25_000, at..at + 1)).collect();
    [calls, if failed { vec![writer.failed("no"), root.failed("no")] } else { vec![writer, root] }].concat()
}

#[test]
fn rules_route_findings_and_alert_on_runs() {
    let [pager, chat] = [200, 200].map(Receiver::answering);
    let rules = "
        [[alerts.rules]]\nname = 'loops'\nfilter = 'finding:loop workflow:research'\nseverity = 'info'\nsinks = ['pager']
        [[alerts.rules]]\nname = 'failed'\nfilter = 'status:error'\nseverity = 'critical'\nsinks = ['chat']";
    let server = Server::with_config(&format!("{}{}{rules}", pager.as_webhook("pager"), chat.as_webhook("chat")));
    server.send(&run_of("ann", true));
    let alert = alerts(&server, "rule=failed", 1)[0].take();
    assert_eq!((&alert["kind"], &alert["agent"]), (&json!("rule"), &json!("writer")));

    // The workflow is known only once the root comes, and then the pager is told too.
    let spans = looping("researcher", 6);
    server.send(&spans[..6]);
    assert_eq!(column(&chat.wait_for_groups(2), "kind"), json!(["rule", "loop"]));
    server.send(&spans[6..]);
    assert_eq!(column(&pager.wait_for_groups(1), "rule"), json!(["loops"]));
    assert_eq!(column(&alerts(&server, "", 2), "severity"), json!(["info", "critical"]));
}

#[test]
fn a_threshold_fires_once_and_recovers() {
    let sink = Receiver::answering(200);
    let rule = "[[alerts.rules]]\nname = 'errors'\nwhen = 'error_rate > 50%'\nwindow = '1h'";
    let mut server = Server::with_config(&format!("{}{rule}", sink.as_webhook("ops")));
    server.send(&(0..5).flat_map(|_| run_of("ann", true)).collect::<Vec<_>>());
    assert!(sink.wait_for_groups(1)[0]["alerts"][0]["message"].as_str().unwrap().contains("100.0%"));
    wait_until("the receipt", || server.get("/api/sinks")["sinks"][0]["delivered"] == 1);

    server.configure(&format!("{}{}", sink.as_webhook("ops"), rule.replace("1h", "1s")));
    server.restart();
    assert_eq!(column(&sink.wait_for_groups(2), "status"), json!(["raised", "resolved"]));
    assert_eq!(column(&alerts(&server, "", 1), "state"), json!(["resolved"]));
}

#[test]
fn silence_fires_no_data_and_a_run_ends_it() {
    let server = Server::with_config("[[alerts.rules]]\nname = 'quiet'\nwhen = 'no_data'\nwindow = '5s'");
    alerts(&server, "kind=threshold&state=open", 1);
    wait_until("the recovery", || {
        server.send(&run_of("ann", false));
        server.get("/api/alerts?state=resolved")["total"] != 0
    });
}

#[test]
fn budgets_warn_and_then_are_exceeded() {
    let sink = Receiver::answering(200);
    let budgets = "
        [[alerts.budgets]]\nperiod = 'month'\nusd = 2.4\nuser = '*'
        [[alerts.budgets]]\nperiod = 'month'\nusd = 100\nmodel = 'GPT-4.1'
        [[alerts.budgets]]\nperiod = 'month'\nusd = 100\nagent = 'planner'";
    let server = Server::with_config(&format!("{}{budgets}", sink.as_webhook("ops")));
    server.send(&run_of("ann", false));
    let warning = alerts(&server, "kind=spending&severity=warning", 1)[0].take();
    assert!(
        warning["message"].as_str().unwrap().starts_with("The user ann has spent $2.00, 83% of its monthly"),
        "{warning}"
    );
    sink.wait_for_groups(1);

    server.send(&run_of("ann", false));
    assert_eq!(column(&sink.wait_for_groups(2), "severity"), json!(["warning", "critical"]));
    assert_eq!(column(&alerts(&server, "", 2), "state"), json!(["open", "resolved"]));
    let budgets = server.get("/api/budgets")["budgets"].take();
    assert_eq!(column(&budgets, "spent_usd"), json!([4.0, 4.0, 0.0]));
    assert_eq!(column(&budgets, "level"), json!(["exceeded", "ok", "ok"]));
    assert!(budgets[0]["projected_usd"].as_f64() >= Some(4.0));
    assert!(server.cli(&["alerts", "budgets"]).contains("167%"));
}

#[test]
fn rules_are_checked_against_history() {
    let server = Server::start();
    let hours_ago = |hours: u64, failed: bool| {
        let root = Span::workflow_at(now_ms() - hours * 3_600_000, "research", 0..10);
        [root.agent("writer", 0..10), if failed { root.failed("no") } else { root }]
    };
    import(&server, &[hours_ago(9, true), hours_ago(6, false), hours_ago(3, true)].concat());
    wait_until_all_settle(&server, 3);
    let rules = json!([
        {"name": "errors", "when": "error_rate > 0.5", "window": "10m", "min_runs": 1},
        {"name": "writers", "filter": "agent:writer"},
    ]);
    let report = server.post("/api/alerts/check", &json!({"rules": rules}));
    assert_eq!(column(&report["rules"], "fired"), json!([2, 3]));
    alerts(&server, "", 0);
}

#[test]
fn checked_windows_lie_on_the_clock_and_reach_the_latest_run() {
    let server = Server::start();
    let failed_at = |unix_ms: u64| {
        let root = Span::workflow_at(unix_ms, "research", 0..10);
        [root.agent("writer", 0..10), root.failed("no")]
    };
    let latest = now_ms() - 100;
    import(&server, &(0..4).flat_map(|hours| failed_at(latest - hours * 3_600_000)).collect::<Vec<_>>());
    wait_until_all_settle(&server, 4);
    let rules = json!([
        {"name": "quiet", "when": "no_data", "window": "1h"},
        {"name": "errors", "when": "error_rate > 0.5", "window": "1h", "min_runs": 1},
        {"name": "bursts", "when": "error_rate > 0.5", "window": "20m", "min_runs": 1},
    ]);
    let report = server.post("/api/alerts/check", &json!({"rules": rules}));
    assert_eq!(column(&report["rules"], "fired"), json!([0, 1, 4]));
    assert!(report["rules"][0]["since"].as_str().unwrap().contains(":00:00"), "{report}");
}
