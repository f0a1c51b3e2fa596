use hopscope_analysis::diff;
use hopscope_model::diff::StepStatus;

use crate::drawing::*;

#[test]
fn a_diff_aligns_steps_and_says_what_changed() {
    let a = settled(
        "agent a 0..50\n llm plan 0..9 tokens=10/0 in=p\n tool search 10..19\n llm end 20..29 tokens=10/0 in=q",
    );
    let b =
        settled("agent a 0..70\n llm plan 0..9 tokens=10/0 in=p\n agent b 10..19\n llm end 20..29 tokens=25/0 in=r");
    let diff = diff(&a, &b);
    let steps = list(&diff.steps, |it| format!("{:?} {}", it.status, it.a.as_ref().or(it.b.as_ref()).unwrap().name));
    assert_eq!(steps, "Same a, Same plan, Removed search, Added b, Changed end");
    assert_eq!(
        (diff.first_divergence, diff.change.tokens, diff.change.duration_ms.as_millis_f64()),
        (Some(2), Some(15), 20.0)
    );
    assert_eq!(list(&diff.agents, |it| format!("{} {}", it.name, it.changed_prompts.len())), "a 1, b 0");
}

#[test]
fn long_runs_stay_aligned_after_an_insertion() {
    let tools = repeat(2000, 100, " tool t{n} @0..9");
    let [a, b] = ["", " tool extra 0..9\n"].map(|extra| settled(&format!("agent a 0..999999\n{extra}{tools}")));
    let mut steps = diff(&a, &b).steps;
    steps.retain(|step| step.status != StepStatus::Same);
    assert_eq!(list(&steps, |step| format!("{:?}", step.status)), "Added");
}
