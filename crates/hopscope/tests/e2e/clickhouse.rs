//! Several servers on one ClickHouse, outages, and moving there. `tests/clickhouse/test` runs these.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use tempfile::TempDir;

use crate::support::*;

/// The first holds the lease.
fn three_servers(storage: &Storage) -> [Server; 3] {
    let first = Server::on(storage.clone(), "", &[]);
    wait_until("a leader", || has_led(&first));
    [first, Server::on(storage.clone(), "", &[]), Server::on(storage.clone(), "", &[])]
}

fn has_led(server: &Server) -> bool {
    server.log().contains("now does the background work")
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_run_spread_over_three_servers_comes_out_the_same() {
    let (servers, alone) = (three_servers(&Storage::clickhouse()), Server::on(Storage::embedded(), "", &[]));
    let run = small_run("Why?");
    alone.send(&run);
    // Children first, and each of them twice, as after a retry through the load balancer.
    for (at, span) in run.iter().enumerate().rev() {
        [at, at + 1].into_iter().for_each(|at| servers[at % 3].send(std::slice::from_ref(span)));
        assert_eq!(servers[(at + 2) % 3].get(&run_path(&run))["span_count"], run.len() - at);
    }
    let span = format!("{}/spans/{}", run_path(&run), run[4].id);
    for server in &servers {
        assert_eq!(server.settled(&run[0].trace_id), alone.settled(&run[0].trace_id));
        assert_eq!((server.get(&span), server.get("/api/stats")), (alone.get(&span), alone.get("/api/stats")));
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn killing_the_leader_strands_no_run() {
    let [mut leader, second, third] = three_servers(&Storage::clickhouse());
    let [open, just_sent, unseen] = ["open", "just sent", "unseen"].map(small_run);
    second.send(&open[1..]);
    wait_until("the open run to be listed", || third.get("/api/runs")["total"] == 1);
    leader.send(&just_sent);
    leader.kill();
    second.send(&unseen);
    third.send(&open[..1]);
    for run in [open, just_sent, unseen] {
        assert_eq!(third.settled(&run[0].trace_id)["status"], "ok");
    }
    let stats = second.get("/api/stats");
    assert_eq!((&stats["runs"], &stats["spans"], &stats["cost_usd"]), (&json!(3), &json!(15), &json!(0.0252)));
    assert!(has_led(&second) || has_led(&third));
}

#[test]
#[ignore = "needs ClickHouse"]
fn listeners_on_any_server_hear_of_runs() {
    let [_leader, second, third] = three_servers(&Storage::clickhouse());
    let events = third.request(Method::GET, "/api/events").send().unwrap();
    let listener = std::thread::spawn(|| {
        BufReader::new(events).lines().map_while(Result::ok).any(|line| line.contains("Does anyone hear?"))
    });
    wait_until("an event", || {
        second.send(&small_run("Does anyone hear?"));
        listener.is_finished()
    });
    assert!(listener.join().unwrap());
}

/// A ClickHouse of the test's own, which it may kill.
struct Engine {
    folder: TempDir,
    port: String,
    process: Option<Child>,
}

impl Engine {
    fn start() -> Self {
        let mut engine = Self { folder: tempfile::tempdir().unwrap(), port: "0".into(), process: None };
        engine.launch();
        engine
    }

    fn launch(&mut self) {
        let mut command = Command::new(std::env::var("HOPSCOPE_TEST_CHDB_PYTHON").expect("run tests/clickhouse/test"));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clickhouse/clickhouse_http.py"));
        command.arg(self.folder.path()).args(["--port", &self.port]).stdout(Stdio::piped());
        let process = self.process.insert(command.spawn().unwrap());
        self.port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.kill();
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn servers_recover_from_an_outage_unaided() {
    let mut engine = Engine::start();
    let servers = three_servers(&Storage::at(&format!("clickhouse://127.0.0.1:{}/runs?compress=false", engine.port)));
    let [before, during] = ["before", "during"].map(small_run);
    servers[1].send(&before);
    engine.kill();
    for server in &servers {
        let refusal = server.request(Method::POST, "/v1/traces").json(&request(&during)).send().unwrap();
        assert_eq!((refusal.status().as_u16(), refusal.headers().contains_key("retry-after")), (503, true));
        let (status, body) = answer(server.request(Method::GET, "/api/runs"));
        assert!(status == 503 && body["error"].as_str().unwrap().contains("no answer from ClickHouse"), "{body}");
    }
    engine.launch();
    servers[2].send(&during);
    for (run, question) in [(before, "before"), (during, "during")] {
        assert_eq!(servers[0].settled(&run[0].trace_id)["span_count"], 5);
        let span = servers[0].get(&format!("{}/spans/{}", run_path(&run), run[2].id));
        assert_eq!(span["input_messages"][0]["parts"][0]["content"], question);
    }
    assert_eq!(servers[1].get("/api/stats")["spans"], 10);
}

#[test]
fn a_server_without_clickhouse_says_so_and_keeps_the_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let url = format!("clickhouse://ann:hunter2@{address}/runs");
    let error = failure(hopscope().args(["serve", "--port", "0", "--grpc-port", "0", "--store", &url]));
    assert!(error.contains(&format!("no answer from ClickHouse at http://{address}")), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_folder_moves_whole_and_a_second_move_adds_what_is_missing() {
    const KEYED: &str = "[server]\nrequire_keys = true";
    let (mut old, storage) = (Server::on(Storage::embedded(), KEYED, &[]), Storage::clickhouse());
    let arguments = ["move", "--data", "data", "--to", &storage.arguments[1].clone()];
    let revoked = old.post("/api/keys", &json!({"name": "former", "scope": "read"}));
    let [first, second, open] = ["heat pumps", "tides", "open"].map(small_run);
    old.send(&first);
    old.settled(&first[0].trace_id);
    assert!(failure(&mut old.command(&arguments)).contains("another hopscope server is using"));
    old.stop();
    assert!(old.cli(&arguments).contains("default: 1 runs (0 were there already)"));

    old.launch();
    old.cli(&["keys", "revoke", revoked["id"].as_str().unwrap()]);
    old.send(&[&second[..], &open[1..]].concat());
    old.settled(&second[0].trace_id);
    let span = format!("{}/spans/{}", run_path(&first), first[2].id);
    let paths = [run_path(&first), run_path(&second), span, "/api/runs?q=pumps".into(), "/api/keys".into()];
    let (answers, stats) = (paths.each_ref().map(|path| old.get(path)), old.query("/api/stats", "status:ok"));
    old.stop();
    assert!(old.cli(&arguments).contains("default: 3 runs (1 were there already)"));

    let mut new = Server::on(storage, "", &[]);
    new.key = old.key.clone();
    assert_eq!((paths.each_ref().map(|path| new.get(path)), new.query("/api/stats", "status:ok")), (answers, stats));
    new.send(&open[..1]);
    assert_eq!(new.settled(&open[0].trace_id)["cost_usd"], 0.0084);
    assert!(failure(&mut old.command(&arguments)).contains("servers have used that database"));
    assert!(failure(&mut old.command(&["move", "--data", "typo", "--to", "x"])).contains("typo is not a data folder"));
}
