//! What to replay, and what to do otherwise than in the recording.

use hopscope_eval::{Case, Limits, Outcome};
use hopscope_model::SpanRef;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Give `run` or `case`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ReplayRequest {
    /// A trace id, the start of one, or `last`. Alone, it means the agent that failed, else the one that answered.
    pub run: Option<String>,
    /// The run's agent to replay.
    pub agent: Option<String>,
    /// The run's invocation to replay, or one model call.
    pub span_id: Option<String>,
    /// A dataset's case.
    pub case: Option<Case>,
    /// By default the recorded model.
    pub model: Option<String>,
    /// Takes the place of the system prompt.
    pub prompt: Option<String>,
    /// Answer a tool call whose arguments are new with that tool's next recorded result.
    pub loose: bool,
    /// Go on although the case has `gaps`. Without it the answer is 409, and nothing is sent.
    pub force: bool,
    /// The model that scores both sides. By default `eval.judge`, if that is set.
    pub judge_model: Option<String>,
    /// Call no judge.
    pub no_judge: bool,
    /// Compare with this earlier `after`, and not with the recording.
    pub baseline: Option<Outcome>,
    pub limits: Limits,
    /// A program has done the replay, and only the report is wanted.
    pub program: Option<ProgramResult>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramResult {
    /// From `/api/replays/start`.
    pub root: SpanRef,
    /// Null to take the answer from its spans.
    pub output: Option<String>,
    pub error: Option<String>,
}
