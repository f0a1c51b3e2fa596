from dataclasses import dataclass
from datetime import date

import pytest
from conftest import VECTORS
from pydantic import BaseModel

import hopscope
from hopscope import Budget, Handoff

ERRORS = {"missing_context": hopscope.MissingContextError, "malformed": hopscope.MalformedEnvelopeError}


class Notes(BaseModel):
    facts: list[str]
    day: date | None = None


@dataclass
class PlainNotes:
    facts: list[str]


@pytest.mark.parametrize("vector", VECTORS["envelopes"], ids=lambda vector: vector["name"])
def test_envelope_vectors(vector):
    assert Handoff.from_json(vector["json"]).to_json() == vector["canonical"]


@pytest.mark.parametrize("vector", VECTORS["refused"], ids=lambda vector: vector["name"])
def test_refused_envelopes_are_recorded(exporter, spans, vector):
    with pytest.raises(ERRORS[vector["error"]]):
        Handoff.from_json(vector["json"])
    [span] = exporter.get_finished_spans()
    assert span.attributes["hopscope.handoff.valid"] is False and not span.status.is_ok


def test_the_receiver_continues_under_the_handoff(spans):
    with hopscope.run("r", budget=Budget(usd=2), thread="t1"), hopscope.agent("planner", budget=Budget(tokens=5)):
        notes = Notes(facts=["a"], day=date(2026, 1, 2))
        message = hopscope.handoff(to="writer", goal="Write", payload=notes).to_json()
    envelope = Handoff.from_json(message)
    with hopscope.agent("writer", handoff=envelope):
        onward = hopscope.handoff(to="editor", goal="Edit")
    [handoff], [writer] = spans("handoff writer"), spans("invoke_agent writer")
    assert envelope.validate(Notes) == notes
    assert (writer.context.trace_id, writer.parent.span_id) == (handoff.context.trace_id, handoff.context.span_id)
    assert {k.split(".")[-1]: v for k, v in handoff.attributes.items() if k.startswith("hopscope.handoff.")} == {
        "from": "planner",
        "to": "writer",
        "goal": "Write",
        "payload": '{"facts":["a"],"day":"2026-01-02"}',
        "valid": True,
        "attempt": 1,
    }
    assert {k: v for k, v in writer.attributes.items() if k.startswith("hopscope.")} == {
        "hopscope.handoff.from": "planner",
        "hopscope.run.budget.usd": 2,
    }
    assert (onward.hops, onward.budget, onward.thread, onward.sender) == (2, Budget(usd=2), "t1", "writer")


@pytest.mark.parametrize("schema", [Notes, PlainNotes, {"properties": {"facts": {"type": "array"}}}])
def test_a_repair_links_to_the_failed_attempt(spans, schema):
    with hopscope.agent("planner"):
        with pytest.raises(hopscope.InvalidPayloadError, match="writer fails its schema: /facts"):
            hopscope.handoff(to="writer", goal="g", payload={"facts": 1}, schema=schema)
        attempts = [
            hopscope.handoff(to="writer", goal=goal, payload={"facts": []}, schema=schema).attempt
            for goal in ("other work", "g", "g")
        ]
    failed, _, repaired, fresh = spans("handoff writer")
    assert attempts == [1, 2, 1]
    assert failed.attributes["hopscope.handoff.valid"] is False and not failed.status.is_ok
    assert [link.context.span_id for link in repaired.links] == [failed.context.span_id]
    assert not fresh.links


def test_the_receiver_can_refuse_a_payload(spans):
    with hopscope.agent("planner"):
        first = hopscope.handoff(to="writer", goal="g", payload={})
        with pytest.raises(hopscope.InvalidPayloadError):
            first.validate(Notes)
        assert hopscope.handoff(to="writer", goal="g", payload={"facts": []}, retry_of=first).attempt == 2
    sent, refused, retry = spans("handoff writer")
    assert refused.parent.span_id == retry.links[0].context.span_id == sent.context.span_id
    assert refused.attributes["hopscope.handoff.valid"] is False


def test_a_handoff_needs_a_run_and_json(spans):
    with pytest.raises(hopscope.MissingContextError, match="outside any run"):
        hopscope.handoff(to="writer", goal="g")
    with hopscope.agent("a"), pytest.raises(hopscope.InvalidPayloadError, match="object has no JSON form"):
        hopscope.handoff(to="writer", goal="g", payload=object())
    assert [span.attributes["hopscope.handoff.valid"] for span in spans("handoff writer")] == [False, False]
