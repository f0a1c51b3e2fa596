use hopscope_model::{Money, SymptomKind};

use crate::drawing::*;

/// Compares the counted calls, as `name input/output agent`.
#[track_caller]
fn check(drawing: &str, expected: &str) {
    let mut spans = settled(drawing).spans;
    spans.retain(|span| span.call.as_ref().is_some_and(|call| call.counted));
    let found = list(&spans, |span| {
        let usage = span.call.as_ref().unwrap().usage;
        let [input, output] =
            [usage.input_tokens, usage.output_tokens].map(|it| it.map_or("?".into(), |n| n.to_string()));
        format!("{} {input}/{output} {}", span.name, span.agent.as_deref().unwrap_or("-"))
    });
    assert_eq!(found, expected);
}

#[test]
fn a_twin_outside_the_agent_fills_in_the_one_inside() {
    let drawing = "
        step app 0..100
          llm client 11..19 tokens=100/10 cached=60 id=r by=sdk
          agent a 5..50
            llm chat 10..20 id=r by=framework";
    check(drawing, "chat 100/10 a");
    let analysis = analyse("", draw(drawing), SETTLED);
    assert_eq!(analysis.run.summary.usage.cache_read_tokens, Some(60));
    assert_eq!(analysis.run.summary.cost_usd, Some(Money::from_usd((40.0 * 2.0 + 60.0 * 0.5 + 10.0 * 8.0) / 1e6)));
    assert!(analysis.symptoms.iter().any(|it| it.kind == SymptomKind::DoubleInstrumentation && it.subject == "sdk"));
}

#[test]
fn a_server_that_repeats_its_id_and_usage_is_billed_each_time() {
    check(
        "
        agent a 0..100
          llm one 0..10 tokens=5/5 id=same by=x
          llm twin 1..9 tokens=5/5 id=same by=y
          llm two 20..30 tokens=5/5 id=same by=x
          llm twin 21..29 tokens=5/5 id=same by=y",
        "one 5/5 a, two 5/5 a",
    );
}

#[test]
fn parallel_calls_with_equal_usage_stay_apart_and_each_loses_its_twin() {
    check(
        "
        agent a 0..100
          llm one 0..10 tokens=5/5 by=x
          llm two 0..11 tokens=5/5 by=x
          llm twin 1..9 tokens=5/5 by=y
          llm twin 2..9 tokens=5/5 by=y",
        "one 5/5 a, two 5/5 a",
    );
}

#[test]
fn three_layers_of_one_call_count_once() {
    check(
        "
        agent a 0..100
          llm framework 0..10 by=x
            llm client 1..9 tokens=90/7 id=message by=y
              step POST 2..8
                llm server 3..7 tokens=90/7 id=request by=z",
        "framework 90/7 a",
    );
}

#[test]
fn real_calls_nest() {
    check(
        "
        agent a 0..100
          llm outer 0..90 tokens=5/5 id=1
            llm direct 1..9 tokens=5/5 id=2
            tool t 10..80
              llm inner 11..20 tokens=5/5 by=other",
        "outer 5/5 a, direct 5/5 a, inner 5/5 a",
    );
}

#[test]
fn a_model_span_that_sums_its_steps_is_no_call() {
    check(
        "
        llm generate 0..100 tokens=30/3
          llm one 0..10 tokens=10/1
          llm two 20..30 tokens=20/2",
        "one 10/1 -, two 20/2 -",
    );
}

#[test]
fn usage_on_agents_counts_only_where_nothing_below_reports_it() {
    check(
        "
        workflow w 0..100 tokens=999/99
          agent repeats 0..10 tokens=500/50
            llm chat 1..9 tokens=10/1
          agent remote 10..20 tokens=20/2
          agent silent 20..40 tokens=30/3
            llm first 21..25
            llm last 26..30
          agent boss 40..90 tokens=4/4
            agent worker 41..80 tokens=50/5",
        "chat 10/1 repeats, remote 20/2 remote, first ?/? silent, last 30/3 silent, boss 4/4 boss, worker 50/5 worker",
    );
}

#[test]
fn a_call_that_names_its_agent_is_charged_to_it() {
    check(
        "
        agent Boss 0..100
          llm plan 0..9 tokens=1/1 agent=boss
          llm work 10..19 tokens=2/2 agent=spanless
          agent inner 20..30
            llm inherits 21..29 tokens=3/3 agent=Boss",
        "plan 1/1 Boss, work 2/2 spanless, inherits 3/3 inner",
    );
    let run = settled("step app 0..99\n llm one 0..9 agent=a\n tool t 10..19\n llm two 20..29 agent=a");
    assert_eq!((run.agents[0].invocations, run.agents[0].tool_calls, run.findings.len()), (1, 1, 0));
}

#[test]
fn a_failed_call_is_billed_only_if_it_has_usage() {
    check(
        "
        agent a 0..100
          llm refused 0..10 error=500
          llm cut 20..30 tokens=10/1 error=timeout",
        "cut 10/1 a",
    );
}

#[test]
fn an_unknown_model_is_unpriced_and_not_free() {
    let summary = settled("llm chat 0..10 model=homemade tokens=10/1").summary;
    assert_eq!((summary.llm_calls, summary.cost_usd, summary.unpriced_calls), (1, None, 1));
}

#[test]
fn an_agent_nested_in_itself_is_included_once() {
    let run = settled(
        "
        agent a 0..100
          llm chat 0..10 tokens=1/0
          agent b 10..90
            llm chat 10..20 tokens=10/0
            agent a 20..80
              llm chat 20..30 tokens=100/0",
    );
    let figures = list(&run.agents, |it| {
        let [own, inclusive] = [it.own, it.inclusive].map(|spend| spend.usage.total().unwrap());
        format!("{} {own} {inclusive} {} {}", it.name, it.own_duration_ms, it.duration_ms)
    });
    assert_eq!(figures, "a 101 111 80 ms 100 ms, b 10 110 20 ms 80 ms");
}

#[test]
fn stated_totals_win_and_the_rest_is_unattributed() {
    let run = settled("workflow w 0..9 stated_tokens=1500 stated_usd=0.01\n agent a 0..9 tokens=1000/0");
    assert_eq!((run.summary.total_tokens, run.summary.cost_usd), (Some(1500), Some(Money::from_usd(0.01))));
    assert_eq!((run.unattributed.usage.total(), run.unattributed.cost_usd), (None, Some(Money::from_usd(0.008))));
}

#[test]
fn a_tool_seen_by_client_and_server_counts_once() {
    let tools = |drawing| list(&settled(drawing).tools, |tool| format!("{} {}", tool.name, tool.calls));
    assert_eq!(tools("tool t 1..8 by=client\n tool t 2..7 by=server"), "t 1");
    assert_eq!(tools("tool t 1..8\n tool t 2..7 SERVER"), "t 1");
    assert_eq!(tools("tool files_read 0..9 by=framework\n tool read 1..8\n  tool read 2..7 SERVER"), "files_read 1");
    assert_eq!(tools("tool deep_search 0..90 by=framework\n tool search 1..8"), "deep_search 1, search 1");
}

#[test]
fn siblings_are_twins_though_one_leaves_out_the_cache() {
    let run = settled("agent a 0..9\n llm chat 1..8 tokens=900/5 cached=800 by=x\n llm chat 2..7 tokens=100/5 by=y");
    assert_eq!((run.summary.llm_calls, run.summary.usage.input_tokens), (1, Some(900)));
}
