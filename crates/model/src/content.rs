//! All that was sent about one span, with its bodies in one shape whatever the dialect.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{SpanId, Timestamp, TraceId};

/// Values as sent. Integers keep all their digits, bytes are base64, and NaN and infinities are strings.
pub type Attributes = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SpanContent {
    #[schema(value_type = HashMap<String, Value>)]
    pub attributes: Attributes,
    #[schema(value_type = HashMap<String, Value>)]
    pub resource: Attributes,
    pub scope: String,
    /// The span's events, then its log records.
    pub events: Vec<Event>,
    pub links: Vec<Link>,
    pub dropped: Dropped,
    /// System instructions come first.
    pub input_messages: Vec<Message>,
    pub output_messages: Vec<Message>,
    /// Input that is not messages: a tool's arguments, a handoff's payload, a step's input.
    pub input: Option<String>,
    pub output: Option<String>,
    pub tool_definitions: Vec<ToolDefinition>,
    /// Sampling parameters, under OpenTelemetry's names: `temperature`, `top_p`, `max_tokens`.
    #[schema(value_type = HashMap<String, Value>)]
    pub parameters: Attributes,
    pub response_id: Option<String>,
    pub tool_call_id: Option<String>,
    /// A handoff's goal, in full.
    pub goal: Option<String>,
    /// In full. The API gives it in place of the span's shortened one.
    #[serde(skip)]
    pub decision: Option<String>,
    pub state: Option<String>,
    /// Bodies were removed by the project's policy.
    pub thinned: bool,
    pub redacted: bool,
    /// The sender cut a body short or dropped attributes.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub name: String,
    pub time: Timestamp,
    #[schema(value_type = HashMap<String, Value>)]
    pub attributes: Attributes,
    /// A log record's body.
    pub body: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Link {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    #[schema(value_type = HashMap<String, Value>)]
    pub attributes: Attributes,
}

/// What the sender's SDK left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Dropped {
    pub attributes: u32,
    pub events: u32,
    pub links: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    /// `system`, `user`, `assistant`, `tool`, or as sent.
    pub role: String,
    pub name: Option<String>,
    pub parts: Vec<MessagePart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MessagePart {
    Text {
        content: String,
    },
    Reasoning {
        content: String,
    },
    /// `arguments` is JSON text, as far as the model kept to that.
    ToolCall {
        id: Option<String>,
        name: String,
        arguments: String,
    },
    ToolResult {
        id: Option<String>,
        content: String,
    },
    /// `uri` is a `data:` URI for inline media.
    Media {
        mime_type: Option<String>,
        uri: String,
    },
    Other {
        value: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolDefinition {
    pub name: String,
    pub description: Option<String>,
    /// A JSON Schema.
    pub parameters: Option<Value>,
}
