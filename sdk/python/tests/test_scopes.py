import asyncio
import io
import json
import logging
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import VECTORS, python
from opentelemetry import trace

import hopscope
from hopscope import Budget

other = trace.get_tracer("another instrumentor")


def is_child(span, parent):
    return span.parent is not None and span.parent.span_id == parent.context.span_id


def test_scopes_nest_and_repeat_the_agent_and_budgets(spans):
    with (
        hopscope.run("research", input="Why?", budget=Budget(usd=0.5), thread="t1"),
        hopscope.agent("planner", budget=Budget(tokens=900)),
        hopscope.step("route", decision="needs facts", state={"round": 1}),
        hopscope.llm("gpt-4.1", messages=[{"role": "user", "content": "Hi"}]) as call,
    ):
        call.usage(input_tokens=10, output_tokens=0)
        hopscope.score("overall", 4, "clear")
    [run], [agent], [step], [chat] = map(
        spans, ["invoke_workflow research", "invoke_agent planner", "route", "chat gpt-4.1"]
    )
    assert is_child(chat, step) and is_child(step, agent) and is_child(agent, run)
    assert (run.attributes["hopscope.budget.usd"], agent.attributes["hopscope.budget.tokens"]) == (0.5, 900)
    assert (step.attributes["hopscope.decision"], step.attributes["hopscope.state"]) == ("needs facts", '{"round":1}')
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text","content":"Hi"}]}]',
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 0,
        "gen_ai.agent.name": "planner",
        "gen_ai.conversation.id": "t1",
        "hopscope.run.budget.usd": 0.5,
        "hopscope.agent.budget.tokens": 900,
    }
    assert chat.events[0].name == "gen_ai.evaluation.result"
    assert chat.events[0].attributes["gen_ai.evaluation.score.value"] == 4


def test_other_instrumentors_inherit_and_keep_what_they_set(spans):
    with hopscope.run("r", budget=Budget(hops=3)), hopscope.agent("ours", budget=Budget(usd=1)):
        other.start_span("plain").end()
        with other.start_as_current_span("inner", attributes={"gen_ai.agent.name": "theirs"}):
            other.start_span("below").end()
    other.start_span("outside").end()
    run_budget = {"hopscope.run.budget.hops": 3}
    assert spans("plain")[0].attributes == {"gen_ai.agent.name": "ours", "hopscope.agent.budget.usd": 1, **run_budget}
    assert spans("inner")[0].attributes == spans("below")[0].attributes == {"gen_ai.agent.name": "theirs", **run_budget}
    assert not spans("outside")[0].attributes


def test_decorators_record_arguments_results_and_errors(spans):
    @hopscope.tool("search")
    async def search(query, page=1):
        await asyncio.sleep(0)
        if page > 1:
            raise LookupError("no more")
        return [query]

    @hopscope.agent("researcher")
    async def research():
        async with hopscope.step("fan out"):
            return await asyncio.gather(search("a"), search("b", page=2), return_exceptions=True)

    assert asyncio.run(research())[0] == ["a"]
    good, bad = spans("execute_tool search")
    assert is_child(good, spans("fan out")[0]) and is_child(bad, spans("fan out")[0])
    assert good.attributes["gen_ai.tool.call.result"] == '["a"]'
    assert json.loads(bad.attributes["gen_ai.tool.call.arguments"]) == {"query": "b", "page": 2}
    assert (bad.status.description, bad.attributes["error.type"]) == ("no more", "LookupError")


def test_a_generator_covers_its_own_work_only(spans, caplog):
    @hopscope.agent("streamer")
    def stream():
        with hopscope.step("inside"):
            yield 1
            other.start_span("later").end()
            yield 2

    @hopscope.agent("async streamer")
    async def stream_async():
        yield 1
        other.start_span("async later").end()

    async def consume():
        async for _ in stream_async():
            other.start_span("consumer").end()

    with hopscope.run("r"):
        generator = stream()
        next(generator)
        other.start_span("consumer").end()
        next(generator)
        generator.close()
        asyncio.run(consume())
        other.start_span("consumer").end()
    assert [is_child(span, spans("invoke_workflow r")[0]) for span in spans("consumer")] == [True] * 3
    assert is_child(spans("later")[0], spans("inside")[0])
    assert is_child(spans("async later")[0], spans("invoke_agent async streamer")[0])
    assert spans("invoke_agent streamer")[0].status.is_ok
    assert not caplog.records


def test_no_value_fails_the_program(spans):
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    values = [Hostile(), cycle, [float("nan"), Hostile()], {(1, 2): 3}, b"\xff", "\ud800"]
    for value in values:
        assert hopscope.tool("echo")(lambda x: x)(value) is value
    assert len([s.attributes["gen_ai.tool.call.result"].encode() for s in spans("execute_tool echo")]) == len(values)


def test_misuse_is_named():
    with pytest.raises(TypeError, match="takes a name"):
        hopscope.tool(print)
    with pytest.raises(ValueError, match="budget usd"):
        Budget(usd=float("nan"))


def test_bind_carries_the_context_to_a_thread(spans):
    with hopscope.agent("a"), ThreadPoolExecutor() as pool:
        pool.submit(hopscope.bind(lambda: other.start_span("work").end())).result()
    assert is_child(spans("work")[0], spans("invoke_agent a")[0])


@pytest.mark.parametrize("vector", VECTORS["carriers"], ids=lambda vector: vector["name"])
def test_carrier_vectors(spans, vector):
    with hopscope.resume(vector["carrier"]):
        again = hopscope.inject()
    with hopscope.resume(again):
        other.start_span("work").end()
        assert hopscope.trace_id() == "0af7651916cd43dd8448eb211c80319c"
        assert hopscope.handoff(to="x", goal="g").hops == vector["hops"] + 1
    assert spans("work")[0].attributes == vector["attributes"]


def test_a_carrier_without_a_trace_changes_nothing(spans):
    with hopscope.agent("a") as agent, hopscope.resume({"traceparent": "junk", "n": 1}):
        assert hopscope.trace_id() == agent.trace_id


def test_a_subprocess_continues_the_run(spans):
    with hopscope.run("r") as run:
        child = python("import os\nwith hopscope.resume(os.environ): print(hopscope.trace_id())", hopscope.environ())
    assert child.stdout.strip() == run.trace_id


def test_logs_and_model_requests_carry_the_trace_id(spans):
    handler = logging.StreamHandler(text := io.StringIO())
    handler.setFormatter(logging.Formatter("%(trace_id)s %(message)s"))
    handler.addFilter(hopscope.log_filter)
    log = logging.Logger("app")
    log.addHandler(handler)
    with hopscope.agent("a") as agent:
        log.info("in")
        assert list(hopscope.trace_headers()) == ["traceparent"]
        assert hopscope.trace_metadata()["trace_id"] == agent.trace_id
    log.info("out")
    assert text.getvalue() == f"{agent.trace_id} in\n- out\n"


def test_the_brake_stops_only_the_run_that_loops(spans):
    with pytest.raises(hopscope.BrakeError, match="it repeats itself") as raised, hopscope.run("r"):
        envelope = hopscope.handoff(to="writer", goal="g")
        for _ in range(2000):
            with hopscope.tool("stuck"):
                time.sleep(0.01)
    assert pickle.loads(pickle.dumps(raised.value)).reasons[0].kind == "loop"
    assert not spans("invoke_workflow r")[0].status.is_ok
    with pytest.raises(hopscope.BrakeError), hopscope.agent("writer", handoff=envelope):
        pass
    with hopscope.run("healthy"), hopscope.tool("fine"):
        pass
