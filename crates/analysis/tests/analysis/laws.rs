//! What holds for every run, however it arrived and however damaged it is.

use fastrand::Rng;
use hopscope_analysis::{Context, diff, join};
use hopscope_model::*;

use crate::corpus;
use crate::drawing::*;

const KINDS: [&str; 9] = ["workflow", "agent", "agent", "llm", "llm", "tool", "retriever", "handoff", "step"];
const OPTIONS: &str = "tokens=5/5 tokens=9/1 tokens=18446744073709551615/7 id=a id=b by=x by=y in=p in=q out=r error=e agent=a \
    agent=b agent= from=a to=b to=c invalid task=t thread=t service=s asks=c call=c link=2:1 link=1:2 budget=tokens:3 \
    run_budget=hops:1 IMPLIES_AGENT GRAPH_NODE UNNAMED_AGENT AGGREGATE_USAGE HUMAN_PAUSE CONTROL_FLOW SERVER LOG";

/// Parents may be missing or form cycles, and times may be absurd.
fn nonsense(rng: &mut Rng) -> Vec<Span> {
    let options: Vec<_> = OPTIONS.split_whitespace().collect();
    let count = rng.usize(1..40);
    let line = |line: usize| {
        let (start, parent) =
            (rng.i64(0..60), if rng.u8(..8) == 0 { rng.usize(..count + 3) } else { rng.usize(..=line) });
        let chosen = (0..rng.usize(..5)).map(|_| options[rng.usize(..options.len())]).collect::<Vec<_>>().join(" ");
        let (kind, name) = (KINDS[rng.usize(..KINDS.len())], rng.char('a'..='c'));
        format!("{kind} {name} {start}..{} parent={parent} {chosen}\n", start + rng.i64(-2..20))
    };
    let mut spans = draw(&(0..count).map(line).collect::<String>());
    spans[0].hints.remove(Hints::LOG);
    for span in &mut spans {
        match rng.u8(..100) {
            0 => span.start = Timestamp(i64::MIN),
            1 => span.end = Some(Timestamp(i64::MAX)),
            2 => span.start = Timestamp(i64::MAX),
            3 => span.end = None,
            _ => {}
        }
    }
    spans
}

#[test]
fn order_and_copies_never_change_the_result() {
    let mut rng = Rng::with_seed(1);
    let analyser = analyser("repeats = 2\ncycles = 2\nmax_hops = 3\nhop_gap = '5ms'");
    let recorded = corpus::cases().into_iter().flat_map(|case| corpus::traces(&case)).map(|(_, spans)| spans);
    let invented: Vec<_> = (0..2000).map(|_| nonsense(&mut rng)).collect();
    for spans in recorded.chain(invented) {
        let context = Context { quiet: if rng.bool() { SETTLED } else { Nanos::ZERO }, ..Context::default() };
        let mut resent = spans.clone();
        resent.extend(spans.iter().filter(|_| rng.bool()).cloned());
        rng.shuffle(&mut resent);
        let [a, b] = [spans, resent].map(|spans| analyser.draft(trace(1), spans, Vec::new()).unwrap().finish(&context));
        assert_eq!(a, b);
    }
}

#[test]
fn a_run_that_is_said_to_settle_unchanged_does() {
    let mut rng = Rng::with_seed(3);
    let analyser = analyser("hop_gap = '5ms'\n[workflows.a]\nbudget = { tokens = 12 }");
    let recorded = corpus::cases().into_iter().flat_map(|case| corpus::traces(&case)).map(|(_, spans)| spans);
    let invented: Vec<_> = (0..4000).map(|_| nonsense(&mut rng)).collect();
    let mut unchanged = 0;
    for spans in recorded.chain(invented) {
        let after = |quiet| {
            analyser
                .draft(trace(1), spans.clone(), Vec::new())
                .unwrap()
                .finish(&Context { quiet, ..Context::default() })
        };
        let mut open = after(Nanos::ZERO);
        if std::mem::take(&mut open.settles_unchanged) {
            open.run.summary.settled = true;
            assert_eq!(open, after(SETTLED));
            unchanged += 1;
        }
    }
    assert!(unchanged > 100, "{unchanged}");
}

#[test]
fn parts_add_up_to_their_wholes() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let runs: Vec<_> =
            together([1, 2].map(|n| (trace(n), nonsense(&mut rng))).into()).into_iter().map(|it| it.run).collect();
        assert_eq!(diff(&runs[0], &runs[0]).first_divergence, None);
        for run in runs.iter().chain(&join(runs.clone())) {
            let (mut by_agent, mut by_span) = (run.unattributed, Usage::default());
            run.agents.iter().for_each(|agent| by_agent += agent.own);
            run.spans
                .iter()
                .flat_map(|span| &span.call)
                .filter(|call| call.counted)
                .for_each(|call| by_span += call.usage);
            assert_eq!((by_agent, by_span), (run.summary.spend(), run.summary.usage));
            assert_eq!(run.spans.len() as u64, run.summary.span_count);
            assert!(
                run.critical_path.windows(2).all(|pair| pair[0].start_ms + pair[0].duration_ms <= pair[1].start_ms)
            );
        }
    }
}

#[test]
fn a_finding_on_an_open_recording_is_never_taken_back() {
    let analyser = analyser("");
    let keys = |spans: &[Span], quiet| -> Vec<Text> {
        let draft = analyser.draft(trace(1), spans.to_vec(), Vec::new());
        draft
            .into_iter()
            .flat_map(|it| it.finish(&Context { quiet, ..Context::default() }).run.findings)
            .map(|it| it.key)
            .collect()
    };
    let mut early = 0;
    for (_, mut spans) in corpus::cases().into_iter().flat_map(|case| corpus::traces(&case)) {
        spans.sort_by_key(|span| span.end);
        let last = keys(&spans, SETTLED);
        for key in (1..spans.len()).flat_map(|arrived| keys(&spans[..arrived], Nanos::ZERO)) {
            assert!(last.contains(&key), "{key}");
            early += 1;
        }
    }
    assert!(early > 0);
}

#[test]
fn a_very_deep_chain_needs_no_stack() {
    let lines =
        (0..100_000).map(|n| format!("{} n{} {n}..{} parent={n}\n", KINDS[n % KINDS.len()], n % 7, 200_000 - n));
    let run = settled(&lines.collect::<String>());
    assert_eq!(run.spans.last().unwrap().depth, 99_999);
}
