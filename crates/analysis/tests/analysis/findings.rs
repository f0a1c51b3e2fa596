use hopscope_analysis::{Analyser, Context, HopBaseline};
use hopscope_model::{Money, Nanos};

use crate::drawing::*;

#[track_caller]
fn check(settings: &str, drawing: &str, expected: &str) {
    assert_eq!(findings(&analyse(settings, draw(drawing), SETTLED).run), expected);
}

fn agent_doing(count: i64, lines: &str) -> String {
    format!("agent a 0..99999\n{}", repeat(count, 0, lines))
}

fn flow(count: i64, lines: &str) -> String {
    format!("workflow w 0..99999\n{}", repeat(count, 0, lines))
}

#[test]
fn a_repeat_says_what_it_wasted() {
    let run = settled(&agent_doing(6, " llm chat @0..40 tokens=1000/0\n tool search @50..90 in=q out=none"));
    let [finding] = &run.findings[..] else { panic!("{:?}", run.findings) };
    assert_eq!(finding.message, "a called search 6 times with the same arguments and got no new result.");
    assert_eq!((finding.cost_usd, finding.time_ms), (Some(Money::from_usd(0.01)), Some(Nanos::millis(500))));
}

#[test]
fn repeats_that_get_nowhere_are_loops() {
    check("", &agent_doing(5, " tool t @0..9 in=q error={n}"), "loop a");
    check("", &agent_doing(6, " tool t @0..9 in=q out=x\n tool u @10..19 in=r out=y"), "loop a, loop a");
    check("", &agent_doing(9, " tool t @0..9 in=q out=x\n tool think @10..19 in={n}"), "loop a");
    check("", &agent_doing(5, " agent worker @0..9 in=q out=x"), "loop a");
}

#[test]
fn paging_polling_and_fan_out_are_no_loops() {
    check("", &agent_doing(30, " tool page @0..9 in={n} out=same"), "");
    check("", &agent_doing(30, " tool poll @0..9 in=job out={n}"), "");
    check("", &agent_doing(30, " tool unrecorded @0..9"), "");
    check("", &agent_doing(30, " tool sample 0..9 in=q out=x"), "");
    check("", &agent_doing(80, " agent worker @0..9 in={n} out=done"), "");
    check("", &agent_doing(6, " tool edit @0..9 in={n}\n tool lint @10..19 in=all out=ok"), "");
    check("", &flow(30, " agent worker @0..20\n  tool config @1..9 in=q out=x"), "");
}

#[test]
fn a_repeat_that_serves_progress_is_no_loop() {
    check("", &agent_doing(30, " tool poll @0..9 in=job out={n}\n tool sleep @10..19 in=5 out=ok"), "");
    check("", &agent_doing(30, " tool click @0..9 in=next out=ok\n tool read @10..19 in={n} out={n}"), "");
    check("", &agent_doing(30, " tool edit @0..9 in={n} out=ok\n tool test @10..19 in=all error={n}"), "");
    check("", &agent_doing(30, " tool edit @0..9 in={n} out=ok\n tool test @10..19 in=all error=same"), "loop a");
}

#[test]
fn a_poll_whose_answer_stays_the_same_needs_a_limit_of_its_own() {
    let drawing = agent_doing(8, " tool poll @0..9 in=job out=pending") + " tool poll 900..909 in=job out=done";
    check("", &drawing, "loop a");
    check("tools.poll.repeats = 60", &drawing, "");
}

#[test]
fn a_retriever_repeats_as_a_tool_does() {
    let turn = " llm chat @0..40 in={n} out={n} tokens=1000/0\n retriever docs @50..90 in=q out=none";
    let run = settled(&agent_doing(5, turn));
    let [finding] = &run.findings[..] else { panic!("{:?}", run.findings) };
    assert_eq!(finding.message, "a called docs 5 times with the same query and got no new result.");
    assert_eq!((finding.cost_usd, finding.time_ms), (Some(Money::from_usd(0.008)), Some(Nanos::millis(400))));
    assert_eq!(open(&format!("missing\n{}", repeat(5, 0, turn))).findings[0].key, finding.key);

    check("", &agent_doing(4, turn), "");
    check("tools.docs.repeats = 6", &agent_doing(5, turn), "");
    check("", &agent_doing(30, " retriever docs @0..9 in={n} out=none"), "");
    check("", &agent_doing(30, " retriever docs @0..9 in=q out={n}"), "");
    check("", &agent_doing(30, " retriever memory @0..9 in=q out=x\n tool read @10..19 in={n} out={n}"), "");
    check("", &agent_doing(30, " tool clock @0..9 in=q out=x\n retriever docs @10..19 in={n} out={n}"), "");
}

