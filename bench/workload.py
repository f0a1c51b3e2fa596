#!/usr/bin/env python3
"""Write a seeded multi-agent workload as OTLP protobuf requests, with its right answers.

    workload.py OUT --runs 2000 [--lean] [--seed 1]

OUT gets NNNNNN.traces.pb (512 spans each, in end-time order, so runs interleave and parents
follow their children) and truth.json. A run is a planner, one to four parallel researchers in a
tool loop that resends its growing history, a critic and a writer. A few runs carry one planted
fault each. Needs: pip install opentelemetry-proto numpy
"""

import argparse
import heapq
import itertools
import json
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

Json = dict[str, Any]

MS = 1_000_000
BATCH = 512
MODELS = {
    "planner": ("anthropic", "claude-haiku-4-5"),
    "researcher": ("openai", "gpt-4o-mini"),
    "critic": ("anthropic", "claude-haiku-4-5"),
    "writer": ("openai", "gpt-4.1"),
}
FAULTS = {"tool_error": 0.02, "loop": 0.005, "handoff_invalid": 0.005, "hop_gap": 0.005, "budget": 0.005}


class Prose:
    """Never-repeating Zipf-distributed words that compress about as well as English."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        syllables = [c + v for c in "tnshrdlcmwfgpb" for v in ("a", "e", "i", "o", "er", "in", "an")]
        lengths = [1] * 60 + [2] * 1500 + [3] * 8000 + [4] * 10000
        self.words = np.array(["".join(self.rng.choice(syllables, n)) for n in lengths], dtype=object)
        weights = 1 / np.arange(1, len(lengths) + 1) ** 1.05
        self.weights = weights / weights.sum()
        self.text, self.at = "", 0

    def take(self, size: int) -> str:
        if self.at + size > len(self.text):
            self.text, self.at = " ".join(self.rng.choice(self.words, 500_000, p=self.weights)), 0
        self.at += size
        return self.text[self.at - size : self.at].strip()


def message(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def output(reply: Json) -> str:
    return json.dumps([{**reply, "finish_reason": "stop"}])


class Workload:
    def __init__(self, seed: int, lean: bool) -> None:
        self.rng, self.prose, self.lean = random.Random(seed), Prose(seed), lean
        self.system = {agent: self.prose.take(1800) for agent in MODELS}
        self.usage: dict[str, Counter[str]] = defaultdict(Counter)
        self.faults: dict[str, list[str]] = {fault: [] for fault in FAULTS}
        self.pending: list[tuple[int, int, Span]] = []
        self.order = itertools.count()
        self.trace = b""

    def text(self, low: int, high: int) -> str:
        size = self.rng.randint(low, high)
        return " " * size if self.lean else self.prose.take(size)

    def took(self, median_ms: int) -> int:
        return int(self.rng.lognormvariate(0, 0.35) * median_ms * MS)

    def open(self, name: str, parent: Span | None, start: int, attrs: Json) -> Span:
        span = Span(
            trace_id=self.trace,
            span_id=self.rng.randbytes(8),
            name=name,
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=start,
        )
        if parent:
            span.parent_span_id = parent.span_id
        self.put(span, attrs)
        return span

    @staticmethod
    def put(span: Span, attrs: Json) -> None:
        field = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
        for key, value in attrs.items():
            target = span.attributes.add(key=key).value
            if isinstance(value, list):
                target.array_value.values.add(string_value=value[0])
            else:
                setattr(target, field[type(value)], value)

    def close(self, span: Span, end: int, error: str = "") -> int:
        span.end_time_unix_nano = end
        if error:
            span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=error))
        heapq.heappush(self.pending, (end, next(self.order), span))
        return end

    def chat(self, agent: str, parent: Span, at: int, history: list[Json], size: int) -> int:
        provider, model = MODELS[agent]
        reply = message("assistant", self.text(size // 2, size * 3 // 2))
        used = {
            "input_tokens": sum(len(m["parts"][0]["content"]) for m in history) // 4,
            "output_tokens": len(reply["parts"][0]["content"]) // 4,
        }
        self.usage[agent].update(used, llm_calls=1)
        span = self.open(
            f"chat {model}",
            parent,
            at,
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider,
                "gen_ai.request.model": model,
                "gen_ai.request.temperature": 0.2,
                "gen_ai.response.id": self.rng.randbytes(12).hex(),
                "gen_ai.response.finish_reasons": ["stop"],
                **{f"gen_ai.usage.{key}": count for key, count in used.items()},
            },
        )
        if not self.lean:
            self.put(span, {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": output(reply)})
        history.append(reply)
        return self.close(span, at + self.took(1000))

    def tool(self, parent: Span, at: int, history: list[Json], arguments: str, error: str) -> int:
        name = "search" if arguments else self.rng.choice(["search", "search", "fetch"])
        span = self.open(
            f"execute_tool {name}",
            parent,
            at,
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.id": "call_" + self.rng.randbytes(8).hex(),
                "gen_ai.tool.call.arguments": json.dumps({"query": arguments or self.prose.take(50)}),
            },
        )
        result = error or ("no results" if arguments else self.text(600, 4000))
        if not self.lean:
            self.put(span, {"gen_ai.tool.call.result": result})
        history.append(message("tool", result))
        return self.close(span, at + self.took(900), error)

    def agent(self, name: str, root: Span, at: int, brief: str, steps: int = 0, fault: str = "") -> tuple[int, str]:
        span = self.open(
            f"invoke_agent {name}", root, at, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        )
        history = [message("system", self.system[name]), message("user", brief)]
        stuck = self.prose.take(50) if fault == "loop" else ""
        for step in range(14 if stuck else steps):
            at = self.chat(name, span, at + 2 * MS, history, 200)
            at = self.tool(
                span, at + MS, history, stuck, "upstream timeout" if fault == "tool_error" and step == 0 else ""
            )
        at = self.chat(name, span, at + 2 * MS, history, 4000 if name == "writer" else 1200)
        answer = history[-1]["parts"][0]["content"]
        if not self.lean:
            self.put(
                span, {"gen_ai.input.messages": json.dumps(history[1:2]), "gen_ai.output.messages": output(history[-1])}
            )
        return self.close(span, at + MS), answer

    def handoff(self, root: Span, at: int, goal: str, error: str = "") -> int:
        span = self.open(
            "handoff critic to writer",
            root,
            at,
            {
                "hopscope.handoff.from": "critic",
                "hopscope.handoff.to": "writer",
                "hopscope.handoff.goal": goal,
                "hopscope.handoff.valid": not error,
            },
        )
        return self.close(span, at + 3 * MS, error)

    def run(self, at: int) -> None:
        self.trace = self.rng.randbytes(16)
        fault = self.rng.choices([*FAULTS, ""], [*FAULTS.values(), 1 - sum(FAULTS.values())])[0]
        if fault:
            self.faults[fault].append(self.trace.hex())
        query = self.prose.take(self.rng.randint(60, 200))
        root = self.open(
            "invoke_workflow research",
            None,
            at,
            {
                "gen_ai.operation.name": "invoke_workflow",
                "gen_ai.workflow.name": "research",
                "gen_ai.conversation.id": f"thread-{self.rng.randrange(10**6)}",
                "user.id": f"user-{self.rng.randrange(5000)}",
                "app.customer": f"customer-{self.rng.randrange(200)}",
                "gen_ai.input.messages": json.dumps([message("user", query)]),
                "hopscope.budget.tokens": 1000 if fault == "budget" else 1_000_000,
            },
        )
        at, plan = self.agent("planner", root, at + 5 * MS, query)
        found = [
            self.agent("researcher", root, at + 20 * MS, plan, self.rng.randint(1, 7), fault if n == 0 else "")
            for n in range(self.rng.randint(1, 4))
        ]
        notes = "\n".join(text for _, text in found)
        wait = 90_000 if fault == "hop_gap" else 15
        at, critique = self.agent("critic", root, max(end for end, _ in found) + wait * MS, notes)
        if fault == "handoff_invalid":
            at = self.handoff(root, at + MS, query, "missing required field: sources")
        at, answer = self.agent("writer", root, self.handoff(root, at + MS, query) + 10 * MS, f"{notes}\n{critique}")
        if not self.lean:
            self.put(root, {"gen_ai.output.messages": output(message("assistant", answer))})
        self.close(root, at + 2 * MS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lean", action="store_true", help="leave out prompts and results")
    parser.add_argument(
        "--every", type=float, default=1.0, help="seconds between run starts; the last starts 10 minutes ago"
    )
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    work, totals = Workload(args.seed, args.lean), Counter(runs=args.runs)
    ready: list[Span] = []

    def flush() -> None:
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "research-app"
        resource.scope_spans.add().spans.extend(ready)
        size = (args.out / f"{totals['requests']:06}.traces.pb").write_bytes(request.SerializeToString())
        totals.update(requests=1, spans=len(ready), bytes=size)
        ready.clear()

    def release(before: float) -> None:
        while work.pending and work.pending[0][0] < before:
            ready.append(heapq.heappop(work.pending)[2])
            if len(ready) == BATCH:
                flush()

    first = time.time() - 600 - args.runs * args.every
    for n in range(args.runs):
        start = int((first + n * args.every) * 1e9)
        release(start)
        work.run(start)
    release(float("inf"))
    if ready:
        flush()
    usage = sum(work.usage.values(), Counter())
    (args.out / "truth.json").write_text(
        json.dumps({**totals, **usage, "agents": work.usage, "faults": work.faults}, indent=1)
    )
    print(dict(totals))


if __name__ == "__main__":
    main()
