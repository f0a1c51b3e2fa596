"""Times what people do with alerts, rules, budgets and silences."""

import json
from urllib.request import urlopen

from products import PORT, call, fetch
from sheet import Sheet

# The budgets are never spent, so the sink is sent nothing.
SETTINGS = """
[alerts]
anomalies = { enabled = false }
sinks = [{ name = "pager", kind = "slack", url = "URL", findings = false }]
budgets = [{ period = "month", usd = 1e9 }, { period = "month", usd = 1e9, user = "*" }]
rules = [
    { name = "dear runs", filter = "cost>0.02", sinks = [] },
    { name = "slow hours", when = "p95 > 10s", window = "1h", sinks = [] },
]
"""


def watching(sheet: Sheet, trace_id: str) -> None:
    def hear_of_a_score() -> bytes:
        with urlopen(f"http://127.0.0.1:{PORT}/api/events", timeout=60) as events:
            fetch(f"/api/runs/{trace_id}/scores", {"name": "heard", "value": 1})
            return next((line for line in events if trace_id.encode() in line), b"")

    sheet.time("From a score to its live event", hear_of_a_score, '"span_count"', covers="GET /api/events")
    sheet.route("Budgets, of the project and each user", "GET /api/budgets", '"period":"month"', repeats=1)
    sheet.command("alerts budgets", "", "month", 1)
    sheet.route("Sinks", "GET /api/sinks", "pager")
    sheet.command("alerts sinks", "", "pager")
    rules = {"a filter": {"filter": "cost>0.02"}, "a threshold": {"when": "p95 > 10s", "window": "1h"}}
    for kind, rule in rules.items():
        tried = {"rules": [{"name": "tried", **rule}]}
        sheet.route(f"Try a rule, {kind}", "POST /api/alerts/check", '"fired":[1-9]', tried)
    sheet.command("check", "--rules", "slow hours would have fired [1-9]", of="two rules")


def acknowledging(sheet: Sheet) -> None:
    alert = call("/api/alerts?state=open&limit=1")["alerts"][0]["id"]
    sheet.command("alerts list", "", alert)
    sheet.route("Acknowledge an alert", f"POST /api/alerts/{alert}/acknowledge", '"state":"acknowledged"', repeats=1)
    sheet.route("Take that back", f"DELETE /api/alerts/{alert}/acknowledge", '"state":"open"', repeats=1)
    sheet.command("alerts ack", alert, f"Acknowledged alert {alert}", 1)
    sheet.route("Acknowledge every alert", "POST /api/alerts/acknowledge", '"acknowledged":[1-9]', {}, 1)


def silencing(sheet: Sheet) -> None:
    new = {"matcher": {"kind": "loop"}, "duration": "1h"}
    silence = json.loads(sheet.route("Make a silence", "POST /api/silences", '"loop"', new, 1))["id"]
    sheet.route("Silences", "GET /api/silences", silence)
    sheet.command("alerts silences", "", silence)
    sheet.route("End a silence", f"DELETE /api/silences/{silence}", silence, repeats=1)
    silence = json.loads(sheet.command("alerts silence", "1h --kind loop --json", '"loop"', 1))["id"]
    sheet.command("alerts unsilence", silence, f"Ended silence {silence}", 1)
