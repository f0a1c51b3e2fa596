"""Carries the context by hand where nothing else does: queues, threads, HTTP, subprocesses and MCP."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast
from urllib.parse import parse_qsl, urlencode

from opentelemetry import context
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._frame import AGENT_BUDGET, AGENT_NAME, RUN_BUDGET, THREAD, Budget, Frame, get_frame, is_count, set_frame

P = ParamSpec("P")
R = TypeVar("R")

TRACE_CONTEXT = TraceContextTextMapPropagator()
_BAGGAGE = W3CBaggagePropagator()
_SCOPE = "hopscope-scope"
_VARIABLES = {key: key.upper().replace("-", "_") for key in ("traceparent", "tracestate", "baggage", _SCOPE)}


def trace_headers() -> dict[str, str]:
    """Only `traceparent` and `tracestate`: the headers for a model request, or any other third party."""
    carrier: dict[str, str] = {}
    TRACE_CONTEXT.inject(carrier)
    return carrier


def inject() -> dict[str, str]:
    """The context, with the agent's name and budgets, for HTTP headers, a queue's message or MCP's `_meta`."""
    carrier = trace_headers()
    _BAGGAGE.inject(carrier)
    if frame := get_frame():
        carrier[_SCOPE] = urlencode({**frame.attributes, "hops": frame.hops})
    return carrier


def environ() -> dict[str, str]:
    """The environment for a subprocess: this one's, with `TRACEPARENT` and the rest of the context."""
    kept = {name: value for name, value in os.environ.items() if name not in _VARIABLES.values()}
    return kept | {_VARIABLES[key]: value for key, value in inject().items()}


@contextmanager
def resume(carrier: Mapping[str, Any] | None) -> Iterator[None]:
    """Continues the trace in `carrier`: headers, a message, `_meta` or `os.environ`. Without one, nothing changes."""
    found = {
        key.lower().replace("_", "-"): value.decode(errors="replace") if isinstance(value, bytes) else value
        for key, value in (carrier or {}).items()
        if isinstance(value, str | bytes)
    }
    remote = TRACE_CONTEXT.extract(found, Context())
    with attached(set_frame(_frame(found.get(_SCOPE, "")), _BAGGAGE.extract(found, remote)) if remote else None):
        yield


def bind(function: Callable[P, R]) -> Callable[P, R]:
    """Makes `function` run in the present context, on whichever thread or task calls it later."""
    captured = context.get_current()

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with attached(captured):
            return function(*args, **kwargs)

    @functools.wraps(function)
    async def call_async(*args: P.args, **kwargs: P.kwargs) -> Any:
        with attached(captured):
            return await cast(Any, function(*args, **kwargs))

    return cast(Callable[P, R], call_async) if inspect.iscoroutinefunction(function) else call


@contextmanager
def attached(target: Context | None) -> Iterator[None]:
    token = context.attach(context.get_current() if target is None else target)
    try:
        yield
    finally:
        context.detach(token)


def _frame(encoded: str) -> Frame:
    """A carrier comes from outside, so a value that makes no sense is left out."""
    fields = dict(parse_qsl(encoded))

    def count(key: str) -> int | None:
        text = fields.get(key, "")
        return int(text) if text.isdecimal() and len(text) <= 16 and is_count(int(text)) else None

    def budget(prefix: str) -> Budget:
        tokens, hops = count(prefix + "tokens"), count(prefix + "hops")
        try:
            return Budget(float(fields[prefix + "usd"]), tokens, hops)
        except (KeyError, ValueError):
            return Budget(None, tokens, hops)

    return Frame(
        fields.get(AGENT_NAME), fields.get(THREAD), count("hops") or 0, budget(RUN_BUDGET), budget(AGENT_BUDGET)
    )
