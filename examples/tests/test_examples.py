"""The examples against the real server and the scripted model, whose list of calls is the truth."""

import os
from pathlib import Path

import pytest

import launch
from scripted_model import ScriptedModel
from server import serve

USD_PER_MILLION_IN, USD_PER_MILLION_OUT = 0.40, 1.60  # gpt-4.1-mini
RESEARCHERS = [f"researcher_{n}" for n in range(1, 5)]


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


def play(server, example, fault=""):
    """Returns the settled run, the model's calls and what the first process printed."""
    model = ScriptedModel()
    result = example({"PATH": os.environ["PATH"], **model.environment, "HOPSCOPE_URL": server.url, "BREAK": fault}, [])
    assert result.stdout.startswith("run "), result.stderr
    run = server.wait(f"runs/{result.stdout.split()[1]}", lambda run: run["settled"])
    assert run["settled"]
    return run, model.calls, result


def assert_billed_as(run, calls):
    tokens_in, tokens_out = sum(c.input_tokens for c in calls), sum(c.output_tokens for c in calls)
    usage = run["usage"]
    assert (run["llm_calls"], usage["input_tokens"], usage["output_tokens"]) == (len(calls), tokens_in, tokens_out)
    assert run["cost_usd"] == pytest.approx((tokens_in * USD_PER_MILLION_IN + tokens_out * USD_PER_MILLION_OUT) / 1e6)


def hops(run):
    return [(hop["from"], hop["to"], hop["kind"], hop["outcome"]) for hop in run["hops"]]


def findings(run):
    # On a busy machine a process can be slow to take its work.
    return [(finding["kind"], finding["agent"]) for finding in run["findings"] if finding["kind"] != "hop_gap"]


def test_research_pipeline(server):
    run, calls, _ = play(server, launch.research)
    assert (run["workflow"], run["status"], run["complexity"]) == ("research_pipeline", "ok", "complex")
    assert run["query"] == "How well do heat pumps work in cold climates?"
    assert_billed_as(run, calls)
    names = ["decomposition", *RESEARCHERS, "critique", "synthesis"]
    assert {agent["name"]: agent["llm_calls"] for agent in run["agents"]} == dict.fromkeys(names, 1)
    assert [(tool["name"], tool["calls"]) for tool in run["tools"]] == [("search", 8)]
    handoffs = sorted(hop for hop in hops(run) if hop[2] == "handoff")
    assert handoffs == [("decomposition", name, "handoff", "ok") for name in RESEARCHERS]
    assert sorted(hop[0] for hop in hops(run) if hop[1] == "critique") == RESEARCHERS
    assert hops(run)[-1] == ("critique", "synthesis", "sequence", "ok")
    assert findings(run) == []


def test_relay_is_one_tree(server):
    run, calls, _ = play(server, launch.relay)
    assert [(span["depth"], span["kind"], span["service"]) for span in run["spans"]] == [
        (0, "workflow", "planner-rust"),
        (1, "agent", "planner-rust"),
        (2, "llm", "planner-rust"),
        (2, "handoff", "planner-rust"),
        (3, "agent", "researcher-python"),
        (4, "llm", "researcher-python"),
        (4, "tool", "researcher-python"),
        (4, "handoff", "researcher-python"),
        (5, "agent", "writer-node"),
        (6, "llm", "writer-node"),
    ]
    assert_billed_as(run, calls)
    assert hops(run) == [("planner", "researcher", "handoff", "ok"), ("researcher", "writer", "handoff", "ok")]
    assert (run["status"], run["budget"]["usd"], findings(run)) == ("ok", 0.25, [])


def test_a_bad_handoff_is_repaired(server):
    run, _, _ = play(server, launch.relay, "handoff")
    assert hops(run)[1:] == [("researcher", "writer", "handoff", "repaired")]
    assert [f["repaired"] for f in run["findings"] if f["kind"] == "handoff_invalid"] == [True]
    assert (run["status"], len(findings(run))) == ("ok", 1)


def test_dropped_context_breaks_the_trace(server):
    run, calls, _ = play(server, launch.relay, "context")
    run = server.wait(f"runs/{run['trace_id']}", lambda run: run["linked_runs"])
    assert_billed_as(run, calls[:-1])
    assert "broken_trace" in run["finding_kinds"]
    [link] = run["linked_runs"]
    assert link["broken"] and server.get(f"runs/{link['trace_id']}")["agent_names"] == ["writer"]


@pytest.mark.parametrize("fault", ["loop", "budget"])
def test_the_brake_stops_a_runaway(server, fault):
    run, calls, result = play(server, launch.relay, fault)
    assert result.returncode == 1 and "researcher: the brake stopped this run" in result.stderr
    assert (run["status"], [kind for kind, _ in findings(run)]) == ("error", [fault])
    assert_billed_as(run, calls)


def test_the_frameworks_page_holds_each_file():
    examples = Path(launch.__file__).parent
    page = (examples.parent / "docs/frameworks.md").read_text()
    files = sorted((examples / "frameworks").glob("with_*"))
    blocks = [block.partition("\n")[2] for block in page.split("```")[1::2] if block.startswith(("python", "js"))]
    assert files and sorted(blocks) == sorted(file.read_text() for file in files)
