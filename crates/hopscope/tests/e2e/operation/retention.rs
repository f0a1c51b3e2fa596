//! Sampling, ages and the disk cap.

use super::*;

fn pin(server: &Server, run: &[Span]) {
    server.cli(&["pin", &run[0].trace_id]);
}

fn send_changed(server: &Server, change: impl FnOnce(&mut Vec<Span>)) -> Vec<Span> {
    let mut run = small_run("Why?");
    change(&mut run);
    server.send(&run);
    server.settled(&run[0].trace_id);
    run
}

/// Sends a good run and waits for its bodies to go. By then every earlier run has had its verdict.
fn await_sampling(server: &Server) {
    let last = stored_run(server, "Anything else?");
    wait_until("sampling to get to the last run", || !has_bodies(server, &last));
}

#[test]
fn sampling_takes_only_the_bodies_of_unremarkable_runs() {
    let mut server = Server::start();
    let good = stored_run(&server, "Why?");
    let failed = send_changed(&server, |run| run[0] = run[0].clone().failed("no answer"));
    let recovered = send_changed(&server, |run| run.push(run[1].tool("search", "{}", "", 30..40).failed("timeout")));
    let over_budget = send_changed(&server, |run| run[0] = run[0].clone().with("hopscope.budget.tokens", 10));
    let pinned = stored_run(&server, "Why?");
    pin(&server, &pinned);
    let [liked, disliked, in_dataset] = [(); 3].map(|()| stored_run(&server, "Why?"));
    for (run, value) in [(&liked, 5), (&disliked, 2)] {
        server.post(&format!("{}/scores", run_path(run)), &json!({"name": "overall", "value": value}));
    }
    server.post("/api/datasets/hard/cases", &json!({"run": in_dataset[0].trace_id}));
    wait_until("the scores to be counted", || server.get("/api/stats")["mean_score"] == 3.5);
    let figures = |server: &Server| (server.get("/api/stats"), server.get(&run_path(&good)));
    let before = figures(&server);

    let preview: Value = server.cli(&["retention", "--sample", "0", "--grace", "0", "--json"]).parse().unwrap();
    assert_eq!([&preview["stored"]["runs"], &preview["thinned"]["runs"], &preview["expired"]["runs"]], [8, 2, 0]);
    assert_eq!(server.get("/api/retention?sample=0")["thinned_later"], preview["thinned"]);
    assert_eq!(server.get("/api/retention?max_age=1ms")["expired"]["runs"], 6, "all but the pinned and the case");
    assert!(has_bodies(&server, &good));

    server.configure("bodies = {sample = 0, grace = '0'}");
    server.restart();
    wait_until("the good run's bodies to go", || !has_bodies(&server, &good));
    assert_eq!(figures(&server), before);
    await_sampling(&server);
    assert!(
        [&failed, &recovered, &over_budget, &pinned, &disliked, &in_dataset].iter().all(|run| has_bodies(&server, run))
    );
    assert!(!has_bodies(&server, &liked));

    server.cli(&["pin", &pinned[0].trace_id, "--remove"]);
    wait_until("the unpinned run's bodies to go", || !has_bodies(&server, &pinned));
}

#[test]
fn a_run_keeps_its_bodies_while_it_waits_for_a_judge() {
    let silent_model = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = "bodies = {sample = 0, grace = '0'}\n[[eval.online]]\nmodel = 'gpt-4.1'\nfilter = 'user:judged'";
    let url = format!("http://{}/v1", silent_model.local_addr().unwrap());
    let server = Server::with_environment(config, &[("OPENAI_BASE_URL", &url)]);
    let waiting = send_changed(&server, |run| run[0] = run[0].clone().with("user.id", "judged"));
    await_sampling(&server);
    assert!(has_bodies(&server, &waiting));
}

#[test]
fn grace_counts_from_arrival_and_is_set_for_each_project() {
    let server = Server::with_config("bodies = {sample = 0, grace = '1h', projects.hasty.grace = '0'}");
    let mut old = small_run("Why?");
    for time in old.iter_mut().flat_map(|span| span.json.as_object_mut().unwrap().iter_mut()) {
        if time.0.ends_with("UnixNano") {
            *time.1 = json!((time.1.as_str().unwrap().parse::<u64>().unwrap() - 86_400_000_000_000).to_string());
        }
    }
    server.send(&old);
    server.settled(&old[0].trace_id);
    success(server.request(Method::POST, "/v1/traces").header("x-hopscope-project", "hasty").json(&request(&old)));
    wait_until("the other project's copy to be thinned", || {
        metric(&server, r#"runs_thinned_total{project="hasty"}"#) == Some(1.0)
    });
    assert!(has_bodies(&server, &old));
}

#[test]
fn a_late_failure_keeps_the_prompt_that_it_shares_with_thinned_spans() {
    let server = Server::with_config("bodies = {sample = 0, grace = '0'}");
    let question = noise(2000, 1);
    let run = stored_run(&server, &question);
    // A resend makes the server remember the run's pieces again.
    server.send(&run);
    wait_until("the bodies to go", || !has_bodies(&server, &run));
    // The store ignores this one, so it must not be taken to bring the pieces back.
    server.send(&run);
    let late = run[1].chat("gpt-4.1", 10, 0, 391..399).saying(&question, "").failed("overloaded");
    server.send(std::slice::from_ref(&late));
    server.settled(&late.trace_id);
    await_sampling(&server);
    let stored = server.get(&format!("{}/spans/{}", run_path(&run), late.id));
    assert_eq!(stored["input_messages"][0]["parts"][0]["content"], question);
}

#[test]
fn bodies_and_then_runs_go_with_age_unless_pinned_or_open() {
    let mut server = Server::start();
    let (pinned, open) = (stored_run(&server, "Why?"), small_run("Why?"));
    pin(&server, &pinned);
    server.send(&open[1..]);
    let failed = send_changed(&server, |run| run[0] = run[0].clone().failed("no answer"));

    server.configure("bodies.max_age = '100ms'");
    server.restart();
    wait_until("old bodies to go", || !has_bodies(&server, &failed));
    assert_eq!(server.get(&run_path(&failed))["error"], "no answer");

    server.configure("retention.max_age = '100ms'");
    server.restart();
    wait_until("the old run to go", || !exists(&server, &failed));
    assert!(has_bodies(&server, &pinned) && has_bodies(&server, &open));
    wait_until("it to leave the statistics", || server.get("/api/stats")["runs"] == 2);

    // Unlike an erased run, an expired one may come back.
    server.configure("");
    server.restart();
    server.send(&failed);
    assert!(has_bodies(&server, &failed));
}

#[test]
fn the_disk_cap_takes_the_oldest_bodies_first() {
    let mut server = embedded("");
    let runs: Vec<_> = (0..12).map(|seed| small_run(&noise(1 << 20, seed))).collect();
    runs.iter().for_each(|run| server.send(run));
    runs.iter().for_each(|run| drop(server.settled(&run[0].trace_id)));
    assert!(server.get("/api/retention?max_disk_mb=4")["thinned"]["runs"].as_u64() > Some(3));

    server.stop();
    server.configure("retention.max_disk_mb = 4");
    server.launch();
    wait_until("the files to shrink", || disk_bytes(&server) <= f64::from(4 << 20));
    let kept: Vec<bool> = runs.iter().map(|run| has_bodies(&server, run)).collect();
    assert!(kept.is_sorted() && !kept[0] && kept[11], "{kept:?}");
}
