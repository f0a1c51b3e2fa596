"""A LlamaIndex AgentWorkflow with handoffs, streaming as it does by default, traced by OpenInference."""

import asyncio
import os
from typing import Any

import common
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

LlamaIndexInstrumentor().instrument(tracer_provider=common.tracer_provider())


def agent(name: str, model: str, prompt: str, **options: Any) -> FunctionAgent:
    usage = {"stream_options": {"include_usage": True}}  # a stream has no token counts otherwise
    llm = OpenAI(model=model, api_base=os.environ["OPENAI_BASE_URL"], additional_kwargs=usage)
    return FunctionAgent(name=name, description=f"The team's {name}.", llm=llm, system_prompt=prompt, **options)


async def main() -> None:
    tools = [common.search, common.fetch]
    agents = [
        agent("planner", "gpt-4.1", common.PLANNER, can_handoff_to=["researcher"]),
        agent("researcher", "gpt-4o-mini", common.RESEARCHER, tools=tools, can_handoff_to=["writer"]),
        agent("writer", "o4-mini", common.WRITER, can_handoff_to=[]),
    ]
    print(await AgentWorkflow(agents=agents, root_agent="planner").run(user_msg=common.QUERY))


asyncio.run(main())
