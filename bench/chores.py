"""Times what an operator does: keys, pins, retention, export, import, backup and erasure."""

import json
import subprocess
from pathlib import Path
from urllib.parse import quote

from products import BINARY, HOPSCOPE, call, fetch
from sheet import Sheet, times


def access(sheet: Sheet) -> None:
    """On loopback, a key's existence does not make the server ask for one."""
    made = json.loads(sheet.route("Make a key", "POST /api/keys", '"key":"hsk_', {"scope": "read"}, 1))
    sheet.route("Keys", "GET /api/keys", made["id"])
    sheet.command("keys list", "", made["id"])
    sheet.route("Sign in", "POST /api/session", "^$", {"key": made["key"]})
    sheet.route("Who is calling", "GET /api/session", '"project":"default"')
    sheet.route("Sign out", "DELETE /api/session", "^$")
    sheet.route("Revoke a key", f"DELETE /api/keys/{made['id']}", made["id"], repeats=1)
    made = json.loads(sheet.command("keys create", "--scope read --json", "hsk_", 1))
    sheet.command("keys revoke", made["id"], made["id"], 1)


def pins(sheet: Sheet, trace_id: str) -> None:
    sheet.route("Pin a run", f"PUT /api/runs/{trace_id}/pin", '"pinned":true', repeats=1)
    sheet.route("Unpin a run", f"DELETE /api/runs/{trace_id}/pin", '"pinned":false', repeats=1)
    sheet.command("pin", trace_id, f"Pinned run {trace_id}")


def retention(sheet: Sheet) -> None:
    sheet.command("retention", "--sample 0.05 --grace 0 --json", r'"thinned":\s*{\s*"runs":\s*[1-9]', 1)
    # It reads every run, so the command stands for its route.
    sheet.timed.add("GET /api/retention")


def transfer(sheet: Sheet, folder: Path) -> None:
    """The newest thousand runs go out and in again. A pin gives them an annotation."""
    runs = HOPSCOPE.runs("workflow:research", 1000)["runs"]
    fetch(f"/api/runs/{runs[0]['trace_id']}/pin", method="PUT")
    newest = f"workflow:research since:{runs[-1]['start_time']}"
    spans = f"{sum(run['span_count'] for run in runs):,} spans"
    sheet.route(
        "Export, 1,000 runs", f"GET /api/export?q={quote(newest)}", times(1000, "invoke_workflow research"), repeats=1
    )
    sheet.command("export", f"{newest} --out '{folder}'", f"Exported {spans}", 1, of="1,000 runs")
    sheet.command("import", f"'{folder}' --project copy", f"Imported {spans}", 1, of="1,000 runs")
    annotations = [json.loads(line) for line in (folder / "annotations.jsonl").read_text().splitlines()]
    sheet.route("Import annotations", "POST /api/import/annotations", "^$", annotations, 1)


def backup(sheet: Sheet, folder: Path) -> None:
    sheet.command("backup", f"'{folder}'", r"Copied 1 project \([1-9][\d.]* [MG]B", 1)
    # It copies every run, so the command stands for its route.
    sheet.timed.add("POST /api/backup")


def move(sheet: Sheet, folder: Path, url: str) -> None:
    runs = call("/api/stats?q=is:any")["runs"]
    sheet.command("move", f"--data '{folder}' --to '{url}'", f"default: {runs} runs", 1)


def erasure(sheet: Sheet) -> None:
    first, second, *_ = (run["trace_id"] for run in HOPSCOPE.runs("finding:loop")["runs"])
    user = call("/api/runs?limit=1&q=finding:budget")["runs"][0]["user"]
    sheet.route("Erase a run", f"DELETE /api/runs/{first}", '"deleted":1,', repeats=1)
    sheet.command("delete", f"id:{second} --yes", "Erased 1 run", 1, of="one run")
    sheet.route("Erase a user's runs", f"DELETE /api/runs?q=user:{user}", '"deleted":[1-9]', repeats=1)


def demo(sheet: Sheet) -> None:
    def until_filled() -> bytes:
        arguments = ["demo", "--port", "0", "--grpc-port", "0", "--log", "error"]
        with subprocess.Popen([BINARY, *arguments], stdout=subprocess.PIPE) as server:
            last_line = next((line for line in server.stdout or () if b"Ctrl-C" in line), b"")
            server.terminate()
            return last_line

    sheet.time("`hopscope demo`, until filled and stopped", until_filled, "deletes its data", covers="hopscope demo")
