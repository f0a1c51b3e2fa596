"""Workloads on disk, and what is known about them."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from products import HOPSCOPE, Json, call
from send import requests_in
from server import WORK

FINDINGS = ("loop", "budget", "handoff_invalid", "hop_gap")


@dataclass
class Workload:
    folder: Path
    files: list[Path]
    truth: Json

    @property
    def spans(self) -> int:
        return int(self.truth["spans"])

    def middle_run(self) -> tuple[str, str]:
        """The id of a finished run, and a phrase from its user's question."""
        root = next(span for span in spans_in(self.files[len(self.files) // 2 :]) if not span.parent_span_id)
        messages = next(a.value.string_value for a in root.attributes if a.key == "gen_ai.input.messages")
        return root.trace_id.hex(), " ".join(json.loads(messages)[0]["parts"][0]["content"].split()[2:8])

    def check_hopscope(self) -> None:
        """Every count, per agent too, and exactly the runs with each finding."""

        def counts(figures: Json) -> list[int]:
            usage = figures.get("usage", figures)
            return [figures["llm_calls"], usage["input_tokens"], usage["output_tokens"]]

        stats, truth = call("/api/stats"), self.truth
        found = [stats["runs"], stats["spans"], counts(stats), {a["name"]: counts(a) for a in stats["agents"]}]
        right = [truth["runs"], truth["spans"], counts(truth), {n: counts(a) for n, a in truth["agents"].items()}]
        for kind in (*FINDINGS, "broken_trace"):
            found.append(sorted(run["trace_id"] for run in HOPSCOPE.runs(f"finding:{kind}", 1000)["runs"]))
            right.append(sorted(truth["faults"].get(kind, [])))
        if found != right:
            raise AssertionError(f"Hopscope's answers differ from truth.json: {found} != {right}")


def workload(runs: int, lean: bool = False, every: float = 1.0, seed: int = 1) -> Workload:
    """Generated when missing or a day old, since its times count back from its making."""
    folder = WORK / f"runs-{runs}-{'lean' if lean else 'full'}-every-{every:g}-seed-{seed}"
    truth = folder / "truth.json"
    if not truth.exists() or time.time() - truth.stat().st_mtime > 86400:
        options = ["--runs", str(runs), "--every", str(every), "--seed", str(seed), *(["--lean"] if lean else [])]
        script = Path(__file__).with_name("workload.py")
        subprocess.run([sys.executable, script, folder, *options], check=True, stdout=subprocess.DEVNULL)
    return Workload(folder, requests_in(folder), json.loads(truth.read_text()))


def spans_of(body: bytes) -> Iterator[Span]:
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scope in resource.scope_spans:
            yield from scope.spans


def spans_in(files: list[Path]) -> Iterator[Span]:
    for file in files:
        yield from spans_of(file.read_bytes())


def request_of(spans: list[Span]) -> ExportTraceServiceRequest:
    request = ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.extend(spans)
    return request
