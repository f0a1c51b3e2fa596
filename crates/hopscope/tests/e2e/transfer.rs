//! Import, export and the trace-record API.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};

use crate::support::*;

const ID: &str = "7c41e09b52d6";
const ANNOTATIONS: &str = "/api/import/annotations";

/// Its spans are abridged, one has no start, and the root's clock is two years off.
fn record() -> Value {
    json!({
        "trace_id": ID, "query": "Which heat pumps suit a flat with no garden, and what do they cost to run in a cold winter?",
        "start_time": "2026-03-15T09:30:01.250000+00:00", "end_time": "2026-03-15T09:30:10.750000+00:00",
        "duration_ms": 9500.0, "total_tokens": 7000, "total_cost": 0.025, "complexity": "moderate", "status": "ok",
        "spans": [
            {
                "span_id": "0d9e77a1c3f0", "parent_id": "", "trace_id": ID, "name": "pipeline", "status": "ok",
                "start_time": 1_710_495_001.25, "end_time": 1_710_495_009.75, "duration_ms": 9500.0, "events": [],
                "attributes": {"gen_ai.request.model": "claude-haiku-4.5", "query": "Which heat...", "complexity": "moderate"},
            },
            {
                "span_id": "5b20aa64e817", "parent_id": "0d9e77a1c3f0", "trace_id": ID, "name": "reader_1", "duration_ms": 3100.0,
                "attributes": {"gen_ai.usage.input_tokens": 2000, "gen_ai.usage.output_tokens": 500},
            },
        ],
        "evaluation": {"overall_score": 3.5, "accuracy": {"score": 4, "reason": "Sourced"}, "depth": {"score": 3, "reason": "Thin"}},
    })
}

fn write(server: &Server, name: &str, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(server.path(name).parent().unwrap()).unwrap();
    std::fs::write(server.path(name), content).unwrap();
}

fn import_records(server: &Server, records: &[Value]) {
    write(server, "records", json!(records).to_string());
    server.cli(&["import", "records"]);
    wait_for_runs(server, records.len());
}

fn wait_for_runs(server: &Server, count: usize) {
    wait_until("the runs to settle", || server.query("/api/runs", "is:any -is:open")["total"] == count);
}

fn path_of(server: &Server, name: &str) -> String {
    server.path(name).display().to_string()
}

fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let read = |path: &Path| (path.file_name().unwrap().display().to_string(), std::fs::read(path).unwrap());
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect();
    files.sort();
    files
}

#[test]
fn a_trace_record_reads_back_as_it_was_written() {
    let server = Server::start();
    assert_eq!(server.get("/api/dashboard/stats")["traces"], json!({"total_traces": 0}));
    import_records(&server, &[record()]);

    let mut expected = record();
    (expected["spans"][0]["start_time"], expected["spans"][0]["end_time"]) =
        (json!(1_773_567_001.25), json!(1_773_567_010.75));
    (expected["spans"][1]["status"], expected["spans"][1]["events"]) = (json!("ok"), json!([]));
    assert_eq!(server.get(&format!("/api/dashboard/traces/{ID}")), expected);
    let row = json!({
        "trace_id": ID, "query": expected["query"].as_str().unwrap()[..80], "duration_ms": 9500.0, "total_tokens": 7000,
        "total_cost": 0.025, "complexity": "moderate", "span_count": 2, "status": "ok", "start_time": expected["start_time"],
        "evaluation_score": 3.5,
    });
    assert_eq!(server.get("/api/dashboard/traces"), json!({"traces": [row], "total": 1}));
    assert_eq!(answer(server.request(Method::GET, "/api/dashboard/traces/0123456789ab")).0, 404);

    let run = server.get(&format!("/api/runs/{ID}"));
    assert_eq!(
        (&run["agents"][0]["name"], &run["agents"][0]["usage"]["input_tokens"]),
        (&json!("reader_1"), &json!(2000))
    );
    assert_eq!((&run["unattributed"]["cost_usd"], &run["findings"]), (&json!(0.025), &json!([])));

    server.cli(&["export", "--format", "records", "--out", "out"]);
    let files = files_in(&server.path("out"));
    assert_eq!(
        (files[0].0.as_str(), serde_json::from_slice::<Value>(&files[0].1).unwrap()),
        ("7c41e09b52d6.json", expected)
    );
}

