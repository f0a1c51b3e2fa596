//! Lists, search, statistics, threads and SQL.

use reqwest::Method;

use crate::support::*;

const HOUR_MS: u64 = 3_600_000;

fn send_all(server: &Server, runs: &[Vec<Span>]) {
    server.send(&runs.concat());
    runs.iter().for_each(|run| drop(server.settled(&run[0].trace_id)));
}

/// One call that costs $0.002 for each thousand tokens.
fn spending(hours_ago: u64, user: &str, tokens: u64) -> Vec<Span> {
    let root = Span::workflow_at(now_ms() - hours_ago * HOUR_MS, "support", 0..100)
        .with("user.id", user)
        .with("session.id", user);
    let agent = root.agent("triage", 0..100);
    vec![root, agent.chat("gpt-4.1", tokens, 0, 0..90), agent]
}

#[test]
fn pages_follow_the_sort_and_leave_out_health_checks() {
    let server = Server::start();
    let mut health_check = Span::workflow("x", 0..1).child("GET /healthz", 0..1);
    health_check.json["parentSpanId"] = json!("");
    send_all(
        &server,
        &[spending(1, "ann", 2000), spending(2, "bob", 3000), spending(3, "ann", 1000), vec![health_check]],
    );
    let first = server.get("/api/runs?limit=2&sort=cost");
    let second = server.get(&format!("/api/runs?limit=2&sort=cost&cursor={}", first["next_cursor"].as_str().unwrap()));
    assert_eq!((&first["total"], column(&first["runs"], "cost_usd")), (&json!(3), json!([0.006, 0.004])));
    assert_eq!((column(&second["runs"], "cost_usd"), &second["next_cursor"]), (json!([0.002]), &Value::Null));
    assert_eq!(server.query("/api/runs", "is:any")["total"], 4);
    assert_eq!(server.query("/api/runs", "user:ann cost>0.003")["total"], 1);
}

#[test]
fn mistakes_get_their_status_and_a_message() {
    let server = Server::start();
    for (path, status, words) in [
        ("/api/runs?q=cost>1 agnet:x", 400, "agent"),
        ("/api/runs?limit=1001", 400, "1 to 1000"),
        ("/api/runs?limit=many", 400, "limit"),
        ("/api/runs?cursor=nonsense", 400, "cursor"),
        ("/api/stats?by=colour", 400, "colour"),
        ("/api/stats/series?tz=Mars/Olympus", 400, "time zone"),
        ("/api/stats/series?q=since:30d&step=minute", 400, "steps"),
        ("/api/runs/0123456789abcdef0123456789abcdef", 404, "no run"),
        ("/api/runs/last", 404, "no runs yet"),
        ("/api/nothing", 404, "no route"),
        ("/v1/traces", 405, "not allowed"),
    ] {
        let (found, body) = answer(server.request(Method::GET, path));
        assert!(found == status && body["error"].as_str().unwrap().contains(words), "{path}: {found} {body}");
    }
}

