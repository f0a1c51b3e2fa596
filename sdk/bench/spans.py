"""Makes tool spans with the bare OpenTelemetry SDK or with ours: spans.py bare|sdk|brake BATCHES."""

import json
import sys

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import hopscope

BATCH = 500


def bare(batches: int) -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("bench")
    with tracer.start_as_current_span("invoke_agent researcher"):
        for _ in range(batches):
            for page in range(BATCH):
                attributes = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": "search",
                    "gen_ai.tool.call.arguments": json.dumps({"query": "heat pumps", "page": page}),
                }
                with tracer.start_as_current_span("execute_tool search", attributes=attributes) as span:
                    span.set_attribute("gen_ai.tool.call.result", "three results")
            provider.force_flush()


def ours(batches: int, brake: bool) -> None:
    hopscope.init(brake=brake)
    with hopscope.run("bench", budget=hopscope.Budget(usd=1)), hopscope.agent("researcher"):
        for _ in range(batches):
            for page in range(BATCH):
                with hopscope.tool("search", arguments={"query": "heat pumps", "page": page}) as span:
                    span.output("three results")
            hopscope.flush(30)


if sys.argv[1] == "bare":
    bare(int(sys.argv[2]))
else:
    ours(int(sys.argv[2]), sys.argv[1] == "brake")
