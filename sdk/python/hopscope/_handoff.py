"""Passes work to another agent in an envelope that holds the trace."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from opentelemetry import context, trace
from opentelemetry.context import Context

from ._carrier import TRACE_CONTEXT
from ._errors import HandoffError, InvalidPayloadError, MalformedEnvelopeError, MissingContextError
from ._frame import Attempt, Budget, Frame, get_frame, is_count, set_frame
from ._json import to_json
from ._schema import validate
from ._setup import check_brake, state
from ._span import present, record_content, record_failure

T = TypeVar("T")

VERSION = 1
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


@dataclass(frozen=True, kw_only=True)
class Handoff:
    """Work on its way to an agent. `handoff` makes one, and `agent(name, handoff=...)` receives it."""

    traceparent: str
    tracestate: str | None = None
    sender: str | None = None
    to: str
    goal: str
    payload: Any = None
    """Plain JSON data. `validate` gives it a type."""
    hops: int = 1
    """The handoffs that led here, this one included."""
    attempt: int = 1
    budget: Budget = field(default_factory=Budget)
    """The run's."""
    thread: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.traceparent, str) and _TRACEPARENT.fullmatch(self.traceparent)):
            raise MissingContextError(f"the handoff to {self.to} has no valid traceparent: {self.traceparent!r:.80}")

    def to_json(self) -> str:
        head = {"version": VERSION, "traceparent": self.traceparent, "tracestate": self.tracestate}
        route = {"from": self.sender, "to": self.to, "goal": self.goal, "hops": self.hops, "attempt": self.attempt}
        run = {"budget": self.budget.limits() or None, "thread": self.thread}
        return to_json({**present({**head, **route, **run}), "payload": self.payload})

    @classmethod
    def from_json(cls, message: str | bytes) -> "Handoff":
        """Reads an envelope. One that is malformed or has no trace context is recorded, and raises `HandoffError`."""
        fields: dict[str, Any] = {}
        try:
            fields = _object(message)
            return _envelope(fields)
        except HandoffError as error:
            sender, to, thread = (v if isinstance(v := fields.get(k), str) else None for k in ("from", "to", "thread"))
            parent = context.get_current() if get_frame() else set_frame(Frame(thread=thread))
            _finish(_start(parent, sender, to or "unknown", 1), error)
            raise

    @overload
    def validate(self, schema: type[T]) -> T: ...
    @overload
    def validate(self, schema: Mapping[str, Any]) -> Any: ...
    def validate(self, schema: Any) -> Any:
        """The receiver's check: returns the payload, or records the handoff as invalid and raises."""
        try:
            return validate(to_json(self.payload), schema, self.to)
        except InvalidPayloadError as error:
            span = _start(self.context(), self.sender, self.to, self.attempt)
            _record_work(span, self.goal, self.payload)
            _finish(span, error)
            raise

    def context(self) -> Context:
        """The OpenTelemetry context in which the receiver starts."""
        carrier = present({"traceparent": self.traceparent, "tracestate": self.tracestate})
        frame = Frame(thread=self.thread, hops=self.hops, run_budget=self.budget)
        return set_frame(frame, TRACE_CONTEXT.extract(carrier, context.get_current()))


def handoff(
    *, to: str, goal: str, payload: object = None, schema: Any = None, retry_of: Handoff | None = None
) -> Handoff:
    """Records a handoff from the current agent and returns its envelope.

    `schema` is a JSON Schema, or a Pydantic model, dataclass or TypedDict. A payload that fails it raises
    `InvalidPayloadError`, and this agent's next handoff with the same `to` and `goal` counts as the repair.
    `retry_of` names an envelope that the receiver refused.
    """
    check_brake()
    in_run = get_frame() is not None or trace.get_current_span().get_span_context().is_valid
    frame = get_frame() or Frame()
    previous = frame.refused.pop((to, goal), None)
    if retry_of:
        previous = Attempt(retry_of.attempt, trace.get_current_span(retry_of.context()).get_span_context())
    attempt = previous.number + 1 if previous else 1

    span = _start(context.get_current(), frame.agent, to, attempt, previous)
    _record_work(span, goal, payload)
    try:
        if not in_run:
            raise MissingContextError(f"the handoff to {to} is outside any run: open a run, or resume its context")
        payload_json = _payload_json(payload, to)
        if schema is not None:
            validate(payload_json, schema, to)
    except Exception as error:
        frame.refused[to, goal] = Attempt(attempt, span.get_span_context())
        _finish(span, error)
        raise
    _finish(span, None)

    carrier: dict[str, str] = {}
    TRACE_CONTEXT.inject(carrier, trace.set_span_in_context(span))
    return Handoff(
        # With tracing switched off there are no ids, and the program must still work.
        traceparent=carrier.get("traceparent") or f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-00",
        tracestate=carrier.get("tracestate"),
        sender=frame.agent,
        to=to,
        goal=goal,
        payload=json.loads(payload_json),
        hops=frame.hops + 1,
        attempt=attempt,
        budget=frame.run_budget,
        thread=frame.thread,
    )


def _start(parent: Context, sender: str | None, to: str, attempt: int, previous: Attempt | None = None) -> trace.Span:
    attributes = present({"from": sender, "to": to, "attempt": attempt}, "hopscope.handoff.")
    links = [trace.Link(previous.span)] if previous else None
    return state.tracer.start_span(f"handoff {to}", parent, trace.SpanKind.PRODUCER, attributes, links)


def _record_work(span: trace.Span, goal: str, payload: object) -> None:
    record_content(span, "hopscope.handoff.goal", goal)
    record_content(span, "hopscope.handoff.payload", to_json(payload) if isinstance(payload, str) else payload)


def _finish(span: trace.Span, error: Exception | None) -> None:
    span.set_attribute("hopscope.handoff.valid", error is None)
    if error:
        record_failure(span, error)
    span.end()


def _payload_json(payload: object, to: str) -> str:
    try:
        return to_json(payload)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidPayloadError(f"the payload for {to} is not JSON: {error}") from error


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _object(message: str | bytes) -> dict[str, Any]:
    try:
        fields = json.loads(message, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise MalformedEnvelopeError(f"the envelope is not JSON: {error}") from error
    if not isinstance(fields, dict):
        raise MalformedEnvelopeError("the envelope is not a JSON object")
    return fields


def _envelope(fields: dict[str, Any]) -> Handoff:
    def read(name: str, kind: type, required: bool = False) -> Any:
        value = fields.get(name)
        if (value is None and not required) or (is_count(value) if kind is int else isinstance(value, kind)):
            return value
        raise MalformedEnvelopeError(f"the envelope's {name} is invalid: {value!r:.80}")

    if read("version", int, required=True) != VERSION:
        raise MalformedEnvelopeError(f"the envelope's version is {fields['version']}, and this SDK reads {VERSION}")
    limits = read("budget", dict) or {}
    try:
        budget = Budget(limits.get("usd"), limits.get("tokens"), limits.get("hops"))
    except ValueError as error:
        raise MalformedEnvelopeError(f"the envelope's {error}") from error
    return Handoff(
        traceparent=read("traceparent", str) or "",
        tracestate=read("tracestate", str),
        sender=read("from", str),
        to=read("to", str, required=True),
        goal=read("goal", str, required=True),
        payload=fields.get("payload"),
        hops=read("hops", int, required=True),
        attempt=read("attempt", int, required=True),
        budget=budget,
        thread=read("thread", str),
    )
