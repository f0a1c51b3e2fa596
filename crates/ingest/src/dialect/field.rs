//! The one vocabulary that every dialect's keys map to.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Kind,
    /// Read by a dialect's quirks, or a repeat of another field, and so no label.
    Other,
    Agent,
    Workflow,
    Thread,
    User,
    ErrorType,
    GraphNode,
    GraphAgent,

    ResponseModel,
    RequestModel,
    Provider,
    ResponseId,
    ServiceTier,
    FinishReason,
    FirstTokenSeconds,
    FirstTokenMillis,
    FirstTokenTime,
    InputTokens,
    OutputTokens,
    TotalTokens,
    CacheReadTokens,
    CacheWriteTokens,
    CacheWrite1hTokens,
    ReasoningTokens,
    Cost,
    /// One sampling parameter, named by the end of its key. A span has many.
    Parameter,

    ToolName,
    ToolCallId,
    HandoffFrom,
    HandoffTo,
    HandoffValid,
    HandoffAttempt,

    BudgetUsd,
    BudgetTokens,
    BudgetHops,
    RunBudgetUsd,
    RunBudgetTokens,
    RunBudgetHops,
    AgentBudgetUsd,
    AgentBudgetTokens,
    AgentBudgetHops,
    StatedTokens,
    StatedCost,
    Complexity,
    ReplayOf,
    ScoreName,
    ScoreValue,
    ScoreLabel,

    /// This and all that follow are bodies. It is one that has no field of its own.
    Body,
    ErrorMessage,
    ScoreReason,
    /// A JSON object of sampling parameters.
    Parameters,
    Task,
    Goal,
    Decision,
    State,
    Payload,
    System,
    InputMessages,
    OutputMessages,
    OutputReasoning,
    OutputToolCalls,
    Input,
    Output,
    ToolDefinitions,

    /// This and all that follow are lists, flattened into many keys.
    InputList,
    OutputList,
    ToolList,
    DocumentList,
    SpanScoreList,
    RunScoreList,
    ThreadScoreList,
    OtherList,
}

impl Field {
    /// How many fields hold a single value.
    pub const SINGLE: usize = Self::InputList as usize;

    pub fn is_body(self) -> bool {
        self >= Self::Body
    }

    pub fn is_listed(self) -> bool {
        self >= Self::InputList || self == Self::Parameter
    }
}
