"""OpenTelemetry's own Python exporters, over HTTP and gRPC."""

import logging
from urllib.error import HTTPError

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc import log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc_metrics
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import metric_exporter as http_metrics
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

EXPORTERS = {
    "traces": (http_traces.OTLPSpanExporter, grpc_traces.OTLPSpanExporter),
    "logs": (http_logs.OTLPLogExporter, grpc_logs.OTLPLogExporter),
    "metrics": (http_metrics.OTLPMetricExporter, grpc_metrics.OTLPMetricExporter),
}
COMPRESSIONS = {
    "http": Compression.NoCompression,
    "http gzip": Compression.Gzip,
    "http deflate": Compression.Deflate,
    "grpc": grpc.Compression.NoCompression,
    "grpc gzip": grpc.Compression.Gzip,
    "grpc deflate": grpc.Compression.Deflate,
}
every_transport = pytest.mark.parametrize("transport", COMPRESSIONS)


@pytest.fixture(autouse=True)
def log_every_failure(monkeypatch):
    """The gRPC exporter drops a message that it has logged lately."""
    monkeypatch.setattr(logging.getLogger("opentelemetry.exporter.otlp.proto.grpc.exporter"), "filters", [])


def exporter(server, transport, signal="traces", key=None):
    over_http, over_grpc = EXPORTERS[signal]
    options = {"compression": COMPRESSIONS[transport], "headers": key and {"authorization": f"Bearer {key}"}}
    if transport.startswith("grpc"):
        return over_grpc(endpoint=server.grpc_address, insecure=True, **options)
    return over_http(endpoint=f"{server.url}/v1/{signal}", **options)


def record_run(note="", during_call=lambda: None):
    """The call's span, then its agent's; and the run's path in the API."""
    memory, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    tracer = provider.get_tracer("tests")
    call = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "note": note,
    }
    with tracer.start_as_current_span("invoke_agent writer"), tracer.start_as_current_span("chat", attributes=call):
        during_call()
    spans = memory.get_finished_spans()
    return spans, f"/api/runs/{spans[0].context.trace_id:032x}"


def assert_is_absent(server, path):
    with pytest.raises(HTTPError, match="404"):
        server.api(path)


@every_transport
def test_a_run_arrives_whole(server, transport):
    # More than gRPC servers take by default.
    note = "热泵 " * 800_000
    spans, path = record_run(note)
    assert exporter(server, transport).export(spans) is SpanExportResult.SUCCESS
    assert [(agent["name"], agent["cost_usd"]) for agent in server.api(path)["agents"]] == [("writer", 0.0028)]
    is_intact = server.api(f"{path}/spans/{spans[0].context.span_id:016x}")["attributes"]["note"] == note
    assert is_intact


@every_transport
def test_a_prompt_in_a_log_record_joins_its_span(server, transport):
    provider = LoggerProvider()
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter(server, transport, "logs")))
    logger = provider.get_logger("tests")
    spans, path = record_run(
        during_call=lambda: logger.emit(event_name="gen_ai.user.message", body={"content": "Why?"})
    )
    provider.shutdown()
    exporter(server, transport).export(spans)
    [message] = server.api(f"{path}/spans/{spans[0].context.span_id:016x}")["input_messages"]
    assert (message["role"], message["parts"]) == ("user", [{"type": "text", "content": "Why?"}])


@every_transport
def test_metrics_are_acknowledged(server, transport):
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader])
    provider.get_meter("tests").create_counter("tokens").add(1)
    assert exporter(server, transport, "metrics").export(reader.get_metrics_data()) is MetricExportResult.SUCCESS


@every_transport
def test_an_oversized_request_is_refused(guarded, transport, caplog, monkeypatch):
    # Against the specification, the gRPC exporter retries this refusal until its time is up.
    monkeypatch.setattr("opentelemetry.exporter.otlp.proto.grpc.exporter._MAX_RETRYS", 1)
    spans, path = record_run("x" * 3_000_000)
    assert exporter(guarded, transport, key=guarded.key).export(spans) is SpanExportResult.FAILURE
    assert ("RESOURCE_EXHAUSTED" if transport.startswith("grpc") else "413") in caplog.text
    assert "retrying" not in caplog.text
    assert_is_absent(guarded, path)


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_only_a_key_that_may_send_does_and_into_its_own_project(guarded, transport, caplog):
    spans, path = record_run()
    refusals = [(None, "401", "UNAUTHENTICATED"), (guarded.make_key("read", "shop"), "403", "PERMISSION_DENIED")]
    for key, status, code in refusals:
        caplog.clear()
        assert exporter(guarded, transport, key=key).export(spans) is SpanExportResult.FAILURE
        assert (code if transport == "grpc" else status) in caplog.text
    key = guarded.make_key("ingest", "shop")
    assert exporter(guarded, transport, key=key).export(spans) is SpanExportResult.SUCCESS
    assert guarded.api(path, project="shop")["span_count"] == 2
    assert_is_absent(guarded, path)
