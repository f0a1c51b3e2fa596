"""Every read, through HTTP and the command line, on a month of 100,000 spans and a month of 10 million."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from urllib.parse import quote

import costs
from copies import copies
from inputs import workload
from products import HOPSCOPE, PORT, Json, call, fetch
from send import send
from server import WORK, fresh
from stores import Store, clickhouse, embedded
from timing import command, median_ms, percentile, print_table, times_ms, transposed

RUNS = 3000
MONTH_S = 30 * 86400
COPIES = int(os.environ.get("HOPSCOPE_BENCH_COPIES", "100"))
SQL = "SELECT name, sum(cost_usd) FROM agents GROUP BY name"

Opener = Callable[[], AbstractContextManager[Store]]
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
        "Alerts": "/api/alerts?limit=20",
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


def keep_sending() -> None:
    # Copies repeat their response ids, so they lie too far apart to be taken for the same calls.
    send(copies(workload(RUNS, lean=True), 200, 300, first=1000), PORT, 2)


def while_ingesting(questions: Questions) -> Json:
    """As fast as the server takes spans. The sender is another process, or it would hold up the timing."""
    workload(RUNS, lean=True)
    before, sender = HOPSCOPE.span_count(), multiprocessing.Process(target=keep_sending)
    sender.start()
    while HOPSCOPE.span_count() == before:
        time.sleep(0.5)
    times: dict[str, list[float]] = {title: [] for title in questions}
    deadline = time.monotonic() + 60
    while len(times["List"]) < 1000 and time.monotonic() < deadline:
        for title, ask in questions.items():
            times[title] += times_ms(ask, 1)
    if not sender.is_alive():
        raise AssertionError("the load ended before the questions did")
    sender.kill()
    sender.join()
    return {f"{title}, p99 while ingesting (ms)": percentile(found, 0.99) for title, found in times.items()}


def measure(open_store: Opener, count: int) -> Json:
    load = workload(RUNS, lean=True, every=MONTH_S / (RUNS * count))
    trace_id, phrase = load.middle_run()
    with open_store() as store, fresh(HOPSCOPE, *store.arguments) as server:
        figures = costs.ingest(server, store, copies(load, count, MONTH_S / count), load.spans * count)
        totals = HOPSCOPE.totals()
        if any(totals[key] != count * load.truth[key] for key in ("spans", "input_tokens", "output_tokens")):
            raise AssertionError(f"{totals} differ from truth.json")
        main = main_questions(trace_id)
        figures |= {f"{title} (ms)": median_ms(ask, 51) for title, ask in main.items()}
        figures |= {f"{title} (ms)": median_ms(ask, 5) for title, ask in other_questions(trace_id, phrase).items()}
        figures |= transfer() | while_ingesting(main)
        return figures | {"Hopscope's peak resident memory (MB)": server.high_water_mb()}


def with_prompts(open_store: Opener) -> Json:
    load = workload(5000)
    with open_store() as store, fresh(HOPSCOPE, *store.arguments) as server:
        figures = costs.ingest(server, store, load.files, load.spans)
        load.check_hopscope()
        return figures


def compare(title: str, open_store: Opener) -> None:
    print_table(f"{title}, with prompts", transposed({"5,000 runs": with_prompts(open_store)}))
    rows = transposed({"small": measure(open_store, 1), "large": measure(open_store, COPIES)})
    for row in rows.values():
        row["ratio"] = f"{row['large'] / row['small']:.1f}x"
    print_table(title, rows)


def run() -> None:
    compare("Embedded store", embedded)


def run_on_clickhouse() -> None:
    compare("ClickHouse", clickhouse)
