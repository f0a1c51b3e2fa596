use hopscope_analysis::join;
use hopscope_model::Run;

use crate::drawing::*;

fn runs(drawings: &[&str]) -> Vec<Run> {
    let traces = drawings.iter().enumerate().map(|(at, drawing)| (trace(at + 1), draw(drawing)));
    together(traces.collect()).into_iter().map(|analysis| analysis.run).collect()
}

/// Compares, for each run, `calls | links | hops | findings`.
#[track_caller]
fn check(drawings: &[&str], expected: &[&str]) {
    let describe = |run: &Run| {
        let links =
            list(&run.linked_runs, |it| format!("{:?} {} by {:?}", it.relation, it.trace_id.get(), it.evidence));
        format!("{}|{links}|{}|{}", run.summary.llm_calls, hops(run), findings(run))
    };
    assert_eq!(runs(drawings).iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn a_twin_in_another_trace_yields_to_the_call_in_an_agent() {
    // They end on either side of the edge of a period.
    check(
        &["llm client 1..119999 tokens=5/5 id=r by=x", "agent a 0..120009\n llm chat 0..120001 tokens=5/5 id=r by=y"],
        &["0|Parent 2 by ResponseId||", "1|Child 1 by ResponseId||"],
    );
    check(
        &["llm a 0..90 tokens=5/5 by=x", "llm b 1..89 tokens=5/5 by=y"],
        &["1|Child 2 by Usage||", "0|Parent 1 by Usage||"],
    );
    check(
        &["agent a 0..99\n llm chat 0..90 tokens=5/5 by=x", "llm client 1..89 tokens=5/5 id=r by=y"],
        &["1|Child 2 by Usage||", "0|Parent 1 by Usage||"],
    );
}

#[test]
fn runs_against_one_mock_are_no_twins() {
    let run = "agent a 0..99\n llm chat 0..90 tokens=5/5 id=r";
    check(&[run, run], &["1|||", "1|||"]);
}

#[test]
fn a_span_link_is_a_hop_and_no_break() {
    check(
        &["agent a 0..20\n step publish 10..11 PRODUCER", "step process 50..99 link=1:2\n agent b 51..90"],
        &["0|Child 2 by SpanLink|a>b handoff|", "0|Parent 1 by SpanLink||"],
    );
}

#[test]
fn a_later_turn_that_links_to_the_last_is_neither_a_hop_nor_a_gap() {
    check(
        &["agent a 0..20 thread=t", "agent a 90000..90020 thread=t link=1:1"],
        &["0|Child 2 by SpanLink||", "0|Parent 1 by SpanLink||"],
    );
}

#[test]
fn a_tool_call_id_ties_a_lost_tool_to_its_agent() {
    check(
        &["agent a 0..99\n llm chat 0..10 asks=c1", "tool t 20..30 call=c1"],
        &["1|Child 2 by ToolCallId||broken_trace a", "0|Parent 1 by ToolCallId||broken_trace a"],
    );
}

#[test]
fn an_unanswered_handoff_is_answered_by_the_next_run_of_its_thread_only() {
    check(
        &[
            "agent a 0..20 thread=t\n handoff h 18..19 to=b",
            "agent b 500..600 thread=t",
            "agent b 9000..9900 thread=t",
            "agent b 400..600 thread=other",
        ],
        &["0|Child 2 by Handoff|a>b handoff|broken_trace b", "0|Parent 1 by Handoff||broken_trace b", "0|||", "0|||"],
    );
}

const CALLER: &str = "agent a 0..5000\n llm chat 0..9 tokens=10/0\n tool ask 10..4000 task=sum";

#[test]
fn an_agent_with_a_tools_task_within_its_time_is_its_other_half() {
    check(
        &[CALLER, "agent b 20..3000 task=sum", "agent b 9000..9900 task=sum"],
        &["1|Child 2 by Task|a>b delegation|broken_trace b", "0|Parent 1 by Task||broken_trace b", "0|||"],
    );
}

#[test]
fn linked_runs_join_into_one_tree() {
    let mut parts = runs(&[CALLER, "agent b 20..3000 task=sum\n llm chat 20..3000 tokens=100/0"]);
    parts.reverse();
    let run = join(parts).unwrap();
    let tree = list(&run.spans, |it| format!("{} {} {:?}", it.depth, it.name, it.trace_id.map(|id| id.get())));
    assert_eq!(tree, "0 a None, 1 chat None, 1 ask None, 2 b Some(2), 3 chat Some(2)");
    assert_eq!((run.summary.trace_id, run.summary.total_tokens, run.tools.len()), (trace(1), Some(110), 0));
    assert_eq!((run.agents[0].inclusive, run.spans[0].inclusive_cost_usd), (run.summary.spend(), run.summary.cost_usd));
    assert_eq!((findings(&run), run.time.model_ms.as_millis_f64()), ("broken_trace b".into(), 2989.0));
}