#[test]
fn what_a_tool_or_retriever_calls_is_no_second_loop() {
    check("", &agent_doing(12, " tool search @0..9 in=q out=x\n  retriever docs @1..8 in=q out=x"), "loop a");
    check("", &agent_doing(12, " tool ask @0..9 in=q out=x\n  llm chat @1..8 in=q out=x"), "loop a");
    check("", &agent_doing(12, " retriever all @0..9 in=q out=x\n  retriever docs @1..8 in=q out=x"), "loop a");
    check("", &agent_doing(12, " tool save @0..9 in={n}\n  retriever rules @1..8 in=q out=x"), "");
    let inside = repeat(5, 0, "  retriever docs @0..9 in=q out=x");
    check("", &format!("agent a 0..999\n tool search 0..999\n{inside}"), "loop a");
}

#[test]
fn the_same_prompt_and_answer_many_times_in_a_row_is_a_loop() {
    let call = " llm chat @0..40 in=p out=x tokens=1000/0";
    let run = settled(&agent_doing(10, call));
    let [finding] = &run.findings[..] else { panic!("{:?}", run.findings) };
    assert_eq!(finding.message, "a called gpt-4.1 10 times with the same prompt and got no new result.");
    assert_eq!((finding.cost_usd, finding.time_ms), (Some(Money::from_usd(0.018)), Some(Nanos::millis(900))));
    assert_eq!(open(&format!("missing\n{}", repeat(10, 0, call))).findings[0].key, finding.key);
    check("agents.a.repeats = 6", &agent_doing(10, call), "");
    check("", &agent_doing(12, &format!("{call}\n tool t @50..90 in=q out=x")), "loop a");
}

#[test]
fn votes_samples_and_retries_of_a_model_are_no_loops() {
    check("", &agent_doing(9, " llm vote @0..9 in=p out=yes"), "");
    check("", &agent_doing(30, " llm vote 0..9 in=p out=yes"), "");
    check("", &agent_doing(30, " llm sample @0..9 in=p out={n}"), "");
    check("", &agent_doing(30, " llm sample @0..9 in=p"), "");
    check("", &agent_doing(30, " llm chat @0..9 in=p error=429"), "");
    check("", &agent_doing(30, " llm chat @0..9 in=cut out=x tokens=1{n}/1"), "");
    check("", &agent_doing(30, " llm chat @0..9 in=cut out=x TRUNCATED"), "");
    check("", &agent_doing(30, " llm chat @0..9 in=p out=next\n tool page @10..19 in={n}"), "");
}

#[test]
fn a_workflow_that_is_always_long_learns_its_length() {
    let long = settled(&flow(61, " agent a{n} @0..9")).summary;
    let mut baseline = HopBaseline::default();
    (0..20).for_each(|_| baseline.observe(&long));
    assert_eq!(baseline.limit(), Some(120));
}

#[test]
fn the_narrowest_setting_wins() {
    let drawing = agent_doing(3, " tool t @0..9 in=q out=x");
    check("repeats = 3", &drawing, "loop a");
    check("repeats = 3\nworkflows.a.repeats = 4", &drawing, "");
    check("workflows.a.repeats = 4\nagents.a.repeats = 3", &drawing, "loop a");
    check("agents.a.repeats = 3\ntools.t.repeats = 4", &drawing, "");
}

