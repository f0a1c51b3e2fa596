use hopscope_analysis::Context;
use hopscope_model::RunStatus::{Error, Incomplete, Running};
use hopscope_model::*;

use crate::drawing::*;

/// The status at once, after 7 s of quiet, and after 5 min.
#[track_caller]
fn check(drawing: &str, expected: [RunStatus; 3]) {
    let status = [0, 7, 300].map(Nanos::seconds).map(|quiet| {
        let analysis = analyse("", draw(drawing), quiet);
        assert_eq!(analysis.run.summary.settled, quiet >= analysis.settles_after);
        analysis.run.summary.status
    });
    assert_eq!(status, expected);
}

#[test]
fn status_waits_as_long_as_the_root_is_in_doubt() {
    let ok = RunStatus::Ok;
    check("agent a 0..9\n tool t 1..2 error=x", [ok; 3]);
    check("agent a 0..9 error=x", [Error; 3]);
    check("missing\n step GET 0..9 SERVER", [Running, ok, ok]);
    check("missing\n agent a 0..9 error=x", [Running, Error, Error]);
    check("missing\n agent a 0..9 LOCAL_PARENT", [Running, Running, ok]);
    check("missing\n agent a 0..9\n agent b 10..19", [Running, Running, Incomplete]);
    check("missing\n llm chat 0..9", [Running, Running, Incomplete]);
}

#[test]
fn history_does_not_wait_long() {
    let context = Context { quiet: Nanos::seconds(7), imported: true, ..Context::default() };
    let analysis = analyser("").draft(trace(1), draw("missing\n llm chat 0..9"), Vec::new()).unwrap().finish(&context);
    assert_eq!(analysis.run.summary.status, Incomplete);
}

#[test]
fn a_run_behind_a_web_server_is_named_after_its_agent() {
    let summary = settled(
        "
        step POST 0..99 SERVER label=region:eu
          step auth 0..1 label=plan:inner label=cache:hit
          agent helper 2..90 thread=outer task=question label=plan:pro
            agent inner 3..9 thread=inner task=part",
    )
    .summary;
    assert_eq!(
        (summary.workflow, summary.thread, summary.query),
        ("helper".into(), Some("outer".into()), Some("question".into()))
    );
    assert_eq!(format!("{:?}", summary.attributes), r#"{"cache": "hit", "plan": "pro", "region": "eu"}"#);
    assert_eq!(settled("step GET 0..1").summary.class, RunClass::Plain);
}

#[test]
fn damage_leaves_a_tree_and_a_warning() {
    let run = settled("agent a 0.. parent=2\n tool t 1..9\n step s 5..2");
    let found = list(&run.spans, |span| format!("{} {} {:?}", span.name, span.depth, span.warnings));
    assert_eq!(
        found,
        r#"a 0 ["it was its own ancestor, and was cut from its parent", "it has no end time"], t 1 [], s 1 ["it ends before it starts"]"#
    );
}

#[test]
fn spans_with_wrong_times_take_their_place_among_their_siblings() {
    let mut spans = draw("agent a 100..200\n step local 110..120\n step remote 0..10 service=b\n step timeless 0..");
    spans[3].start = Timestamp(0);
    let run = analyse("", spans, SETTLED).run;
    assert_eq!(
        list(&run.spans, |it| format!("{} {}", it.name, it.start_ms.as_millis_f64())),
        "a 0, timeless 0, local 10, remote 45"
    );
    assert_eq!((run.summary.duration_ms, run.spans[0].self_ms), (Nanos::millis(100), Nanos::millis(80)));
}

#[test]
fn the_latest_annotation_of_a_key_stands() {
    let score = |value| {
        let (source, target) = (ScoreSource::Person, ScoreTarget::Run);
        let (label, reason, author, span_id) = (None, None, None, None);
        Remark::Score(Score {
            name: "overall".into(),
            value: Some(value),
            label,
            reason,
            source,
            author,
            target,
            span_id,
            time: ORIGIN,
        })
    };
    let annotations = [
        ("a", 2, score(4.0)),
        ("a", 1, score(1.0)),
        ("b", 1, score(2.0)),
        ("pin", 1, Remark::Pin),
        ("pin", 2, Remark::Withdrawn),
    ]
    .map(|(key, at, remark)| Annotation { key: key.into(), at: Timestamp(at), remark });
    let run =
        analyser("").draft(trace(1), draw("agent a 0..9"), annotations.into()).unwrap().finish(&Context::default()).run;
    assert_eq!((run.summary.score, run.scores.len(), run.summary.pinned), (Some(3.0), 2, false));
}
