//! The scores that Hopscope gives itself, by name.

pub use hopscope_model::OVERALL;
use hopscope_model::{Score, ScoreSource, ScoreTarget, Text, Timestamp};

/// A judge's [`OVERALL`] is the mean of these.
pub(crate) const QUALITY: [&str; 5] = ["accuracy", "completeness", "citations", "coherence", "relevance"];
pub(crate) const GOAL_ACHIEVED: &str = "goal_achieved";
pub(crate) const THREAD_GOAL_ACHIEVED: &str = "thread_goal_achieved";
pub(crate) const GOAL_ACCURACY: &str = "goal_accuracy";
pub(crate) const TOOL_CALL_ACCURACY: &str = "tool_call_accuracy";
pub(crate) const GOAL_KEPT: &str = "goal_kept";
pub(crate) const MATCHES_EXPECTED: &str = "matches_expected";
pub(crate) const EXPECTATIONS_MET: &str = "expectations_met";

/// Whether a built-in judge gives a score of this name.
pub(crate) fn is_built_in(name: &str) -> bool {
    let others =
        [OVERALL, GOAL_ACHIEVED, THREAD_GOAL_ACHIEVED, GOAL_ACCURACY, TOOL_CALL_ACCURACY, GOAL_KEPT, MATCHES_EXPECTED];
    QUALITY.contains(&name) || others.contains(&name)
}

/// A score of the whole run that says nothing yet.
pub(crate) fn blank(name: &str, source: ScoreSource, time: Timestamp) -> Score {
    Score {
        name: name.into(),
        value: None,
        label: None,
        reason: None,
        source,
        author: None,
        target: ScoreTarget::Run,
        span_id: None,
        time,
    }
}

pub(crate) fn pass_label(passed: bool) -> Text {
    if passed { "pass" } else { "fail" }.into()
}
