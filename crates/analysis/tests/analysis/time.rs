use crate::drawing::*;

#[track_caller]
fn check_critical_path(drawing: &str, expected: &str) {
    let run = settled(drawing);
    let found = list(&run.critical_path, |it| {
        let [start, end] = [it.start_ms, it.start_ms + it.duration_ms].map(|time| time.as_millis_f64());
        format!("{} {start}..{end}", name(&run, it.span_id))
    });
    assert_eq!(found, expected);
}

#[test]
fn a_shorter_parallel_call_is_off_the_critical_path() {
    check_critical_path(
        "
        agent planner 0..100
          llm plan 0..20
          tool search 20..50
          agent writer 21..90",
        "plan 0..20, planner 20..21, writer 21..90, planner 90..100",
    );
}

#[test]
fn the_path_follows_work_that_outlives_its_sender() {
    check_critical_path("step request 0..10\n agent worker 30..50", "request 0..30, worker 30..50");
}

#[test]
fn a_remote_child_that_starts_too_early_is_centred_in_its_parent() {
    check_critical_path(
        "
        tool call 1000..1100 service=a
          agent remote 0..80 service=b
            llm chat 10..80 service=b",
        "call 0..10, remote 10..20, chat 20..90, call 90..100",
    );
}

#[test]
fn the_path_splits_into_kinds_of_time() {
    let time = settled(
        "
        agent a 0..100
          llm chat 0..40
            step POST 5..35
          tool one 45..65
          tool two 45..60
          step format 70..77",
    )
    .time;
    let parts = [time.wall_ms, time.summed_ms, time.model_ms, time.tool_ms, time.coordination_ms, time.other_ms];
    assert_eq!(parts.map(|part| part.as_millis_f64()), [100.0, 115.0, 40.0, 20.0, 33.0, 7.0]);
}

#[test]
fn the_first_cause_is_neither_recovered_from_nor_a_consequence() {
    let run = settled(
        "
        agent boss 0..100 error=failed
          tool flaky 0..5 error=recovered
          agent cancelled 10..99 error=cancelled
          agent worker 10..90 error=failed task=summarise
            llm chat 10..20 error=429 in=prompt
            llm chat 30..40 error=429 in=prompt
            llm chat 50..60 error=quota in=prompt
            step cleanup 70..80",
    );
    let failure = run.failure.unwrap();
    assert_eq!(
        (failure.message, failure.agent, failure.input),
        ("quota".into(), Some("worker".into()), Some("summarise".into()))
    );
    assert_eq!(run.hops[failure.hop.unwrap()].to, "worker");
    assert_eq!(list(&failure.attempts, |id| id.get().to_string()), "5, 6, 7");
    assert_eq!(run.agents.iter().map(|agent| agent.retries).sum::<u64>(), 2);
}
