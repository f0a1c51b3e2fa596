//! A 200 means committed.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

#[test]
fn every_acknowledged_run_outlives_sigkill() {
    let mut server = Server::start();
    let mut acknowledged = Vec::new();
    for round in 1..=4 {
        let (url, http, sent) = (format!("{}/v1/traces", server.url), server.http.clone(), AtomicUsize::new(0));
        let send_until_it_dies = || {
            let accepted =
                |run: &Vec<Span>| http.post(&url).json(&request(run)).send().is_ok_and(|answer| answer.status() == 200);
            let runs = std::iter::repeat_with(|| small_run("Why?")).take(5000).take_while(accepted);
            runs.inspect(|_| _ = sent.fetch_add(1, Ordering::Relaxed))
                .map(|run| run[0].trace_id.clone())
                .collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let senders = [(); 3].map(|()| scope.spawn(send_until_it_dies));
            wait_until("some load", || sent.load(Ordering::Relaxed) >= 5 * round);
            server.kill();
            acknowledged.extend(senders.into_iter().flat_map(|sender| sender.join().unwrap()));
        });
        server.launch();
    }
    for id in &acknowledged {
        assert_eq!(server.settled(id)["span_count"], 5);
    }
    // A request in flight may be stored without having been acknowledged, but only whole and once.
    let stats = server.get("/api/stats");
    let runs = stats["runs"].as_u64().unwrap();
    assert_eq!((&stats["spans"], &stats["usage"]["input_tokens"]), (&json!(5 * runs), &json!(3000 * runs)));
}

#[test]
fn an_open_run_goes_on_after_a_crash() {
    let mut server = Server::start();
    let run = small_run("Why?");
    server.send(&run[1..3]);
    server.restart();
    wait_until("the open run to be listed", || server.get("/api/runs")["runs"][0]["span_count"] == 2);
    server.send(&run);
    assert_eq!(server.settled(&run[0].trace_id)["cost_usd"], 0.0084);
    let prompt = &server.get(&format!("/api/runs/{}/spans/{}", run[0].trace_id, run[2].id))["input_messages"];
    assert_eq!(prompt[0]["parts"][0]["content"], "Why?");
}

#[test]
fn a_resend_does_not_reopen_a_run_but_a_late_span_counts() {
    let server = Server::with_config("[findings]\nsettle_after = \"1s\"\nincomplete_after = \"1s\"");
    let run = small_run("Why?");
    let id = &run[0].trace_id;
    server.send(&run[1..]);
    assert_eq!(server.settled(id)["status"], "incomplete");
    server.send(&run[2..]);
    assert_eq!(server.get(&format!("/api/runs/{id}"))["status"], "incomplete");

    server.send(&[run[0].clone(), run[3].chat("gpt-4.1", 1000, 100, 985..989)]);
    wait_until("the late call to be counted", || server.get("/api/stats")["cost_usd"] == 0.0112);
    assert_eq!(server.settled(id)["status"], "ok");
}

#[test]
fn a_run_that_came_a_span_at_a_time_is_packed_as_one_and_reads_the_same() {
    let mut server = Server::on(Storage::embedded(), "", &[("HOPSCOPE_LOG", "debug")]);
    let run = small_run("Why?");
    run.chunks(1).rev().for_each(|span| server.send(span));
    let read = |server: &Server| {
        let spans = run.iter().map(|span| server.get(&format!("{}/spans/{}", run_path(&run), span.id)));
        (server.settled(&run[0].trace_id), Vec::from_iter(spans))
    };
    let before = read(&server);
    wait_until("the run to be indexed", || server.log().contains("indexed"));
    assert_eq!(read(&server), before);

    server.stop();
    let store = hopscope_store::open_embedded(&server.path("data")).unwrap().project(&Default::default()).unwrap();
    assert_eq!(store.parts(&[run[0].trace_id.parse().unwrap()]).unwrap()[0].len(), 1);
}
