"""The official MCP client, over stdio and over HTTP."""

import asyncio
import re

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

from conftest import BINARY, CORPUS, wait_until

every_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


def connect(server, transport, key=None, mode="auto"):
    if transport == "http":
        return Client(f"{server.url}/mcp", auth=key and BearerAuth(key), mode=mode)
    environment = {"HOPSCOPE_URL": server.url} | ({"HOPSCOPE_KEY": key} if key else {})
    return Client(StdioServerParameters(command=BINARY, args=["mcp"], env=environment), mode=mode)


async def call(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert bool(result.is_error) == fails, result
    return result.content[0].text


async def investigate(connection, healthy_run):
    """What each step from a question to its answer says."""
    async with connection as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {"find_runs", "read_run", "read_span", "diff_runs", "run_sql"}
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)

        found = await call(client, "find_runs", filter="finding:loop tool:search", sort="cost", limit=1)
        run = re.search(r"\b[0-9a-f]{32}\b", found)[0]
        account = await call(client, "read_run", run=run[:12])
        span = re.search(r"^loop \(span (\w+)", account, re.MULTILINE)[1]
        return {
            "found": found,
            "account": account,
            "span": await call(client, "read_span", run=run, span=span),
            "diff": await call(client, "diff_runs", a=healthy_run, b=run),
            "sql": await call(client, "run_sql", query="SELECT DISTINCT tool FROM spans WHERE tool = 'fetch'"),
            "mistake": await call(client, "find_runs", fails=True, filter="cost>lots"),
        }


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_both_transports_lead_from_a_question_to_the_same_answer(recorded, truths, mode):
    healthy_run = truths["pydantic-ai"]["trace_ids"][0]
    over_stdio, over_http = (
        asyncio.run(investigate(connect(recorded, transport, mode=mode), healthy_run))
        for transport in ("stdio", "http")
    )
    assert over_stdio == over_http
    assert "researcher: cost $" in over_http["account"] and len(over_http["account"]) < 12_500
    assert "[input]" in over_http["span"] and "First divergence" in over_http["diff"]
    assert over_http["sql"].endswith('["fetch"]') and "^" in over_http["mistake"]


@every_transport
def test_a_key_sees_only_its_project(guarded, transport):
    async def count_runs(project):
        async with connect(guarded, transport, guarded.make_key("read", project)) as client:
            return (await call(client, "find_runs")).splitlines()[0]

    guarded.cli("import", "--project", "recorded", *CORPUS.glob("pydantic-ai/[0-9]*"))
    wait_until(lambda: guarded.api("/api/runs", project="recorded")["total"] == 1)
    assert [asyncio.run(count_runs(project)) for project in ("recorded", "empty")] == ["1 of 1 run", "0 of 0 runs"]


def test_stdio_says_when_its_key_is_missing(guarded):
    async def ask():
        async with connect(guarded, "stdio") as client:
            return await call(client, "find_runs", fails=True)

    assert "HOPSCOPE_KEY" in asyncio.run(ask())
