"""OpenAI Agents SDK with a researcher and a writer that can hand off to each other, traced by OpenInference."""

import common
from agents import Agent, Runner, function_tool, set_trace_processors
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

set_trace_processors([])  # drop the default processor, which uploads to OpenAI
OpenAIAgentsInstrumentor().instrument(tracer_provider=common.tracer_provider())

researcher = Agent(
    name="researcher", model="gpt-4o-mini", instructions=common.RESEARCHER, tools=[function_tool(common.search)]
)
writer = Agent(name="writer", model="o4-mini", instructions=common.WRITER, handoffs=[researcher])
researcher.handoffs.append(writer)
planner = Agent(name="planner", model="gpt-4.1", instructions=common.PLANNER, handoffs=[researcher])

print(Runner.run_sync(planner, common.QUERY, max_turns=30).final_output)
