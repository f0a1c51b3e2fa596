"""What a span costs in CPU and disk on a store, until it is finished and indexed."""

import re
import time
from collections.abc import Iterable

from products import HOPSCOPE, PORT, Json, fetch
from send import Request, send
from server import Server
from stores import Store


def ingest(server: Server, store: Store, requests: Iterable[Request], spans: int) -> Json:
    began, server_cpu, store_cpu = time.monotonic(), server.cpu_s(), store.cpu_s()
    send(requests, PORT)
    acknowledged_s = time.monotonic() - began
    # Asking costs ClickHouse a scan, which must not be much of what is measured.
    server.wait(lambda: HOPSCOPE.span_count() >= spans, poll_s=acknowledged_s / 30)
    queryable_s = time.monotonic() - began
    server.wait(HOPSCOPE.is_settled, poll_s=1)
    server.wait_until_idle()
    disk = re.search(rb'disk_bytes\{project="default"\} (\d+)', fetch("/metrics"))
    return {
        "Spans": spans,
        "Spans a second, acknowledged": spans / acknowledged_s,
        "Spans a second until queryable": spans / queryable_s,
        "CPU µs a span, Hopscope": 1e6 * (server.cpu_s() - server_cpu) / spans,
        **({"CPU µs a span, ClickHouse": 1e6 * (store.cpu_s() - store_cpu) / spans} if store.engine else {}),
        "Bytes a span": int(disk[1] if disk else b"") / spans,
    }
