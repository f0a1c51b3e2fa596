"""Ingest of other wire formats, dialects, batch sizes and odd runs, per byte, against plain protobuf."""

import base64
import gzip
import json
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
from google.protobuf.json_format import MessageToDict
from inputs import request_of, spans_in, workload
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from products import HOPSCOPE, PORT, Json, call, fetch
from send import send
from server import MB, fresh
from timing import median_ms, print_table
from workload import Prose, Workload, message

RUNS = 1000
GRPC_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
SECOND = 10**9


@dataclass
class Shape:
    requests: list[bytes]
    spans: int
    headers: dict[str, str] = field(default_factory=dict)
    connections: int = 4
    over_grpc: bool = False
    # Whether its runs have roots, and so finish within seconds.
    finishes: bool = True
    plain_bytes: int = 0


def batched(spans: Iterable[Span], size: int = 512) -> Shape:
    requests, batch, count = [], [], 0
    for span in spans:
        batch.append(span)
        count += 1
        if len(batch) == size:
            requests.append(request_of(batch).SerializeToString())
            batch.clear()
    return Shape(requests + [request_of(batch).SerializeToString()] * bool(batch), count)


def recorded() -> Iterator[Span]:
    return spans_in(workload(RUNS).files)


def gzipped() -> Shape:
    plain = batched(recorded())
    packed = [gzip.compress(request, 6) for request in plain.requests]
    return Shape(packed, plain.spans, {"Content-Encoding": "gzip"}, plain_bytes=sum(map(len, plain.requests)))


def as_json() -> Shape:
    load, requests = workload(RUNS), []
    for file in load.files:
        request = MessageToDict(request_of(list(spans_in([file]))), use_integers_for_enums=True)
        for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            span |= {
                key: base64.b64decode(span[key]).hex() for key in ("traceId", "spanId", "parentSpanId") if key in span
            }
        requests.append(json.dumps(request, separators=(",", ":")).encode())
    return Shape(requests, load.spans, {"Content-Type": "application/json"})


def flattened(span: Span) -> Span:
    """A model call as OpenInference writes it."""
    values = {attribute.key: attribute.value for attribute in span.attributes}
    if "gen_ai.usage.input_tokens" not in values:
        return span
    flat: Json = {
        "openinference.span.kind": "LLM",
        "llm.model_name": values["gen_ai.request.model"].string_value,
        "llm.token_count.prompt": values["gen_ai.usage.input_tokens"].int_value,
        "llm.token_count.completion": values["gen_ai.usage.output_tokens"].int_value,
    }
    for side in ("input", "output"):
        for index, turn in enumerate(json.loads(values[f"gen_ai.{side}.messages"].string_value)):
            prefix = f"llm.{side}_messages.{index}.message"
            flat |= {f"{prefix}.role": turn["role"], f"{prefix}.content": turn["parts"][0]["content"]}
    del span.attributes[:]
    Workload.put(span, flat)
    return span


def made(run: int, number: int, parent: int, attributes: Json, seconds: int = 1) -> Span:
    start = time.time_ns() // (3600 * SECOND) * 3600 * SECOND - 86400 * SECOND + (run + number) * SECOND // 20
    span = Span(trace_id=random.Random(run).randbytes(16), span_id=number.to_bytes(8), name="work")
    span.parent_span_id = parent.to_bytes(8) if parent else b""
    span.start_time_unix_nano, span.end_time_unix_nano = start, start + seconds * SECOND
    Workload.put(span, attributes)
    return span


def chat(prompt: Json | None = None) -> Json:
    usage = {"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 80}
    content = {"gen_ai.input.messages": json.dumps([prompt])} if prompt else {}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1", **usage, **content}


def huge_run() -> Shape:
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "crawler"}
    calls = (made(0, number, 1, chat()) for number in range(2, 100_001))
    shape = batched([*calls, made(0, 1, 0, agent, 6000)], 64)
    shape.connections = 1
    return shape


