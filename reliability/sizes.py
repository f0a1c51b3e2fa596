"""Requests, runs and crowds at and beyond the limits."""

import gzip
import shutil
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from load import SECOND, Ledger, Load, encode
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from subject import CannotRun, Figures, Reply, Subject, expect, wait_until
from workload import Workload

RUN = bytes(range(1, 17))


def calls(first: int, count: int) -> bytes:
    """Spans of one run, whose root is number 1."""
    template = Span(trace_id=RUN, name="chat", start_time_unix_nano=time.time_ns())
    usage = {"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 80}
    Workload.put(template, {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1", **usage})
    spans = []
    for number in range(first, first + count):
        span = Span(span_id=number.to_bytes(8), parent_span_id=(1).to_bytes(8) if number > 1 else b"")
        span.MergeFrom(template)
        span.start_time_unix_nano += number * SECOND // 10
        span.end_time_unix_nano = span.start_time_unix_nano + SECOND // 20
        spans.append(span)
    return encode(spans)


def memory_cap(home: Path, short: bool) -> Figures:
    """Whatever comes, the kernel's count of the server's peak memory stays under the cap."""
    request_mb, spans_per_run, cap_mb = (2, 2000, 300) if short else (64, 250_000, 3000)
    figures: Figures = {"cap, MB": cap_mb}
    with Subject(home, f"limits = {{request_mb = {request_mb}, spans_per_run = {spans_per_run}}}") as server:

        def record(what: str, began: float) -> None:
            figures[what] = f"{time.monotonic() - began:.2f} s, peak so far {server.peak_mb()} MB"
            expect(server.peak_mb() <= cap_mb, f"{what}: memory peaked at {server.peak_mb()} MB; before: {figures}")

        def refuse(what: str, body: bytes, headers: dict[str, str], status: int, words: str, copies: int = 1) -> None:
            began = time.monotonic()
            with ThreadPoolExecutor(copies) as pool:
                replies = list(pool.map(lambda _: server.export(body, headers), range(copies)))
            # Together they may also meet the limit on memory.
            named = [reply for reply in replies if copies == 1 or reply.status != 503]
            expect(all(it.status == status and words.encode() in it.body for it in named), f"{what} got {named[:2]}")
            record(what, began)

        bomb = gzip.compress(bytes(10 << 20)) * 1000
        refuse("a request over the limit", bytes((request_mb + 1) << 20), {}, 413, "limits.request_mb")
        for what, copies in [("gzip that expands to gigabytes", 1), ("32 of those at once", 32)]:
            refuse(what, bomb[: 1 << 20], {"Content-Encoding": "gzip"}, 413, "limits.request_mb", copies)
        value = '{"arrayValue":{"values":[' * 50_000 + "]}}" * 50_000
        span = f'{{"traceId":"{RUN.hex()}","spanId":"{"1" * 16}","attributes":[{{"key":"k","value":{value}}}]}}'
        nested = f'{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{span}]}}]}}]}}'.encode()
        refuse("50,000 levels of nesting", nested, {"Content-Type": "application/json"}, 200, "64 levels")
        tiny = encode([Span(trace_id=RUN, span_id=(1).to_bytes(8))] * 1000)
        tiny *= (request_mb << 20) // len(tiny)
        refuse("4 full requests of 30-byte spans", tiny, {}, 200, "limits.spans_per_run", 4)

        began, step = time.monotonic(), spans_per_run // 100
        for first in range(1, spans_per_run, step):
            expect(server.export(calls(first, step)) == Reply(200, None, b""), "a run within the limit was refused")
        server.wait_for_spans(spans_per_run)
        record(f"a run of {spans_per_run} spans", began)
        server.export(calls(spans_per_run + 1, 1))
        refuse("one span more", calls(spans_per_run + 2, 1), {}, 200, "limits.spans_per_run")

        began = time.monotonic()
        with ThreadPoolExecutor(32) as pool:
            statuses = Counter(pool.map(lambda _: server.call("GET", f"/api/runs/{RUN.hex()}").status, range(32)))
        expect(200 in statuses and set(statuses) <= {200, 503}, f"reads of the huge run got {statuses}")
        record(f"32 reads of it at once, {statuses[200]} answered", began)
        Ledger().deliver(server, Load(runs=1).take())
    return figures


def descriptors(home: Path, short: bool) -> Figures:
    """With few file descriptors, a crowd of silent connections is turned away and the store goes on working."""
    if not (prlimit := shutil.which("prlimit")):
        raise CannotRun("prlimit is not installed")
    load, ledger = Load(runs=4), Ledger()
    with Subject(home, wrapper=(prlimit, "--nofile=128")) as server, ExitStack() as crowd:
        regular = crowd.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
        regular.connect()
        silent = [crowd.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(400)]
        expect(b"limits.connections" in silent[-1].recv(1000), "the refusal does not name the limit")
        request = load.take()
        for project in ("default", "new"):
            headers = {"Content-Type": "application/x-protobuf", "X-Hopscope-Project": project}
            regular.request("POST", "/v1/traces", request, headers)
            reply = regular.getresponse()
            expect((reply.status, reply.read()) == (200, b""), f"ingest in a crowd gave {reply.status}")
        ledger.enter(request)
        crowd.close()

        def answers() -> bool:
            with suppress(OSError):
                return server.call("GET", "/healthz").status == 200
            return False

        wait_until("the crowd to be gone", answers)
        ledger.check(server)
        return {"descriptors": 128, "silent connections": len(silent), "refused": int(server.metric("refusals_total"))}
