//! Judges runs, keeps them as test cases and replays their agents. It knows neither OTLP nor SQL.
//!
//! ```text
//! Run ─► CheckSettings::apply ─► scores
//! Recording ─┬► check_tool_calls ─► scores
//!            ├► Story ─► judge ─► scores, goal drift
//!            └► Case ─► replay ─► Outcome ─► Limits::regressions
//! ```
//!
//! A [`Recording`] is a run with a way to load its bodies. [`Models`] is the only thing that makes requests.

mod agreement;
mod case;
mod checks;
mod client;
mod gate;
mod judge;
mod messages;
mod recording;
mod replay;
mod score;
mod story;

pub use agreement::{Agreement, Agreements, THUMBS};
pub use case::{Case, CaseError, Expected, Outcome, Selection, is_plain_name, read_cases};
pub use checks::{CheckSettings, TOOL_CALLS_VALID, check_expectations, check_tool_calls, check_tool_uses};
pub use client::{Answer, Model, ModelError, ModelSettings, Models, Patience, Stop};
pub use gate::{Limits, run_problems};
pub use judge::{BUILT_IN_JUDGES, Judgement, Plan, PlanError, Rubric, judge, not_judged};
pub use recording::{Recording, ToolUse};
pub use replay::{Ending, Exchange, Replay, ReplayOptions, replay};
pub use score::OVERALL;
pub use story::Story;
