"""A Microsoft Agent Framework workflow of three agents, with the framework's own OpenTelemetry set-up."""

import asyncio

import common
from agent_framework import Agent, WorkflowBuilder
from agent_framework.observability import configure_otel_providers
from agent_framework.openai import OpenAIChatClient

configure_otel_providers(otlp_protocol="http/protobuf", enable_sensitive_data=True)

planner = Agent(client=OpenAIChatClient(model="gpt-4.1"), name="planner", instructions=common.PLANNER)
researcher = Agent(
    client=OpenAIChatClient(model="gpt-4o-mini"),
    name="researcher",
    instructions=common.RESEARCHER,
    tools=[common.search, common.fetch],
)
writer = Agent(client=OpenAIChatClient(model="o4-mini"), name="writer", instructions=common.WRITER)


async def main() -> None:
    builder = WorkflowBuilder(name="answer_question", start_executor=planner, output_from=[writer])
    workflow = builder.add_edge(planner, researcher).add_edge(researcher, writer).build()
    print((await workflow.run(common.QUERY)).get_outputs()[-1])


asyncio.run(main())
