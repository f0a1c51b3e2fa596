"""LangGraph agents that hand off through tools returning a Command for the parent graph, traced by OpenInference."""

import common
from langchain.agents import create_agent
from langchain.messages import ToolMessage
from langchain.tools import BaseTool, ToolRuntime, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=common.tracer_provider())


def handoff(target: str) -> BaseTool:
    @tool(f"transfer_to_{target}", description=f"Pass the work to the {target}.")
    def transfer(runtime: ToolRuntime) -> Command:
        receipt = ToolMessage(f"Transferred to {target}", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto=target, update={"messages": [*runtime.state["messages"], receipt]})

    return transfer


graph = StateGraph(MessagesState)
for name, model, prompt, tools in [
    ("planner", "gpt-4.1", common.PLANNER, [handoff("researcher")]),
    ("researcher", "gpt-4o-mini", common.RESEARCHER, [common.search, handoff("writer")]),
    ("writer", "o4-mini", common.WRITER, []),
]:
    graph.add_node(name, create_agent(f"openai:{model}", name=name, system_prompt=prompt, tools=tools))
graph.add_edge(START, "planner")

print(graph.compile().invoke({"messages": [("user", common.QUERY)]})["messages"][-1].content)
