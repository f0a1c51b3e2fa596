"""The handle that a scope yields, for recording what happened in it."""

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import StatusCode

from ._json import to_text
from ._setup import state

_KEY = context.create_key("hopscope-span")
_BODY_KEYS = {
    "tool": ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    "step": ("input.value", "output.value"),
}
_MESSAGE_KEYS = ("gen_ai.input.messages", "gen_ai.output.messages")


class Span:
    def __init__(self, otel: trace.Span, kind: str) -> None:
        self.otel = otel
        """The OpenTelemetry span underneath."""
        self.has_output = False
        self._kind = kind

    @property
    def trace_id(self) -> str:
        """The run's id."""
        return trace.format_trace_id(self.otel.get_span_context().trace_id)

    def input(self, value: object) -> None:
        """What it was given: for a model call, a prompt or a list of messages."""
        self._body(0, "user", value)

    def output(self, value: object) -> None:
        """What it produced."""
        self.has_output = True
        self._body(1, "assistant", value)

    def decide(self, decision: str) -> None:
        """Why an orchestrator routed as it did."""
        self.otel.set_attribute("hopscope.decision", decision)

    def state(self, value: object) -> None:
        """An orchestrator's intermediate state."""
        record_content(self.otel, "hopscope.state", value)

    def response(self, *, model: str | None = None, id: str | None = None, finish_reason: str | None = None) -> None:
        """What the provider said of its answer. The id lets the server count a call once if it is traced twice."""
        reasons = finish_reason and [finish_reason]
        self._set("gen_ai.response.", {"model": model, "id": id, "finish_reasons": reasons})

    def usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """A model call's tokens. Input includes cache reads and writes; output includes reasoning."""
        counts = {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read.input_tokens": cache_read_tokens,
            "cache_write.input_tokens": cache_write_tokens,
            "reasoning.output_tokens": reasoning_tokens,
        }
        self._set("gen_ai.usage.", counts)

    def score(self, name: str, value: float | str, reason: str | None = None) -> None:
        """Scores this span with a number or a label."""
        result = ("score.label", value) if isinstance(value, str) else ("score.value", float(value))
        fields = dict([("name", name), result, ("explanation", reason)])
        self.otel.add_event("gen_ai.evaluation.result", present(fields, "gen_ai.evaluation."))

    def _set(self, prefix: str, values: Mapping[str, Any]) -> None:
        self.otel.set_attributes(present(values, prefix))

    def _body(self, side: int, role: str, value: object) -> None:
        if not (state.content and self.otel.is_recording()):
            return
        if keys := _BODY_KEYS.get(self._kind):
            record_content(self.otel, keys[side], value)
        elif self._kind == "llm" and isinstance(value, Sequence) and not isinstance(value, str):
            record_content(self.otel, _MESSAGE_KEYS[side], [_standard(message) for message in value])
        else:
            record_content(self.otel, _MESSAGE_KEYS[side], [_text_message(role, to_text(value))])


def current() -> Span:
    """The innermost scope, for use inside a decorated function; outside every scope, the active span."""
    span = context.get_value(_KEY)
    return span if isinstance(span, Span) else Span(trace.get_current_span(), "step")


def score(name: str, value: float | str, reason: str | None = None) -> None:
    """Scores the innermost scope with a number or a label."""
    current().score(name, value, reason)


def set_current(span: Span, parent: Context) -> Context:
    return context.set_value(_KEY, span, trace.set_span_in_context(span.otel, parent))


def record_content(span: trace.Span, key: str, value: object) -> None:
    if state.content and span.is_recording():
        span.set_attribute(key, to_text(value))


def record_failure(span: trace.Span, error: BaseException) -> None:
    span.record_exception(error)
    span.set_attribute("error.type", type(error).__name__)
    span.set_status(StatusCode.ERROR, str(error) or type(error).__name__)


def present(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    return {prefix + key: value for key, value in values.items() if value is not None}


def _text_message(role: object, text: str) -> object:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _standard(message: object) -> object:
    """Plain text takes the standard form. The server reads richer messages in their provider's own."""
    if isinstance(message, Mapping) and message.keys() == {"role", "content"} and isinstance(message["content"], str):
        return _text_message(message["role"], message["content"])
    return message
