"""Times scores, judges, replays and datasets."""

import json
from pathlib import Path

from inputs import request_of, spans_in, workload
from mock_model import ANSWER
from products import HOPSCOPE, PORT, call, fetch
from send import send
from server import Server
from sheet import Sheet, times

SETTINGS = """
[eval]
judge = "mock"
models.mock.url = "URL"
"""
RUNS = 20
PROMPTED = "workflow:prompted"
JUDGED = f'"reason":"{ANSWER}'


def add_runs_with_prompts(server: Server) -> str:
    """The store's own runs have nothing to judge or replay. Returns the id of one that has."""
    load = workload(RUNS, seed=2)
    spans = list(spans_in(load.files))
    for name in (it.value for span in spans for it in span.attributes if it.key == "gen_ai.workflow.name"):
        name.string_value = "prompted"
    send([request_of(spans).SerializeToString()], PORT)
    server.wait(lambda: sum(run["settled"] for run in HOPSCOPE.runs(PROMPTED)["runs"]) == RUNS, poll_s=0.2)
    return load.middle_run()[0]


def scoring(sheet: Sheet, trace_id: str) -> None:
    path = f"/api/runs/{trace_id}/scores"
    sheet.route("Score a run", f"POST {path}", '"name":"tone"', {"name": "tone", "value": 3})
    sheet.route("Take a score back", f"DELETE {path}?name=tone", "^$", repeats=1)
    sheet.command("score", f"{trace_id} thumbs 1", "thumbs")


def judging(sheet: Sheet, server: Server, trace_id: str) -> None:
    def empty_queue() -> bytes:
        server.wait(lambda: not call("/api/evaluation")["queued"], poll_s=0.02)
        return b"".join(fetch(f"/api/runs/{run['trace_id']}") for run in HOPSCOPE.runs(PROMPTED)["runs"])

    sheet.route("Judge a run", f"POST /api/runs/{trace_id}/judge", JUDGED, {})
    sheet.command("judge", trace_id, ANSWER)
    sheet.route(f"Queue {RUNS} runs for judging", "POST /api/judge", f'"queued":{RUNS}}}', {"q": PROMPTED}, 1)
    sheet.time("Judge that queue, and read the runs", empty_queue, times(RUNS, '"name":"goal_achieved","value":1'))
    sheet.route("State of evaluation", "GET /api/evaluation", '"llm_calls":[1-9]')
    sheet.route("Judges' agreement", "GET /api/evaluation/agreement", '"reviewed_runs":[1-9]')


def replaying(sheet: Sheet, trace_id: str) -> None:
    request = {"run": trace_id, "agent": "writer", "model": "mock"}
    sheet.route("What a replay would send", f"GET /api/runs/{trace_id}/case?agent=writer", '"role":"system"')
    report = sheet.route("Replay an agent, judged", "POST /api/replays", '"ending":"completed"', request)
    replay = json.loads(report)["trace_id"]
    sheet.route("A replay's report", f"GET /api/replays/{replay}", ANSWER)
    sheet.route("A run's replays", f"GET /api/runs/{trace_id}/replays", replay)
    sheet.command("replay", f"{trace_id} --agent writer --model mock", ANSWER)
    sheet.route("Open a replay for a program", "POST /api/replays/start", r'"span_id":"\w{16}"', request, 1)


def dataset_routes(sheet: Sheet) -> None:
    path, every_case = "/api/datasets/routes", rf'"added":\[("[^"]+",?){{{RUNS}}}\]'
    added = sheet.route(f"Add {RUNS} cases", f"POST {path}/cases", every_case, {"q": PROMPTED, "agent": "writer"}, 1)
    case = json.loads(added)["added"][0]
    sheet.route("Datasets", "GET /api/datasets", '"routes"')
    sheet.route("A dataset", f"GET {path}", case)
    sheet.route("A case", f"GET {path}/cases/{case}", '"role":"system"')
    sheet.route("Edit a case", f"PATCH {path}/cases/{case}", '"note":"edited"', {"note": "edited"})
    lines = sheet.route("Export a dataset", f"GET {path}/export", case)
    sheet.route("Import a dataset", f"POST {path}/import", every_case, lines.encode())
    sheet.route("Delete a case", f"DELETE {path}/cases/{case}", "^$", repeats=1)
    sheet.route("Delete a dataset", f"DELETE {path}", "^$", repeats=1)


def dataset_commands(sheet: Sheet, folder: Path) -> None:
    all_added = f"Added {RUNS} cases"
    sheet.command("dataset add", f"sampled workflow:research --sample {RUNS}", all_added, 1, of="a sample of all runs")
    case = call("/api/datasets/sampled")["cases"][0]["id"]
    sheet.command("dataset list", "", "sampled")
    sheet.command("dataset show", "sampled", case)
    sheet.command("dataset edit", f"sampled {case} --note edited", f"{case}.*edited")
    file = folder / "cases.jsonl"
    file.write_text(sheet.command("dataset export", "sampled", '"note":"edited"'))
    sheet.command("dataset import", f"sampled '{file}'", all_added)
    sheet.command("dataset delete", "sampled", "Deleted sampled", 1)


def gating(sheet: Sheet) -> None:
    call("/api/datasets/gate/cases", {"q": PROMPTED, "agent": "writer", "expected": {"contains": [ANSWER]}})
    sheet.command("check", "--dataset gate --model mock", f"{RUNS} passed, 0 failed", 1, of=f"a dataset of {RUNS}")
