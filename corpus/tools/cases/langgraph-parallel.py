"""A LangGraph graph that fans out to three researchers and back in to the writer, traced by OpenInference."""

import common
from langchain.agents import create_agent
from langgraph.graph import END, START, MessagesState, StateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=common.tracer_provider())

RESEARCHERS = {
    "researcher": common.RESEARCHER,
    "cost_analyst": "Find out what it costs. [role-4]",
    "policy_analyst": "Find out which rules and grants apply. [role-5]",
}

graph = StateGraph(MessagesState)
graph.add_node("planner", create_agent("openai:gpt-4.1", name="planner", system_prompt=common.PLANNER))
graph.add_node("writer", create_agent("openai:o4-mini", name="writer", system_prompt=common.WRITER))
graph.add_edge(START, "planner")
for name, prompt in RESEARCHERS.items():
    graph.add_node(name, create_agent("openai:gpt-4o-mini", name=name, system_prompt=prompt, tools=[common.search]))
    graph.add_edge("planner", name)
graph.add_edge(list(RESEARCHERS), "writer")
graph.add_edge("writer", END)

print(graph.compile().invoke({"messages": [("user", common.QUERY)]})["messages"][-1].content)
