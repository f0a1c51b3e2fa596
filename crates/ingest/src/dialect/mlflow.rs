//! MLflow Tracing, which encodes every value as JSON, strings too.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field, Reading, response};
use crate::json::Json;

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "mlflow.spanType",
        &[
            ("WORKFLOW", SpanKind::Workflow),
            ("AGENT", SpanKind::Agent),
            ("LLM", SpanKind::Llm),
            ("CHAT_MODEL", SpanKind::Llm),
            ("TOOL", SpanKind::Tool),
            ("RETRIEVER", SpanKind::Retriever),
            ("RERANKER", SpanKind::Retriever),
            ("EMBEDDING", SpanKind::Embedding),
            ("GUARDRAIL", SpanKind::Guardrail),
        ],
    )],
    fields: &[
        (Field::ResponseModel, &["mlflow.llm.model"]),
        (Field::Provider, &["mlflow.llm.provider"]),
        (Field::Input, &["mlflow.spanInputs"]),
        (Field::Output, &["mlflow.spanOutputs"]),
        (Field::ToolDefinitions, &["mlflow.chat.tools"]),
        (
            Field::Other,
            &["mlflow.chat.tokenUsage", "mlflow.llm.cost", "mlflow.message.format", "mlflow.traceRequestId"],
        ),
    ],
    quirks,
    ..EMPTY
};

fn quirks(reading: &mut Reading) {
    reading.name_agent_after_span();
    for field in [Field::ResponseModel, Field::Provider, Field::Thread, Field::User, Field::Input, Field::Output] {
        let decoded = reading.text(field).and_then(|text| Some(Json::new(&text).string()?.into_owned()));
        reading.set(field, decoded);
    }
    if let Some(usage) = reading.record.text("mlflow.chat.tokenUsage") {
        response::fill_usage(reading, Json::new(&usage));
        // The keys are Anthropic's, but MLflow has added the cache to the input.
        reading.cache_apart = false;
    }
    if let Some(cost) = reading.record.text("mlflow.llm.cost") {
        reading.fill(Field::Cost, Json::new(&cost).get("total_cost"));
    }
}
