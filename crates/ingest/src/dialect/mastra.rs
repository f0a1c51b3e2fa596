//! Mastra's OpenTelemetry exporter.

use hopscope_model::SpanKind;

use super::{Dialect, EMPTY, Field};

pub const DIALECT: Dialect = Dialect {
    kinds: &[(
        "mastra.span.type",
        &[
            ("workflow_run", SpanKind::Workflow),
            ("agent_run", SpanKind::Agent),
            ("tool_call", SpanKind::Tool),
            ("mcp_tool_call", SpanKind::Tool),
        ],
    )],
    fields: &[
        (Field::Thread, &["mastra.metadata.threadId"]),
        (Field::User, &["mastra.metadata.resourceId"]),
        (Field::FirstTokenTime, &["mastra.completion_start_time"]),
        (
            Field::Input,
            &[
                "mastra.agent_run.input",
                "mastra.workflow_run.input",
                "mastra.workflow_step.input",
                "mastra.model_generation.input",
                "mastra.model_step.input",
            ],
        ),
        (
            Field::Output,
            &[
                "mastra.agent_run.output",
                "mastra.workflow_run.output",
                "mastra.workflow_step.output",
                "mastra.model_generation.output",
                "mastra.model_step.output",
            ],
        ),
    ],
    ..EMPTY
};
