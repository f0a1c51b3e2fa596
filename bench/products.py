"""How to start each product, and how to ask it the same four questions."""

import http.client
import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

PORT = 4318
LIMIT_S = 1800
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
BINARY = Path(os.environ.get("HOPSCOPE_BIN", Path(__file__).parents[1] / "target/release/hopscope")).absolute()

Json = dict[str, Any]


def fetch(path: str, body: object = None, method: str = "") -> bytes:
    """A body is sent as JSON, unless it is bytes."""
    sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=LIMIT_S)
    connection.request(method or ("POST" if sent else "GET"), path, sent, HEADERS)
    reply = connection.getresponse()
    content = reply.read()
    connection.close()
    if reply.status not in (200, 204):
        raise RuntimeError(f"{path}: HTTP {reply.status}: {content[:200]!r}")
    return content


def call(path: str, body: Json | None = None) -> Any:
    return json.loads(fetch(path, body))


class Phoenix:
    # Phoenix leaves the OpenTelemetry SDK unpinned, and fails on import with 1.46.2.
    packages = ("arize-phoenix==20.26.1", "opentelemetry-sdk==1.45.0", "opentelemetry-exporter-otlp==1.45.0")
    command = ("phoenix", "serve")
    env: ClassVar[dict[str, str]] = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(PORT),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    headers: ClassVar[dict[str, str]] = {}

    def project(self, fields: str) -> Any:
        reply = call("/graphql", {"query": f'{{ getProjectByName(name: "default") {{ {fields} }} }}'})
        if "errors" in reply:
            raise RuntimeError(reply["errors"])
        return reply["data"]["getProjectByName"]

    def rows(self, condition: str) -> int:
        columns = "name startTime latencyMs cumulativeTokenCountTotal input { truncatedValue } trace { costSummary { total { cost } } }"
        page = f"spans(first: 20, sort: {{col: startTime, dir: desc}}, filterCondition: {json.dumps(condition)})"
        return len(self.project(f"{page} {{ edges {{ node {{ {columns} }} }} }}")["spans"]["edges"])

    def span_count(self) -> int:
        return int(self.project("recordCount")["recordCount"])

    def totals(self) -> Json:
        found = self.project("tokenCountPrompt tokenCountCompletion costSummary { total { cost } }")
        return totals(
            self.span_count(),
            found["tokenCountPrompt"],
            found["tokenCountCompletion"],
            found["costSummary"]["total"]["cost"],
        )

    def newest(self) -> int:
        return self.rows("parent_id is None")

    def trace(self, trace_id: str) -> int:
        return len(call(f"/v1/projects/default/spans?trace_id={trace_id}&limit=1000")["data"])

    def stats(self, since: float) -> int:
        window = f'timeRange: {{start: "{datetime.fromtimestamp(since, UTC).isoformat()}"}}'
        quantiles = " ".join(f"p{p}: latencyMsQuantile(probability: 0.{p}, {window})" for p in (50, 95))
        return int(self.project(f"{quantiles} costSummary({window}) {{ total {{ cost }} }}")["p50"])

    def search(self, phrase: str) -> int:
        return self.rows(f"{phrase!r} in llm.input_messages")


class MLflow:
    packages = ("mlflow==3.19.0",)
    command = (
        "mlflow",
        "server",
        "--backend-store-uri",
        "sqlite:///mlflow.db",
        "--host",
        "127.0.0.1",
        "--port",
        str(PORT),
    )
    env: ClassVar[dict[str, str]] = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    headers: ClassVar[dict[str, str]] = {"x-mlflow-experiment-id": "0"}
    api = "/api/3.0/mlflow/traces"

    def metric(self, view: str, name: str, *aggregations: Json, **extra: Any) -> Json:
        query = {"experiment_ids": ["0"], "view_type": view, "metric_name": name, "aggregations": aggregations, **extra}
        points = call(f"{self.api}/metrics", query).get("data_points")
        return dict(points[0]["values"]) if points else {}

    def total(self, view: str, name: str, **extra: Any) -> float:
        return float(self.metric(view, name, {"aggregation_type": "SUM"}, **extra).get("SUM", 0))

    def rows(self, condition: str) -> int:
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
        query = {"locations": [location], "max_results": 20, "order_by": ["timestamp_ms DESC"], "filter": condition}
        return len(call(f"{self.api}/search", query).get("traces", []))

    def span_count(self) -> int:
        return int(self.metric("SPANS", "span_count", {"aggregation_type": "COUNT"}).get("COUNT", 0))

    def totals(self) -> Json:
        tokens = self.total("TRACES", "input_tokens"), self.total("TRACES", "output_tokens")
        return totals(self.span_count(), *tokens, self.total("SPANS", "total_cost"))

    def newest(self) -> int:
        return self.rows("")

    def trace(self, trace_id: str) -> int:
        return len(call(f"{self.api}/get?trace_id=tr-{trace_id}")["trace"]["spans"])

    def stats(self, since: float) -> int:
        window = {"start_time_ms": int(since * 1000), "end_time_ms": int(time.time() * 1000)}
        self.total("SPANS", "total_cost", **window)
        quantiles = [{"aggregation_type": "PERCENTILE", "percentile_value": p} for p in (50, 95)]
        return int(self.metric("TRACES", "latency", *quantiles, **window)["P50.0"])

    def search(self, phrase: str) -> int:
        return self.rows(f"trace.text ILIKE '%{phrase}%'")


class Hopscope:
    packages: tuple[str, ...] = ()
    command: tuple[str, ...] = (str(BINARY), "serve", "--port", str(PORT))
    env: ClassVar[dict[str, str]] = {"HOPSCOPE_LOG": "debug"}
    headers: ClassVar[dict[str, str]] = {}

    def runs(self, condition: str, limit: int = 20) -> Any:
        return call(f"/api/runs?limit={limit}&q={quote(condition)}")

    def span_count(self) -> int:
        return int(call("/api/stats")["spans"])

    def totals(self) -> Json:
        found = call("/api/stats")
        usage = found["usage"]
        return totals(found["spans"], usage["input_tokens"], usage["output_tokens"], found["cost_usd"])

    def newest(self) -> int:
        return len(self.runs("")["runs"])

    def trace(self, trace_id: str) -> int:
        return len(call(f"/api/runs/{trace_id}")["spans"])

    def stats(self, since: float) -> int:
        return int(call(f"/api/stats?q=since:{quote(datetime.fromtimestamp(since, UTC).isoformat())}")["p50_ms"])

    def search(self, phrase: str) -> int:
        return len(self.runs(f'"{phrase}"')["runs"])

    def is_settled(self) -> bool:
        return not self.runs("is:open", 1)["runs"]


Product = Hopscope | Phoenix | MLflow
HOPSCOPE = Hopscope()
PEERS: dict[str, Product] = {"phoenix": Phoenix(), "mlflow": MLflow()}


def totals(spans: int, input_tokens: float, output_tokens: float, cost: float | None) -> Json:
    return {
        "spans": spans,
        "input_tokens": int(input_tokens),
        "output_tokens": int(output_tokens),
        "cost": cost and round(cost, 4),
    }
