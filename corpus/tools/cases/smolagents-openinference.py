"""smolagents with managed agents, traced by OpenInference."""

import common
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import LogLevel, OpenAIModel, Tool, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument(tracer_provider=common.tracer_provider())


def agent(name: str, model: str, instructions: str, tools: list[Tool], *team: ToolCallingAgent) -> ToolCallingAgent:
    return ToolCallingAgent(
        name=name,
        description=f"The team's {name}.",
        model=OpenAIModel(model),
        instructions=instructions,
        tools=tools,
        managed_agents=list(team),
        verbosity_level=LogLevel.OFF,
    )


researcher = agent("researcher", "gpt-4o-mini", common.RESEARCHER, [tool(common.search), tool(common.fetch)])
writer = agent("writer", "o4-mini", common.WRITER, [])
planner = agent("planner", "gpt-4.1", common.PLANNER, [], researcher, writer)

print(planner.run(common.QUERY))
