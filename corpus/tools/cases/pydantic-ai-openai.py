"""Pydantic AI on OpenAI models only; the planner delegates through tools.

With TRACE_HTTP set, the model client's HTTP requests get spans too.
"""

import os

import common
from opentelemetry.instrumentation.httpx import HTTPX2ClientInstrumentor
from pydantic_ai import Agent

common.tracer_provider()
Agent.instrument_all()
if "TRACE_HTTP" in os.environ:
    HTTPX2ClientInstrumentor().instrument()

planner = Agent("openai:gpt-4.1", name="planner", instructions=common.PLANNER)
researcher = Agent("openai:gpt-4o-mini", name="researcher", instructions=common.RESEARCHER, tools=[common.search])
writer = Agent("openai:o4-mini", name="writer", instructions=common.WRITER)


@planner.tool_plain
async def research(task: str) -> str:
    """Have the facts collected."""
    return (await researcher.run(task)).output


@planner.tool_plain
async def write(task: str) -> str:
    """Have the answer written."""
    return (await writer.run(task)).output


print(planner.run_sync(common.QUERY).output)
