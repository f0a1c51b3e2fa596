"""Every read, through HTTP and the command line, on a month of 100,000 spans and a month of 10 million."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from itertools import takewhile
from urllib.parse import quote

from copies import copies
from inputs import Workload, workload
from products import HOPSCOPE, PORT, Json, call, fetch
from send import send
from server import MB, WORK, fresh, size_mb
from timing import command, median_ms, percentile, print_table, times_ms, transposed

RUNS = 3000
MONTH_S = 30 * 86400
COPIES = int(os.environ.get("HOPSCOPE_BENCH_COPIES", "100"))
# A database that does not exist yet, such as clickhouse://127.0.0.1:8123/bench. Each size gets a suffix.
STORE = os.environ.get("HOPSCOPE_BENCH_STORE")
SQL = "SELECT name, sum(cost_usd) FROM agents GROUP BY name"

Questions = dict[str, Callable[[], object]]


def main_questions(trace_id: str) -> Questions:
    return {
        "List": HOPSCOPE.newest,
        "Open a run": lambda: HOPSCOPE.trace(trace_id),
        "Statistics, 7 days": lambda: call("/api/stats?q=since:7d")["runs"],
    }


def other_questions(trace_id: str, phrase: str) -> Questions:
    span_id = next(s["span_id"] for s in call(f"/api/runs/{trace_id}")["spans"] if s["kind"] == "llm")
    other = HOPSCOPE.runs("")["runs"][0]["trace_id"]
    routes = {
        "Statistics, all time": "/api/stats",
        "Time series by agent, 7 days": "/api/stats/series?by=agent&q=since:7d",
        "Statistics by user, 7 days": "/api/stats?by=user&q=since:7d",
        "List by finding": "/api/runs?q=finding:loop",
        "List by attribute": "/api/runs?q=attr.app.customer:customer-7",
        "List by cost": "/api/runs?sort=cost",
        "List, agent and cost filter": f"/api/runs?q={quote('agent:critic cost>0.02')}",
        "Open a span": f"/api/runs/{trace_id}/spans/{span_id}",
        "Diff": f"/api/diff?a={trace_id}&b={other}",
        "Workflow map": "/api/map?q=since:7d",
        "Threads": "/api/threads",
        "Doctor": "/api/doctor",
        "Alerts": "/api/alerts",
        "Brake": f"/api/runs/{trace_id}/brake",
        "Trace-record list": "/api/dashboard/traces",
        "Trace-record statistics": "/api/dashboard/stats",
    }
    commands = [
        ["runs"],
        ["runs", f'"{phrase}"'],
        ["show", trace_id[:12]],
        ["cost", "--since", "7d"],
        ["sql", SQL],
    ]
    titles = ["runs", "runs PHRASE", "show", "cost", "sql"]

    def asking(path: str) -> Callable[[], object]:
        return lambda: fetch(path)

    def running(arguments: list[str]) -> Callable[[], object]:
        return lambda: command(*arguments)

    return {
        "Search, first hit": lambda: HOPSCOPE.runs(f'"{phrase}"', 1)["runs"],
        "SQL over all agents": lambda: call("/api/sql", {"query": SQL})["rows"],
        "MCP, an account of a run": lambda: mcp_account(trace_id),
        **{title: asking(path) for title, path in routes.items()},
        **{f"`hopscope {title}`": running(arguments) for title, arguments in zip(titles, commands, strict=True)},
    }


def mcp_account(trace_id: str) -> bool:
    request = {"name": "read_run", "arguments": {"run": trace_id}}
    return b"researcher" in fetch("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": request})


def transfer() -> Json:
    """The newest thousand runs or so, out and in again."""
    since = HOPSCOPE.runs("", 1000)["runs"][-1]["start_time"]
    with tempfile.TemporaryDirectory(dir=WORK) as out:
        return {
            "`hopscope export`, 1,000 runs (ms)": median_ms(
                lambda: command("export", f"since:{since}", "--out", f"{out}/x"), 1
            ),
            "`hopscope import`, 1,000 runs (ms)": median_ms(
                lambda: command("import", f"{out}/x", "--project", "copy"), 1
            ),
        }


def while_ingesting(load: Workload, questions: Questions) -> Json:
    done = threading.Event()
    requests = takewhile(lambda _: not done.is_set(), copies(load, 40, 1, first=1000))
    sender = threading.Thread(target=send, args=(requests, PORT, 2))
    sender.start()
    time.sleep(3)
    figures = {
        f"{title}, p99 while ingesting (ms)": percentile(times_ms(ask, 300), 0.99) for title, ask in questions.items()
    }
    done.set()
    sender.join()
    return figures


def measure(count: int) -> Json:
    load = workload(RUNS, lean=True, every=MONTH_S / (RUNS * count))
    spans, (trace_id, phrase) = load.spans * count, load.middle_run()
    base, _, options = (STORE or "").partition("?")
    with fresh(HOPSCOPE, *(["--store", f"{base}_{count}?{options}"] if STORE else [])) as server:
        began = time.monotonic()
        send(copies(load, count, MONTH_S / count), PORT)
        server.wait(lambda: HOPSCOPE.span_count() >= spans, poll_s=0.2)
        figures: Json = {"Spans": spans, "Spans a second until queryable": spans / (time.monotonic() - began)}
        server.wait_until_finished(spans)
        if HOPSCOPE.totals()["input_tokens"] != count * load.truth["input_tokens"]:
            raise AssertionError("the tokens differ from truth.json")
        server.wait_until_idle()
        if not STORE:
            figures["Bytes a span"] = size_mb(server.home) * MB / spans
        main = main_questions(trace_id)
        figures |= {f"{title} (ms)": median_ms(ask, 51) for title, ask in main.items()}
        figures |= {f"{title} (ms)": median_ms(ask, 5) for title, ask in other_questions(trace_id, phrase).items()}
        figures |= transfer() | while_ingesting(load, main)
        figures["Peak resident memory (MB)"] = server.high_water_mb()
        server.stop(signal.SIGTERM)
    return figures


def run() -> None:
    rows = transposed({"small": measure(1), "large": measure(COPIES)})
    for row in rows.values():
        row["ratio"] = f"{row['large'] / row['small']:.1f}x"
    print_table("ClickHouse" if STORE else "Embedded store", rows)
