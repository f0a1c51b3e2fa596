"""Endless distinct requests, and the ledger of what a server has acknowledged."""

import random
import threading
import time
from collections import Counter

from copies import Template
from inputs import request_of, spans_of
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from subject import Subject, expect, wait_until
from workload import Workload

SECOND = 1_000_000_000
PROMPT = "gen_ai.input.messages"
# Copies repeat response ids, so they are set apart in time, where they cannot be taken for each other's twins.
COPIES_APART = 600 * SECOND


def encode(spans: list[Span]) -> bytes:
    return request_of(spans).SerializeToString()


class Load:
    """Copy after copy of some interleaved runs of the benchmark's workload. Any thread may take the next request."""

    def __init__(self, runs: int, spans_per_request: int | None = None, lean: bool = False) -> None:
        workload = Workload(seed=1, lean=lean)
        for run in range(runs):
            workload.run(time.time_ns() - COPIES_APART + run * SECOND // 10)
        spans = [span for _, _, span in sorted(workload.pending)]
        size = spans_per_request or len(spans)
        self.templates = [Template(encode(spans[at : at + size])) for at in range(0, len(spans), size)]
        self.runs, self.spans, self.taken = runs, len(spans), 0
        self.turn = threading.Lock()

    def take(self) -> bytes:
        with self.turn:
            copy, index = divmod(self.taken, len(self.templates))
            self.taken += 1
        return self.templates[index].copy(copy, copy * COPIES_APART)

    def rest_of_copy(self) -> list[bytes]:
        return [self.take() for _ in range(-self.taken % len(self.templates))]


class Ledger:
    """Only what got a 200 is entered, and that is never sent again."""

    def __init__(self) -> None:
        self.spans: Counter[str] = Counter()
        self.input_tokens = 0
        self.prompts: dict[str, str] = {}
        self.random = random.Random(1)
        self.turn = threading.Lock()

    def deliver(self, server: Subject, request: bytes) -> None:
        reply = server.export(request)
        expect((reply.status, reply.body) == (200, b""), f"a request got {reply}")
        self.enter(request)

    def enter(self, request: bytes) -> None:
        spans = list(spans_of(request))
        attributes = [(span, attribute) for span in spans for attribute in span.attributes]
        with self.turn:
            self.spans.update(span.trace_id.hex() for span in spans)
            self.input_tokens += sum(it.value.int_value for _, it in attributes if it.key.endswith("input_tokens"))
            prompts = [(span, it) for span, it in attributes if it.key == PROMPT]
            for span, prompt in self.random.sample(prompts, min(1, len(prompts))):
                self.prompts[f"/api/runs/{span.trace_id.hex()}/spans/{span.span_id.hex()}"] = prompt.value.string_value

    def check(self, server: Subject) -> None:
        """Each run has exactly its spans, tokens add up, and a prompt from each request comes back as it was sent."""
        for path, prompt in self.prompts.items():
            expect(server.get(path)["attributes"].get(PROMPT) == prompt, f"the prompt of {path} is not what was sent")
        server.wait_for_spans(self.spans.total())
        wait_until("every run to settle", lambda: not server.get("/api/runs", "is:open")["runs"])
        listed, cursor = Counter[str](), ""
        while cursor is not None:
            page = server.get(f"/api/runs?limit=1000&cursor={cursor}")
            for run in page["runs"]:
                listed[run["trace_id"]] += run["span_count"]
            cursor = page["next_cursor"]
        expect(listed == self.spans, f"lost: {self.spans - listed}; doubled: {listed - self.spans}")
        tokens = server.get("/api/stats")["usage"]["input_tokens"]
        expect(tokens == self.input_tokens, f"{tokens} input tokens are counted, and {self.input_tokens} were sent")