#[test]
fn a_record_needs_no_root_span_and_no_hexadecimal_id() {
    let server = Server::start();
    let steps = json!([{"span_id": "1", "name": "plan", "duration_ms": 5}, {"span_id": "10", "name": "write", "status": "error"}]);
    let rootless = json!({"trace_id": "run #1", "start_time": "2026-03-15", "duration_ms": "20", "status": "error", "spans": steps});
    import_records(
        &server,
        &[rootless, json!({"trace_id": ID, "query": "Why?", "start_time": "2026-03-14", "total_tokens": 0})],
    );
    let listed = &server.get("/api/dashboard/traces")["traces"];
    assert_eq!((column(listed, "span_count"), column(listed, "status")), (json!([2, 0]), json!(["error", "ok"])));
    assert_eq!(column(listed, "total_tokens"), json!([null, null]));
    let spans = &server.get("/api/dashboard/traces/run%20%231")["spans"];
    assert_eq!((column(spans, "name"), column(spans, "parent_id")), (json!(["plan", "write"]), json!(["", ""])));
}

#[test]
fn statistics_have_a_p95_from_twenty_runs_and_lists_page() {
    let server = Server::start();
    let numbered = |number: u64| {
        let mut record = record();
        (record["trace_id"], record["duration_ms"]) = (json!(format!("ab{number:010}")), json!(1000 * number));
        record["start_time"] = json!(1_773_567_000 + number);
        record
    };
    let records: Vec<Value> = (1..=20).map(numbered).collect();
    import_records(&server, &records[..19]);
    assert_eq!(server.get("/api/dashboard/stats")["traces"]["p95_duration_ms"], Value::Null);
    import_records(&server, &records);
    let expected = json!({
        "total_traces": 20, "avg_duration_ms": 10500.0, "p50_duration_ms": 11000.0, "p95_duration_ms": 20000.0,
        "avg_tokens": 7000, "total_cost": 0.5, "avg_cost": 0.025, "avg_quality_score": 3.5,
    });
    let stats = server.get("/api/dashboard/stats");
    assert_eq!(stats["traces"], expected);
    assert_eq!((&stats["cost"]["avg_per_request"], &stats["anomalies"]["total_detected"]), (&json!(0.025), &json!(0)));
    let page = |offset: usize| {
        let page = server.get(&format!("/api/dashboard/traces?limit=2&offset={offset}"));
        assert_eq!(page["total"], 20);
        column(&page["traces"], "duration_ms")
    };
    assert_eq!(
        [page(3), page(19), page(20), page(500)],
        [json!([17000.0, 16000.0]), json!([1000.0]), json!([]), json!([])]
    );
}

#[test]
fn import_names_what_it_cannot_read_and_carries_on() {
    let server = Server::start();
    let (run, mut with_a_bad_span) = (small_run("Why?"), small_run("Why not?"));
    with_a_bad_span[2].json["spanId"] = json!("00");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(gzip, "\u{feff}{}\r\n{{\"resourceMetrics\": []}}\r\n{}\r\n", request(&run[..2]), request(&run[2..]))
        .unwrap();
    write(&server, "in/deep/good.txt", gzip.finish().unwrap());
    write(
        &server,
        "in/partly.json",
        request(&with_a_bad_span).to_string().replacen("\"name\":\"chat", "\"name\" \"chat", 1),
    );
    write(&server, "in/rejected.json", request(&with_a_bad_span[2..3]).to_string());
    write(&server, "in/cut.json", &record().to_string()[..200]);
    write(&server, "in/empty", "");
    write(&server, "in/truth.json", corpus::named("google-adk").truth.to_string());
    write(&server, "in/.hidden", "noise");

    for _ in 0..2 {
        let said = failure(&mut server.command(&["import", "in", "absent"]));
        let expected = [
            "absent: No such file",
            "in/cut.json: it is cut short",
            "in/empty: it holds no spans",
            "in/partly.json: the server rejected 1 item: the body is not valid OTLP JSON",
            "in/rejected.json: the server rejected 1 item: the span id of",
            "in/truth.json: it is neither OTLP nor a trace record",
        ];
        assert!(
            said.lines().count() == 6 && said.lines().zip(expected).all(|(line, start)| line.starts_with(start)),
            "{said}"
        );
        wait_for_runs(&server, 2);
        // A run may settle between its requests, and the statistics then follow a moment later.
        wait_until("each span to be counted once", || server.get("/api/stats")["spans"] == 9);
    }
}

