use hopscope_model::{Nanos, Timestamp};
use serde_json::json;

use super::layout::{Timing, place};
use super::*;

#[test]
fn every_spelling_of_a_time_reads_the_same() {
    let spellings = json!([
        "2026-04-23T14:23:08+00:00",
        "2026-04-23 14:23:08Z",
        "2026-04-23T19:53:08+0530",
        "2026-04-23T14:23:08",
        "2026-04-23 14:23:08 UTC",
        "2026-04-23 16:23:08 +0200",
        "20260423T142308Z",
        "2026/04/23 14:23:08",
        "23.04.2026 14:23:08",
        "23/04/2026 14:23:08",
        "4/23/2026 2:23:08 PM",
        "23 Apr 2026 14:23:08",
        "Apr 23, 2026, 14:23:08",
        "Thu, 23 Apr 2026 14:23:08 GMT",
        1_776_954_188,
        1_776_954_188.0,
        "1776954188",
        1_776_954_188_000_i64,
        1_776_954_188_000_000_000_i64,
    ]);
    for spelling in spellings.as_array().unwrap() {
        assert_eq!(
            dates::read(spelling).map(|time| time.map(iso)),
            Ok(Some("2026-04-23T14:23:08.000000+00:00".into())),
            "{spelling}"
        );
    }
}

#[test]
fn a_doubtful_time_is_refused_by_name() {
    let refusal = |time| {
        let record = json!({"trace_id": "a3f2b8c1e4d7", "query": "", "start_time": time});
        to_otlp(record.as_object().unwrap().clone()).err().unwrap().to_string()
    };
    assert!(refusal("04/10/2026 14:23:08").starts_with(r#"start_time "04/10/2026 14:23:08" could have its day or"#));
    assert!(refusal("yesterday").starts_with(r#"start_time "yesterday" is not a time"#));
    assert_eq!(refusal(""), "the trace record has no start_time");
}

#[test]
fn a_short_id_starts_its_run_and_comes_back() {
    let id = trace_id_of("A3F2B8C1E4D0").unwrap();
    assert_eq!(
        (id.to_string().as_str(), short_trace_id(id).as_str()),
        ("a3f2b8c1e4d000000000000000000000", "a3f2b8c1e4d0")
    );
    assert_ne!(trace_id_of("1"), trace_id_of("10"));
    assert!(trace_id_of("000000000000").is_some());
}

/// Each span is its parent, start and duration; the run is from 100 to 200. All in seconds.
fn placed(spans: &[(Option<usize>, Option<i64>, i64)]) -> Vec<(i64, i64)> {
    let at = |seconds| Timestamp(0) + Nanos::seconds(seconds);
    let timing = |&(parent, start, length): &(_, Option<i64>, _)| Timing {
        parent,
        start: start.map(at),
        duration: Nanos::seconds(length),
    };
    let times =
        place(&spans.iter().map(timing).collect::<Vec<_>>(), 0, Some(at(100)), Some(Nanos::seconds(100))).unwrap();
    times.into_iter().map(|time| (time.start.0 / 1_000_000_000, time.end.0 / 1_000_000_000)).collect()
}

#[test]
fn the_record_wins_over_its_spans_clocks() {
    let on_another_clock = [(None, Some(5000), 90), (Some(0), Some(5010), 20), (Some(0), Some(5095), 10)];
    assert_eq!(placed(&on_another_clock), [(100, 200), (110, 130), (190, 200)]);
    assert_eq!(placed(&[(None, Some(102), 90), (Some(0), Some(110), 20)]), [(100, 200), (110, 130)]);
}

#[test]
fn untimed_children_take_turns_if_they_fit() {
    let spans = [(None, None, 0), (Some(0), None, 80), (Some(0), None, 70), (Some(1), None, 30), (Some(1), None, 50)];
    assert_eq!(placed(&spans), [(100, 200), (100, 180), (100, 170), (100, 130), (130, 180)]);
}

#[test]
fn a_parent_cycle_is_placed_too() {
    assert_eq!(
        placed(&[(None, None, 0), (Some(2), None, 10), (Some(1), None, 500)]),
        [(100, 200), (100, 110), (100, 200)]
    );
}
