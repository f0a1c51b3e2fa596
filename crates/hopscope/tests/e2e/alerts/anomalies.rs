//! Runs that are unlike their workflow's others.

use super::*;

/// The planner is the slower and dearer agent, unless the writer is given more.
fn run(writer_ms: u64, writer_tokens: u64, score: f64) -> Vec<Span> {
    let root = Span::workflow("research", 0..800 + writer_ms);
    let (planner, mut writer) = (root.agent("planner", 0..800), root.agent("writer", 800..800 + writer_ms));
    let mut event = writer.child("gen_ai.evaluation.result", 800..800);
    event = event.with("gen_ai.evaluation.name", "overall").with("gen_ai.evaluation.score.value", score);
    event.json["timeUnixNano"] = event.json["startTimeUnixNano"].take();
    writer.json["events"] = json!([event.json]);
    let calls =
        [planner.chat("gpt-4.1", 0, 800, 0..800), writer.chat("gpt-4.1", 0, writer_tokens, 800..800 + writer_ms)];
    calls.into_iter().chain([planner, writer, root]).collect()
}

#[test]
fn imported_history_teaches_a_baseline_that_outlives_a_restart() {
    let mut server = Server::start();
    import(&server, &(0..30).flat_map(|index| run(200 + index, 200 + index, 4.5)).collect::<Vec<_>>());
    wait_until_all_settle(&server, 30);
    import(&server, &run(4200, 4200, 1.0));
    wait_until_all_settle(&server, 31);
    server.stop();
    server.launch();

    let outliers = [("latency", run(4200, 200, 4.5)), ("cost", run(200, 4200, 4.5)), ("quality", run(200, 200, 1.0))];
    server.send(&run(1, 1, 5.0));
    for (count, (metric, spans)) in (1..).zip(outliers) {
        server.send(&spans);
        let alert = alerts(&server, "", count)[0].take();
        assert_eq!(
            (&alert["key"], &alert["agent"]),
            (&json!(format!("anomaly:{metric}")), &json!("writer")),
            "{alert}"
        );
        wait_until("the finding", || server.query("/api/runs", "finding:anomaly")["total"] == count);
    }
    alerts(&server, "state=open", 3);
    let stats = server.get("/api/dashboard/stats");
    assert_eq!(stats["anomalies"], json!({"total_detected": 3, "by_type": {"latency": 1, "cost": 1, "quality": 1}}));
    assert_eq!(stats["cost"]["total_requests"], 35);
}