#[test]
fn a_repeat_shows_before_its_agent_does_and_keeps_its_key() {
    let turns = |count| repeat(count, 0, " step turn @0..50\n  tool t @0..9 in=q out=x");
    let early = open(&format!("missing\n{}", turns(5)));
    let late = settled(&format!("agent a 0..999\n{}", turns(8)));
    assert_eq!((findings(&early), findings(&late)), ("loop ?".into(), "loop a".into()));
    assert_eq!(early.findings[0].key, late.findings[0].key);
    let unknown_agent = analyse("agents.a.repeats = 9", draw(&format!("missing\n{}", turns(5))), Nanos::ZERO);
    assert_eq!(findings(&unknown_agent.run), "");
}

#[test]
fn the_same_work_round_a_cycle_is_a_loop() {
    let lap = " agent a @0..20\n  handoff h @18..19 to=b\n agent b @30..50\n  handoff h @48..49 to=a";
    check("", &flow(5, lap), "loop a");
    check("", &flow(4, lap), "");
    check("", &flow(9, &format!("{lap}\n  tool search @31..40 in={{n}}")), "");
    check("", &flow(6, " agent a @0..9 in=x\n agent b @10..19 in=x\n agent c @20..29 in=x"), "loop a");
    check("", &flow(9, " agent writer @0..9 in=notes{n}\n agent critic @10..19 in=draft{n}"), "");
    check("", &flow(9, " agent read @0..9\n agent file @10..19"), "");
    assert_eq!(findings(&open(&format!("missing\n{}", repeat(5, 0, lap)))), "loop a");
}

#[test]
fn a_chain_is_too_long_by_the_workflows_own_history() {
    let chain = |agents| flow(agents, " agent a{n} @0..9");
    check("", &chain(51), "");
    check("", &chain(52), "loop a51");
    check("workflows.w.max_hops = 60", &chain(52), "");

    let mut baseline = HopBaseline::default();
    let (good, bad) = (settled(&chain(5)).summary, settled(&chain(60)).summary);
    for _ in 0..20 {
        assert_eq!(baseline.limit(), None);
        baseline.observe(&good);
        baseline.observe(&bad);
    }
    let context = Context { quiet: SETTLED, hop_limit: baseline.limit(), ..Context::default() };
    assert_eq!(
        findings(&analyser("").draft(trace(1), draw(&chain(20)), Vec::new()).unwrap().finish(&context).run),
        "loop a15"
    );
}

#[test]
fn budgets_hold_for_runs_and_agents() {
    let with = |root: &str, agent: &str| {
        format!(
            "workflow w 0..99 {root}\n agent a 0..9\n  llm chat 0..9 tokens=60/0\n agent b 10..19 {agent}\n  llm chat 10..19 tokens=50/0"
        )
    };
    check("", &with("budget=tokens:110", "budget=tokens:50"), "");
    check("", &with("budget=tokens:100", ""), "budget b");
    check("", &with("budget=hops:0", ""), "budget b");
    check("", &with("", "budget=tokens:49"), "budget b");
    check("budget.usd = 0.0001", &with("", ""), "budget a");
    check("budget.tokens = 1\nworkflows.w.budget.tokens = 500", &with("", ""), "");
    check("agents.a.budget.tokens = 59", &with("", ""), "budget a");
}

#[test]
fn an_open_run_trips_a_budget_only_on_certain_spend() {
    let check = |lines: &str, expected| assert_eq!(findings(&open(&format!("missing\n{lines}"))), expected);
    check(" llm chat 0..9 tokens=101/0 run_budget=tokens:100", "budget ?");
    check(" agent reused 0..9 tokens=999/0 run_budget=tokens:100", "");
    check(" llm outer 0..9 tokens=70/1 by=x run_budget=tokens:100\n  missing\n   llm inner 1..8 tokens=60/1 by=y", "");
}

#[test]
fn an_invalid_handoff_shows_at_once_and_says_when_it_is_repaired() {
    let first = "missing\n handoff h 0..1 from=a to=b invalid\n";
    let [before, after] = [first, &format!("{first} handoff h 2..3 from=a to=b")].map(|it| open(it).findings.remove(0));
    assert_eq!((before.repaired, after.repaired, before.key), (Some(false), Some(true), after.key));
    assert_eq!(after.message, "a handed b an invalid payload, and a retry repaired it.");
}

