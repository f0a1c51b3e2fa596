//! Erasure that erases.

use super::*;

const SECRET: &str = "zanzibarquokka";

fn run_of(user: &str, question: &str) -> Vec<Span> {
    let mut run = small_run(question);
    run[0] = run[0].clone().with("user.id", user);
    run
}

/// The data files and logs in which any of these is to be found.
fn files_with(server: &Server, needles: &[&str]) -> Vec<String> {
    let files = walkdir::WalkDir::new(server.home.path()).into_iter().flatten();
    let holds = |bytes: Vec<u8>| needles.iter().any(|needle| String::from_utf8_lossy(&bytes).contains(needle));
    let holders = files.filter(|file| std::fs::read(file.path()).is_ok_and(holds));
    holders.map(|file| file.path().display().to_string()).collect()
}

#[test]
fn an_erased_run_is_in_no_read_and_no_file_and_stays_gone() {
    let mut server = embedded("");
    let kept = stored_run(&server, "Why?");
    let mut run = run_of(SECRET, &format!("Where is {SECRET}? {}", noise(1 << 20, 1)));
    run[0] = run[0].clone().with("hopscope.budget.tokens", 10);
    let id = run[0].trace_id.clone();
    server.send(&run);
    server.settled(&id);
    server.post(&format!("{}/scores", run_path(&run)), &json!({"name": "thumbs", "value": 0, "reason": SECRET}));
    let case = server.post("/api/datasets/hard/cases", &json!({"run": id}))["added"][0].as_str().unwrap().to_owned();
    let replay = server.post("/api/replays/start", &json!({"run": id, "force": true, "no_judge": true}));
    let replay = format!("/api/runs/{}", replay["trace_id"].as_str().unwrap());

    let reads = [
        "/api/runs",
        "/api/runs?q=zanzibarquokka",
        "/api/stats?by=user",
        "/api/alerts",
        "/api/runs?q=is:replay",
        "/api/datasets/hard",
        &replay,
    ];
    let tells = |server: &Server, path: &str| {
        let text = answer(server.request(Method::GET, path)).1.to_string();
        text.contains(SECRET) || text.contains(&id)
    };
    wait_until("every read to show the run", || reads.iter().all(|path| tells(&server, path)));
    // What ClickHouse's files hold is checked by the store's own tests.
    if server.path("data").exists() {
        wait_until("its words to be indexed", || {
            files_with(&server, &[SECRET]).iter().any(|file| file.contains("search"))
        });
    }

    assert_eq!(
        success(server.request(Method::DELETE, &run_path(&run))),
        json!({"deleted": 2, "matched": 1, "copies": 1})
    );
    assert_eq!(answer(server.request(Method::GET, &format!("/api/datasets/hard/cases/{case}"))).0, 404);
    assert_eq!(reads.iter().find(|path| tells(&server, path)), None);
    assert_eq!(server.post("/api/sql", &json!({"query": "SELECT count(*) FROM spans"}))["rows"], json!([[5]]));
    wait_until("the bytes to leave the files", || files_with(&server, &[SECRET, &id]).is_empty());
    wait_until("the files to shrink", || disk_bytes(&server) < f64::from(600 << 10));

    server.restart();
    server.send(&run);
    assert!(!exists(&server, &run) && has_bodies(&server, &kept));
    assert_eq!(success(server.request(Method::DELETE, &run_path(&run)))["deleted"], 0);
    assert_eq!(answer(server.request(Method::DELETE, "/api/runs/last")).0, 400);
}

#[test]
fn a_filter_reaches_plain_open_and_just_acknowledged_runs() {
    let server = Server::start();
    let (other, settled, fresh) = (run_of("u8", "Why?"), run_of("u7", "Why?"), run_of("u7", "Why?"));
    let mut plain = Span::workflow("", 0..10).child("GET /profile", 0..10).with("user.id", "u7");
    plain.json["parentSpanId"] = json!("");
    let open = small_run("Why?")[2].clone().with("user.id", "u7");
    server.send(&[&other[..], &settled, &[plain.clone(), open.clone()]].concat());
    server.settled(&settled[0].trace_id);

    assert!(failure(&mut server.command(&["delete", "--yes"])).contains("the filter is empty"));
    assert!(server.cli(&["delete", "user:u7"]).starts_with("This would erase 3 runs."));
    assert!(exists(&server, &settled));

    server.send(&fresh);
    assert_eq!(success(server.request(Method::DELETE, "/api/runs?q=user:u7"))["deleted"], 4);
    assert!([&settled[..], &fresh, &[plain], &[open]].iter().all(|run| !exists(&server, run)));

    assert_eq!(server.cli(&["delete", "\"no such words\"", "--yes"]), "Erased 0 runs.\n");
    assert_eq!(server.cli(&["delete", "\"it depends\"", "--yes"]), "Erased 1 run.\n");
}

#[test]
fn a_call_that_was_also_traced_alone_goes_with_its_run() {
    let server = Server::start();
    let run = small_run("Why?");
    let mut twin = run[2].clone();
    twin.trace_id = Span::workflow("", 0..1).trace_id;
    (twin.json["traceId"], twin.json["parentSpanId"]) = (json!(twin.trace_id), json!(""));
    let twin = [twin];
    let mut from_client = request(&twin);
    from_client["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] = json!("client");
    server.send(&run);
    server.post("/v1/traces", &from_client);

    let of_twin = server.request(Method::DELETE, &format!("/api/runs?dry_run=true&q=id:{}", twin[0].trace_id));
    assert_eq!(success(of_twin), json!({"deleted": 0, "matched": 1, "copies": 0}));
    let of_run = server.request(Method::DELETE, &run_path(&run));
    assert_eq!(success(of_run), json!({"deleted": 2, "matched": 1, "copies": 1}));
    assert!(!exists(&server, &twin));
}
