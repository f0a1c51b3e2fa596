"""Traces agents with OpenTelemetry, with handoffs that keep the trace and a brake for runaway runs.

hopscope.init()
with hopscope.run("research"), hopscope.agent("planner"):
    queue.put(hopscope.handoff(to="writer", goal=goal, payload=notes).to_json())

with hopscope.agent("writer", handoff=hopscope.Handoff.from_json(queue.get())):
    ...
"""

from ._carrier import bind, environ, inject, resume, trace_headers
from ._errors import (
    BrakeError,
    BrakeReason,
    HandoffError,
    HopscopeError,
    InvalidPayloadError,
    MalformedEnvelopeError,
    MissingContextError,
)
from ._frame import Budget
from ._handoff import Handoff, handoff
from ._ids import log_filter, trace_id, trace_metadata
from ._scope import Scope, agent, llm, run, step, tool
from ._setup import check_brake, flush, init
from ._span import Span, current, score

__all__ = [
    "BrakeError",
    "BrakeReason",
    "Budget",
    "Handoff",
    "HandoffError",
    "HopscopeError",
    "InvalidPayloadError",
    "MalformedEnvelopeError",
    "MissingContextError",
    "Scope",
    "Span",
    "agent",
    "bind",
    "check_brake",
    "current",
    "environ",
    "flush",
    "handoff",
    "init",
    "inject",
    "llm",
    "log_filter",
    "resume",
    "run",
    "score",
    "step",
    "tool",
    "trace_headers",
    "trace_id",
    "trace_metadata",
]