#[test]
fn a_schema_error_names_the_place_and_rule_and_no_value() {
    let analyser = analyser(
        r#"agents.a.handoff_schema = { required = ["sources"], properties.sources.type = "array" }
           agents.b.handoff_schema = '{"type": "string"}'"#,
    );
    let problem = |agent, payload| analyser.check_payload(agent, payload).unwrap_or_default();
    assert_eq!(problem("a", r#"{"sources": []}"#), "");
    assert_eq!(problem("a", "{}"), r#"the payload lacks the required field "sources""#);
    assert_eq!(problem("a", r#"{"sources": "secret"}"#), r#"/sources breaks the rule "type""#);
    assert_eq!(problem("b", "secret"), "the payload is not JSON");
    assert_eq!(problem("c", "anything"), "");
}

#[test]
fn bad_settings_are_refused_by_name() {
    let error = |settings| Analyser::new(toml::from_str(settings).unwrap(), Vec::new()).err().unwrap().to_string();
    assert_eq!(error("tools.t.repeats = 1"), "findings.tools.t.repeats must be at least 2");
    assert!(
        error("agents.a.handoff_schema = { type = 7 }").starts_with("the handoff schema of agent \"a\" is invalid")
    );
    assert_ne!(analyser("").fingerprint(), analyser("repeats = 9").fingerprint());
}

#[test]
fn a_gap_is_reported_once_the_run_has_settled() {
    let drawing = "workflow w 0..99999\n agent a 0..10\n agent b 0..20\n agent c 40020..40030";
    check("", drawing, "hop_gap c");
    check("agents.c.hop_gap = '1m'", drawing, "");
    assert_eq!(findings(&open(drawing)), "");
}

#[test]
fn the_wait_between_turns_of_a_chat_is_no_gap() {
    let run = |root: &str, first: &str, second: &str| {
        let first = first.replace('@', "0..20");
        let second = second.replace('@', "90000..90020");
        format!("{root}\n {first}\n  agent a 0..10\n {second}\n  agent b 90005..90020")
    };
    let (chat, workflow, graph) = ("step chat 0..99999 thread=t", "workflow w @", "step graph @ task=hello");
    check("", &run(chat, workflow, workflow), "");
    check("", &run(chat, graph, graph), "");
    assert_eq!(settled(&run(chat, workflow, workflow)).hops[0].gap_ms, Some(Nanos::millis(15)));

    check("", &run("step app 0..99999", workflow, workflow), "hop_gap b");
    check("", &run(chat, workflow, "workflow other @"), "hop_gap b");
    check("", &run(chat, "step queue @", "step queue @"), "hop_gap b");
    check("", &run("workflow all 0..99999 thread=t", workflow, workflow), "hop_gap b");
    let slow_turn = format!("{chat}\n workflow w 0..9\n  agent a 0..9\n workflow w 20..99999\n  agent b 90000..90009");
    check("", &slow_turn, "hop_gap b");
}

#[test]
fn calls_that_fell_out_of_their_agent_break_the_trace() {
    check("", "step app 0..99\n agent a 0..50\n tool t 10..20", "broken_trace a");
    check("", "tool t 0..9", "broken_trace ?");
    check("", "agent a 0..9 from=elsewhere", "broken_trace a");
    check("", "step app 0..99\n missing\n  agent a 10..20", "broken_trace a");
    assert_eq!(findings(&open("step app 0..99\n missing\n  agent a 10..20")), "");
}

#[test]
fn calls_that_belong_to_no_agent_by_design_are_healthy() {
    check("", "llm chat 0..9 tokens=1/1", "");
    check("", "step app 0..99\n llm chat 0..9\n tool t 10..20", "");
    check("", "step app 0..99\n llm route 0..9\n agent a 10..50", "");
    check("", "step app 0..99\n agent a 0..50\n guardrail g 5..30\n  llm check 10..20", "");
    check("", "tool t 0..9 SERVER", "");
}