#[test]
fn import_keeps_below_a_low_limit_and_reads_standard_input() {
    let server = Server::with_config("limits.request_mb = 1");
    let root = Span::workflow("research", 0..100);
    let tool = |bytes: usize| root.tool("fetch", "{}", &"x".repeat(bytes), 0..1);
    let spans = [vec![root.clone(), tool(1_200_000)], (0..8).map(|_| tool(300_000)).collect()].concat();
    let mut import = server
        .command(&["import", "-", "--json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    import.stdin.take().unwrap().write_all(request(&spans).to_string().as_bytes()).unwrap();
    let output = import.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        !output.status.success() && report["problems"]["-"]["first"].as_str().unwrap().contains("request_mb"),
        "{report}"
    );
    assert_eq!((&report["spans"], &server.settled(&root.trace_id)["span_count"]), (&json!(9), &json!(9)));
}

#[test]
fn import_waits_for_a_busy_server_and_marks_its_requests_as_history() {
    let server = Server::start();
    write(&server, "record.json", record().to_string());
    let (sender, origins) = std::sync::mpsc::channel();
    let requests = Arc::new(AtomicUsize::new(0));
    // The first request only asks whether the server is there.
    let busy_twice = move |headers: HeaderMap| async move {
        sender.send(headers.get("x-hopscope-origin").is_some_and(|origin| origin == "import")).unwrap();
        let is_busy = (1..=2).contains(&requests.fetch_add(1, Ordering::SeqCst));
        if is_busy { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(busy_twice)).into_future());
    assert_eq!(server.cli(&["import", "record.json", "--url", &url]), "Imported 2 spans from 1 file.\n");
    assert_eq!(origins.try_iter().skip(1).collect::<Vec<_>>(), [true; 3]);
}

#[test]
fn the_record_of_a_run_with_no_root_stays_incomplete() {
    let (source, target) = (Server::start(), Server::start());
    let run = small_run("Why?");
    source.send(&run[1..]);
    let path = format!("/api/dashboard/traces/{}", run[0].trace_id);
    let mut record = source.get(&path);
    import_records(&target, std::slice::from_ref(&record));
    assert_eq!(std::mem::replace(&mut record["status"], json!("incomplete")), "running");
    assert_eq!(target.get(&path), record);
}

#[test]
fn history_has_findings_but_raises_no_alert() {
    let server = Server::start();
    let recording = corpus::named("pydantic-ai-loop");
    let files = recording.requests.iter().map(|file| file.to_str().unwrap());
    server.cli(&["import"].into_iter().chain(files).collect::<Vec<_>>());
    assert_eq!(server.settled(recording.trace_ids()[0])["finding_kinds"], json!(["loop"]));
    assert_eq!(server.get("/api/alerts")["alerts"], json!([]));
}

#[test]
fn import_stops_at_once_without_a_key() {
    let server = Server::with_config("server.require_keys = true");
    write(&server, "record.json", record().to_string());
    assert!(failure(server.command(&["import", "record.json"]).env_remove("HOPSCOPE_KEY")).contains("needs a key"));
}

#[test]
fn an_export_imports_again_with_nothing_lost() {
    let (source, target) = (Server::start(), Server::start());
    let recordings = ["openai-otel-logs", "vercel-ai", "langgraph-double", "google-adk"].map(corpus::named);
    let files = recordings.iter().flat_map(|recording| &recording.requests).map(|file| file.to_str().unwrap());
    source.cli(&["import"].into_iter().chain(files).collect::<Vec<_>>());
    let mut health_check = Span::workflow("", 0..1).child("GET /healthz", 0..1);
    health_check.json["parentSpanId"].take();
    source.send(std::slice::from_ref(&health_check));
    let ids: Vec<&str> =
        recordings.iter().flat_map(corpus::Recording::trace_ids).chain([&*health_check.trace_id]).collect();

    let at = "2026-03-15T09:30:00Z";
    let score = |value: f64| json!({"Score": {"name": "overall", "value": value, "source": "person", "target": "run", "time": at}});
    let annotations = json!([
        {"key": "pin", "at": at, "remark": "Pin"},
        {"key": "mine", "at": "2026-03-16T00:00:00Z", "remark": score(4.0)},
        {"key": "mine", "at": at, "remark": score(1.0)},
    ]);
    source.post(ANNOTATIONS, &json!([{"trace_id": ids[0], "annotations": annotations}]));
    wait_for_runs(&source, ids.len());
    let exported = source.cli(&["export", "--out", "out"]);
    assert!(exported.contains("log records") && exported.contains("annotations"), "{exported}");
    assert!(failure(&mut source.command(&["export", "--out", "out"])).contains("cannot create out/000001"));

    target.cli(&["import", &path_of(&source, "out")]);
    wait_for_runs(&target, ids.len());
    for server in [&source, &target] {
        wait_until("twins to be found", || server.get("/api/stats")["llm_calls"] == 22);
    }
    for id in &ids {
        let path = format!("/api/runs/{id}");
        // Each server adds its check of the tool calls in its own time.
        let run =
            wait_for("the same run on both", || Some(source.settled(id)).filter(|run| *run == target.settled(id)));
        for span in column(&run["spans"], "span_id").as_array().unwrap() {
            let path = format!("{path}/spans/{}", span.as_str().unwrap());
            assert_eq!(target.get(&path), source.get(&path));
        }
    }
    let annotated = target.get(&format!("/api/runs/{}", ids[0]));
    assert_eq!((&annotated["score"], &annotated["pinned"]), (&json!(4.0), &json!(true)));
}

#[test]
fn records_of_every_recording_import_with_the_same_totals() {
    let (source, target) = (Server::start(), Server::start());
    let recordings: Vec<_> = corpus::all().into_iter().filter(|recording| recording.trace_ids().len() == 1).collect();
    recordings.iter().for_each(|recording| recording.send(&source));
    wait_for_runs(&source, recordings.len());
    source.cli(&["export", "--format", "records", "--out", "out"]);
    target.cli(&["import", &path_of(&source, "out")]);
    wait_for_runs(&target, recordings.len());
    assert_eq!(target.get("/api/dashboard/traces?limit=100"), source.get("/api/dashboard/traces?limit=100"));
    for recording in &recordings {
        let [before, after] =
            [&source, &target].map(|server| server.get(&format!("/api/runs/{}", recording.trace_ids()[0])));
        assert_eq!(column(&after["agents"], "cost_usd"), column(&before["agents"], "cost_usd"), "{}", recording.name);
    }
}

#[test]
fn export_takes_a_filter() {
    let server = Server::start();
    let (wanted, other) = (small_run("about heat pumps"), small_run("about boilers"));
    server.send(&[wanted.clone(), other].concat());
    wait_for_runs(&server, 2);
    assert_eq!(server.cli(&["export", "pumps", "--out", "otlp"]), "Exported 5 spans to otlp.\n");
    assert_eq!(
        server.cli(&["export", "pumps", "--format", "parquet", "--out", "tables"]),
        "Exported 1 run to tables.\n"
    );
    server.cli(&["export", "pumps", "--format", "records", "--out", "records"]);
    assert_eq!(files_in(&server.path("records"))[0].0, format!("{}.json", wanted[0].trace_id));
    assert!(failure(&mut server.command(&["export", "cost>lots", "--out", "none"])).contains('^'));
    assert!(!server.path("none").exists());
}
