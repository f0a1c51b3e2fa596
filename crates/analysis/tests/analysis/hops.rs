use hopscope_model::HopOutcome;

use crate::drawing::*;

#[track_caller]
fn check(drawing: &str, expected: &str) {
    assert_eq!(hops(&settled(drawing)), expected);
}

#[track_caller]
fn check_gaps(drawing: &str, expected: &str) {
    let found =
        list(&settled(drawing).hops, |hop| format!("{}>{} {}", hop.from, hop.to, hop.gap_ms.unwrap().as_millis_f64()));
    assert_eq!(found, expected);
}

#[test]
fn a_fan_in_waits_for_its_last_sender() {
    check_gaps(
        "
        workflow w 0..100
          agent plan 0..10
          agent slow 12..60
          agent fast 12..20
          agent write 65..90",
        "plan>fast 2, plan>slow 2, fast>write 5, slow>write 5",
    );
}

#[test]
fn a_receiver_that_outlives_its_sender_takes_its_place() {
    let run = settled(
        "
        workflow w 0..100
          agent plan 0..10
            llm chat 0..8 tokens=1/0
            handoff h 8..9 to=work
              agent work 12..60
                llm chat 12..50 tokens=10/0
                handoff h 58..59 to=plan
                  agent plan 61..70
                    llm chat 61..69 tokens=100/0
          agent write 75..90",
    );
    assert_eq!(hops(&run), "plan>work handoff, work>plan handoff, plan>write sequence");
    assert_eq!(
        list(&run.agents, |agent| format!("{:?}", agent.inclusive.usage.input_tokens)),
        "Some(101), Some(10), None"
    );
}

#[test]
fn pipelines_side_by_side_have_no_edge_between_them() {
    check(
        "
        workflow w 0..100
          step left 0..50
            agent a 0..10
            agent b 20..50
          step right 0..50
            agent c 0..12
            agent d 21..45
          agent e 60..70",
        "a>b sequence, c>d sequence, d>e sequence, b>e sequence",
    );
}

#[test]
fn many_followed_by_many_gives_about_their_sum() {
    let drawing =
        format!("workflow w 0..99\n{}{}", " agent map 0..10\n".repeat(100), " agent reduce 20..30\n".repeat(100));
    assert_eq!(settled(&drawing).hops.len(), 199);
}

#[test]
fn a_delegation_is_timed_from_the_work_before_it() {
    check_gaps(
        "
        agent boss 0..200
          llm chat 0..40
          tool ask 50..90
            agent one 55..90
          agent two 93..99",
        "boss>one 15, boss>two 3",
    );
}

#[test]
fn a_graph_node_between_agents_is_work_and_no_gap() {
    check_gaps("workflow w 0..999\n agent a 0..10\n step render 12..900 GRAPH_NODE\n agent b 903..999", "a>b 3");
}

#[test]
fn a_pause_for_a_person_is_no_gap() {
    check_gaps("workflow w 0..999\n agent a 0..10\n step approval 12..900 HUMAN_PAUSE\n agent b 903..999", "a>b 5");
    check_gaps("workflow w 0..999\n agent a 0..10 HUMAN_PAUSE CONTROL_FLOW\n agent b 903..999", "a>b 0");
}

#[test]
fn a_handoff_finds_its_receiver_whatever_the_spelling() {
    check(
        "
        agent boss 0..99
          agent Triage 0..10
            handoff transfer 8..9 to=billing_agent
          agent Billing-Agent 11..20",
        "boss>triage delegation, triage>billing-agent handoff",
    );
}

#[test]
fn handoffs_fan_out_to_workers_of_one_name_but_copies_do_not() {
    let start = "workflow w 0..99\n agent a 0..10\n  handoff h 7..8 to=b\n  handoff h 8..9 to=b\n agent b 11..20\n";
    check(&format!("{start} agent b 12..20"), "a>b handoff, a>b handoff");
    check(&format!("{start} agent b 30..40"), "a>b handoff");
}

#[test]
fn a_hop_has_an_outcome_and_attempts() {
    let outcome = |lines: &str| {
        let run = settled(&format!("workflow w 0..99\n agent a 0..10\n{lines}"));
        assert_eq!(run.hops.len(), 1);
        (run.hops[0].outcome, run.hops[0].attempts)
    };
    let (bad, good) = (" handoff h 11..12 from=a to=b invalid\n", " handoff h 13..14 from=a to=b\n");
    assert_eq!(outcome(&format!("{bad}{good} agent b 20..30")), (HopOutcome::Repaired, 2));
    assert_eq!(outcome(bad), (HopOutcome::Invalid, 1));
    assert_eq!(outcome(good), (HopOutcome::Unanswered, 1));
    assert_eq!(outcome(&format!("{good} agent b 20..30 error=no")), (HopOutcome::Failed, 1));
}

#[test]
fn two_spans_of_one_invocation_are_no_hop() {
    check("agent remote 0..99 by=client\n agent remote 1..98 by=server\n  llm chat 2..9", "");
}

#[test]
fn graph_nodes_that_call_a_model_are_agents_and_teams_are_not() {
    check(
        "
        step graph 0..99
          step load 0..4 GRAPH_NODE
          step team 5..50 GRAPH_NODE
            step search 5..20 GRAPH_NODE
              llm chat 5..20
            step read 21..50 GRAPH_NODE
              llm chat 21..50
          step write 51..99 GRAPH_NODE
            llm chat 51..99",
        "search>read sequence, read>write sequence",
    );
}
