"""The run's id, for joining it with logs and with a provider's records."""

import logging

from opentelemetry import trace


def trace_id() -> str | None:
    """The current run's id."""
    return trace_metadata().get("trace_id")


def trace_metadata() -> dict[str, str]:
    """`trace_id` and `span_id`, for a model request's metadata or a structured log. Empty outside a run."""
    ids = trace.get_current_span().get_span_context()
    if not ids.is_valid:
        return {}
    return {"trace_id": trace.format_trace_id(ids.trace_id), "span_id": trace.format_span_id(ids.span_id)}


def log_filter(record: logging.LogRecord) -> bool:
    """Add it to a handler, and `%(trace_id)s` and `%(span_id)s` work in its format. They are `-` outside a run."""
    ids = trace_metadata()
    for name in ("trace_id", "span_id"):
        vars(record).setdefault(name, ids.get(name, "-"))
    return True
