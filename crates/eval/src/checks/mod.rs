//! Checks that need no model. Each is a score of 1 for a pass, or 0 with the reason.

mod arguments;
mod tool_calls;

use std::collections::BTreeMap;

use hopscope_model::{Budget, FindingKind, Run, RunClass, Score, ScoreSource, Text, Timestamp};
use serde::{Deserialize, Serialize};

use crate::score::{EXPECTATIONS_MET, blank, pass_label};
use crate::{Case, Outcome};
pub use tool_calls::{TOOL_CALLS_VALID, check_tool_calls, check_tool_uses};

const MAX_HOPS: u64 = 50;

/// `[eval.checks]`. A workflow's setting wins over the general one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CheckSettings {
    hops: Option<HopRange>,
    required_steps: Option<Vec<Text>>,
    workflows: BTreeMap<Text, WorkflowChecks>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct WorkflowChecks {
    hops: Option<HopRange>,
    /// Names of agents, tools or spans.
    required_steps: Option<Vec<Text>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<u64>")]
struct HopRange(u64, u64);

impl TryFrom<Vec<u64>> for HopRange {
    type Error = String;

    fn try_from(ends: Vec<u64>) -> Result<Self, String> {
        match ends[..] {
            [least, most] if least <= most => Ok(Self(least, most)),
            _ => Err(format!("hops is [least, most], not {ends:?}")),
        }
    }
}

impl CheckSettings {
    /// Adds the checks that need no bodies to a finished run. One with nothing to check is left out.
    pub fn apply(&self, run: &mut Run) {
        if !run.summary.settled || run.summary.class != RunClass::Agentic {
            return;
        }
        let own = self.workflows.get(&run.summary.workflow);
        let finding =
            |kind| run.findings.iter().find(|finding| finding.kind == kind).map(|finding| finding.message.clone());
        let (overspent, invalid) = (finding(FindingKind::Budget), finding(FindingKind::HandoffInvalid));

        let HopRange(least, most) = own.and_then(|own| own.hops).or(self.hops).unwrap_or(HopRange(0, MAX_HOPS));
        let hops = run.summary.hop_count;
        let out_of_range =
            (!(least..=most).contains(&hops)).then(|| format!("the run made {hops} hops, not {least} to {most}"));
        let required = own.and_then(|own| own.required_steps.as_ref()).or(self.required_steps.as_ref());

        let time = end_time(run);
        let checks = [
            (overspent.is_some() || run.budget != Budget::default()).then(|| check("on_budget", overspent, time)),
            Some(check("hops_in_range", out_of_range, time)),
            (invalid.is_some() || hops > 0).then(|| check("handoffs_valid", invalid, time)),
            required
                .filter(|steps| !steps.is_empty())
                .map(|steps| check("required_steps_ran", missing_steps(run, steps), time)),
        ];
        run.scores.extend(checks.into_iter().flatten());
    }
}

fn missing_steps(run: &Run, steps: &[Text]) -> Option<String> {
    let ran = |step: &&Text| {
        run.summary.agent_names.contains(step)
            || run.spans.iter().any(|span| span.name == **step || span.tool.as_ref() == Some(step))
    };
    let missing: Vec<&str> = steps.iter().filter(|step| !ran(step)).map(Text::as_str).collect();
    (!missing.is_empty()).then(|| format!("{} did not run", missing.join(", ")))
}

/// `None` if the case expects nothing. With a judge, the expected answer is left to it.
pub fn check_expectations(case: &Case, outcome: &Outcome, has_judge: bool, time: Timestamp) -> Option<Score> {
    let (expected, output) = (&case.expected, outcome.output.as_deref().unwrap_or_default());
    let lower = output.to_lowercase();
    let has = |text: &&String| lower.contains(&text.to_lowercase());
    let is_called = |tool: &&String| outcome.tool_uses.iter().any(|used| used.tool == **tool);
    let exact = expected.output.as_ref().filter(|_| !has_judge);

    let mut faults: Vec<String> = Vec::new();
    faults.extend(
        exact.filter(|text| text.trim() != output.trim()).map(|_| "the output is not the expected text".into()),
    );
    faults.extend(expected.contains.iter().filter(|text| !has(text)).map(|text| format!("the output lacks {text:?}")));
    faults.extend(expected.excludes.iter().filter(has).map(|text| format!("the output has {text:?}")));
    faults.extend(expected.tools.iter().filter(|tool| !is_called(tool)).map(|tool| format!("{tool} was not called")));

    let has_lists = [&expected.contains, &expected.excludes, &expected.tools].iter().any(|list| !list.is_empty());
    (exact.is_some() || has_lists)
        .then(|| check(EXPECTATIONS_MET, (!faults.is_empty()).then(|| faults.join("; ")), time))
}

fn end_time(run: &Run) -> Timestamp {
    run.summary.start_time + run.summary.duration_ms
}

fn check(name: &str, fault: Option<String>, time: Timestamp) -> Score {
    Score {
        value: Some(fault.is_none().into()),
        label: Some(pass_label(fault.is_none())),
        reason: fault,
        ..blank(name, ScoreSource::Check, time)
    }
}
