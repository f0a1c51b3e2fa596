"""Hopscope beside Phoenix and MLflow, on the same requests.

Each peer runs with its default settings, less whatever calls home. CPU and memory cover the whole process tree.
"""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from inputs import Workload, spans_in, workload
from products import HOPSCOPE, PEERS, PORT, Hopscope, Json, Product
from send import send
from server import MB, WORK, Server, fresh, running
from timing import median_ms, print_table, transposed

# The peers take a minute or so for this many.
RUNS = 300
# A rate needs more than the tenth of a second that those take Hopscope. Phoenix would take eight minutes.
RUNS_FOR_RATE = {"hopscope": 3000, "mlflow": 3000, "phoenix": RUNS}
FIRST_RATE = "Spans a second until these runs are queryable"
PAGE_TIMES = Path(__file__).parents[1] / "ui/bench/page_times.mjs"


def ingest(server: Server, product: Product, load: Workload) -> float:
    """Gives spans a second until all are queryable."""
    began = time.monotonic()
    send(load.files, PORT, headers=product.headers)
    server.wait(lambda: product.span_count() >= load.spans)
    speed = load.spans / (time.monotonic() - began)
    if isinstance(product, Hopscope):
        server.wait_until_finished(load.spans)
        load.check_hopscope()
    return speed


def rate(product: Product, load: Workload) -> float:
    with fresh(product) as server:
        server.wait(server.is_quiet)
        return ingest(server, product, load)


def rates(product: Product, runs: int, at_first: float) -> Json:
    return {
        "Runs sent for the next two": runs,
        "Spans a second until queryable": at_first if runs == RUNS else rate(product, workload(runs)),
        "Spans a second until queryable, without prompts": rate(product, workload(runs, lean=True)),
    }


def use(product: Product, load: Workload) -> Json:
    with fresh(product) as server:
        ready = time.monotonic() - server.started
        server.wait(server.is_quiet)
        idle = server.total(lambda process: process.memory_full_info().pss)
        speed = ingest(server, product, load)
        server.wait_until_idle()
        trace_id, phrase = load.middle_run()
        totals = product.totals()
        return {
            "Start-up (s)": ready,
            "Idle memory (MB, PSS)": idle / MB,
            "Tokens equal truth.json": all(totals[key] == load.truth[key] for key in ("input_tokens", "output_tokens")),
            "List (ms)": median_ms(product.newest),
            "Open a run (ms)": median_ms(lambda: product.trace(trace_id)),
            # The window moves, as a live dashboard's does, so no cached answer is timed.
            "Statistics (ms)": median_ms(lambda: product.stats(time.time() - 365 * 86400)),
            "Search (ms)": median_ms(lambda: product.search(phrase)),
            **page_times(product, trace_id),
            FIRST_RATE: speed,
        }


def page_times(product: Product, trace_id: str) -> Json:
    """Needs Chromium, and `npm ci` in ui/."""
    arguments = [f"http://127.0.0.1:{PORT}", type(product).__name__.lower(), trace_id]
    times = json.loads(subprocess.check_output(["node", str(PAGE_TIMES), *arguments]))
    return {
        "Run list in a browser (ms)": float(times["list_ms"]),
        "A run's page in a browser (ms)": float(times["run_ms"]),
    }


def safety(product: Product, load: Workload) -> Json:
    """One request sent twice, then SIGKILL at the last 200."""
    files = load.files[:4]
    first, acknowledged = (sum(1 for _ in spans_in(some)) for some in (files[:1], files))
    with tempfile.TemporaryDirectory(dir=WORK) as home:
        with running(product, Path(home)) as server:
            totals = []
            for _ in range(2):
                send(files[:1], PORT, headers=product.headers)
                server.wait(lambda: product.span_count() >= first and server.is_quiet())
                totals.append(product.totals())
            send(files[1:], PORT, headers=product.headers)
            server.stop(signal.SIGKILL)
        with running(product, Path(home)) as server:
            server.wait(server.is_quiet)
            lost = acknowledged - product.span_count()
    return {"A resend changes nothing": totals[0] == totals[1], f"Spans lost to SIGKILL, of {acknowledged:,}": lost}


def run() -> None:
    full, columns = workload(RUNS), {}
    for name, product in {"hopscope": HOPSCOPE, **PEERS}.items():
        figures = use(product, full)
        columns[name] = figures | rates(product, RUNS_FOR_RATE[name], figures[FIRST_RATE]) | safety(product, full)
    rows = transposed(columns)
    for title, row in rows.items():
        if isinstance(row["hopscope"], float):
            ratios = [row[peer] / row["hopscope"] for peer in PEERS]
            row["against the better peer"] = f"{1 / max(ratios) if 'a second' in title else min(ratios):.1f}x"
    print_table(f"{RUNS} runs, {full.spans:,} spans", rows)
