"""Connects the process to a server."""

import logging
import os
import threading
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from ._brake import Brake
from ._processor import FLUSH_TIMEOUT, Processor

DEFAULT_URL = "http://127.0.0.1:4318"
TRACES_PATH = "/v1/traces"
EXPORT_DELAY_MS = 500  # OpenTelemetry's 5 s is too slow for watching a run


@dataclass
class State:
    tracer: trace.Tracer = field(default_factory=lambda: trace.get_tracer("hopscope"))
    processor: Processor | None = None
    content: bool = True


state = State()
_lock = threading.Lock()


def init(
    url: str | None = None,
    *,
    key: str | None = None,
    project: str | None = None,
    service: str | None = None,
    brake: bool = False,
    content: bool = True,
    provider: TracerProvider | None = None,
) -> None:
    """Sends this process's spans to Hopscope, and flushes them at exit. Only the first call has an effect.

    It joins `provider`, else the global tracer provider; if there is none it installs one, named `service`.
    With `brake`, the next step of a run raises `BrakeError` once the server reports a loop or a spent budget.
    Without `content`, the SDK records no input, output, state, goal or payload.
    """
    with _lock:
        if state.processor:
            logging.getLogger("hopscope").warning("init has been called before, so this call has no effect")
            return
        endpoint, headers = traces_endpoint(url), _headers(key, project)
        delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else EXPORT_DELAY_MS
        batch = BatchSpanProcessor(OTLPSpanExporter(endpoint=endpoint, headers=headers), schedule_delay_millis=delay)
        watcher = Brake(endpoint.removesuffix(TRACES_PATH), headers, batch.force_flush) if brake else None
        provider = provider or _global_provider(service)
        state.processor = Processor(batch, watcher)
        provider.add_span_processor(state.processor)
        state.tracer = provider.get_tracer("hopscope")
        state.content = content


def flush(timeout: float = FLUSH_TIMEOUT) -> bool:
    """Sends the spans that have ended. False if that took more than `timeout` seconds."""
    return state.processor is None or state.processor.force_flush(int(timeout * 1000))


def check_brake(context: Context | None = None) -> None:
    """Raises `BrakeError` if the run has been stopped. Every scope does this; call it in a framework's own loop."""
    if state.processor and state.processor.brake:
        state.processor.brake.check(trace.get_current_span(context).get_span_context().trace_id)


def traces_endpoint(url: str | None) -> str:
    base = url or os.environ.get("HOPSCOPE_URL")
    exact = None if base else os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    base = base or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or DEFAULT_URL
    endpoint = exact or base.rstrip("/") + TRACES_PATH
    if urlsplit(endpoint).scheme not in ("http", "https"):
        raise ValueError(f"the server's URL must start with http:// or https://, not {exact or base!r}")
    return endpoint


def _headers(key: str | None, project: str | None) -> dict[str, str]:
    headers = {}
    if key := key or os.environ.get("HOPSCOPE_KEY"):
        headers["authorization"] = f"Bearer {key.strip()}"
    if project := project or os.environ.get("HOPSCOPE_PROJECT"):
        headers["x-hopscope-project"] = project
    return headers


def _global_provider(service: str | None) -> TracerProvider:
    existing = trace.get_tracer_provider()
    # Some vendors wrap the SDK's provider and pass this method on.
    if hasattr(existing, "add_span_processor"):
        return existing  # type: ignore[return-value]
    provider = TracerProvider(resource=Resource.create({"service.name": service} if service else None))
    trace.set_tracer_provider(provider)
    return provider
