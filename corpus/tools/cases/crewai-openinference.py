"""A CrewAI crew, traced by OpenInference; the OpenAI instrumentor is what shows the model calls.

With DELEGATE set there is one task, which the planner delegates; otherwise each agent has its own.
"""

import os

import common
from crewai import Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

provider = common.tracer_provider()
CrewAIInstrumentor().instrument(tracer_provider=provider)
OpenAIInstrumentor().instrument(tracer_provider=provider)

delegate = "DELEGATE" in os.environ
planner = Agent(role="planner", goal="A plan", backstory=common.PLANNER, llm="gpt-4.1", allow_delegation=delegate)
researcher = Agent(
    role="researcher",
    goal="The facts",
    backstory=common.RESEARCHER,
    llm="gpt-4o-mini",
    tools=[tool(common.search), tool(common.fetch)],
)
writer = Agent(role="writer", goal="A clear answer", backstory=common.WRITER, llm="o4-mini")

if delegate:
    tasks = [Task(name="answer", description="Answer: {query}", expected_output="A short answer", agent=planner)]
else:
    tasks = [
        Task(name="plan", description="Plan how to answer: {query}", expected_output="A plan", agent=planner),
        Task(name="research", description="Follow the plan.", expected_output="Findings", agent=researcher),
        Task(name="write", description="Write the answer.", expected_output="A short answer", agent=writer),
    ]

crew = Crew(name="research_crew", agents=[planner, researcher, writer], tasks=tasks, tracing=False)
print(crew.kickoff({"query": common.QUERY}))
