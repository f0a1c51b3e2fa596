"""LangGraph agents in sequence, traced by OpenInference; a tool interrupts for approval and the run is resumed."""

import time

import common
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=common.tracer_provider())


def search(query: str) -> str:
    """Search the web, once the user agrees."""
    return common.search(query) if interrupt(f"Search for '{query}'?") == "yes" else "The user declined."


planner = create_agent("openai:gpt-4.1", name="planner", system_prompt=common.PLANNER)
researcher = create_agent("openai:gpt-4o-mini", name="researcher", system_prompt=common.RESEARCHER, tools=[search])
writer = create_agent("openai:o4-mini", name="writer", system_prompt=common.WRITER)

graph = StateGraph(MessagesState)
graph.add_sequence([("planner", planner), ("researcher", researcher), ("writer", writer)])
graph.add_edge(START, "planner")
app = graph.compile(checkpointer=InMemorySaver())

config = {"configurable": {"thread_id": "conversation-1"}}
print(app.invoke({"messages": [("user", common.QUERY)]}, config)["__interrupt__"][0].value)
time.sleep(1)  # the user makes up their mind
print(app.invoke(Command(resume="yes"), config)["messages"][-1].content)
