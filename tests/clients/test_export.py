"""Exports, as other programs read them."""

import json
from collections import Counter

import duckdb
import pandas as pd
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from conftest import CORPUS, serve, wait_until

VIEWS = ["runs", "spans", "agents", "hops", "findings", "scores"]


def spans_in(files):
    """Each span with its resource and scope, in a form that can be compared."""
    for file in files:
        for resource in ExportTraceServiceRequest.FromString(file.read_bytes()).resource_spans:
            for scope in resource.scope_spans:
                sender = (str(resource.resource), resource.schema_url, str(scope.scope), scope.schema_url)
                yield from ((sender, span.SerializeToString()) for span in scope.spans)


def test_otlp_holds_what_was_sent(recorded, truths, tmp_path):
    report = json.loads(recorded.cli("export", "--out", tmp_path, "--json"))
    exported = Counter(spans_in(tmp_path.glob("*.traces.pb")))
    assert exported.total() == report["spans"] == sum(truth["span_count"] for truth in truths.values())
    assert len(set(spans_in(CORPUS.glob("*/*.traces.pb"))) - set(exported)) == 0

    requests = [ExportLogsServiceRequest.FromString(file.read_bytes()) for file in tmp_path.glob("*.logs.pb")]
    scopes = [scope for request in requests for resource in request.resource_logs for scope in resource.scope_logs]
    assert sum(len(scope.log_records) for scope in scopes) == report["log_records"] > 0
    assert all(file.stat().st_size < 4 << 20 for file in tmp_path.iterdir())


@pytest.fixture(scope="module")
def tables(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    recorded.cli("export", "--format", "parquet", "--out", folder)
    return folder


def as_in_sql(cell):
    return cell.strftime("%Y-%m-%dT%H:%M:%S.%fZ") if isinstance(cell, pd.Timestamp) else None if pd.isna(cell) else cell


@pytest.mark.parametrize("view", VIEWS)
def test_pandas_reads_the_rows_of_each_view(recorded, tables, view):
    frame = pd.read_parquet(tables / f"{view}.parquet")
    expected = recorded.api("/api/sql", {"query": f"SELECT * FROM {view}"})
    assert list(frame.columns) == expected["columns"]
    rows = Counter(tuple(map(as_in_sql, row)) for row in frame.itertuples(index=False))
    assert rows == Counter(map(tuple, expected["rows"]))


def query(folder, sql):
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "file_search_path": str(folder)})
    return database.sql(sql).fetchall()


def test_duckdb_adds_up_to_the_truth(tables, truths):
    totals = "SELECT count(*), sum(input_tokens) FROM 'spans.parquet' JOIN (SELECT trace_id FROM 'runs.parquet')"
    truth = tuple(sum(truth[key] for truth in truths.values()) for key in ("llm_calls", "input_tokens"))
    assert query(tables, f"{totals} USING (trace_id) WHERE counted") == [truth]
    types = "SELECT DISTINCT typeof(start_time), typeof(pinned), typeof(score), typeof(replay_of) FROM 'runs.parquet'"
    assert query(tables, types) == [("TIMESTAMP WITH TIME ZONE", "BOOLEAN", "DOUBLE", "VARCHAR")]


def test_parquet_holds_a_run_larger_than_one_query_answers(tmp_path):
    agents = 20_500
    kind = {"gen_ai.operation.name": "invoke_agent"}
    spans = [{"span_id": n, "parent_id": n - 1, "attributes": kind | {"gen_ai.agent.name": n}} for n in range(agents)]
    (tmp_path / "run.json").write_text(json.dumps({"trace_id": "large", "start_time": "2026-03-15", "spans": spans}))
    with serve(tmp_path) as server:
        server.cli("import", tmp_path / "run.json")
        wait_until(lambda: server.api("/api/stats")["spans"] == agents)
        server.cli("export", "--format", "parquet", "--out", tmp_path)
    assert query(tmp_path, "SELECT count(*), count(DISTINCT span_id) FROM 'spans.parquet'") == [(agents, agents)]
    assert query(tmp_path, "SELECT count(*), count(DISTINCT name) FROM 'agents.parquet'") == [(agents, agents)]
