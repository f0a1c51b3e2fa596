#!/usr/bin/env python3
"""What the ClickHouse engine alone spends on a workload, in a schema like the Collector's exporter's.

    clickhouse_baseline.py WORKLOAD

Rows are decoded beforehand and not analysed, so this is a floor for the products that store
spans this way. Counted: the inserts and one merge. Needs: pip install chdb pyarrow opentelemetry-proto
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import chdb
import pyarrow as pa
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS_PER_INSERT = 20
TABLE = """CREATE TABLE bench.spans (
    start Int64 CODEC(Delta, ZSTD(1)), trace String CODEC(ZSTD(1)), span String CODEC(ZSTD(1)),
    parent String CODEC(ZSTD(1)), name LowCardinality(String), duration Int64 CODEC(ZSTD(1)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    INDEX by_trace trace TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_key mapKeys(attributes) TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_value mapValues(attributes) TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE MergeTree ORDER BY (name, start)"""
SCHEMA = pa.schema(
    {
        "start": pa.int64(),
        "trace": pa.string(),
        "span": pa.string(),
        "parent": pa.string(),
        "name": pa.string(),
        "duration": pa.int64(),
        "attributes": pa.map_(pa.string(), pa.string()),
    }
)


def rows_of(files: list[Path]) -> pa.Table:
    rows = [
        {
            "start": span.start_time_unix_nano,
            "trace": span.trace_id.hex(),
            "span": span.span_id.hex(),
            "parent": span.parent_span_id.hex(),
            "name": span.name,
            "duration": span.end_time_unix_nano - span.start_time_unix_nano,
            "attributes": [(a.key, a.value.string_value or str(a.value.int_value)) for a in span.attributes],
        }
        for file in files
        for span in ExportTraceServiceRequest.FromString(file.read_bytes()).resource_spans[0].scope_spans[0].spans
    ]
    return pa.Table.from_pylist(rows, SCHEMA)


def main() -> None:
    files = sorted(Path(sys.argv[1]).glob("*.traces.pb"))
    with tempfile.TemporaryDirectory() as scratch, chdb.connect(f"{scratch}/data") as db:

        def cpu_of(sql: str) -> float:
            before = time.process_time()
            db.query(sql)
            return time.process_time() - before

        for sql in ("CREATE DATABASE bench", TABLE, "SYSTEM STOP MERGES"):
            db.query(sql)
        spans, insert = 0, 0.0
        for at in range(0, len(files), REQUESTS_PER_INSERT):
            rows = rows_of(files[at : at + REQUESTS_PER_INSERT])
            with pa.ipc.new_file(f"{scratch}/rows.arrow", SCHEMA) as out:
                out.write_table(rows)
            spans += len(rows)
            insert += cpu_of(f"INSERT INTO bench.spans SELECT * FROM file('{scratch}/rows.arrow', 'Arrow')")
        db.query("SYSTEM START MERGES")
        merge = cpu_of("OPTIMIZE TABLE bench.spans FINAL")
        size = int(db.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'spans'").bytes())
    print(
        json.dumps(
            {
                "spans": spans,
                "insert_cpu_s": round(insert, 2),
                "merge_cpu_s": round(merge, 2),
                "spans_per_cpu_s": round(spans / (insert + merge)),
                "disk_bytes": size,
            }
        )
    )


if __name__ == "__main__":
    main()
