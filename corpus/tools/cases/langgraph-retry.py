"""LangGraph agents in sequence, traced by OpenInference; middleware, not the client, retries a failed model call."""

import common
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=common.tracer_provider())

planner = create_agent("openai:gpt-4.1", name="planner", system_prompt=common.PLANNER)
researcher = create_agent(
    ChatOpenAI(model="gpt-4o-mini", max_retries=0),
    name="researcher",
    system_prompt=common.RESEARCHER,
    tools=[common.search],
    middleware=[ModelRetryMiddleware(initial_delay=0.3)],
)
writer = create_agent("openai:o4-mini", name="writer", system_prompt=common.WRITER)

graph = StateGraph(MessagesState)
graph.add_sequence([("planner", planner), ("researcher", researcher), ("writer", writer)])
graph.add_edge(START, "planner")

print(graph.compile().invoke({"messages": [("user", common.QUERY)]})["messages"][-1].content)
