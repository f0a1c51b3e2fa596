"""The Langfuse SDK, with nothing changed but its address and its secret key."""

from langfuse import Langfuse, propagate_attributes
from opentelemetry.sdk.trace import TracerProvider


def test_its_observations_become_a_run_in_the_keys_project(guarded):
    secret_key = guarded.make_key("ingest", "shop")
    langfuse = Langfuse(public_key="any", secret_key=secret_key, base_url=guarded.url, tracer_provider=TracerProvider())
    observe = langfuse.start_as_current_observation
    with observe(as_type="agent", name="writer", input="Why?") as agent, propagate_attributes(user_id="u7"):
        with observe(as_type="tool", name="search", input={"q": "why"}, output="because"):
            pass
        with observe(as_type="generation", name="answer", model="gpt-4.1") as generation:
            generation.update(output="It depends.", usage_details={"input": 1000, "output": 100})
    langfuse.shutdown()

    run = guarded.api(f"/api/runs/{agent.trace_id}", project="shop")
    assert (run["query"], run["user"], run["status"]) == ("Why?", "u7", "ok")
    assert [(agent["name"], agent["cost_usd"]) for agent in run["agents"]] == [("writer", 0.0028)]
    assert [(tool["name"], tool["calls"]) for tool in run["tools"]] == [("search", 1)]
