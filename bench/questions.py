"""What the scale benchmark asks of a store: through HTTP, the command line and the dashboard."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from products import HOPSCOPE, PORT, Json, call, fetch
from server import WORK
from timing import command, median_ms

SQL = "SELECT name, sum(cost_usd) FROM agents GROUP BY name"
EVERY_PAGE = Path(__file__).parents[1] / "ui/bench/every_page.mjs"

Questions = dict[str, Callable[[], object]]


def main_questions(trace_id: str) -> Questions:
    return {
        "List": HOPSCOPE.newest,
        "Open a run": lambda: HOPSCOPE.trace(trace_id),
        "Statistics, 7 days": lambda: call("/api/stats?q=since:7d")["runs"],
    }


def reads(trace_id: str, other: str, phrase: str) -> Questions:
    run = call(f"/api/runs/{trace_id}")
    span_id = next(span["span_id"] for span in run["spans"] if span["kind"] == "llm")
    routes = {
        "Statistics, all time": "/api/stats",
        "Time series by agent, 7 days": "/api/stats/series?by=agent&q=since:7d",
        "Statistics by user, 7 days": "/api/stats?by=user&q=since:7d",
        "List by finding": "/api/runs?q=finding:loop",
        "List by attribute": "/api/runs?q=attr.app.customer:customer-7",
        "List by cost": "/api/runs?sort=cost",
        "List by tokens": "/api/runs?sort=tokens",
        "List, agent and cost filter": f"/api/runs?q={quote('agent:critic cost>0.02')}",
        "Open a span": f"/api/runs/{trace_id}/spans/{span_id}",
        "Transcript": f"/api/runs/{trace_id}/transcript",
        "Search within a run": f"/api/runs/{trace_id}/search?text={quote(phrase)}",
        "A run's replays": f"/api/runs/{trace_id}/replays",
        "Diff": f"/api/diff?a={trace_id}&b={other}",
        "Workflow map": "/api/map?q=since:7d",
        "Threads": "/api/threads",
        "One thread": f"/api/threads/{run['thread']}",
        "Suggestions": "/api/suggestions?key=user&prefix=user-1",
        "Doctor": "/api/doctor",
        "Alerts": "/api/alerts?limit=20",
        "Brake": f"/api/runs/{trace_id}/brake",
        "State of evaluation": "/api/evaluation",
        "Judges' agreement": "/api/evaluation/agreement",
        "Check one run": f"/api/check?q=id:{trace_id}",
        "Metrics": "/metrics",
        "Trace-record list": "/api/dashboard/traces",
        "One trace record": f"/api/dashboard/traces/{trace_id}",
        "Trace-record statistics": "/api/dashboard/stats",
    }
    account = {"name": "read_run", "arguments": {"run": trace_id}}
    tool_call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": account}
    return {
        "Search, first hit": lambda: HOPSCOPE.runs(f'"{phrase}"', 1)["runs"],
        "SQL over all agents": lambda: call("/api/sql", {"query": SQL})["rows"],
        "MCP, an account of a run": lambda: b"researcher" in fetch("/mcp", tool_call),
        **{title: partial(fetch, path) for title, path in routes.items()},
    }


def commands(trace_id: str, other: str, phrase: str) -> Questions:
    arguments = {
        "runs": ["runs"],
        "runs PHRASE": ["runs", f'"{phrase}"'],
        "show": ["show", trace_id[:12]],
        "diff": ["diff", trace_id, other],
        "cost": ["cost", "--since", "7d"],
        "alerts": ["alerts"],
        "doctor": ["doctor"],
        "score": ["score", trace_id, "tone", "3"],
        "pin": ["pin", trace_id],
    }
    return {f"`hopscope {title}`": partial(command, *given) for title, given in arguments.items()}


def pages(trace_id: str, other: str) -> Json:
    """Needs Chromium, and `npm ci` in ui/."""
    paths = {name: f"/{name}" for name in ("runs", "agents", "cost", "threads", "alerts", "evals", "sql", "health")}
    paths = {"overview": "/", **paths, "a run": f"/runs/{trace_id}", "diff": f"/diff?a={trace_id}&b={other}"}
    times = json.loads(subprocess.check_output(["node", EVERY_PAGE, f"http://127.0.0.1:{PORT}", *paths.values()]))
    return {f"Page: {name} (ms)": time for name, time in zip(paths, times, strict=True)}


def chores(trace_id: str) -> Json:
    """Each is done once. The newest thousand runs or so go out and in again."""
    since = HOPSCOPE.runs("", 1000)["runs"][-1]["start_time"]
    doomed = HOPSCOPE.runs(f"-id:{trace_id}")["runs"][0]["trace_id"]
    with tempfile.TemporaryDirectory(dir=WORK) as out:
        arguments = {
            "`hopscope export`, 1,000 runs": ["export", f"since:{since}", "--out", f"{out}/x"],
            "`hopscope import`, 1,000 runs": ["import", f"{out}/x", "--project", "copy"],
            "`hopscope delete`, one run": ["delete", f"id:{doomed}", "--yes"],
        }
        return {f"{title} (ms)": median_ms(partial(command, *given), 1) for title, given in arguments.items()}
