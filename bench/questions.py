"""What the scale benchmark reads from a store: through HTTP, the command line and the dashboard."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from products import HOPSCOPE, PORT, Json, call
from sheet import Sheet
from timing import command

SQL = "SELECT name, sum(cost_usd) FROM agents GROUP BY name"
EVERY_PAGE = Path(__file__).parents[1] / "ui/bench/every_page.mjs"
A_RUN = r'"trace_id":"\w{32}"'

Questions = dict[str, Callable[[], object]]


def main_questions(trace_id: str) -> Questions:
    return {
        "List": HOPSCOPE.newest,
        "Open a run": lambda: HOPSCOPE.trace(trace_id),
        "Statistics, 7 days": lambda: call("/api/stats?q=since:7d")["runs"],
    }


def reads(sheet: Sheet, trace_id: str, other: str, phrase: str) -> None:
    path = f"/api/runs/{trace_id}"
    run = call(path)
    span_id = next(span["span_id"] for span in run["spans"] if span["kind"] == "llm")
    search = quote(f'"{phrase}"')
    routes = {
        "Search, first hit": (f"/api/runs?limit=1&q={search}", phrase),
        "Statistics, all time": ("/api/stats", "researcher"),
        "Time series by agent, 7 days": ("/api/stats/series?by=agent&q=since:7d", "researcher"),
        "Statistics by user, 7 days": ("/api/stats?by=user&q=since:7d", r"user-\d"),
        "List by finding": ("/api/runs?q=finding:loop", '"loop"'),
        "List by attribute": ("/api/runs?q=attr.app.customer:customer-7", '"customer-7"'),
        "List by cost": ("/api/runs?sort=cost", A_RUN),
        "List by tokens": ("/api/runs?sort=tokens", A_RUN),
        "List, agent and cost filter": (f"/api/runs?q={quote('agent:critic cost>0.02')}", A_RUN),
        "Open a run with its links": (f"{path}?linked=true", span_id),
        "Open a span": (f"{path}/spans/{span_id}", "gen_ai.request.model"),
        "Transcript": (f"{path}/transcript", span_id),
        "Search within a run": (f"{path}/search?text={quote(phrase)}", r'"span_ids":\["'),
        "Diff": (f"/api/diff?a={trace_id}&b={other}", "researcher"),
        "Workflow map": ("/api/map?q=since:7d", "researcher"),
        "Threads": ("/api/threads", '"run_count":[1-9]'),
        "One thread": (f"/api/threads/{run['thread']}", trace_id),
        "Suggestions": ("/api/suggestions?key=user&prefix=user-1", "user-1"),
        "Doctor": ("/api/doctor", "carry no messages"),
        "Alerts": ("/api/alerts?limit=20", A_RUN),
        "Brake": (f"{path}/brake", '"stop":'),
        "Check one run": (f"/api/check?q=id:{trace_id}", trace_id),
        "Metrics": ("/metrics", 'agent="researcher"'),
        "Trace-record list": ("/api/dashboard/traces", A_RUN),
        "One trace record": (f"/api/dashboard/traces/{trace_id}", span_id),
        "Trace-record statistics": ("/api/dashboard/stats", '"total_traces":[1-9]'),
        "Health": ("/healthz", "ok"),
    }
    for title, (route, expect) in routes.items():
        sheet.route(title, f"GET {route}", expect)
    sheet.route("SQL over all agents", "POST /api/sql", "researcher", {"query": SQL})
    sheet.route("MCP, an account of a run", "POST /mcp", "researcher", read_run(trace_id))


def commands(sheet: Sheet, trace_id: str, other: str, phrase: str) -> None:
    sheet.command("runs", "", other[:8])
    sheet.command("runs", f"'\"{phrase}\"'", "research", of="a phrase")
    sheet.command("show", trace_id[:12], "researcher")
    sheet.command("diff", f"{trace_id} {other}", "researcher")
    sheet.command("cost", "--since 7d", "researcher")
    sheet.command("sql", "'SELECT workflow, count(*) FROM runs GROUP BY workflow'", "research")
    sheet.command("doctor", "", "carry no messages")
    sheet.command("check", f"id:{trace_id}", "1 passed, 0 failed", 1, of="one run")
    sheet.command("completions", "bash", "unsilence")
    sheet.command("openapi", "", "/api/runs")
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client}
    messages = [hello, {"jsonrpc": "2.0", "method": "notifications/initialized"}, read_run(trace_id)]
    lines = "".join(f"{json.dumps(message)}\n" for message in messages).encode()
    sheet.time("`hopscope mcp`", lambda: command("mcp", stdin=lines), "researcher", 5, covers="hopscope mcp")


def read_run(trace_id: str) -> Json:
    account = {"name": "read_run", "arguments": {"run": trace_id}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": account}


def pages(trace_id: str, other: str) -> Json:
    """Needs Chromium, and `npm ci` in ui/."""
    paths = {name: f"/{name}" for name in ("runs", "agents", "cost", "threads", "alerts", "evals", "sql", "health")}
    paths = {"overview": "/", **paths, "a run": f"/runs/{trace_id}", "diff": f"/diff?a={trace_id}&b={other}"}
    times = json.loads(subprocess.check_output(["node", EVERY_PAGE, f"http://127.0.0.1:{PORT}", *paths.values()]))
    return {f"Page: {name} (ms)": time for name, time in zip(paths, times, strict=True)}