#[test]
fn search_finds_phrases_in_any_script_at_once_and_after_indexing() {
    let server = Server::with_environment("", &[("HOPSCOPE_LOG", "debug")]);
    let (english, shuffled, mut chinese) =
        (small_run("Do heat pumps work?"), small_run("Pumps work; heat does too"), small_run("x"));
    chinese.push(chinese[1].tool("search", "{}", r#"{"title": "\u70ed\u6cf5\u7684\u6548\u7387"}"#, 391..395));
    send_all(&server, &[english.clone(), shuffled.clone(), chinese.clone()]);
    let check = || {
        let found = |filter: &str| column(&server.query("/api/runs", filter)["runs"], "trace_id");
        assert_eq!(found("\"HEAT pumps\""), json!([english[0].trace_id]));
        assert_eq!(found("pumps -\"heat pumps\""), json!([shuffled[0].trace_id]));
        assert_eq!(found("\"'; DROP TABLE runs\""), json!([]));
        let hit = &server.query("/api/runs", "泵的效")["runs"][0]["match"];
        assert!(hit["span_id"] == chinese[5].id && hit["snippet"].as_str().unwrap().contains("热泵的效率"), "{hit}");
        assert_eq!(server.query("/api/stats", "\"heat pumps\"")["llm_calls"], 2);
    };
    check();
    wait_until("the index", || server.log().contains("indexed"));
    check();
}

#[test]
fn statistics_group_compare_and_step() {
    let server = Server::start();
    send_all(&server, &[spending(1, "ann", 2000), spending(2, "bob", 3000), spending(30, "ann", 1000)]);
    let stats = server.query("/api/stats?by=user", "since:24h");
    assert_eq!((&stats["cost_usd"], &stats["previous"]["cost_usd"]), (&json!(0.01), &json!(0.002)));
    assert_eq!(column(&stats["groups"], "name"), json!(["bob", "ann"]));
    assert_eq!(column(&column(&stats["groups"], "previous"), "cost_usd"), json!([null, 0.002]));

    let series = server.query("/api/stats/series?step=hour&tz=Asia/Kolkata", "since:24h");
    let costs = column(&series["series"][0]["points"], "cost_usd");
    assert_eq!(costs.as_array().unwrap().iter().filter_map(Value::as_f64).collect::<Vec<_>>(), [0.006, 0.004]);
    assert!(series["steps"][0].as_str().unwrap().ends_with(":30:00Z"));
}

#[test]
fn threads_and_the_map_gather_runs() {
    let server = Server::start();
    send_all(&server, &[spending(1, "a/b", 2000), spending(3, "a/b", 1000), small_run("One"), small_run("Two")]);
    let thread = server.get("/api/threads/a%2Fb");
    assert_eq!((&thread["cost_usd"], column(&thread["runs"], "cost_usd")), (&json!(0.006), json!([0.002, 0.004])));
    assert_eq!(column(&server.get("/api/threads")["threads"], "run_count"), json!([2]));
    let edge = &server.get("/api/map")["edges"][0];
    assert_eq!(
        [&edge["from"], &edge["to"], &edge["count"], &edge["mean_gap_ms"]],
        [&json!("planner"), &json!("writer"), &json!(2), &json!(20.0)]
    );
    assert_eq!(server.get("/api/suggestions?key=agent&prefix=wr")["values"], json!(["writer"]));
}

#[test]
fn the_transcript_shows_only_what_is_new_in_each_call() {
    let server = Server::start();
    let recording = corpus::named("anthropic-openllmetry");
    recording.send(&server);
    let path = format!("/api/runs/{}", recording.trace_ids()[0]);
    let turns = server.get(&format!("{path}/transcript"))["turns"].take();
    assert_eq!(
        column(&turns, "agent"),
        json!(["planner", "researcher", "researcher", "researcher", "writer", "planner"])
    );
    assert_eq!((turns[3]["input_messages"].as_array().unwrap().len(), &turns[1]["repeated_messages"]), (1, &json!(0)));
    assert_eq!(server.get(&format!("{path}/transcript?offset=3&limit=1"))["turns"][0], turns[3]);
    let matches = server.get(&format!("{path}/search?text=503 service"));
    assert!(matches["span_ids"].as_array().unwrap().contains(&turns[3]["span_id"]), "{matches}");
}

#[test]
fn every_recording_has_a_readable_transcript() {
    let server = Server::start();
    for recording in corpus::all().into_iter().filter(|recording| !recording.name.contains("retry")) {
        recording.send(&server);
        let turns = server.get(&format!("/api/runs/{}/transcript", recording.trace_ids()[0]))["turns"].take();
        for turn in turns.as_array().unwrap() {
            let answer = &turn["output_messages"][0]["parts"][0];
            let is_wrapper = answer["content"].as_str().is_some_and(|text| text.starts_with('{'));
            assert!(answer.is_object() && !is_wrapper, "{}: {turn}", recording.name);
            assert!(!turn.to_string().contains("message_content"), "{}: {turn}", recording.name);
        }
    }
}

#[test]
fn sql_reads_the_views_and_nothing_else() {
    let server = Server::start();
    send_all(&server, &[small_run("=HYPERLINK(\"x\")")]);
    let by_agent = server.post("/api/sql", &json!({"query": "SELECT name, input_tokens FROM agents ORDER BY name"}));
    assert_eq!(by_agent["rows"], json!([["planner", 1000], ["writer", 2000]]));
    assert_eq!(server.cli(&["sql", "--csv", "SELECT query FROM runs"]), "query\n\"'=HYPERLINK(\"\"x\"\")\"\n");
    for query in ["DELETE FROM runs", "SELECT * FROM documents", "SELECT 1; DROP VIEW runs"] {
        assert_eq!(answer(server.request(Method::POST, "/api/sql").json(&json!({"query": query}))).0, 400, "{query}");
    }
}
