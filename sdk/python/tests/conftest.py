import json
import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import hopscope

VECTORS = json.loads((Path(__file__).parents[2] / "vectors.json").read_text(encoding="utf-8"))


class Collector(ThreadingHTTPServer):
    """Takes OTLP, and stops a run once it has been sent a span named `execute_tool stuck`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.requests = [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
        self.server.spans += [s for r in request.resource_spans for scope in r.scope_spans for s in scope.spans]
        self.answer(b"")

    def do_GET(self):
        stop = any(s.name == "execute_tool stuck" and s.trace_id.hex() in self.path for s in self.server.spans)
        reasons = [{"kind": "loop", "agent": "researcher", "message": "it repeats itself"}] if stop else []
        self.answer(json.dumps({"stop": stop, "reasons": reasons}).encode())

    def answer(self, body):
        self.server.requests.append((self.path, self.headers))
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="session")
def exporter():
    """The SDK joins a provider that was there first."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    hopscope.init(Collector().url, brake=True)
    return exporter


@pytest.fixture
def spans(exporter):
    """Returns the spans of a name that this test has ended."""
    exporter.clear()
    return lambda name: [span for span in exporter.get_finished_spans() if span.name == name]


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector
        collector.shutdown()


def python(code, env=None, **variables):
    """Runs a program of its own, since set-up happens once in a process."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("HOPSCOPE_", "OTEL_"))}
    command = [sys.executable, "-c", "import hopscope\n" + textwrap.dedent(code)]
    return subprocess.run(command, env={**(env or clean), **variables}, capture_output=True, text=True, timeout=60)