def large_prompts() -> Shape:
    prose = Prose(2)
    return batched((made(run, 1, 0, chat(message("user", prose.take(2_000_000)))) for run in range(100)), 4)


def images() -> Shape:
    def picture(run: int) -> Json:
        content = base64.b64encode(random.Random(run).randbytes(750_000)).decode()
        return {"role": "user", "parts": [{"type": "blob", "mime_type": "image/png", "content": content}]}

    return batched((made(run, 1, 0, chat(picture(run))) for run in range(200)), 8)


def with_changes(shape: Shape, **changes: object) -> Shape:
    vars(shape).update(changes)
    return shape


SHAPES: dict[str, Callable[[], Shape]] = {
    "Protobuf, 512 spans a request": lambda: batched(recorded()),
    "gRPC": lambda: with_changes(batched(recorded()), over_grpc=True),
    "gzip": gzipped,
    "JSON": as_json,
    "Flattened OpenInference messages": lambda: batched(map(flattened, recorded())),
    "One span a request, 200 connections": lambda: with_changes(batched(recorded(), 1), connections=200),
    "2 MB prompts": large_prompts,
    "1 MB images": images,
    "One run of 100,000 spans, 64 a request": huge_run,
    "50,000 open runs": lambda: with_changes(batched(made(run, 2, 1, chat()) for run in range(50_000)), finishes=False),
    "A million users, a run each": lambda: batched(
        made(run, 1, 0, chat() | {"user.id": f"user-{run}"}) for run in range(1_000_000)
    ),
}


def deliver(shape: Shape) -> None:
    if not shape.over_grpc:
        send(shape.requests, PORT, shape.connections, shape.headers)
        return
    with grpc.insecure_channel("127.0.0.1:4317") as channel, ThreadPoolExecutor(shape.connections) as pool:
        list(pool.map(channel.unary_unary(GRPC_EXPORT), shape.requests))


def measure(shape: Shape) -> Json:
    megabytes = (shape.plain_bytes or sum(map(len, shape.requests))) / MB
    with fresh(HOPSCOPE) as server:
        server.wait(server.is_quiet)
        cpu, began = server.cpu_s(), time.monotonic()
        deliver(shape)
        server.wait(lambda: HOPSCOPE.span_count() >= shape.spans, poll_s=0.05)
        seconds = time.monotonic() - began
        if shape.finishes:
            server.wait_until_finished(shape.spans)
        cpu = server.cpu_s() - cpu
        if call("/api/stats")["spans"] != shape.spans:
            raise AssertionError("the spans stored are not those sent")
        return costs(megabytes, shape.spans, seconds, cpu) | {
            "list (ms)": median_ms(HOPSCOPE.newest, 3),
            "open (ms)": median_ms(lambda: fetch("/api/runs/last"), 3),
            "peak MB": server.high_water_mb(),
        }


def http_alone(shape: Shape) -> Json:
    """Requests for metrics are read, answered and dropped."""
    megabytes = sum(map(len, shape.requests)) / MB
    with fresh(HOPSCOPE) as server:
        server.wait(server.is_quiet)
        before = server.cpu_s()
        seconds = send(shape.requests, PORT, shape.connections, signal="metrics")
        return costs(megabytes, shape.spans, seconds, server.cpu_s() - before)


def costs(megabytes: float, spans: int, seconds: float, cpu_s: float) -> Json:
    return {
        "MB": megabytes,
        "spans a second": spans / seconds,
        "CPU ms per MB": 1000 * cpu_s / megabytes,
        "CPU µs per span": 1e6 * cpu_s / spans,
    }


def run() -> None:
    rows = {}
    for name, make in SHAPES.items():
        shape = make()
        rows[name] = measure(shape)
        if len(shape.requests) == shape.spans:
            rows["… of which HTTP alone"] = http_alone(shape)
        print(f"measured: {name}", file=sys.stderr)
    print_table("Shape", rows)
